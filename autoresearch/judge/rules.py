"""The keep rules that `rigor` chooses from.

Repeating a run takes time from new ideas only while the device is the bottleneck. So each rule has two sets of
thresholds: one for when repeats are costly, and one for when they are free.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from autoresearch.judge.noise import t_quantile

Rigor = Literal["fast", "balanced", "strict"]

# Repeats of a run are free if it takes at most this many seconds, or this share of the time that a proposal takes.
CHEAP_RUN = 5.0
CHEAP_SHARE = 0.1
PROMISING = 0.5  # standard errors


@dataclass(frozen=True)
class Thresholds:
    """How often to run a candidate, and the gains, in standard errors, that decide its verdict.

    A gain between `clear_loss` and `clear_win` is a close call.
    """

    most_runs: int
    clear_loss: float
    clear_win: float
    enough: float  # the gain that is kept once all runs are made
    interleaves: bool = False  # each candidate is run twice at least, and the best after each of its runs
    further_runs: int = 0  # beyond `most_runs`, for an edit that is promising but would not yet be kept


@dataclass(frozen=True)
class KeepRule:
    """The settings behind one value of `rigor`."""

    baseline_runs: int
    costly: Thresholds  # while repeats take time from new ideas
    free: Thresholds
    models_the_machine: bool = True  # otherwise the best is never run again, and no verdict is revised
    doubts_the_noise: bool = False  # raises `clear_win` and `enough` while the noise rests on few repeats

    def raised(self, threshold: float, freedom: int) -> float:
        if not self.doubts_the_noise or not freedom:
            return threshold
        return t_quantile(NormalDist().cdf(threshold), freedom)


ANY_GAIN = Thresholds(most_runs=2, clear_loss=0, clear_win=0, enough=0)  # the second run is only for a suspicious gain
RULES: dict[Rigor, KeepRule] = {
    "fast": KeepRule(baseline_runs=1, costly=ANY_GAIN, free=ANY_GAIN, models_the_machine=False),
    "balanced": KeepRule(
        baseline_runs=3,
        costly=Thresholds(most_runs=2, clear_loss=1.15, clear_win=1.25, enough=1.25),
        free=Thresholds(most_runs=8, clear_loss=-1.0, clear_win=3.0, enough=1.5, interleaves=True, further_runs=8),
    ),
    "strict": KeepRule(
        baseline_runs=3,
        costly=Thresholds(most_runs=4, clear_loss=0.5, clear_win=3.0, enough=2.0),
        free=Thresholds(most_runs=10, clear_loss=-1.0, clear_win=3.5, enough=2.0, interleaves=True, further_runs=6),
        doubts_the_noise=True,
    ),
}
