"""The closing check: compares the best with the baseline on seeds that no search or earlier closing check used."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from autoresearch.history.fold import History
from autoresearch.history.values import Run, RunRequest
from autoresearch.judge import relative_bounds
from autoresearch.judge.bounds import step_of
from autoresearch.judge.estimator import Estimate, estimator_for
from autoresearch.judge.noise import Noise

PAIRS = 3
DISAGREEMENT = 2.0  # the pairs' deviation over the search's noise, beyond which that noise does not describe them
OUTLYING = 3.0  # the same ratio, beyond which one pair probably holds an outlier


@dataclass(frozen=True)
class CheckedGain:
    """The gain on fresh seeds, with its 95% interval."""

    gain: float
    low: float
    high: float
    pairs: int


@dataclass(frozen=True)
class LongerCheck:
    """The result of a closing check with longer runs, as `verify --budget` makes."""

    seconds: float  # for which both sides trained
    checked: CheckedGain | None
    failure: str | None = None  # of a run of the best, and then there is no gain


@dataclass(frozen=True)
class Check:
    """The runs of one closing check: a change and the baseline, on seeds that the search never used."""

    history: History  # of the search
    baseline: Sequence[Run]
    changed: Sequence[Run]
    is_on_a_holdout: bool = False
    is_longer: bool = False  # than the search's runs
    least_pairs: int = PAIRS

    @classmethod
    def of(cls, history: History, budget: float | None = None) -> "Check":
        """Collect the session's closing check of the best, at this training budget.

        A failed run always counts. A score counts only if it was measured under the present fingerprint.
        """
        runs = [run for run in history.checks if run.budget == budget and history.kept]
        runs = [run for run in runs if run.fault or run.fingerprint == history.launch.fingerprint]
        baseline, changed = ([run for run in runs if run.experiment == side] for side in (0, history.best.number))
        return cls(history, baseline, changed, bool(history.task.holdout), budget is not None)

    @cached_property
    def pairs(self) -> list[tuple[float, float]]:
        """The baseline's score and the change's, for each seed with which both have one on one node."""
        before, after = (
            {(run.seed, run.node): run.score for run in side if run.score is not None and not run.fault}
            for side in (self.baseline, self.changed)
        )
        return [(before[key], score) for key, score in after.items() if key in before]

    @cached_property
    def failure(self) -> str | None:
        if failed := [run for run in self.changed if run.fault]:
            return f"with seed {failed[0].seed}, {failed[0].error}"
        if self.is_longer or not self.is_complete:
            return None
        earlier = [] if self.is_on_a_holdout else self.history.current_runs(self.history.baseline)  # for their noise
        return relative_bounds.first_clear(self.history.task, self.changed, [*earlier, *self.baseline], sure=0.99)

    @property
    def is_complete(self) -> bool:
        return len(self.pairs) >= self.least_pairs

    @property
    def varies(self) -> bool:
        """Whether the same code has had different scores, here or in the search."""
        sides = zip(*self.pairs, strict=True)
        return any(len(set(side)) > 1 for side in sides) or estimator_for(self.history).noise_between_seeds > 0

    @cached_property
    def gain(self) -> CheckedGain:
        """The mean gain over the pairs, with its 95% interval.

        Three pairs alone would give a very wide interval, so the search's noise is pooled with theirs if the two agree.
        """
        gains = self._gains(self.pairs)
        noise = self._spread
        if self._is_trimmed:
            gains = self._gains(self.counted_pairs)
            cut = (len(self.pairs) - len(gains)) // 2
            noise = Noise(_spread(gains + [gains[0], gains[-1]] * cut).squares, len(gains) - 1)  # Yuen's method
        else:  # this code may vary more than the search's did, so pooling never lowers the pairs' own noise
            pooled = noise + self._noise_of_the_search
            noise = Noise(max(pooled.squares, noise.deviation**2 * pooled.freedom), pooled.freedom)
        if not self.varies:
            return CheckedGain(gains[0], gains[0], gains[0], len(self.pairs))
        # Whole numbers often tie, which hides a noise of at least their rounding.
        rounding = step_of(*zip(*self.pairs, strict=True)) ** 2 / 12
        freedom = max(1, noise.freedom)
        estimate = Estimate.of_pairs(gains, Noise(max(noise.squares, rounding * freedom), freedom))
        return CheckedGain(estimate.gain, *estimate.interval, len(self.pairs))

    @property
    def counted_pairs(self) -> list[tuple[float, float]]:
        """The pairs that count towards the gain, sorted by their gain.

        If they vary far more than the search's runs did, the highest and the lowest fifth are left out, since the
        machine may have caused those.
        """
        cut = len(self.pairs) // 5 if self._is_trimmed else 0
        return sorted(self.pairs, key=lambda pair: self.history.gain(*pair))[cut : len(self.pairs) - cut]

    @property
    def holds_an_outlier(self) -> bool:
        """Whether one run seems far off, with too few pairs to leave it out. One more round would give enough."""
        if len(self.pairs) != PAIRS or self.failure:
            return False
        noise = self._noise_of_the_search
        return noise.is_known and self._spread.deviation > OUTLYING * noise.deviation

    @property
    def needs_a_further_round(self) -> bool:
        """Whether a second round is needed: an outlier spoilt the first, or the change may well still be a loss."""
        if len(self.pairs) != PAIRS or self.failure or not self.varies:
            return False
        return self.holds_an_outlier or self.gain.low < 0 <= self.gain.gain

    @property
    def _is_trimmed(self) -> bool:
        noise = self._noise_of_the_search
        return bool(noise.freedom) and self._spread.deviation > DISAGREEMENT * noise.deviation

    @cached_property
    def _noise_of_the_search(self) -> Noise:
        """The noise measured in the search.

        It is left unknown for longer runs, and for a holdout, which may be far smaller data.
        """
        return Noise() if self.is_on_a_holdout or self.is_longer else estimator_for(self.history).noise

    @property
    def _spread(self) -> Noise:
        return _spread(self._gains(self.pairs))

    def _gains(self, pairs: list[tuple[float, float]]) -> list[float]:
        return [self.history.gain(before, after) for before, after in pairs]


def closing_runs(history: History, node: str = "") -> list[RunRequest]:
    """Return the runs that the present round of three pairs still needs or, after a whole round, the next round.

    A pair is run back to back, so half of an earlier one is not used. The sides take turns to go first.
    """
    if not history.kept:
        return []
    budget = history.launch.budget
    done = len(Check.of(history, budget).pairs)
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
    check = Check.of(history)
    return check.is_complete or bool(check.failure)


def longer_checks(history: History) -> list[LongerCheck]:
    """Return the result of each closing check that `verify --budget` finished, the shortest budget first."""
    checks = {budget: Check.of(history, budget) for budget in sorted({run.budget or 0 for run in history.checks} - {0})}
    return [
        LongerCheck(budget, None if check.failure else check.gain, check.failure)
        for budget, check in checks.items()
        if check.failure or check.is_complete
    ]


def _spread(gains: list[float]) -> Noise:
    """Return the noise of one run, from the pairs' gains. A gain is a difference, so it has twice a run's variance."""
    spread = Noise.within(gains)
    return Noise(spread.squares / 2, spread.freedom)
