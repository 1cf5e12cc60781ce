"""Decides which run an experiment needs next, and then its verdict.

The k-th run of every experiment has seed k, and a candidate is compared with the best on the seeds that both have, as
measured on the candidate's own node.
"""

import math
from dataclasses import dataclass
from statistics import fmean

from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Request, Verdict
from autoresearch.judge import constraints
from autoresearch.judge.noise import Noise, measure_noise, unit_of_gain
from autoresearch.judge.rules import Rule

SPARE_RUNS_OF_BASELINE, SPARE_RUNS_OF_BEST = 5, 3


@dataclass(frozen=True)
class Comparison:
    gain: float
    pairs: int
    noise: Noise

    @property
    def z(self) -> float:
        error = self.noise.deviation * math.sqrt(2 / self.pairs)
        return self.gain / error if error else math.inf if self.gain > 0 else -math.inf

    def __str__(self) -> str:
        if not self.gain:
            return "no change"
        words = f"{'better' if self.gain > 0 else 'worse'} by {wording.amount(abs(self.gain))}"
        if self.noise.deviation:
            words += " on seed 1" if self.pairs == 1 else ""  # the best's own line may show a mean
            words += f", {abs(self.gain) / self.noise.deviation:.1f} times the noise"
        return words + (f", over {self.pairs} seeds" if self.pairs > 1 else "")


@dataclass(frozen=True)
class Judge:
    rule: Rule
    reruns: int | None = None
    min_gain: float = 0.0
    node: str = ""

    def next_run(self, experiment: Experiment, history: History) -> Request | None:
        """Of the candidate, or of what it is compared with. It may be one that another slot has begun."""
        if experiment is not history.baseline and constraints.fault(experiment):
            return None
        if request := self.owed_run(history):
            return request
        if experiment is history.baseline:
            return None
        runs = len(history.current_runs(experiment, self.node))
        if runs and (request := self._run_up_to(runs, history.best, history)):
            return request
        if not runs or (runs < (self.reruns or self.rule.most_runs) and self._is_open(experiment, history)):
            return Request(experiment=experiment.number, seed=runs + 1, node=self.node)
        return None

    def owed_run(self, history: History) -> Request | None:
        """What must be measured before any verdict: at the start, and again when the fingerprint changes."""
        baseline, wanted = history.baseline, self.rule.baseline_runs
        if not any(len(history.current_runs(baseline, run.node)) >= wanted for run in baseline.runs if not run.fault):
            return self._run_up_to(wanted, baseline, history)
        return None if history.scores(history.best) else self._run_up_to(1, history.best, history)

    def spare_run(self, history: History) -> Request | None:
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
        comparison = self._compare(experiment, history.best, history)
        kept, remark = self._decide(experiment, comparison, history)
        suspicious = kept and self._is_suspicious(comparison, history)
        remark += "; far beyond any gain so far, so read its diff" if suspicious else ""
        rival = self._winner_beside(experiment, history, kept)
        remark += f"; it and #{rival} both beat their parent, so their combination is proposed next" if rival else ""
        return Verdict(
            status="keep" if kept else "discard",
            reason=f"{comparison}{remark}",
            score=fmean(history.scores(experiment, self.node).values()),
            gain=comparison.gain,
            suspicious=suspicious,
            combine_with=rival,
        )

    def _decide(self, experiment: Experiment, comparison: Comparison, history: History) -> tuple[bool, str]:
        gain, noise = comparison.gain, comparison.noise.deviation
        if experiment.proposal and experiment.proposal.is_undo:
            return True, ", and taken back as you asked"
        if experiment.holds_undone:
            return False, ", but it builds on a change that you took back"
        if remark := constraints.simpler(experiment, gain, noise, history):
            return True, f": {remark}"
        if 0 < gain < self.min_gain:
            return False, f": less than min_gain, {self.min_gain:g}"
        if gain > 0 and (remark := constraints.too_small(experiment, gain, unit_of_gain(history))):
            return False, f": {remark}"
        if self._is_enough(comparison):
            return True, ""
        return False, ": too close to call" if gain > 0 else ""

    def _is_enough(self, comparison: Comparison) -> bool:
        return comparison.z > self.rule.raised(self.rule.enough, comparison.noise.freedom)

    def _winner_beside(self, experiment: Experiment, history: History, kept: bool) -> int | None:
        """The best moved while this ran on another device. Two gains are never assumed to add up."""
        parent, best = history.experiments[experiment.parent or 0], history.best
        if parent is best or experiment.assignment.is_pinned:
            return None
        shares_a_seed = history.scores(experiment, self.node).keys() & history.scores(parent, self.node).keys()
        beats_its_parent = shares_a_seed and self._is_enough(self._compare(experiment, parent, history))
        return best.number if kept or beats_its_parent else None

    def _is_open(self, experiment: Experiment, history: History) -> bool:
        comparison = self._compare(experiment, history.best, history)
        if comparison.gain < self.min_gain or comparison.z <= self.rule.clear_loss:
            return False
        # A baseline that always scores the same says nothing of its successors, so each keep tests that again.
        may_be_noisy = self.rule.enough > 0 and not comparison.noise.deviation
        if comparison.pairs == 1 and (may_be_noisy or self._is_suspicious(comparison, history)):
            return True
        return comparison.z <= self.rule.raised(self.rule.clear_win, comparison.noise.freedom)

    def _run_up_to(self, count: int, experiment: Experiment, history: History) -> Request | None:
        """A seed on which a kept experiment crashed is not tried again, unless it has no score without it."""
        done = {run.seed for run in history.current_runs(experiment, self.node) if run.seed > 1 or not run.fault}
        missing = [
            Request(experiment=experiment.number, seed=s, node=self.node) for s in range(1, count + 1) if s not in done
        ]
        return min(missing, key=lambda request: request in history.running, default=None)

    def _compare(self, candidate: Experiment, rival: Experiment, history: History) -> Comparison:
        new, old = history.scores(candidate, self.node), history.scores(rival, self.node)
        gains = [history.gain(old[seed], new[seed]) for seed in new if seed in old]
        return Comparison(fmean(gains), len(gains), measure_noise(history))

    def _is_suspicious(self, comparison: Comparison, history: History) -> bool:
        """Ten times the largest gain so far, the noise, and a share of the score that any real search may find."""
        gains = [kept.gain for kept in history.kept]
        ordinary = abs(history.scores(history.best, self.node)[1]) * (0.005 if gains else 0.025)
        return comparison.gain > 10 * max(*gains, ordinary, comparison.noise.deviation)


def _baseline_verdict(history: History) -> Verdict:
    scores = max((history.scores(history.baseline, run.node) for run in history.baseline.runs), key=len)
    noise, scores = measure_noise(history), dict(sorted(scores.items()))
    reason = wording.count(len(scores), "run") + (", all with the same score" if noise.freedom else "")
    if noise.deviation:  # a candidate is compared seed by seed, not with the mean
        reason = f"by seed {', '.join(map(wording.score, scores.values()))}; noise {wording.amount(noise.deviation)}"
    return Verdict(status="keep", reason=reason, score=fmean(scores.values()))
