"""The scope gate: it refuses, before any run, an edit whose diff breaks the constraints of its turn."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from autoresearch.history.fold import History
from autoresearch.history.values import Edit, Proposal
from autoresearch.search.likeness import are_alike, opposite, repeats, touched
from autoresearch.search.memory import Lesson


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def scope_violation(proposal: Proposal, history: History, lessons: Sequence[Lesson]) -> str | None:
    constraints = proposal.assignment.terms
    edit = proposal.edit
    if not proposal.wish and any(repeats(edit, undone) for undone in _taken_back(history, lessons)):
        return "it brings back a change that the user took back"
    if constraints.constants:
        if edit.has_code:
            return "it changed code, and only the values of constants may change"
        others = [name for name in edit.settings if not matches(name, constraints.constants)]
        if others:
            return f"it changed {', '.join(others)}, and only {', '.join(constraints.constants)} may change"
    if constraints.regions and any(not name or not matches(name, constraints.regions) for name in edit.regions):
        return "it changed something outside the marked regions that it was given"
    if constraints.categories:
        others = [name for name in edit.categories if name not in constraints.categories]
        if others:
            return f"its diff is in {', '.join(others)}, and this turn was for {', '.join(constraints.categories)}"
    if proposal.category in (constraints.not_categories or []):
        return f"its diff is in {proposal.category}, and this turn was for another category"
    if constraints.names and touched(edit).isdisjoint(constraints.names):
        return f"it does not touch {' or '.join(constraints.names[:5])}, which this turn was about"
    if constraints.topic and not edit.has_code and constraints.topic not in edit.categories:
        return f"it changed only {', '.join(edit.settings)}, and the hypothesis is about {constraints.topic}"
    if constraints.hypothesis == "" and not proposal.hypothesis:
        return "it came with no hypothesis"
    if constraints.is_novel:
        for lesson in lessons:
            if lesson.edit.settings == edit.settings and are_alike(touched(edit), touched(lesson.edit)):
                return f"an earlier session tried this: {lesson.description}"
    return None


def _taken_back(history: History, lessons: Sequence[Lesson]) -> list[Edit]:
    undos = [undo.proposal.edit for undo in history.undone.values() if undo.proposal]
    return [*map(opposite, undos), *(lesson.edit for lesson in lessons if lesson.taken_back is not None)]
