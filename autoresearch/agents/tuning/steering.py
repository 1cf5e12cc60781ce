"""Make the tuner follow its assignment and use earlier sessions' lessons, although it reads no prompt."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from autoresearch.agents.agent import TurnInput
from autoresearch.edits.constants import Tunable
from autoresearch.history.values import Constraints
from autoresearch.search.categories import Categories
from autoresearch.search.gate import matches
from autoresearch.search.memory import Lesson

REMEMBERED_LESSONS = 300


class Key(NamedTuple):
    """What identifies a constant from one commit to the next."""

    path: str
    name: str
    occurrence: int  # among those of that name in the file


Point = dict[Key, float]
Space = dict[Key, Tunable]
Moves = dict[Key, str]  # new values, as they are written


def within_constraints(turn_input: TurnInput, space: Space) -> Space:
    """Return the constants that this turn's constraints let the tuner change.

    If the phase's categories leave none, return all that are in scope, and leave the decision to the gate.
    """
    constraints = turn_input.assignment.terms
    scoped = [key for key, constant in space.items() if _is_in_scope(constant, constraints)]
    allowed = [key for key in scoped if constraints.allows(_category(turn_input, key))]
    named = [key for key in allowed if key.name in (constraints.names or [])]
    return {key: space[key] for key in named or allowed or scoped}


def suggested(turn_input: TurnInput, space: Space) -> set[Key]:
    return {key for key in space if _category(turn_input, key) == turn_input.assignment.category}


def known_moves(turn_input: TurnInput, space: Space) -> Iterator[Moves]:
    """Yield the moves to try before sampling any.

    First comes the combination or ablation that the assignment asks for. Then, until this session has kept something,
    come the values that earlier sessions kept.
    """
    assignment = turn_input.assignment
    if assignment.operator in ("combine", "ablate"):
        values = {}
        for number in assignment.others:
            if proposal := turn_input.history.experiments[number].proposal:
                for name, (old, new) in proposal.edit.settings.items():
                    values[name] = new if assignment.operator == "combine" else old
        yield _spelled(values, space)
    if turn_input.history.kept:
        return
    wins = [lesson for lesson in _lessons(turn_input) if lesson.is_a_win]
    latest = {name: new for lesson in wins for name, (_, new) in lesson.edit.settings.items()}
    yield _spelled(latest, space)  # all at once, and then each by itself
    for lesson in sorted(wins, key=lambda lesson: -(lesson.gain or 0)):
        yield _spelled({name: latest[name] for name in lesson.edit.settings}, space)


def remembered_failures(turn_input: TurnInput, space: Space) -> Iterator[tuple[Point, float]]:
    for lesson in _lessons(turn_input)[-REMEMBERED_LESSONS:]:
        values = _spelled({name: new for name, (_, new) in lesson.edit.settings.items()}, space)
        if values and lesson.status == "discard" and lesson.gain is not None and not lesson.edit.has_code:
            yield {key: float(text) for key, text in values.items()}, lesson.gain


def _lessons(turn_input: TurnInput) -> Sequence[Lesson]:
    return turn_input.planner.lessons if turn_input.planner else ()


def _category(turn_input: TurnInput, key: Key) -> str:
    categories = turn_input.planner.categories if turn_input.planner else Categories()
    return categories.of_constant(key.name)


def _is_in_scope(constant: Tunable, constraints: Constraints) -> bool:
    if constraints.regions and not (constant.region and matches(constant.region, constraints.regions)):
        return False
    return matches(constant.name, constraints.constants or ["*"])


def _spelled(settings: Mapping[str, str], space: Space) -> Moves:
    spelled = {}
    for key, constant in space.items():
        try:
            value = float(settings[key.name])
        except (KeyError, ValueError):
            continue
        if not constant.is_marked or constant.low <= value <= constant.high:  # only a marked range is binding
            spelled[key] = settings[key.name]
    return spelled
