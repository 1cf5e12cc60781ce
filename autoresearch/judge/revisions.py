"""Finds the verdicts that later runs contradict, and the runs that would settle the doubtful ones."""

from collections.abc import Iterator

from autoresearch.history.experiment import Experiment
from autoresearch.history.values import RunRequest
from autoresearch.judge.estimator import Estimate, PairedEstimator
from autoresearch.judge.evidence import Evidence

RECENT_VERDICTS = 20
RECENT_KEEPS = 5
SETTLED = 2.5  # standard errors, either way
FAR_MISS = -0.5
MOST_SEEDS = 5


def clear_loss(evidence: Evidence, keep: Experiment) -> Estimate | None:
    """Return the keep's estimate if it now shows a clear loss and both sides have been run since the verdict."""
    assert keep.rival
    if min(evidence.last_position(keep), evidence.last_position(keep.rival)) <= keep.judged_at:
        return None
    estimate = evidence.compare(keep, keep.rival)
    return estimate if estimate and estimate.gain < 0 and estimate.z < -SETTLED else None


def second_look(evidence: Evidence, discard: Experiment) -> Estimate | None:
    """Return a discard's estimate from all the runs there are now, or None if the machine's drift hides its gain."""
    assert discard.rival
    estimate = evidence.compare(discard, discard.rival)
    if not estimate or not estimate.is_stale:
        return estimate
    first = evidence.readings(discard)[0].position
    later = [reading for reading in evidence.readings(discard.rival) if reading.position > first]
    if not later or later[0].position <= discard.judged_at:  # its verdict knew of the move
        return None
    # The machine moved between the rival's runs. If the discard lost a good part of that move, it ran after it.
    trusted = [reading for reading in later if reading not in evidence.outliers]
    paired = PairedEstimator(evidence.history.task.direction, estimate.noise)
    after = paired.compare(evidence.readings(discard), trusted[:1])
    if after and -discard.gain > (after.gain - discard.gain) / 4:
        return after
    return None


def revisable(evidence: Evidence) -> Iterator[Experiment]:
    """Yield the latest keeps and then the latest discards whose verdicts may be revised, each newest first.

    Verdicts on the user's own requests stand.
    """
    history = evidence.history
    discards = [experiment for experiment in history.judged[-RECENT_VERDICTS:] if not experiment.is_kept]
    for experiment in [*reversed(history.kept[-RECENT_KEEPS:]), *reversed(discards)]:
        assignment = experiment.assignment
        is_followed_up = experiment.number in history.revised or experiment.number in history.stacked
        if experiment.wish or experiment.holds_undone or is_followed_up:
            continue
        if experiment.is_kept:
            if assignment.operator != "rollback":
                yield experiment
        elif experiment.gain and not assignment.is_pinned and not assignment.is_a_revision:
            yield experiment


def settling_run(evidence: Evidence) -> RunRequest | None:
    """Return a run that helps to settle a close keep or a near miss, or None. The two sides take turns."""
    for experiment in revisable(evidence):
        assert experiment.rival
        estimate = evidence.compare(experiment, experiment.rival)
        if not estimate or abs(estimate.z) > SETTLED or (estimate.z < FAR_MISS and not experiment.is_kept):
            continue
        seeds = evidence.seeds(experiment)
        if request := evidence.run_up_to(seeds, experiment.rival):
            return request
        if seeds < MOST_SEEDS:
            return evidence.request(experiment, seeds + 1)
    return None
