"""How the tuner, which reads no prompt, still follows its assignment and uses memory."""

from collections.abc import Iterator, Mapping

from autoresearch.agents.agent import TurnInput
from autoresearch.edits.constants import Constant
from autoresearch.search.categories import Categories
from autoresearch.search.gate import matches

Key = tuple[str, str, int]  # the file, the name, and which one of that name
Point = dict[Key, float]
Space = dict[Key, Constant]
Moves = dict[Key, str]  # new values, as they are written


def _category(turn_input: TurnInput, key: Key) -> str:
    return Categories(turn_input.planner.strategy.categories if turn_input.planner else {}).of_constant(key[1])


def within_terms(turn_input: TurnInput, space: Space) -> Space:
    """Where a phase leaves it nothing, it takes what the user's own scope allows, and the gate decides."""
    terms = turn_input.assignment.terms
    scoped = {
        key: constant
        for key, constant in space.items()
        if matches(key[1], terms.constants or ["*"])
        and (not terms.regions or (constant.region and matches(constant.region, terms.regions)))
    }
    kinds = {key: _category(turn_input, key) for key in scoped}
    allowed = [
        key
        for key, kind in kinds.items()
        if kind in (terms.categories or [kind]) and kind not in (terms.not_categories or [])
    ]
    named = [key for key in allowed if key[1] in (terms.names or [])]
    return {key: scoped[key] for key in named or allowed or scoped}


def suggested(turn_input: TurnInput, space: Space) -> set[Key]:
    return {key for key in space if _category(turn_input, key) == turn_input.assignment.category}


def known_moves(turn_input: TurnInput, space: Space) -> Iterator[Moves]:
    """A combination or an ablation that was asked for. Until something is kept, what earlier sessions kept."""
    assignment, history = turn_input.assignment, turn_input.history
    edits = [proposal.edit for number in assignment.others if (proposal := history.experiments[number].proposal)]
    if assignment.operator in ("combine", "ablate"):
        side = assignment.operator == "combine"
        yield _spelled({name: values[side] for edit in edits for name, values in edit.settings.items()}, space)
    wins = [
        x
        for x in (turn_input.planner.lessons if turn_input.planner else ())
        if x.status == "keep" and x.taken_back is None
    ]
    latest = {name: new for lesson in wins for name, (_, new) in lesson.edit.settings.items()}
    groups = [
        list(latest),
        *(list(lesson.edit.settings) for lesson in sorted(wins, key=lambda lesson: -(lesson.gain or 0))),
    ]
    for names in groups if not history.kept else ():  # all at once, and then each by itself
        yield _spelled({name: latest[name] for name in names}, space)


def remembered_failures(turn_input: TurnInput, space: Space) -> Iterator[tuple[Point, float]]:
    for lesson in (turn_input.planner.lessons if turn_input.planner else ())[-300:]:
        values = _spelled({name: new for name, (_, new) in lesson.edit.settings.items()}, space)
        if values and lesson.status == "discard" and lesson.gain is not None and not lesson.edit.has_code:
            yield {key: float(text) for key, text in values.items()}, lesson.gain


def _spelled(settings: Mapping[str, str], space: Space) -> Moves:
    spelled = {}
    for key, constant in space.items():
        try:
            value = float(settings[key[1]])
        except (KeyError, ValueError):
            continue
        if not constant.is_marked or constant.low <= value <= constant.high:  # a guessed range moves with the value
            spelled[key] = settings[key[1]]
    return spelled
