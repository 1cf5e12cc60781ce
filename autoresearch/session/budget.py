"""Works out how much time, money and how many experiments the session's limits still allow."""

import math
from dataclasses import dataclass
from datetime import datetime

from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.history.values import Limits, Now
from autoresearch.judge.closing import PAIRS
from autoresearch.scores.quantity import Quantity

UNLIMITED_PLAN = 100  # experiments that the phases are spread over when the session has no limit
# Slurm grants no overtime, so the session aims to end this long before its job does.
JOB_MARGIN_SECONDS = 60  # for the last commit, the report and the notices
JOB_MARGIN_RUNS = 2  # for a closing check that runs over


@dataclass(frozen=True)
class Budget:
    """What is left of the session's limits at one moment."""

    history: History
    now: Now

    @property
    def limits(self) -> Limits:
        """The limits in force. A runner that `try` started gets no experiments beyond what the user asked for."""
        launch = self.history.launch
        return Limits(experiments=0) if launch.purpose == "trial" else launch.limits

    @property
    def run_seconds(self) -> float:
        return self.history.run_seconds

    @property
    def seconds_left(self) -> float:
        own = min(_left(self.limits.seconds, self.now.elapsed), _left(self.limits.until, self.now.unix))
        return min(own, self._job_seconds_left)

    @property
    def _job_seconds_left(self) -> float:
        if self.limits.job_ends is None:
            return math.inf
        return self.limits.job_ends - self.now.unix - JOB_MARGIN_SECONDS - JOB_MARGIN_RUNS * self.run_seconds

    @property
    def search_seconds_left(self) -> float:
        """The time left for the search.

        Time for the closing check is set aside, unless that would take half of a short session.
        """
        runs = self.history.best.runs
        rounds = self._rounds(2 * PAIRS)
        if runs and runs[0].node:  # the closing check stays on one node
            rounds = 2 * PAIRS
        check = (rounds + 1) * self.run_seconds  # one more for a rerun of the last experiment
        if self.history.kept and check < (self.now.elapsed + self.seconds_left) / 2:
            return self.seconds_left - check
        return self.seconds_left

    @property
    def experiments_left(self) -> float:
        if self._has_reached_the_target:
            return 0
        opened = len(self.history.experiments) - 1 - self.history.restarts
        return min(_left(self.limits.experiments, opened), self._patience_left)

    @property
    def _has_reached_the_target(self) -> bool:
        target = target_score(self.limits, self.history)
        score = self.history.best.score
        return target is not None and score is not None and self.history.gain(target, score) >= 0

    @property
    def _patience_left(self) -> float:
        """How many more experiments may go without a keep. Each keep resets the count."""
        running = sum(number > 0 for number in self.history.unjudged)
        return _left(self.limits.patience, self.history.since_keep + running)

    def has_room_for(self, experiments: int) -> bool:
        has_time = self._rounds(experiments) * self.run_seconds < self.search_seconds_left
        return has_time and experiments <= min(self.experiments_left, self._runs_left)

    @property
    def _runs_left(self) -> float:
        if self.limits.runs is None:
            return math.inf
        promised = sum(not experiment.runs for experiment in self.history.unjudged.values() if experiment.number)
        return self.limits.runs - self.history.search_runs - promised

    def _rounds(self, runs: int) -> int:
        return math.ceil(runs / self.history.launch.workers)

    @property
    def progress(self) -> float:
        """The share of the session that is used up, by the nearest limit and counting the proposals under way."""
        history = self.history
        limits = self.limits
        ahead = len(history.under_way)
        is_unlimited = limits == Limits(target=limits.target, target_unit=limits.target_unit, patience=limits.patience)
        most = UNLIMITED_PLAN if is_unlimited else limits.experiments
        shares = [self.now.elapsed / (self.now.elapsed + max(1e-9, self.search_seconds_left))]
        if most:
            shares.append(history.assigned / most)
        if limits.runs:
            shares.append((history.search_runs + ahead) / limits.runs)
        if limits.cost:
            shares.append(history.cost / limits.cost)
        return max(shares)

    @property
    def planned(self) -> int:
        """The number of experiments that the session will probably have in all."""
        seconds = self.now.elapsed + self.seconds_left
        by_time = seconds * self.history.launch.workers / max(self.run_seconds, 0.1)
        most = min(self.limits.experiments or math.inf, self.limits.runs or math.inf, by_time)
        return UNLIMITED_PLAN if most == math.inf else max(1, int(most))

    @property
    def experiments_ahead(self) -> int | None:
        """The number of experiments that can still be proposed, or None if no limit bounds it."""
        history = self.history
        by_time = self.search_seconds_left * history.launch.workers / self.run_seconds if self.run_seconds else math.inf
        most = min(self.experiments_left, self._runs_left, by_time)
        if most == math.inf:
            return None
        return max(1, int(most) - len(history.waiting) - sum(history.sweeps.values()))

    def limit_reached(self) -> str | None:
        limits = self.limits
        if self.has_room_for(1):
            return None
        if self._has_reached_the_target:
            return f"reached the target of {Quantity(limits.target or 0, limits.target_unit)}"
        if self._patience_left < 1:
            return f"ran out of patience, after {wording.count(limits.patience or 0, 'experiment')} with no keep"
        if self.experiments_left < 1:
            return f"reached the limit of {wording.count(limits.experiments or 0, 'experiment')}"
        if self._runs_left < 1:
            return f"reached the limit of {wording.count(limits.runs or 0, 'run')}"
        if limits.job_ends and self._job_seconds_left <= self.seconds_left:
            return f"its Slurm job ends at {datetime.fromtimestamp(limits.job_ends):%H:%M}: no further run would fit"
        if _left(limits.seconds, self.now.elapsed) <= self.seconds_left + 1:
            return f"reached the time limit of {wording.duration(limits.seconds or 0)}: no further run would fit"
        return f"reached the deadline of {datetime.fromtimestamp(limits.until or 0):%H:%M}: no further run would fit"

    @property
    def _dollars_left(self) -> float:
        """The money left under the cost limit.

        A turn that has not reported its cost, as when it was cut off, counts as the most expensive turn so far.
        """
        totals = self.history.totals
        return _left(self.limits.cost, totals.cost + totals.unpriced * totals.max_turn_cost)

    @property
    def allowance(self) -> float | None:
        """The dollars that a turn which has already begun may spend, or None if there is no cost limit."""
        if self.limits.cost is None:
            return None
        return self._dollars_left + self.history.totals.max_turn_cost

    @property
    def can_pay_for_a_turn(self) -> bool:
        return self._dollars_left > 0 and self._dollars_left + 1e-9 >= self.history.totals.max_turn_cost


def target_score(limits: Limits, history: History) -> float | None:
    """Return the target in the unit of the session's scores, or None if there is none or it cannot be converted."""
    if limits.target is None or not limits.target_unit:
        return limits.target
    unit = next((run.unit for run in history.baseline.runs if not run.fault), "")
    target = Quantity(limits.target, limits.target_unit).to(unit)
    return target.value if target.unit == unit else None


def _left(limit: float | None, used: float) -> float:
    return math.inf if limit is None else limit - used
