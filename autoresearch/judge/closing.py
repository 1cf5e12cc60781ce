"""The closing check: the baseline against the best, on seeds that no search and no other check has used."""

import math
from dataclasses import dataclass
from statistics import fmean

from autoresearch.history.fold import History
from autoresearch.history.values import Run, RunRequest
from autoresearch.judge.estimator import Estimate, measure_noise
from autoresearch.judge.noise import Noise

PAIRS = 3
DISAGREEMENT = 2.0  # the pairs' deviation over the search's noise, beyond which that noise does not describe them
OUTLYING = 3.0  # the same, beyond which one of them is probably an outlier


@dataclass(frozen=True)
class CheckedGain:
    """The gain on fresh seeds, with its 95% interval."""

    gain: float
    low: float
    high: float
    pairs: int

    @property
    def is_real(self) -> bool:
        return self.low > 0


@dataclass(frozen=True)
class LongerCheck:
    """What `verify --budget` found."""

    seconds: float  # for which both sides trained
    checked: CheckedGain


def closing_runs(history: History, node: str = "") -> list[RunRequest]:
    """What the present round of three pairs still needs. After a whole round, the next one.

    A pair is run back to back, so half of an earlier one is not used. The sides take turns to go first.
    """
    if not history.kept:
        return []
    budget = history.launch.budget
    done = len(_gains(history, budget))
    first = max((run.seed + 1 for run in history.checks), default=history.began.first_check_seed)
    requests = []
    for pair in range(PAIRS - done % PAIRS):
        sides = [0, history.best.number]
        if (done + pair) % 2:
            sides.reverse()
        requests += [
            RunRequest(experiment=side, seed=first + pair, purpose="check", node=node, budget=budget) for side in sides
        ]
    return requests


def was_checked(history: History) -> bool:
    return len(_gains(history)) >= PAIRS


def holds_an_outlier(history: History) -> bool:
    """One run seems to be far off, and there are too few pairs to leave it out. A further round would do."""
    gains = _gains(history) if history.kept else []
    if len(gains) != PAIRS or history.task.holdout or history.launch.budget:
        return False
    noise = measure_noise(history)
    return noise.is_known and _spread(gains).deviation > OUTLYING * noise.deviation


def failed_checks(history: History) -> list[Run]:
    return [run for run in _runs(history, None) if run.fault and run.experiment in (0, history.best.number)]


def checked_gain(history: History) -> CheckedGain | None:
    """Three pairs alone would give a very wide interval, so the search's noise counts too, if they agree with it."""
    gains = _gains(history) if history.kept else []
    if len(gains) < PAIRS:
        return None
    # A holdout may be far smaller data, with a noise of its own.
    return gain_of_pairs(gains, Noise() if history.task.holdout else measure_noise(history))


def longer_checks(history: History) -> list[LongerCheck]:
    """The shortest first. The search's noise says nothing of longer runs, so each rests on its own pairs."""
    budgets = sorted({run.budget for run in history.checks if run.budget}) if history.kept else []
    gains = {budget: _gains(history, budget) for budget in budgets}
    return [
        LongerCheck(budget, gain_of_pairs(pairs, Noise())) for budget, pairs in gains.items() if len(pairs) >= PAIRS
    ]


def gain_of_pairs(gains: list[float], noise: Noise) -> CheckedGain:
    if not noise.freedom:
        estimate = Estimate.of_pairs(gains, _spread(gains))
    elif _spread(gains).deviation <= DISAGREEMENT * noise.deviation:
        estimate = Estimate.of_pairs(gains, noise + _spread(gains))
    else:
        estimate = _trimmed(gains)
    low, high = estimate.interval
    return CheckedGain(estimate.gain, low, high, len(gains))


def _spread(gains: list[float]) -> Noise:
    """Each is a difference of two runs, and so has twice a run's variance."""
    spread = Noise.within(gains)
    return Noise(spread.squares / 2, spread.freedom)


def _trimmed(gains: list[float]) -> Estimate:
    """Without the highest and the lowest fifth, which the machine may have made. The error is Yuen's."""
    cut = len(gains) // 5
    middle = sorted(gains)[cut : len(gains) - cut]
    winsorised = middle + [middle[0], middle[-1]] * cut
    noise = Noise(_spread(winsorised).squares, len(middle) - 1)
    return Estimate(fmean(middle), noise.deviation * math.sqrt(2 / len(middle)), len(gains), noise)


def _gains(history: History, budget: float | None = None) -> list[float]:
    """One for each seed with which both sides have a score on one node."""
    scores: dict[int, dict[tuple[int, str], float]] = {0: {}, history.best.number: {}}
    for run in _runs(history, budget):
        if run.experiment in scores and run.score is not None and not run.fault:
            scores[run.experiment][run.seed, run.node] = run.score
    before = scores[0]
    return [history.gain(before[key], score) for key, score in scores[history.best.number].items() if key in before]


def _runs(history: History, budget: float | None) -> list[Run]:
    return [run for run in history.checks if (run.fingerprint, run.budget) == (history.launch.fingerprint, budget)]
