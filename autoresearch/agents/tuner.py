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

from autoresearch.agents.agent import Brief, Options, Reply
from autoresearch.agents.constants import Constant, find_constants
from autoresearch.errors import SetupError
from autoresearch.history.values import Failure, Usage

MOVED_AT_ONCE = 2
RANDOM_TRIALS = 5
REMEMBERED_TRIALS = 300
DRAWS = 30

Key = tuple[str, str, int]  # the file, the name, and which one of that name
Point = dict[Key, float]


class Tuner:
    reads_files = knows_cost = True
    can_repair = is_local = False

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
            (experiment.commit, experiment.verdict.score if experiment.verdict else None, bool(experiment.verdict))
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
        return Reply(f'{{"description": "{description}", "category": "tuning"}}', free)

    def _suggest(self, brief: Brief, space: dict[Key, Constant], trials: dict[Any, None]) -> dict[Key, str]:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        best = {key: constant.value for key, constant in space.items()}
        tried = [best, *(self._point(brief, commit) for commit, _, _ in trials)]
        scores = [score for _, score, _ in trials if score is not None]
        direction = brief.history.task.direction
        worst = (max if direction == "minimize" else min)(scores, default=0.0)
        worst += (1 if direction == "minimize" else -1) * (statistics.pstdev(scores or [0]) or 1)
        chance = random.Random(brief.turn)
        for draw in range(DRAWS):
            # The constants that have been tried least come first, so that none is neglected.
            by_neglect = sorted(
                space, key=lambda key: len({point.get(key) for point in tried}) + (2 + draw) * chance.random()
            )
            ranges = {repr(key): _distribution(space[key]) for key in by_neglect[:MOVED_AT_ONCE]}
            warm_up = RANDOM_TRIALS if draw < DRAWS // 3 else 10**9  # TPE keeps drawing repeats: draw at random
            sampler = optuna.samplers.TPESampler(n_startup_trials=warm_up, seed=chance.getrandbits(32))
            study = optuna.create_study(direction=direction, sampler=sampler)
            for commit, score, is_judged in trials:
                point = self._point(brief, commit)
                known = {
                    repr(key): point[key] for key in by_neglect[:MOVED_AT_ONCE] if _fits(space[key], point.get(key))
                }
                if is_judged and known:
                    value, own_ranges = worst if score is None else score, {name: ranges[name] for name in known}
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
