"""Decides which run an experiment needs next, and then its verdict.

The k-th run of every experiment has seed k, and a candidate is compared with the best on the seeds that both have.
"""

import math
from dataclasses import dataclass
from statistics import fmean

from autoresearch.history import wording
from autoresearch.history.fold import Experiment, History
from autoresearch.history.values import Request, Verdict
from autoresearch.judge.noise import Noise, measure_noise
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
            words += f", {abs(self.gain) / self.noise.deviation:.1f} times the noise"
        return words + (f", over {self.pairs} seeds" if self.pairs > 1 else "")


@dataclass(frozen=True)
class Judge:
    rule: Rule
    reruns: int | None = None
    min_gain: float = 0.0

    def next_run(self, experiment: Experiment, history: History) -> Request | None:
        """Of the candidate, or of what it is compared with."""
        if experiment is not history.baseline and any(run.fault for run in experiment.runs):
            return None
        if request := self.owed_run(history):
            return request
        if experiment is history.baseline:
            return None
        runs = len(history.current_runs(experiment))
        if runs and (request := _run_up_to(runs, history.best, history)):
            return request
        if not runs or (runs < (self.reruns or self.rule.most_runs) and self._is_open(experiment, history)):
            return Request(experiment=experiment.number, seed=runs + 1)
        return None

    def owed_run(self, history: History) -> Request | None:
        """What must be measured before any verdict: at the start, and again when the fingerprint changes."""
        return _run_up_to(self.rule.baseline_runs, history.baseline, history) or _run_up_to(1, history.best, history)

    def spare_run(self, history: History) -> Request | None:
        """A use for a device that would stand idle: repeats that sharpen the noise and spare a later close call."""
        if not self.rule.enough or not measure_noise(history).deviation:
            return None
        for_best = _run_up_to(SPARE_RUNS_OF_BEST, history.best, history)
        return for_best or _run_up_to(SPARE_RUNS_OF_BASELINE, history.baseline, history)

    def verdict(self, experiment: Experiment, history: History) -> Verdict:
        if experiment is history.baseline:
            return _baseline_verdict(history)
        for run in experiment.runs:
            if run.fault:
                return Verdict(status=run.fault, reason=run.error, score=run.score, tail=run.tail)
        comparison = _compare(experiment, history)
        reason, kept = str(comparison), False
        suspicious = _is_suspicious(comparison, history)
        if experiment.proposal and experiment.proposal.is_undo:
            reason, kept = f"taken back as you asked; {reason}", True
        elif 0 < comparison.gain < self.min_gain:
            reason += f": less than min_gain, {self.min_gain:g}"
        elif comparison.z > self.rule.raised(self.rule.enough, comparison.noise.freedom):
            kept = True
            reason += "; far beyond any gain so far, so read its diff" if suspicious else ""
        elif comparison.gain > 0:
            reason += ": too close to call"
        return Verdict(
            status="keep" if kept else "discard",
            reason=reason,
            score=fmean(history.scores(experiment).values()),
            gain=comparison.gain,
            suspicious=kept and suspicious,
        )

    def _is_open(self, experiment: Experiment, history: History) -> bool:
        comparison = _compare(experiment, history)
        if comparison.gain < self.min_gain or comparison.z <= self.rule.clear_loss:
            return False
        # A baseline that always scores the same says nothing of its successors, so each keep tests that again.
        may_be_noisy = self.rule.enough > 0 and not comparison.noise.deviation
        if comparison.pairs == 1 and (may_be_noisy or _is_suspicious(comparison, history)):
            return True
        return comparison.z <= self.rule.raised(self.rule.clear_win, comparison.noise.freedom)


def _run_up_to(count: int, experiment: Experiment, history: History) -> Request | None:
    """A seed on which a kept experiment crashed is not tried again, unless it has no score without it."""
    done = {run.seed for run in history.current_runs(experiment)} if 1 in history.scores(experiment) else set()
    missing = [seed for seed in range(1, count + 1) if seed not in done]
    return Request(experiment=experiment.number, seed=missing[0]) if missing else None


def _compare(candidate: Experiment, history: History) -> Comparison:
    new, old = history.scores(candidate), history.scores(history.best)
    gains = [history.gain(old[seed], new[seed]) for seed in new if seed in old]
    return Comparison(fmean(gains), len(gains), measure_noise(history))


def _is_suspicious(comparison: Comparison, history: History) -> bool:
    """Ten times the largest gain so far, the noise, and a share of the score that any real search may find."""
    gains = [kept.verdict.gain or 0.0 for kept in history.kept if kept.verdict]
    ordinary = abs(history.scores(history.best)[1]) * (0.005 if gains else 0.025)
    return comparison.gain > 10 * max(*gains, ordinary, comparison.noise.deviation)


def _baseline_verdict(history: History) -> Verdict:
    scores, noise = history.scores(history.baseline), measure_noise(history)
    reason = wording.count(len(scores), "run") + (", all with the same score" if noise.freedom else "")
    if noise.deviation:  # a candidate is compared seed by seed, not with the mean
        reason = f"by seed {', '.join(map(wording.score, scores.values()))}; noise {wording.amount(noise.deviation)}"
    return Verdict(status="keep", reason=reason, score=fmean(scores.values()))
