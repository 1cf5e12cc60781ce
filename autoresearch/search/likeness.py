"""Whether two edits try the same thing."""

from collections.abc import Iterable

from autoresearch.history.values import Edit

ALIKE = 0.6  # the share of the names that they touch


def touched(edit: Edit) -> frozenset[str]:
    return frozenset([*edit.settings, *edit.names])


def are_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    return bool(one) and len(one & other) >= ALIKE * len(one | other)


def share_of_novel(edits: Iterable[Edit], remembered: int = 300) -> float | None:
    seen: dict[frozenset[str], None] = {}
    novel = []
    for names in map(touched, edits):
        novel.append(names not in seen and not any(are_alike(names, other) for other in list(seen)[-remembered:]))
        seen[names] = None
    return sum(novel) / len(novel) if novel else None
