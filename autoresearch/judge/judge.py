"""Decides which run an experiment needs next, and then its verdict.

The k-th run of every experiment has seed k, and a candidate is compared with the best on the seeds that both have, as
measured on the candidate's own node.
"""

from dataclasses import dataclass
from statistics import fmean

from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import RunRequest, Verdict
from autoresearch.judge import constraints
from autoresearch.judge.estimator import ESTIMATOR, Estimate
from autoresearch.judge.noise import measure_noise, unit_of_gain
from autoresearch.judge.rules import KeepRule

SPARE_RUNS_OF_BASELINE = 5
SPARE_RUNS_OF_BEST = 3


@dataclass(frozen=True)
class Judge:
    """Applies one keep rule to the runs of one node."""

    rule: KeepRule
    reruns: int | None = None
    min_gain: float = 0.0
    node: str = ""

    def next_run(self, experiment: Experiment, history: History) -> RunRequest | None:
        """Of the candidate, or of what it is compared with. It may be one that another device has begun."""
        if experiment is history.baseline:
            return self.owed_run(history)
        if constraints.fault(experiment):
            return None
        runs = len(history.current_runs(experiment, self.node))
        request = self.owed_run(history) or self._run_up_to(runs, history.best, history)
        if request:
            return request
        if not runs or (runs < (self.reruns or self.rule.most_runs) and self._is_open(experiment, history)):
            return RunRequest(experiment=experiment.number, seed=runs + 1, node=self.node)
        return None

    def owed_run(self, history: History) -> RunRequest | None:
        """What must be measured before any verdict: at the start, and again when the fingerprint changes."""
        baseline = history.baseline
        wanted = self.rule.baseline_runs
        if not any(len(history.current_runs(baseline, run.node)) >= wanted for run in baseline.runs if not run.fault):
            return self._run_up_to(wanted, baseline, history)
        if not history.scores(history.best):
            return self._run_up_to(1, history.best, history)
        return None

    def spare_run(self, history: History) -> RunRequest | None:
        """A use for a device that would stand idle: repeats that sharpen the noise and spare a later close call."""
        if not self.rule.enough or not measure_noise(history).deviation:
            return None
        for_best = self._run_up_to(SPARE_RUNS_OF_BEST, history.best, history)
        return for_best or self._run_up_to(SPARE_RUNS_OF_BASELINE, history.baseline, history)

    def verdict(self, experiment: Experiment, history: History) -> Verdict:
        if experiment is history.baseline:
            return _baseline_verdict(history)
        if fault := constraints.fault(experiment):
            return fault
        estimate = self._against_the_best(experiment, history)
        kept, remark = self._decide(experiment, estimate, history)
        reason = _in_words(estimate) + remark
        suspicious = kept and self._is_suspicious(estimate, history)
        if suspicious:
            reason += "; far beyond any gain so far, so read its diff"
        rival = self._winner_beside(experiment, history, kept)
        if rival:
            reason += f"; it and #{rival} both beat their parent, so their combination is proposed next"
        return Verdict(
            status="keep" if kept else "discard",
            reason=reason,
            score=fmean(history.scores(experiment, self.node).values()),
            gain=estimate.gain,
            suspicious=suspicious,
            combine_with=rival,
        )

    def _decide(self, experiment: Experiment, estimate: Estimate, history: History) -> tuple[bool, str]:
        """Whether it is kept, and what its reason adds to the figures."""
        gain = estimate.gain
        if experiment.proposal and experiment.proposal.is_undo:
            return True, ", and taken back as you asked"
        if experiment.holds_undone:
            return False, ", but it builds on a change that you took back"
        if remark := constraints.simpler(experiment, gain, estimate.noise.deviation, history):
            return True, f": {remark}"
        if 0 < gain < self.min_gain:
            return False, f": less than min_gain, {self.min_gain:g}"
        if gain > 0 and (remark := constraints.too_small(experiment, gain, unit_of_gain(history))):
            return False, f": {remark}"
        if self._is_enough(estimate):
            return True, ""
        return False, ": too close to call" if gain > 0 else ""

    def _is_enough(self, estimate: Estimate) -> bool:
        return estimate.z > self.rule.raised(self.rule.enough, estimate.noise.freedom)

    def _winner_beside(self, experiment: Experiment, history: History, kept: bool) -> int | None:
        """The best moved while this ran on another device. Two gains are never assumed to add up."""
        parent = history.experiments[experiment.parent or 0]
        best = history.best
        if parent is best or experiment.assignment.is_pinned:
            return None
        estimate = self._compare(experiment, parent, history)
        beats_its_parent = estimate is not None and self._is_enough(estimate)
        return best.number if kept or beats_its_parent else None

    def _is_open(self, experiment: Experiment, history: History) -> bool:
        estimate = self._against_the_best(experiment, history)
        if estimate.gain < self.min_gain or estimate.z <= self.rule.clear_loss:
            return False
        # A baseline that always scores the same says nothing of its successors, so each keep tests that again.
        may_be_noisy = self.rule.enough > 0 and not estimate.noise.deviation
        if estimate.pairs == 1 and (may_be_noisy or self._is_suspicious(estimate, history)):
            return True
        return estimate.z <= self.rule.raised(self.rule.clear_win, estimate.noise.freedom)

    def _run_up_to(self, count: int, experiment: Experiment, history: History) -> RunRequest | None:
        """A seed on which a kept experiment crashed is not tried again, unless it has no score without it."""
        done = {run.seed for run in history.current_runs(experiment, self.node) if run.seed > 1 or not run.fault}
        seeds = [seed for seed in range(1, count + 1) if seed not in done]
        missing = [RunRequest(experiment=experiment.number, seed=seed, node=self.node) for seed in seeds]
        return min(missing, key=lambda request: request in history.running, default=None)

    def _compare(self, candidate: Experiment, rival: Experiment, history: History) -> Estimate | None:
        new = history.current_runs(candidate, self.node)
        old = history.current_runs(rival, self.node)
        return ESTIMATOR.compare(new, old, history.task.direction, measure_noise(history))

    def _against_the_best(self, candidate: Experiment, history: History) -> Estimate:
        estimate = self._compare(candidate, history.best, history)
        assert estimate, "next_run has given both a score on seed 1"
        return estimate

    def _is_suspicious(self, estimate: Estimate, history: History) -> bool:
        """Ten times the largest gain so far, the noise, and a share of the score that any real search may find."""
        gains = [kept.gain for kept in history.kept]
        ordinary = abs(history.scores(history.best, self.node)[1]) * (0.005 if gains else 0.025)
        return estimate.gain > 10 * max(*gains, ordinary, estimate.noise.deviation)


def _in_words(estimate: Estimate) -> str:
    if not estimate.gain:
        return "no change"
    size = abs(estimate.gain)
    words = f"{'better' if estimate.gain > 0 else 'worse'} by {wording.amount(size)}"
    if estimate.noise.deviation:
        if estimate.pairs == 1:  # the best's own line may show a mean
            words += " on seed 1"
        words += f", {size / estimate.noise.deviation:.1f} times the noise"
    if estimate.pairs > 1:
        words += f", over {estimate.pairs} seeds"
    return words


def _baseline_verdict(history: History) -> Verdict:
    by_seed = max((history.scores(history.baseline, run.node) for run in history.baseline.runs), key=len)
    scores = [by_seed[seed] for seed in sorted(by_seed)]
    noise = measure_noise(history)
    reason = wording.count(len(scores), "run")
    if noise.deviation:  # a candidate is compared seed by seed, not with the mean
        reason = f"by seed {', '.join(map(wording.score, scores))}; noise {wording.amount(noise.deviation)}"
    elif noise.freedom:
        reason += ", all with the same score"
    return Verdict(status="keep", reason=reason, score=fmean(scores))
