"""How much better one experiment is than another, and how sure that is. Every gain that is shown comes from here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Protocol

from autoresearch.history.values import Direction, Run, gain
from autoresearch.judge.noise import Noise, t_quantile


@dataclass(frozen=True)
class Estimate:
    """A gain and its uncertainty."""

    gains: Sequence[float]  # one for each pair of runs; positive is better
    noise: Noise  # of a single run

    @property
    def gain(self) -> float:
        return fmean(self.gains)

    @property
    def pairs(self) -> int:
        return len(self.gains)

    @property
    def error(self) -> float:
        """The gain's standard error."""
        return self.noise.deviation * math.sqrt(2 / self.pairs)

    @property
    def z(self) -> float:
        """The gain in standard errors. Without noise, any gain is certain."""
        if self.error:
            return self.gain / self.error
        return math.inf if self.gain > 0 else -math.inf

    @property
    def interval(self) -> tuple[float, float]:
        """Holds the true gain 95 times in 100."""
        margin = t_quantile(0.975, self.noise.freedom) * self.error
        return self.gain - margin, self.gain + margin

    def with_its_own_spread(self) -> "Estimate":
        """The pairs show the noise too. Each is a difference of two runs, and so has twice a run's variance."""
        spread = Noise.within(list(self.gains))
        return Estimate(self.gains, self.noise + Noise(spread.squares / 2, spread.freedom))


class Estimator(Protocol):
    """A model of what scores are made of."""

    def compare(self, new: Sequence[Run], old: Sequence[Run], direction: Direction, noise: Noise) -> Estimate | None:
        """The gain of `new` over `old`, or None if these runs cannot be compared."""


class PairedEstimator:
    """Compares only runs that share their seed, node and fingerprint."""

    def compare(self, new: Sequence[Run], old: Sequence[Run], direction: Direction, noise: Noise) -> Estimate | None:
        before = _scores(old)
        gains = [gain(direction, before[key], score) for key, score in _scores(new).items() if key in before]
        return Estimate(gains, noise) if gains else None


def _scores(runs: Sequence[Run]) -> dict[tuple[int, str, str], float]:
    return {(run.seed, run.node, run.fingerprint): run.score for run in runs if run.score is not None and not run.fault}


ESTIMATOR: Estimator = PairedEstimator()
