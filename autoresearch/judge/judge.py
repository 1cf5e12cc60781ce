"""Decides which run an experiment needs next, then its verdict, and later whether that verdict should be revised.

Every experiment takes the seeds in the same order, and a candidate is compared with the best on the seeds that both
have, as measured on the candidate's own node.
"""

import math
from dataclasses import dataclass, replace
from statistics import fmean

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import RunRequest, Verdict
from autoresearch.judge import constraints, reasons, relative_bounds, reruns, revisions, tradeoffs
from autoresearch.judge.doubts import Comparison
from autoresearch.judge.estimator import Estimate, PairedEstimator, estimator_for, nominal_noise, unit_of_gain
from autoresearch.judge.evidence import Evidence
from autoresearch.judge.rows import Rows
from autoresearch.judge.rules import PROMISING, KeepRule, Thresholds
from autoresearch.judge.tradeoffs import Objectives

SPARE_RUNS_OF_BASELINE = 5
SPARE_RUNS_OF_BEST = 3
WINNING_LEAD = 3  # interleaved pairs won, less those lost
LOSING_LEAD = -2
DRIFT = 5  # times the noise, before the user is told
FURTHER_DRIFT = 0.25  # of what they have been told, before they are told again


@dataclass(frozen=True)
class Judge:
    """Applies one keep rule to the runs of one node."""

    rule: KeepRule
    reruns: int | None = None
    min_gain: float = 0.0
    node: str = ""
    repeats_are_free: bool = False

    @property
    def thresholds(self) -> Thresholds:
        return self.rule.free if self.repeats_are_free else self.rule.costly

    def smallest_gain(self, history: History) -> float:
        """Return about the least that an edit has to gain to be kept."""
        noise = estimator_for(history).noise
        runs = self._most_runs if self.thresholds.interleaves else 1  # otherwise a smaller gain gets no second run
        error = noise.deviation * math.sqrt(2 / runs)
        return max(self.min_gain, self.rule.raised(self.thresholds.enough, noise.freedom) * error)

    # The runs

    def next_run(self, experiment: Experiment, history: History) -> RunRequest | None:
        """Return the next run of the candidate or of what it is compared with. Another device may have begun it."""
        evidence = Evidence(history, self.node)
        if experiment is history.baseline:
            return self.owed_run(history) or reruns.outlier(evidence, experiment, self.rule.baseline_runs)
        if constraints.fault(experiment) or any(excess.is_exact for excess in evidence.excesses(experiment)):
            return None
        seeds = evidence.seeds(experiment)
        if request := self.owed_run(history) or evidence.run_up_to(seeds, history.best):
            return request
        if not seeds:
            return evidence.request(experiment, 1)
        if self.rule.models_the_machine:
            estimate = self._against_the_best(evidence, experiment)
            if request := reruns.control(evidence, experiment, estimate, self.thresholds, self.reruns):
                return request
        if self._has_runs_left(evidence, experiment) and self._is_open(evidence, experiment):
            return evidence.request(experiment, seeds + 1)
        return self._run_for_a_bound(evidence, experiment)

    def _run_for_a_bound(self, evidence: Evidence, candidate: Experiment) -> RunRequest | None:
        """Return a run that shows whether a would-be keep really breaks a bound or harms a row, or noise does."""
        excesses = evidence.excesses(candidate)
        if not excesses or not self._decide(evidence, candidate, self._against_the_best(evidence, candidate))[0]:
            return None
        baseline = evidence.history.baseline
        is_baseline_older = evidence.last_position(baseline) < evidence.readings(candidate)[0].position
        if is_baseline_older and any(excess.is_of_the_baseline for excess in excesses):
            return evidence.rerun(baseline, 1)
        if any(excess.is_clear for excess in excesses):
            return None
        seeds = relative_bounds.ENOUGH_SEEDS
        return evidence.run_up_to(min(self.reruns or seeds, seeds), candidate)

    def owed_run(self, history: History) -> RunRequest | None:
        """Return a run that must come before any verdict: at the start, and again when the fingerprint changes."""
        evidence = Evidence(history, self.node)
        wanted = self.rule.baseline_runs
        nodes = {reading.node for reading in history.baseline.readings}
        if all(Evidence(history, node).run_up_to(wanted, history.baseline) for node in nodes):
            return evidence.run_up_to(wanted, history.baseline)
        if not history.scores(history.best):
            return evidence.run_up_to(1, history.best)
        return None

    def spare_run(self, history: History) -> RunRequest | None:
        """Return a run for a device that would stand idle. It settles a close call, or else measures the noise."""
        evidence = Evidence(history, self.node)
        if not self.rule.models_the_machine or not evidence.estimator.noise.deviation:
            return None
        return (
            revisions.settling_run(evidence)
            or evidence.run_up_to(SPARE_RUNS_OF_BEST, history.best)
            or evidence.run_up_to(SPARE_RUNS_OF_BASELINE, history.baseline)
        )

    @property
    def _most_runs(self) -> int:
        return self.reruns or self.thresholds.most_runs

    def _has_runs_left(self, evidence: Evidence, candidate: Experiment) -> bool:
        runs = len(evidence.readings(candidate))
        if runs < self._most_runs:
            return True
        if self.reruns or runs >= self._most_runs + self.thresholds.further_runs:
            return False
        estimate = self._against_the_best(evidence, candidate)
        return estimate.z > PROMISING and not self._decide(evidence, candidate, estimate)[0]

    def _is_open(self, evidence: Evidence, candidate: Experiment) -> bool:
        estimate = self._against_the_best(evidence, candidate)
        if self._counts_the_pairs(estimate) and not _do_the_pairs_agree(evidence, candidate, estimate):
            return True
        if estimate.is_stale and self.rule.models_the_machine and abs(estimate.z) < reruns.CLEAR:
            return True
        is_a_first_gain = estimate.pairs == 1 and estimate.gain > 0 and estimate.gain >= self.min_gain
        if is_a_first_gain and self._needs_a_second_seed(evidence, candidate, estimate):
            return True
        if estimate.gain < self.min_gain and self.min_gain:
            return False
        return estimate.z > self.thresholds.clear_loss and not self._is_a_clear_win(estimate)

    def _counts_the_pairs(self, estimate: Estimate) -> bool:
        """A busy machine can fool the model, so interleaved runs must also win pair by pair."""
        return self.thresholds.interleaves and estimate.noise.deviation > 0

    def _is_a_clear_win(self, estimate: Estimate) -> bool:
        return estimate.z > self.rule.raised(self.thresholds.clear_win, estimate.noise.freedom)

    def _needs_a_second_seed(self, evidence: Evidence, candidate: Experiment, estimate: Estimate) -> bool:
        """Whether a gain on one seed needs a second for some other reason than being a close call."""
        if Comparison(evidence.history, candidate, self.node).doubts(estimate):
            return True
        if not self.rule.models_the_machine:
            return False
        if not estimate.noise.deviation:  # a baseline that always scores the same says nothing of its successors
            return True
        # Only two codes on two seeds show how much of the noise between seeds is shared, and so cancels.
        return not estimate.noise.is_known

    # The verdict

    def verdict(self, experiment: Experiment, history: History) -> Verdict:
        if experiment is history.baseline:
            return _baseline_verdict(history)
        evidence = Evidence(history, self.node)
        if refusal := constraints.fault(experiment) or _refusal(evidence, experiment):
            return _beside_the_best(refusal, history)
        estimate = self._against_the_best(evidence, experiment)
        kept, remark = self._decide(evidence, experiment, estimate)
        noise = estimate.noise.deviation if estimate.noise.is_known else evidence.estimator.noise_between_seeds
        reason = reasons.of_a_gain(estimate, noise) + remark
        if others := Objectives(history).against(experiment, history.best):
            is_a_tradeoff = min(others.values()) < 0 if kept else max(others.values()) > 0
            reason += f"; {'a trade-off, with ' if is_a_tradeoff else ''}{tradeoffs.in_words(others)}"
        harmed = [row for row in Rows(history).between(experiment, history.best) if row.is_worse] if kept else []
        if harmed:
            reason += f"; but {harmed[0].in_words}" + (f", and {len(harmed) - 1} more got worse" if harmed[1:] else "")
        takes_back = experiment.proposal is not None and experiment.proposal.takes_back
        doubts = Comparison(history, experiment, self.node).doubts(estimate) if kept and not takes_back else []
        if doubts:
            reason += f"; suspicious, so read its diff: {'; '.join(doubts)}"
        if kept and experiment.review and experiment.review.ruling == "none":
            reason += f"; not reviewed, because {experiment.review.reason}"
        rival = self._winner_beside(evidence, experiment, kept)
        if rival:
            reason += f"; it and #{rival} both beat their parent, so their combination is proposed next"
        verdict = Verdict(
            status="keep" if kept else "discard",
            reason=reason,
            score=fmean(_scores(evidence, experiment)),
            gain=estimate.gain,
            suspicious=bool(doubts),
            doubts=doubts,
            combine_with=rival,
        )
        return _beside_the_best(verdict, history)

    def _decide(self, evidence: Evidence, experiment: Experiment, estimate: Estimate) -> tuple[bool, str]:
        """Return whether the experiment is kept, and what its reason adds to the figures."""
        history = evidence.history
        gain = estimate.gain
        if experiment.proposal and experiment.proposal.is_undo:
            return True, ", and taken back as you asked"
        if experiment.holds_undone:
            return False, ", but it builds on a change that you took back"
        if experiment.assignment.operator == "rollback" and (gain >= 0 or estimate.z > -self.thresholds.enough):
            return True, f", so #{experiment.assignment.others[0]} is rolled back"
        is_a_win, remark = self._is_a_win(evidence, experiment, estimate)
        merit = None if is_a_win else _other_merit(experiment, history)
        if merit and constraints.is_no_worse(experiment, gain, evidence.estimator.noise_between_seeds, history):
            return True, f": {merit}"
        return is_a_win, remark

    def _is_a_win(self, evidence: Evidence, experiment: Experiment, estimate: Estimate) -> tuple[bool, str]:
        """Whether its gain in the metric is enough, and if not, why."""
        history = evidence.history
        gain = estimate.gain
        if 0 < gain < self.min_gain:
            return False, f": less than min_gain, {self.min_gain:g}"
        if gain > 0 and (remark := constraints.too_small(experiment, gain, unit_of_gain(history))):
            return False, f": {remark}"
        if not self._is_enough(estimate):
            return False, _why_not_enough(estimate)
        lead = evidence.lead(experiment, experiment.rival or history.best)
        if self._counts_the_pairs(estimate) and lead < min(WINNING_LEAD, self._most_runs):
            return False, ": too few of its runs beat the best's"
        return True, ""

    def _is_enough(self, estimate: Estimate) -> bool:
        return estimate.z > self.rule.raised(self.thresholds.enough, estimate.noise.freedom)

    def _winner_beside(self, evidence: Evidence, experiment: Experiment, kept: bool) -> int | None:
        """Return the best's number if it was kept while this ran, and both gained. Gains are never assumed to add."""
        history = evidence.history
        parent = history.experiments[experiment.parent or 0]
        if parent is history.best or experiment.assignment.is_pinned:
            return None
        estimate = self._compare(evidence, experiment, parent)
        beats_its_parent = estimate is not None and self._is_enough(estimate)
        return history.best.number if kept or beats_its_parent else None

    def _compare(self, evidence: Evidence, new: Experiment, old: Experiment) -> Estimate | None:
        if self.rule.models_the_machine:
            return evidence.compare(new, old)
        estimator = PairedEstimator(evidence.history.task.direction, evidence.estimator.noise)
        return estimator.compare(evidence.readings(new), evidence.readings(old))

    def _against_the_best(self, evidence: Evidence, candidate: Experiment) -> Estimate:
        estimate = self._compare(evidence, candidate, evidence.history.best)
        assert estimate, "next_run has given both a score on seed 1"
        return estimate

    # Afterwards

    def mistake(self, history: History) -> tuple[Experiment, Estimate] | None:
        """Return a keep that has turned out a loss, or else a discard that would now be kept."""
        evidence = Evidence(history, self.node)
        for experiment in revisions.revisable(evidence):
            if experiment.is_kept:
                if loss := revisions.clear_loss(evidence, experiment):
                    return experiment, loss
                continue
            estimate = revisions.second_look(evidence, experiment)
            if estimate and self._deserves_a_retry(evidence, experiment, estimate):
                return experiment, estimate
        return None

    def _deserves_a_retry(self, evidence: Evidence, discard: Experiment, estimate: Estimate) -> bool:
        if not estimate.noise.is_known:  # then any gain would have had a second seed
            return discard.gain < 0 and estimate.gain > self.min_gain
        has_pairs_to_count = self.repeats_are_free and len(evidence.readings(discard)) > 1
        judge = replace(self, repeats_are_free=has_pairs_to_count)
        return self._is_a_clear_win(estimate) and judge._decide(evidence, discard, estimate)[0]

    def drift(self, history: History) -> float | None:
        """Return how far the machine alone has moved the score since the user was last told, if that is clear."""
        estimator = estimator_for(history)
        since = next((position for position, told in reversed(history.drifts) if told.node == self.node), 0)
        drift = estimator.drift(self.node, since)
        noise = estimator.noise.deviation or nominal_noise(history)
        told_so_far = abs(history.drift.get(self.node, 0.0))
        is_plain = abs(drift) > max(DRIFT * noise, FURTHER_DRIFT * told_so_far)
        return drift if is_plain and Evidence(history, self.node).has_a_rerun_that_differs else None


def _refusal(evidence: Evidence, experiment: Experiment) -> Verdict | None:
    """Return the verdict if the review or a bound refuses it. It then has no gain that anything could build on."""
    score = fmean(_scores(evidence, experiment))
    if experiment.review and experiment.review.ruling == "reject":
        reason = f"refused by the review: {experiment.review.reason}"
        return Verdict(status="discard", reason=reason, score=score, gate="review")
    for excess in evidence.excesses(experiment):
        if excess.is_clear:
            return Verdict(status="discard", reason=excess.message, score=score, gate="require")
    return None


def _other_merit(experiment: Experiment, history: History) -> str | None:
    """Return why the experiment is worth keeping at the same score, if it is."""
    gains = Objectives(history).against(experiment, history.best)
    if any(gain < 0 for gain in gains.values()):
        return None
    return f"kept for its {' and '.join(gains)}" if gains else constraints.simpler(experiment)


def _why_not_enough(estimate: Estimate) -> str:
    if estimate.gain <= 0:
        return ""
    return ": too close to call, as the machine may have moved" if estimate.is_stale else ": too close to call"


def _do_the_pairs_agree(evidence: Evidence, candidate: Experiment, estimate: Estimate) -> bool:
    best = evidence.history.best
    lead = evidence.lead(candidate, best)
    if estimate.gain <= 0:
        return lead <= LOSING_LEAD
    return lead >= WINNING_LEAD and evidence.has_the_best_run(candidate, best)


def _scores(evidence: Evidence, experiment: Experiment) -> list[float]:
    """Return the latest score of each seed, without outliers and runs from before a jump, unless it has no other."""
    readings = evidence.readings(experiment)
    trusted = [reading for reading in readings if reading not in evidence.outliers] or readings
    jumps = [anomaly for anomaly in evidence.estimator.anomalies if anomaly.kind == "jump"]
    trusted = [run for run in trusted if all(jump.share_in(run) == jump.share_in(trusted[-1]) for jump in jumps)]
    by_seed = {reading.seed: reading.score for reading in trusted}
    return [by_seed[seed] for seed in sorted(by_seed)]


def _baseline_verdict(history: History) -> Verdict:
    baseline = history.baseline
    views = [Evidence(history, reading.node) for reading in baseline.readings]
    evidence = max(views, key=lambda view: len(view.readings(baseline)))
    scores = _scores(evidence, baseline)
    outliers = [reading.score for reading in baseline.readings if reading in evidence.outliers]
    reason = reasons.of_the_baseline(scores, evidence.estimator.noise_between_seeds, outliers)
    return Verdict(status="keep", reason=reason, score=fmean(scores))


def _beside_the_best(verdict: Verdict, history: History) -> Verdict:
    """A reader sets its score against the best's row. Where that misleads, the verdict says so."""
    best = history.best.verdict
    if verdict.status == "crash" or verdict.score is None or not best or best.score is None:
        return verdict
    apparent_gain = history.gain(best.score, verdict.score)
    if (apparent_gain > 0) == (verdict.status == "keep"):
        return verdict
    reason = verdict.reason
    if verdict.gain is not None and (apparent_gain > 0) != (verdict.gain > 0):
        reason += f"; #{history.best.number}'s score is from other seeds or another time"
    return verdict.model_copy(update={"reason": reason, "belies_its_score": True})
