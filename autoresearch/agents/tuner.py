"""Optuna's TPE over a file's constants. It needs no key, and it is the yardstick that a language model has to beat.

It keeps no state: each turn rebuilds the study from the experiments' commits. It moves a few constants at a time
from the best, since a night has too few runs to search them all at once.
"""

import asyncio
import random
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from autoresearch.agents import tuner_steering as steer
from autoresearch.agents.agent import Brief, Options, Reply
from autoresearch.agents.constants import Constant, find_constants
from autoresearch.agents.tuner_steering import Key, Point, Space
from autoresearch.errors import SetupError
from autoresearch.history.values import Failure, Usage

MOVED_AT_ONCE = 2
RANDOM_TRIALS = 5
REMEMBERED_TRIALS = 300
DRAWS = 30


class Tuner:
    reads_files = knows_cost = True
    reads_prompt = is_local = False

    def __init__(self, options: Options) -> None:
        self.options = options
        self._points: dict[str, Point] = {}  # by commit

    def check(self, folder: Path, files: list[str]) -> None:
        if not _constants(files, lambda name: (folder / name).read_bytes()):
            raise SetupError(
                f"The tuner found no numeric constant in {', '.join(files[:5])}. "
                "Mark one, as in `RATE = 0.9  # tune: 0.5..0.99`, or choose another agent with --agent."
            )

    async def take_turn(self, brief: Brief) -> Reply:
        history, free = brief.history, Usage(cost=0)
        space = _constants(brief.files, lambda name: (brief.folder / name).read_bytes())
        trials = [
            (experiment.commit, experiment.height, bool(experiment.verdict))
            for experiment in [*history.experiments[-REMEMBERED_TRIALS:], history.best]
        ]
        trials += [(proposal.draft, None, False) for proposal in history.waiting.values()]
        moves = await asyncio.to_thread(self._suggest, brief, space, dict.fromkeys(trials))
        if not moves:
            return Reply(
                usage=free, failure=Failure(kind="exhausted", message="it found no setting that has not been tried")
            )
        for name in {key[0] for key in moves}:
            text = _decode((brief.folder / name).read_bytes())
            for key in sorted((key for key in moves if key[0] == name), key=lambda key: space[key].span, reverse=True):
                text = text[: space[key].span[0]] + moves[key] + text[space[key].span[1] :]
            (brief.folder / name).write_bytes(text.encode(errors="surrogateescape"))
        description = ", ".join(f"{key[1]} {space[key].value:g} -> {value}" for key, value in moves.items())
        return Reply(f'{{"description": "{description}"}}', free)

    def _suggest(self, brief: Brief, space: dict[Key, Constant], trials: dict[Any, None]) -> dict[Key, str]:
        best = {key: constant.value for key, constant in space.items()}
        points = [(self._point(brief, commit), height, is_judged) for commit, height, is_judged in trials]
        top = brief.history.best.height or 0.0
        points += [(best | values, top + gain, True) for values, gain in steer.remembered_failures(brief, space)]
        tried, space = [best, *(point for point, _, _ in points)], steer.within_terms(brief, space)
        for wanted in steer.known_moves(brief, space):
            if best | {key: float(text) for key, text in wanted.items()} not in tried:
                return {key: text for key, text in wanted.items() if float(text) != best[key]}
        return self._draw(brief, space, best, points, tried) if space else {}

    def _draw(
        self,
        brief: Brief,
        space: Space,
        best: Point,
        points: list[tuple[Point, float | None, bool]],
        tried: list[Point],
    ) -> dict[Key, str]:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        heights = [height for _, height, _ in points if height is not None]
        worst = min(heights, default=0.0) - (statistics.pstdev(heights or [0]) or 1)
        chance = random.Random(brief.history.began.seed_offset + brief.turn)
        is_bold = brief.assignment.operator in ("draft", "bolder")
        moved, suggested = MOVED_AT_ONCE * (1 + is_bold), steer.suggested(brief, space)
        for draw in range(DRAWS):
            # The constants that have been tried least come first, so that none is neglected.
            by_neglect = sorted(
                space,
                key=lambda key: (
                    key not in suggested and draw < DRAWS // 3,
                    len({point.get(key) for point in tried}) + (2 + draw) * chance.random(),
                ),
            )
            ranges = {repr(key): _distribution(space[key]) for key in by_neglect[:moved]}
            warm_up = (
                RANDOM_TRIALS if draw < DRAWS // 3 and not is_bold else 10**9
            )  # TPE keeps drawing repeats: draw at random
            sampler = optuna.samplers.TPESampler(n_startup_trials=warm_up, seed=chance.getrandbits(32))
            study = optuna.create_study(direction="maximize", sampler=sampler)
            for point, height, is_judged in points:
                known = {repr(key): point[key] for key in by_neglect[:moved] if _fits(space[key], point.get(key))}
                if is_judged and known:
                    value, own_ranges = worst if height is None else height, {name: ranges[name] for name in known}
                    study.add_trial(optuna.trial.create_trial(params=known, distributions=own_ranges, value=value))
            drawn = study.ask(ranges).params
            spelled = {key: space[key].spell(drawn[repr(key)]) for key in space if repr(key) in drawn}
            moves = {key: text for key, text in spelled.items() if float(text) != best[key]}
            if best | {key: float(text) for key, text in moves.items()} not in tried:
                return moves
        return {}

    def _point(self, brief: Brief, commit: str) -> Point:
        if commit not in self._points:
            try:
                constants = _constants(brief.files, lambda name: brief.read(commit, name))
            except SetupError:  # another agent broke a mark in that experiment
                constants = {}
            self._points[commit] = {key: constant.value for key, constant in constants.items()}
        return self._points[commit]


def _constants(files: list[str], read: Callable[[str], bytes]) -> dict[Key, Constant]:
    found: dict[Key, Constant] = {}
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
