"""This module decides how many digits of a score are worth printing."""

from dataclasses import dataclass

from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.judge.estimator import measure_noise


@dataclass(frozen=True)
class Digits:
    """A score ends at the second digit of the noise. Where none was measured, it is printed as the log has it."""

    decimals: int | None

    @classmethod
    def for_noise(cls, noise: float | None) -> "Digits":
        return cls(wording.decimals_for(noise))

    @classmethod
    def of(cls, history: History) -> "Digits":
        return cls.for_noise(measure_noise(history).deviation)

    def score(self, value: float) -> str:
        return wording.score(value, self.decimals)
