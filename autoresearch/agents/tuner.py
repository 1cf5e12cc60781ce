"""Optuna's TPE over a file's constants. It needs no key, and it is the yardstick that a language model has to beat.

It keeps no state: each turn rebuilds the study from the experiments' commits. It moves a few constants at a time
from the best, since a night has too few runs to search them all at once.
"""

import asyncio
import random
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from autoresearch.agents import tuner_steering as steer
from autoresearch.agents.agent import Options, Reply, TurnInput
from autoresearch.agents.tuner_steering import Moves, Point, Space
from autoresearch.edits.constants import Constant, find_constants
from autoresearch.errors import SetupError
from autoresearch.history.values import Failure, Usage

MOVED_AT_ONCE = 2
RANDOM_TRIALS = 5
REMEMBERED_TRIALS = 300
DRAWS = 30


@dataclass(frozen=True)
class Tried:
    point: Point
    height: float | None  # its gain over the baseline, if it has one
    is_judged: bool


class Tuner:
    reads_files = knows_cost = True
    reads_prompt = is_local = False
    payer = None

    def __init__(self, options: Options) -> None:
        self.options = options
        self._points: dict[str, Point] = {}  # by commit

    def check(self, folder: Path, files: list[str]) -> None:
        if not _constants(files, lambda name: (folder / name).read_bytes()):
            raise SetupError(
                f"The tuner found no numeric constant in {', '.join(files[:5])}. "
                "Mark one, as in `RATE = 0.9  # tune: 0.5..0.99`, or choose another agent with --agent."
            )

    async def take_turn(self, turn_input: TurnInput) -> Reply:
        history, free = turn_input.history, Usage(cost=0)
        space = _constants(turn_input.files, lambda name: (turn_input.folder / name).read_bytes())
        # Read here, since the history goes on changing while the thread works.
        experiments = [*history.experiments[-REMEMBERED_TRIALS:], history.best]
        commits = {experiment.commit: (experiment.height, bool(experiment.verdict)) for experiment in experiments}
        commits |= {proposal.draft: (None, False) for proposal in history.waiting.values()}

        def choose() -> Moves:
            return _choose(
                turn_input, space, [Tried(self._point(turn_input, c), *outcome) for c, outcome in commits.items()]
            )

        if not (moves := await asyncio.to_thread(choose)):
            failure = Failure(kind="exhausted", message="it found no setting that has not been tried")
            return Reply(usage=free, failure=failure)
        for key in sorted(moves, key=lambda key: space[key].span, reverse=True):  # so that the spans ahead still hold
            path, (start, end) = turn_input.folder / key[0], space[key].span
            text = _decode(path.read_bytes())
            path.write_bytes((text[:start] + moves[key] + text[end:]).encode(errors="surrogateescape"))
        return Reply(", ".join(f"{key[1]} {space[key].value:g} -> {value}" for key, value in moves.items()), free)

    def _point(self, turn_input: TurnInput, commit: str) -> Point:
        if commit not in self._points:
            try:
                constants = _constants(turn_input.files, lambda name: turn_input.read(commit, name))
            except SetupError:  # another agent broke a mark in that experiment
                constants = {}
            self._points[commit] = {key: constant.value for key, constant in constants.items()}
        return self._points[commit]


def _choose(turn_input: TurnInput, space: Space, tried: list[Tried]) -> Moves:
    """The first moves from the best that lead somewhere new."""
    best, top = {key: constant.value for key, constant in space.items()}, turn_input.history.best.height or 0.0
    tried += [Tried(best | values, top + gain, True) for values, gain in steer.remembered_failures(turn_input, space)]
    points, space = [best, *(trial.point for trial in tried)], steer.within_terms(turn_input, space)
    for moves in chain(steer.known_moves(turn_input, space), _draws(turn_input, space, tried, points) if space else ()):
        if best | {key: float(text) for key, text in moves.items()} not in points:
            return {key: text for key, text in moves.items() if float(text) != best[key]}
    return {}


def _draws(turn_input: TurnInput, space: Space, tried: list[Tried], points: list[Point]) -> Iterator[Moves]:
    chance = random.Random(turn_input.history.began.seed_offset + turn_input.turn)
    is_bold, suggested = turn_input.assignment.operator in ("draft", "bolder"), steer.suggested(turn_input, space)
    values_tried = {key: len({point.get(key) for point in points}) for key in space}
    for draw in range(DRAWS):
        is_early = draw < DRAWS // 3  # after that, TPE and the suggested category seem to give only repeats
        # The constants that have been tried least come first, so that none is neglected.
        ranks = {k: (is_early and k not in suggested, values_tried[k] + (2 + draw) * chance.random()) for k in space}
        moved = {key: space[key] for key in sorted(space, key=ranks.__getitem__)[: MOVED_AT_ONCE * (1 + is_bold)]}
        drawn = _sample(moved, tried, RANDOM_TRIALS if is_early and not is_bold else 10**9, chance.getrandbits(32))
        yield {key: space[key].spell(drawn[key]) for key in space if key in drawn}


def _sample(space: Space, tried: list[Tried], random_trials: int, seed: int) -> Point:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    heights = [trial.height for trial in tried if trial.height is not None]
    worst = min(heights, default=0.0) - (statistics.pstdev(heights or [0]) or 1)
    ranges = {repr(key): _distribution(constant) for key, constant in space.items()}
    sampler = optuna.samplers.TPESampler(n_startup_trials=random_trials, seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for trial in tried:
        known = {repr(key): trial.point[key] for key in space if _fits(space[key], trial.point.get(key))}
        if trial.is_judged and known:
            value, own_ranges = worst if trial.height is None else trial.height, {name: ranges[name] for name in known}
            study.add_trial(optuna.trial.create_trial(params=known, distributions=own_ranges, value=value))
    drawn = study.ask(ranges).params
    return {key: drawn[repr(key)] for key in space}


def _constants(files: list[str], read: Callable[[str], bytes]) -> Space:
    found: Space = {}
    for path in files:
        for constant in find_constants(path, _decode(read(path))):
            found[path, constant.name, sum(key[:2] == (path, constant.name) for key in found)] = constant
    return {key: constant for key, constant in found.items() if constant.is_marked} or found


def _distribution(constant: Constant) -> Any:
    from optuna.distributions import FloatDistribution, IntDistribution

    if constant.is_integer:
        return IntDistribution(int(constant.low), int(constant.high), log=constant.is_logarithmic)
    return FloatDistribution(constant.low, constant.high, log=constant.is_logarithmic)


def _fits(constant: Constant, value: float | None) -> bool:
    return value is not None and constant.low <= value <= constant.high and not (constant.is_integer and value % 1)


def _decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
