"""What the session's limits still allow."""

import math
import statistics
import time
from dataclasses import dataclass

from autoresearch.history import wording
from autoresearch.history.values import Limits
from autoresearch.judge.closing import PAIRS
from autoresearch.record.record import Record

RECENT = 10  # experiments or turns, from which the next one's length is guessed
UNLIMITED_PLAN = 100  # experiments, over which phases are laid out where no limit says


@dataclass(frozen=True)
class Budget:
    record: Record

    @property
    def limits(self) -> Limits:
        """A runner that `try` started does what the user asked for, and nothing else."""
        launch = self.record.history.launch
        return Limits(experiments=0) if launch.purpose == "trial" else launch.limits

    @property
    def run_seconds(self) -> float:
        """What the next run will probably take."""
        history = self.record.history
        experiments = [history.best, *history.experiments[-RECENT:]]
        seconds = [run.seconds for experiment in experiments for run in experiment.runs if not run.fault]
        return statistics.median(seconds) if seconds else 0.0

    @property
    def seconds_left(self) -> float:
        limits = self.limits
        by_length = math.inf if limits.seconds is None else limits.seconds - self.record.elapsed
        return min(by_length, math.inf if limits.until is None else limits.until - time.time())

    @property
    def search_seconds_left(self) -> float:
        """Less the closing check's time, unless that would eat half of a short session."""
        runs = self.record.history.best.runs
        rounds = 2 * PAIRS if runs and runs[0].node else self._rounds(2 * PAIRS)  # the check stays on one node
        check = (rounds + 1) * self.run_seconds  # one more for a rerun of the last experiment
        is_worth_it = self.record.history.kept and check < (self.record.elapsed + self.seconds_left) / 2
        return self.seconds_left - (check if is_worth_it else 0)

    @property
    def experiments_left(self) -> float:
        most = self.limits.experiments
        return math.inf if most is None else most - (len(self.record.history.experiments) - 1)

    def has_room_for(self, experiments: int) -> bool:
        has_time = self._rounds(experiments) * self.run_seconds < self.search_seconds_left
        return experiments <= min(self.experiments_left, self._runs_left) and has_time

    @property
    def _runs_left(self) -> float:
        history, most = self.record.history, self.limits.runs
        if most is None:
            return math.inf
        return most - history.search_runs - sum(not e.runs for e in history.unjudged.values() if e.number)

    def _rounds(self, runs: int) -> int:
        return math.ceil(runs / self.record.history.launch.workers)

    @property
    def progress(self) -> float:
        """By whichever limit is nearest, counting the proposals under way."""
        history, limits = self.record.history, self.limits
        ahead = len(history.under_way)
        shares = [self.record.elapsed / (self.record.elapsed + max(1e-9, self.search_seconds_left))]
        shares += [(history.search_runs + ahead) / limits.runs] if limits.runs else []
        shares += [history.cost / limits.cost] if limits.cost else []
        most = limits.experiments or (UNLIMITED_PLAN if limits == Limits() else math.inf)
        return max([*shares, (len(history.experiments) - 1 + ahead) / most])

    @property
    def planned(self) -> int:
        """How many experiments the session will probably have."""
        history, seconds = self.record.history, self.record.elapsed + self.seconds_left
        by_time = seconds * history.launch.workers / max(self.run_seconds, 0.1)
        most = min(self.limits.experiments or math.inf, self.limits.runs or math.inf, by_time)
        return UNLIMITED_PLAN if most == math.inf else max(1, int(most))

    def limit_reached(self) -> str | None:
        limits = self.limits
        if self.has_room_for(1):
            return None
        if self.experiments_left < 1:
            return f"reached the limit of {wording.count(limits.experiments or 0, 'experiment')}"
        if self._runs_left < 1:
            return f"reached the limit of {wording.count(limits.runs or 0, 'run')}"
        if limits.seconds is not None and limits.seconds - self.record.elapsed <= self.seconds_left + 1:
            return f"reached the time limit of {wording.duration(limits.seconds)}: no further run would fit"
        return (
            f"reached the deadline of {time.strftime('%H:%M', time.localtime(limits.until))}: no further run would fit"
        )

    @property
    def dollars_left(self) -> float | None:
        """A turn that has not told its cost, as when it was cut off, counts as the dearest one so far."""
        ledger, most = self.record.history.totals, self.limits.cost
        return None if most is None else most - ledger.cost - ledger.unpriced * ledger.max_turn_cost

    @property
    def allowance(self) -> float | None:
        """Of a turn that has begun."""
        return None if (left := self.dollars_left) is None else left + self.record.history.totals.max_turn_cost

    @property
    def can_pay_for_a_turn(self) -> bool:
        return (left := self.dollars_left) is None or (
            left > 0 and left + 1e-9 >= self.record.history.totals.max_turn_cost
        )
