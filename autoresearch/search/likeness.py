"""Whether two edits try the same thing."""

from collections.abc import Iterable

from autoresearch.history.values import Edit

ALIKE = 0.6  # the share of the names that they touch


def touched(edit: Edit) -> frozenset[str]:
    return frozenset([*edit.settings, *edit.names])


def are_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    return bool(one) and len(one & other) >= ALIKE * len(one | other)


def repeats(edit: Edit, earlier: Edit) -> bool:
    """On whatever parent: it gives the same constants the same values, and changes the code alike, if that did."""
    values, earlier_values = ({name: new for name, (_, new) in e.settings.items()} for e in (edit, earlier))
    has_the_code = not earlier.has_code or (set(edit.names), edit.lines) == (set(earlier.names), earlier.lines)
    return bool(touched(earlier)) and earlier_values.items() <= values.items() and has_the_code


def opposite(edit: Edit) -> Edit:
    settings = {name: (new, old) for name, (old, new) in edit.settings.items()}
    return edit.model_copy(update={"settings": settings, "lines": -edit.lines})


def share_of_novel(edits: Iterable[Edit], remembered: int = 300) -> float | None:
    seen: dict[frozenset[str], None] = {}
    novel = []
    for names in map(touched, edits):
        novel.append(names not in seen and not any(are_alike(names, other) for other in list(seen)[-remembered:]))
        seen[names] = None
    return sum(novel) / len(novel) if novel else None
