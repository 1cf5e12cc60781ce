"""The terms of an assignment that the diff alone can settle. An agent that ignores them is refused before any run."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from autoresearch.history.fold import History
from autoresearch.history.values import Edit, Proposal
from autoresearch.search.likeness import are_alike, opposite, repeats, touched
from autoresearch.search.memory import Lesson


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def scope_violation(proposal: Proposal, history: History, lessons: Sequence[Lesson]) -> str | None:
    terms, edit = proposal.assignment.terms, proposal.edit
    if not proposal.wish and any(repeats(edit, undone) for undone in _taken_back(history, lessons)):
        return "it brings back a change that the user took back"
    if terms.constants and edit.has_code:
        return "it changed code, and only the values of constants may change"
    if terms.constants and (others := [name for name in edit.settings if not matches(name, terms.constants)]):
        return f"it changed {', '.join(others)}, and only {', '.join(terms.constants)} may change"
    if terms.regions and any(not name or not matches(name, terms.regions) for name in edit.regions):
        return "it changed something outside the marked regions that it was given"
    if terms.categories and (others := [name for name in edit.categories if name not in terms.categories]):
        return f"its diff is in {', '.join(others)}, and this turn was for {', '.join(terms.categories)}"
    if proposal.category in (terms.not_categories or []):
        return f"its diff is in {proposal.category}, and this turn was for another category"
    if terms.names and not touched(edit) & set(terms.names):
        return f"it does not touch {' or '.join(terms.names[:5])}, which this turn was about"
    if terms.topic and not edit.has_code and terms.topic not in edit.categories:
        return f"it changed only {', '.join(edit.settings)}, and the hypothesis is about {terms.topic}"
    if terms.hypothesis == "" and not proposal.hypothesis:
        return "it came with no hypothesis"
    for lesson in lessons if terms.is_novel else ():
        if lesson.edit.settings == edit.settings and are_alike(touched(edit), touched(lesson.edit)):
            return f"an earlier session tried this: {lesson.description}"
    return None


def _taken_back(history: History, lessons: Sequence[Lesson]) -> list[Edit]:
    undos = [undo.proposal.edit for undo in history.undone.values() if undo.proposal]
    return [*map(opposite, undos), *(lesson.edit for lesson in lessons if lesson.taken_back is not None)]
