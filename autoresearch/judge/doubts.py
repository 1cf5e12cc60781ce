"""Finds signs that a gain may be fake. A doubt never refuses a keep, but is shown wherever the keep is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Run
from autoresearch.history.wording import amount
from autoresearch.judge.estimator import Estimate
from autoresearch.scores.quantity import is_a_time, seconds_in

# Ratios between the two scores. Honest work often makes code ten times as fast, and seldom cuts a loss to a third.
RATIO_OF_A_TIME = 15
RATIO_OF_ANY_OTHER = 3
RATIO_AFTER_A_REVIEW = 100
TIMED_SHARE = 0.2  # of a run; a smaller score may be that of a loop which repeats until its time is up
CLOCK_NOISE = 0.1  # seconds


@dataclass(frozen=True)
class Comparison:
    """Compares a candidate's runs with the best's on one node, to find doubts about its gain."""

    history: History
    candidate: Experiment
    node: str

    def doubts(self, estimate: Estimate) -> list[str]:
        review = self.candidate.review
        of_the_review = f"the review says: {review.reason}" if review and review.ruling == "doubt" else None
        return list(
            filter(None, [of_the_review, self._of_the_clock(), self._of_the_form(), self._of_its_size(estimate)])
        )

    def _of_its_size(self, estimate: Estimate) -> str | None:
        history = self.history
        if estimate.gain <= 10 * estimate.noise.deviation:
            return None
        before, after = (median(run.score or 0.0 for run in runs) for runs in (self._old, self._new))
        ratio = _ratio(before, after)
        is_timed = is_a_time(history.task.metric, history.unit_of_the_figures)
        is_approved = self.candidate.review is not None and self.candidate.review.ruling == "approve"
        if ratio > (RATIO_AFTER_A_REVIEW if is_approved else RATIO_OF_A_TIME if is_timed else RATIO_OF_ANY_OTHER):
            return f"one edit took the score from {amount(before)} to {amount(after)}, far beyond a usual gain"
        gains = [keep.gain for keep in history.kept]
        ordinary = abs(before) * (0.005 if gains else 0.025)
        if not is_timed and not is_approved and estimate.gain > 10 * max([ordinary, *gains]):
            return "it is far beyond any gain so far"
        return None

    def _of_the_clock(self) -> str | None:
        """Return a doubt if the score is a time that fell, but the run did not get shorter by the runner's clock.

        This applies only where the score times a large part of the run.
        """
        metric = self.history.task.metric
        unit = seconds_in(metric, self._old[0].unit)
        if not unit or self.history.task.is_a_suite:
            return None
        before, after = (median(unit * (run.score or 0.0) for run in runs) for runs in (self._old, self._new))
        took = median(run.seconds for run in self._old)
        if not TIMED_SHARE * took <= before <= took or before - after < took / 10:
            return None
        untimed = min(run.seconds - unit * (run.score or 0.0) for run in self._new)
        if untimed - (took - before) <= max(CLOCK_NOISE, (before - after) / 2):
            return None
        return (
            f"its score fell by {amount(before - after)} s, but by the runner's clock a run took "
            f"{amount(min(run.seconds for run in self._new))} s against {amount(took)} s"
        )

    def _of_the_form(self) -> str | None:
        task = self.history.task
        old = [run.form for run in self._old if run.form]
        new = [run.form for run in self._new if run.form]
        if not old or not new:
            return None
        counts = {form.printed.get(task.metric, 0) for form in old}
        if len(counts) == 1 and {form.printed.get(task.metric, 0) - 1 for form in new} == counts != {1}:
            return f"it prints `{task.metric}` once more than the best does, and the last value counts"
        lines = max(form.lines for form in new)
        if lines >= min(form.lines for form in old):
            return None
        endings = {form.ending for form in old}
        has_lost_its_end = len(endings) == 1 and endings.isdisjoint(form.ending for form in new)
        if has_lost_its_end or _always_printed(self._old) - _always_printed(self._new) or lines <= len(task.names):
            return f"its output ends early, after {lines:,} of the usual {old[-1].lines:,} lines"
        return None

    @property
    def _old(self) -> list[Run]:
        return [run for run in self.history.current_runs(self.history.best, self.node) if not run.fault]

    @property
    def _new(self) -> list[Run]:
        return [run for run in self.history.current_runs(self.candidate, self.node) if not run.fault]


def _ratio(before: float, after: float) -> float:
    """Return the ratio of the larger score to the smaller, or 1 if `before` is not positive and so gives no ratio."""
    if before <= 0:
        return 1.0
    return max(before / after, after / before) if after > 0 else math.inf


def _always_printed(runs: Sequence[Run]) -> set[str]:
    return set(runs[0].metrics).intersection(*(run.metrics for run in runs))
