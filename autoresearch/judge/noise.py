"""How much a score moves when nothing changes but the seed."""

import functools
import math
from dataclasses import dataclass

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History

UNSTABLE = 8  # times the deviation of the steadier experiments


@dataclass(frozen=True)
class Noise:
    """A variance, in a form that can be pooled by adding."""

    squares: float = 0.0  # summed squared deviations
    freedom: int = 0

    @classmethod
    def within(cls, scores: list[float]) -> "Noise":
        if len(set(scores)) < 2:  # exactly zero, which a rounded mean would not give
            return cls(0.0, max(0, len(scores) - 1))
        mean = sum(scores) / len(scores)
        return cls(sum((score - mean) * (score - mean) for score in scores), len(scores) - 1)

    def __add__(self, other: "Noise") -> "Noise":
        return Noise(self.squares + other.squares, self.freedom + other.freedom)

    @property
    def deviation(self) -> float:
        return math.sqrt(self.squares / self.freedom) if self.freedom else 0.0


def measure_noise(history: History) -> Noise:
    """From repeats of the same code alone. The spread between different experiments is not noise."""
    groups = {number: _within(experiment, history) for number, experiment in history.repeated.items()}
    pooled = groups.pop(0, Noise())
    for group in sorted(groups.values(), key=lambda group: group.deviation):
        # A candidate that blows up on one seed is unstable itself. Pooled, it would drown every later gain.
        if not pooled.deviation or group.deviation <= UNSTABLE * pooled.deviation:
            pooled += group
    return pooled


def unit_of_gain(history: History) -> float:
    """For thresholds in multiples of the noise. Where none is known, the same share of the score as nanoGPT's."""
    size = max(map(abs, history.scores(history.best).values()), default=0.0)
    return measure_noise(history).deviation or 0.0003 * size


def _within(experiment: Experiment, history: History) -> Noise:
    nodes = dict.fromkeys(run.node for run in experiment.runs)
    return sum((Noise.within([*history.scores(experiment, node).values()]) for node in nodes), Noise())


@functools.cache
def t_quantile(probability: float, freedom: int) -> float:
    """Student's t, for a probability above one half. SciPy would add a second to every start for this one function."""
    low = 0.0
    high = math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        if _central_mass(angle, freedom) < 2 * probability - 1:
            low = angle
        else:
            high = angle
    return math.sqrt(freedom) * math.tan(low)


def _central_mass(angle: float, freedom: int) -> float:
    """P(|t| < sqrt(freedom) tan(angle)), by the finite series that whole degrees of freedom allow."""
    is_odd = freedom % 2
    term = math.cos(angle) if is_odd else 1.0
    total = 0.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= (power + 1) / (power + 2) * math.cos(angle) ** 2
    return 2 / math.pi * (angle + math.sin(angle) * total) if is_odd else math.sin(angle) * total
