"""The closing check: the baseline against the best, on seeds that the search never used."""

from dataclasses import dataclass

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Run, RunRequest
from autoresearch.judge.estimator import ESTIMATOR
from autoresearch.judge.noise import Noise, measure_noise

PAIRS = 3
FIRST_SEED = 1001  # above the largest `reruns`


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


def closing_runs(history: History, node: str = "") -> list[RunRequest]:
    """What the present round of three pairs still needs. After a whole round, the next one."""
    if not history.kept:
        return []
    done = {(run.experiment, run.seed) for run in _runs(history) if run.node == node}
    rounds = len(_pairs(history)) // PAIRS
    first = FIRST_SEED + rounds * PAIRS
    wanted = [(number, seed) for seed in range(first, first + PAIRS) for number in (0, history.best.number)]
    return [
        RunRequest(experiment=n, seed=seed, purpose="check", node=node) for n, seed in wanted if (n, seed) not in done
    ]


def was_checked(history: History) -> bool:
    return len(_pairs(history)) >= PAIRS


def failed_checks(history: History) -> list[Run]:
    return [run for run in _runs(history) if run.fault and run.experiment in (0, history.best.number)]


def checked_gain(history: History) -> CheckedGain | None:
    """With its 95% interval. Three pairs alone would give a very wide one, so the search's repeats count too."""
    if not history.kept:
        return None
    noise = measure_noise(history)
    if history.task.holdout or not noise.deviation:  # a holdout may be far smaller data, with a noise of its own
        noise = Noise()
    pairs = _pairs(history)
    best = [run for run in _runs_of(history.best, history) if pairs.get(run.seed) == run.node]
    estimate = ESTIMATOR.compare(best, _runs_of(history.baseline, history), history.task.direction, noise)
    if not estimate or estimate.pairs < PAIRS:
        return None
    low, high = estimate.with_its_own_spread().interval
    return CheckedGain(estimate.gain, low, high, estimate.pairs)


def _pairs(history: History) -> dict[int, str]:
    """The seeds on which both sides have been run, each with the node where that was."""
    of_the_baseline = {(run.seed, run.node) for run in _runs_of(history.baseline, history)}
    return {run.seed: run.node for run in _runs_of(history.best, history) if (run.seed, run.node) in of_the_baseline}


def _runs_of(experiment: Experiment, history: History) -> list[Run]:
    return [run for run in _runs(history) if run.experiment == experiment.number]


def _runs(history: History) -> list[Run]:
    return [run for run in history.checks if run.fingerprint == history.launch.fingerprint]
