"""This module decides how many digits of a score are worth printing."""

import math
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal, localcontext

from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.judge.estimator import measure_noise

MOST_DECIMALS = 12


@dataclass(frozen=True)
class Digits:
    """A score ends at the second digit of the noise. Where none was measured, it is printed as the log has it."""

    decimals: int | None

    @classmethod
    def for_noise(cls, noise: float | None) -> "Digits":
        if not noise:
            return cls(None)
        decimals = max(0, 1 - math.floor(math.log10(noise)))
        return cls(decimals if decimals <= MOST_DECIMALS else None)

    @classmethod
    def of(cls, history: History) -> "Digits":
        return cls.for_noise(measure_noise(history).deviation)

    def score(self, value: float) -> str:
        if self.decimals is None:
            return wording.score(value)
        with localcontext(rounding=ROUND_HALF_UP):  # as a browser rounds the scores in the page's table
            return f"{Decimal(repr(value)):,.{self.decimals}f}"
