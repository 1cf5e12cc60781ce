"""Bounds on the noise, taken from the scores of different experiments. They matter while there are few repeats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from autoresearch.judge.noise import Noise

FINE_STEP = 0.05  # of the score
ENOUGH_VALUES = 5  # to show a grid whose step is coarser than that
OFF_THE_GRID = 0.02  # of a step


@dataclass(frozen=True)
class Bounds:
    """The limits of the noise: it is unlikely to be above `ceiling`, and cannot be seen below `resolution`."""

    ceiling: Noise
    resolution: float


def ceiling_from(steps: list[float]) -> Noise:
    """Return a likely upper bound on the noise, from the differences between successive experiments' scores.

    Those differences are not noise, but they include it. The bound is rounded up to a power of two, so that the model
    is not fitted anew after every run.
    """
    steps = [step for step in steps if step]
    if len(steps) < 2:
        return Noise()
    deviation = 2.0 ** math.ceil(math.log2(median(steps)))
    freedom = min(len(steps) // 2, 8)
    return Noise(deviation * deviation * freedom, freedom)


def resolution_of(scores: list[float]) -> float:
    """Return the step of the grid that the scores lie on, as accuracies do, or zero if they show no grid."""
    values = sorted(set(scores))
    gaps = [high - low for low, high in pairwise(values)]
    if not gaps:
        return 0.0
    step = min(gaps)
    if len(values) < ENOUGH_VALUES and step > FINE_STEP * max(map(abs, values)):
        return 0.0
    if any(abs(math.remainder(gap, step)) > OFF_THE_GRID * step for gap in gaps):
        return 0.0
    return float(f"{step:.2g}")


def step_of(*sides: Sequence[float]) -> float:
    """Return the step of the scores' grid, as `resolution_of` does, given a few runs of each code.

    If each code has only one value, that shows no grid, unless all the values are whole numbers.
    """
    scores = [score for side in sides for score in side]
    shown = resolution_of(scores) if any(len(set(side)) > 1 for side in sides) else 0.0
    return shown or float(all(float(score).is_integer() for score in scores))
