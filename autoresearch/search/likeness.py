"""Decide whether two edits try the same thing."""

from collections.abc import Iterable

from autoresearch.history.values import Edit

ALIKE = 0.6  # edits are alike if they have this share of their touched names in common
REMEMBERED = 300  # how many earlier edits a new one is compared with


def touched(edit: Edit) -> frozenset[str]:
    return frozenset([*edit.settings, *edit.names])


def are_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    return bool(one) and len(one & other) >= ALIKE * len(one | other)


def repeats(edit: Edit, earlier: Edit) -> bool:
    """Return whether an edit repeats an earlier one, on whatever parent.

    It does if it gives the same constants the same values and, if the earlier one changed code, has the same names and
    size.
    """
    if not touched(earlier):
        return False
    if earlier.has_code and (set(edit.names) != set(earlier.names) or edit.lines != earlier.lines):
        return False
    return _new_values(earlier).items() <= _new_values(edit).items()


def _new_values(edit: Edit) -> dict[str, str]:
    return {name: new for name, (_, new) in edit.settings.items()}


def opposite(edit: Edit) -> Edit:
    settings = {name: (new, old) for name, (old, new) in edit.settings.items()}
    return edit.model_copy(update={"settings": settings, "lines": -edit.lines})


def share_of_novel(edits: Iterable[Edit]) -> float | None:
    seen: dict[frozenset[str], None] = {}
    novel = []
    for names in map(touched, edits):
        novel.append(names not in seen and not any(are_alike(names, other) for other in list(seen)[-REMEMBERED:]))
        seen[names] = None
    return sum(novel) / len(novel) if novel else None
