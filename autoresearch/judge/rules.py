"""The keep rules. A rerun costs an idea, so the search spends little on certainty, and the end checks the claim."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from autoresearch.judge.noise import t_quantile

Rigor = Literal["fast", "balanced", "strict"]


@dataclass(frozen=True)
class KeepRule:
    """Thresholds are in standard errors of the gain. Between `clear_loss` and `clear_win`, the call is close."""

    baseline_runs: int
    most_runs: int
    clear_loss: float
    clear_win: float
    enough: float  # to be kept when the runs are spent
    doubts_the_noise: bool = False  # raises the last two while the noise rests on few repeats

    def raised(self, threshold: float, freedom: int) -> float:
        if not self.doubts_the_noise or not freedom:
            return threshold
        return t_quantile(NormalDist().cdf(threshold), freedom)


RULES: dict[Rigor, KeepRule] = {
    "fast": KeepRule(baseline_runs=1, most_runs=2, clear_loss=0, clear_win=0, enough=0),  # the second is for suspicion
    "balanced": KeepRule(baseline_runs=3, most_runs=2, clear_loss=0.7, clear_win=1.6, enough=1.0),
    "strict": KeepRule(baseline_runs=3, most_runs=4, clear_loss=0.5, clear_win=3.0, enough=2.0, doubts_the_noise=True),
}
