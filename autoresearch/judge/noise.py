"""Variances that can be pooled, and Student's t."""

import functools
import math
from dataclasses import dataclass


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
    def is_known(self) -> bool:
        """Whether the noise is at least roughly known.

        With one degree of freedom it can be off by orders of magnitude.
        """
        return self.freedom >= 2

    @property
    def deviation(self) -> float:
        return math.sqrt(self.squares / self.freedom) if self.freedom else 0.0


@functools.cache
def t_quantile(probability: float, freedom: int) -> float:
    """Return the quantile of Student's t, for a probability above one half.

    Importing SciPy for this one function would add a second to every start.
    """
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
    """Return P(|t| < sqrt(freedom) tan(angle)), by the finite series that whole degrees of freedom allow."""
    is_odd = freedom % 2
    term = math.cos(angle) if is_odd else 1.0
    total = 0.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= (power + 1) / (power + 2) * math.cos(angle) ** 2
    return 2 / math.pi * (angle + math.sin(angle) * total) if is_odd else math.sin(angle) * total
