"""The closing check: the baseline against the best, on seeds that the search never used."""

import math
from dataclasses import dataclass
from statistics import fmean

from autoresearch.history.fold import History
from autoresearch.history.values import Request, Run
from autoresearch.judge.noise import Noise, measure_noise, t_quantile

PAIRS = 3
FIRST_SEED = 1001  # above the largest `reruns`


@dataclass(frozen=True)
class CheckedGain:
    gain: float
    low: float
    high: float
    pairs: int

    @property
    def is_real(self) -> bool:
        return self.low > 0


def closing_runs(history: History, node: str = "") -> list[Request]:
    """What the present round of three pairs still needs. After a whole round, the next one."""
    if not history.kept:
        return []
    done = {(run.experiment, run.seed) for run in _runs(history) if run.node == node}
    first = (
        FIRST_SEED + len({run.seed for run in _runs(history) if run.experiment == history.best.number}) // PAIRS * PAIRS
    )
    wanted = [(number, seed) for seed in range(first, first + PAIRS) for number in (0, history.best.number)]
    return [Request(experiment=n, seed=seed, purpose="check", node=node) for n, seed in wanted if (n, seed) not in done]


def was_checked(history: History) -> bool:
    return sum(run.experiment == history.best.number for run in _runs(history)) >= PAIRS


def failed_checks(history: History) -> list[Run]:
    return [run for run in _runs(history) if run.fault and run.experiment in (0, history.best.number)]


def checked_gain(history: History) -> CheckedGain | None:
    """With its 95% interval. Three pairs alone would give a very wide one, so the search's repeats count too."""
    scores = {(r.experiment, r.seed, r.node): r.score for r in _runs(history) if r.score is not None and not r.fault}
    by_seed = {
        seed: history.gain(scores[0, seed, node], score)
        for (number, seed, node), score in scores.items()
        if number and number == history.best.number and (0, seed, node) in scores
    }
    gains = list(by_seed.values())
    if len(gains) < PAIRS:
        return None
    single = measure_noise(history)
    # A gain is a difference of two runs. The search's noise says nothing of a holdout's, which may be far smaller data.
    is_alike = single.deviation and not history.task.holdout
    noise = Noise.within(gains) + (Noise(2 * single.squares, single.freedom) if is_alike else Noise())
    margin = t_quantile(0.975, noise.freedom) * noise.deviation / math.sqrt(len(gains))
    return CheckedGain(fmean(gains), fmean(gains) - margin, fmean(gains) + margin, len(gains))


def _runs(history: History) -> list[Run]:
    return [run for run in history.checks if run.fingerprint == history.launch.fingerprint]
