"""The tuner: an agent that searches numeric constants with Optuna's TPE sampler.

It needs no API key, and it is the yardstick that a language model has to beat. It keeps no state: each turn rebuilds
the study from the experiments' commits. It moves only a few constants at a time away from the best, since a night has
too few runs to search them all at once.
"""

import asyncio
import random
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from autoresearch.agents.agent import AbsentError, Options, Reply, TurnInput
from autoresearch.agents.tuning import steering as steer
from autoresearch.agents.tuning.steering import Key, Moves, Point, Space
from autoresearch.edits.constants import Constants, Tunable, find_constants, to_tune, with_values
from autoresearch.errors import SetupError
from autoresearch.history.values import Failure, Usage
from autoresearch.text import decode_exactly, encode_like

MOVED_AT_ONCE = 2
RANDOM_TRIALS = 5
REMEMBERED_TRIALS = 300
DRAWS = 30
ALWAYS_RANDOM = 10**9  # a number of random startup samples so large that TPE never takes over


@dataclass(frozen=True)
class Tried:
    """The values of the constants in one experiment, and how it did."""

    point: Point
    height: float | None  # its gain over the baseline, if it has one
    is_judged: bool


class Tuner:
    """An agent that changes only numbers, and needs no language model."""

    reads_files = True
    reads_prompt = False
    tool_style = None
    can_resume = False
    knows_cost = True
    is_local = False
    payer = None

    def __init__(self, options: Options) -> None:
        self.options = options
        self._points: dict[str, Point] = {}  # by commit

    def check(self, folder: Path, files: list[str]) -> None:
        found = _find(files, lambda name: (folder / name).read_bytes())
        for constants in found.values():
            if constants.problems:
                raise SetupError(constants.problems[0])
        if not _space(found):
            raise AbsentError(
                f"The tuner found no numeric constant in {', '.join(files[:5])}. "
                "Mark one, as in `RATE = 0.9  # tune: 0.5..0.99`, or choose another agent with --agent."
            )

    def needs(self) -> list[Path]:
        return []

    async def take_turn(self, turn_input: TurnInput) -> Reply:
        history = turn_input.history
        found = _find(turn_input.files, lambda name: (turn_input.folder / name).read_bytes())
        space = _space(found)
        # Read here, since the history goes on changing while the thread works.
        experiments = [*history.experiments[-REMEMBERED_TRIALS:], history.best]
        outcomes = {experiment.commit: (experiment.height, bool(experiment.verdict)) for experiment in experiments}
        outcomes |= {proposal.draft: (None, False) for proposal in history.waiting.values()}

        def choose() -> Moves:
            tried = [Tried(self._point(turn_input, commit), *outcome) for commit, outcome in outcomes.items()]
            return _choose(turn_input, space, tried)

        moves = await asyncio.to_thread(choose)
        if not moves:
            failure = Failure(kind="exhausted", message="it found no setting that has not been tried")
            return Reply(usage=Usage(cost=0), failure=failure)
        _write(turn_input.folder, space, moves)
        changes = [f"{key.name} {space[key].value:g} -> {value}" for key, value in moves.items()]
        return Reply(", ".join(changes), Usage(cost=0))

    def _point(self, turn_input: TurnInput, commit: str) -> Point:
        if commit not in self._points:
            found = _find(turn_input.files, lambda name: turn_input.read(commit, name))
            self._points[commit] = _values(_space(found))
        return self._points[commit]


def _find(files: list[str], read: Callable[[str], bytes]) -> dict[str, Constants]:
    return {path: find_constants(path, decode_exactly(read(path))) for path in files}


def _space(found: dict[str, Constants]) -> Space:
    space = {}
    seen: Counter[tuple[str, str]] = Counter()
    for path, constant in to_tune(found):
        space[Key(path, constant.name, seen[path, constant.name])] = constant
        seen[path, constant.name] += 1
    return space


def _values(space: Space) -> Point:
    return {key: constant.value for key, constant in space.items()}


def _write(folder: Path, space: Space, moves: Moves) -> None:
    for name in {key.path for key in moves}:
        data = (folder / name).read_bytes()
        values = {space[key]: value for key, value in moves.items() if key.path == name}
        (folder / name).write_bytes(encode_like(with_values(decode_exactly(data), values), data))


def _choose(turn_input: TurnInput, space: Space, tried: list[Tried]) -> Moves:
    """Return the first set of changes to the best's constants that gives an untried point.

    It is empty if none is found.
    """
    best = _values(space)
    best_height = turn_input.history.best.height or 0.0
    for values, gain in steer.remembered_failures(turn_input, space):
        tried.append(Tried(best | values, best_height + gain, is_judged=True))
    points = [best, *(trial.point for trial in tried)]
    allowed = steer.within_constraints(turn_input, space)
    if not allowed:
        return {}
    for moves in chain(steer.known_moves(turn_input, allowed), _draws(turn_input, allowed, tried, points)):
        point = best | {key: float(text) for key, text in moves.items()}
        if point not in points:
            return {key: text for key, text in moves.items() if point[key] != best[key]}
    return {}


def _draws(turn_input: TurnInput, space: Space, tried: list[Tried], points: list[Point]) -> Iterator[Moves]:
    chance = random.Random(turn_input.history.began.seed_offset + turn_input.turn)
    is_bold = turn_input.assignment.operator in ("draft", "bolder")
    count = 2 * MOVED_AT_ONCE if is_bold else MOVED_AT_ONCE
    suggested = steer.suggested(turn_input, space)
    values_tried = {key: len({point.get(key) for point in points}) for key in space}
    for draw in range(DRAWS):
        is_early = draw < DRAWS // 3  # after that, TPE and the suggested category seem to give only repeats
        ranks = {}
        for key in space:
            # The constants that have been tried least come first, so that none is neglected.
            ranks[key] = (is_early and key not in suggested, values_tried[key] + (2 + draw) * chance.random())
        moved = {key: space[key] for key in sorted(space, key=ranks.__getitem__)[:count]}
        random_trials = RANDOM_TRIALS if is_early and not is_bold else ALWAYS_RANDOM
        drawn = _sample(moved, tried, random_trials, chance.getrandbits(32))
        yield {key: space[key].spell(drawn[key]) for key in space if key in drawn}


def _sample(space: Space, tried: list[Tried], random_trials: int, seed: int) -> Point:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    heights = [trial.height for trial in tried if trial.height is not None]
    worst = min(heights, default=0.0) - (statistics.pstdev(heights or [0]) or 1)
    names = {key: repr(tuple(key)) for key in space}
    ranges = {names[key]: _distribution(constant) for key, constant in space.items()}
    sampler = optuna.samplers.TPESampler(n_startup_trials=random_trials, seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for trial in tried:
        known = {names[key]: trial.point[key] for key in space if _fits(space[key], trial.point.get(key))}
        if trial.is_judged and known:
            value = worst if trial.height is None else trial.height
            own_ranges = {name: ranges[name] for name in known}
            study.add_trial(optuna.trial.create_trial(params=known, distributions=own_ranges, value=value))
    drawn = study.ask(ranges).params
    return {key: drawn[names[key]] for key in space}


def _distribution(constant: Tunable) -> Any:
    from optuna.distributions import FloatDistribution, IntDistribution

    if constant.is_integer:
        return IntDistribution(int(constant.low), int(constant.high), log=constant.is_logarithmic)
    return FloatDistribution(constant.low, constant.high, log=constant.is_logarithmic)


def _fits(constant: Tunable, value: float | None) -> bool:
    return value is not None and constant.low <= value <= constant.high and not (constant.is_integer and value % 1)
