"""Applies the bounds under `require` that are in percent of the baseline.

Runs are compared seed by seed, and each figure's own noise is allowed for.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from autoresearch.history.values import WALL_SECONDS, Run, Task
from autoresearch.judge.noise import Noise, t_quantile
from autoresearch.scores.conditions import admits, bound_of, is_relative, percent

ENOUGH_SEEDS = 3  # to know the spread of the pairs
FAR_BEYOND = 7  # times the deviation of the baseline's runs, for fewer seeds
CLOCK_SLACK = 0.25  # seconds; the start of a process varies by about so much on a busy machine


@dataclass(frozen=True)
class Excess:
    """A figure that lies beyond its bound."""

    message: str
    is_exact: bool  # the baseline's figure never varies
    is_clear: bool  # the noise does not explain it
    is_of_the_baseline: bool = True  # otherwise it is set against the best


def excesses(task: Task, runs: Sequence[Run], baseline: Sequence[Run], sure: float = 0.9) -> Iterator[Excess]:
    for name, wanted in task.require.items():
        ours = _by_seed(task, runs, name)
        theirs = _by_seed(task, baseline, name)
        bound = bound_of(wanted)
        if not (bound and is_relative(wanted) and ours and theirs):
            continue
        usual = fmean(theirs.values())
        slack = CLOCK_SLACK if name == WALL_SECONDS else 0.0
        pairs = [(value, theirs.get(seed, usual)) for seed, value in ours.items()]
        noise = Noise.within([value for run in baseline for value in _by_seed(task, [run], name).values()]).deviation
        if noise:
            value, reference = fmean(own for own, _ in pairs), fmean(other for _, other in pairs)
        else:  # then every run has to keep to it
            value, reference = min(pairs, key=lambda pair: admits(wanted, percent(pair[0] - slack, pair[1])))
        if admits(wanted, percent(value - slack, reference)):
            continue
        margin = FAR_BEYOND * noise
        if noise and len(pairs) >= ENOUGH_SEEDS:
            spread = Noise.within([own - other for own, other in pairs])
            margin = t_quantile(sure, spread.freedom) * spread.deviation / math.sqrt(len(pairs))
        limit = reference + abs(reference) * (bound.value - 100) / 100
        message = f"require: {name} is {value:.6g}, and must be {wanted} of the baseline's {reference:.6g}"
        yield Excess(message, is_exact=not noise, is_clear=abs(value - limit) >= margin)


def first_clear(task: Task, runs: Sequence[Run], baseline: Sequence[Run], sure: float = 0.9) -> str | None:
    return next((excess.message for excess in excesses(task, runs, baseline, sure) if excess.is_clear), None)


def _by_seed(task: Task, runs: Sequence[Run], name: str) -> dict[int, float]:
    """Return the latest value of the figure `name` for each seed, from the successful runs."""
    values = {run.seed: run.score if name == task.metric else run.metrics.get(name) for run in runs if not run.fault}
    return {seed: value for seed, value in values.items() if value is not None}
