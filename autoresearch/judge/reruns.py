"""Chooses the reruns that test the machine and not the edit, so a candidate is judged on the machine as it is now."""

from autoresearch.history.experiment import Experiment, Reading
from autoresearch.history.values import RunRequest
from autoresearch.judge.estimator import Estimate
from autoresearch.judge.evidence import Evidence
from autoresearch.judge.rules import Thresholds

CLEAR = 2.0  # standard errors
LIKE_LOSSES = 5  # in a row; each rerun of the best adds one
ALIKE = 2.0  # the largest of those losses, over the smallest; each further loss adds one
SUSPECTS = 5  # the latest keeps
RERUNS_OF_OUTLIERS = 2  # for each side of a verdict
LARGE_GAIN = 16  # standard errors
STARTLING = 3  # times the gain of each of the latest keeps


def control(
    evidence: Evidence, candidate: Experiment, estimate: Estimate, thresholds: Thresholds, reruns: int | None
) -> RunRequest | None:
    """Return the next rerun that the candidate's verdict needs, or None.

    `reruns` is the user's limit on its own runs.
    """
    best = evidence.history.best
    own = evidence.readings(candidate)
    before = [reading for reading in evidence.readings(best) if reading.position < own[-1].position]
    if len(before) == len(evidence.readings(best)):
        takes_turns = thresholds.interleaves and (estimate.noise.deviation or estimate.gain > 0)
        if takes_turns or _is_stale(evidence, estimate):
            return evidence.rerun(best, own[-1].seed)
    planned = reruns - RERUNS_OF_OUTLIERS if reruns else thresholds.most_runs + thresholds.further_runs
    return (
        outlier(evidence, best, len(before) + 1)
        or outlier(evidence, candidate, planned)
        or (None if thresholds.interleaves else _next_seed_of_the_baseline(evidence, own[-1]))
        or _audit(evidence, since=own[0].position)
    )


def outlier(evidence: Evidence, experiment: Experiment, planned: int) -> RunRequest | None:
    """Return a rerun of the experiment's outlier, unless it has had too many runs beyond the `planned` ones."""
    if len(evidence.readings(experiment)) >= planned + RERUNS_OF_OUTLIERS:
        return None
    return evidence.rerun_of_an_outlier(experiment)


def _next_seed_of_the_baseline(evidence: Evidence, own: Reading) -> RunRequest | None:
    """Return a rerun of the baseline on another seed, if all its reruns lost over half as much as the candidate did.

    The machine may have become worse. Before the first keep, it takes several seeds to tell that from noise.
    """
    history = evidence.history
    if history.kept or any(anomaly.kind == "jump" for anomaly in evidence.estimator.anomalies):
        return None
    readings = evidence.readings(history.baseline)
    before = {reading.seed: reading.score for reading in readings if reading.position < own.position}
    reruns = [reading for reading in readings if reading.position > own.position and reading.seed in before]
    if not reruns or own.seed not in before:
        return None
    half_the_loss = history.gain(before[own.seed], own.score) / 2
    seeds_left = before.keys() - {rerun.seed for rerun in reruns}
    if seeds_left and all(history.gain(before[rerun.seed], rerun.score) < half_the_loss < 0 for rerun in reruns):
        return evidence.rerun(history.baseline, min(seeds_left))
    return None


def _is_stale(evidence: Evidence, estimate: Estimate) -> bool:
    """Return whether the best's runs, all made before the candidate's last, are too old for this verdict."""
    history = evidence.history
    of_the_best = evidence.readings(history.best)
    last = of_the_best[-1]
    reruns = len(of_the_best) - len({reading.seed for reading in of_the_best})
    return (
        _is_from_before_a_resume(evidence, last)
        or _may_have_moved(estimate)
        or _is_startling(evidence, estimate)
        or _has_like_losses(evidence, estimate, last, LIKE_LOSSES + reruns)
    )


def _is_from_before_a_resume(evidence: Evidence, last: Reading) -> bool:
    return last.position <= evidence.history.resumed_at


def _may_have_moved(estimate: Estimate) -> bool:
    """Return whether the model finds the machine so unsteady that its drift could account for the verdict."""
    return estimate.is_stale and estimate.z > -CLEAR


def _is_startling(evidence: Evidence, estimate: Estimate) -> bool:
    """Return whether the gain is so far beyond those of the latest keeps that the machine may have caused it."""
    if estimate.z < LARGE_GAIN:
        return False
    return all(estimate.gain > STARTLING * keep.gain for keep in evidence.history.kept[-SUSPECTS:])


def _has_like_losses(evidence: Evidence, estimate: Estimate, since: Reading, count: int) -> bool:
    """Return whether at least `count` experiments in a row have lost about the same amount since this reading.

    Different edits seldom lose the same amount, but a slower machine takes the same from each.
    """
    losses = [-estimate.gain]
    for experiment in reversed(evidence.history.judged[-3 * count :]):
        if experiment.judged_at <= since.position or min(losses) <= 0:
            break
        if evidence.readings(experiment):
            losses.append(-experiment.gain)
            if len(losses) >= count and 0 < max(losses) < (ALIKE + len(losses) - count) * min(losses):
                return True
    return False


def _audit(evidence: Evidence, since: int) -> RunRequest | None:
    """Return a rerun of a keep or of its rival, if the keep may owe its gain to unusually good scores from the machine.

    Both sides are run again, except for one that has been run after the position `since`.
    """
    history = evidence.history
    for anomaly in evidence.estimator.anomalies:
        flattery = history.gain(0.0, anomaly.size if anomaly.kind == "outlier" else -anomaly.size)
        if flattery <= 0:
            continue
        for keep in history.kept[-SUSPECTS:]:
            if not keep.rival or not _may_owe_its_gain(evidence, keep, anomaly.before, flattery):
                continue
            for side in (keep, keep.rival):
                if evidence.last_position(side) <= min(since, max(anomaly.before.position, keep.judged_at)):
                    return evidence.rerun(side, 1)
    return None


def _may_owe_its_gain(evidence: Evidence, keep: Experiment, flattered: Reading, flattery: float) -> bool:
    """Return whether scores that were too good by `flattery` may explain the keep's gain.

    They may if the keep was run by the time of the `flattered` reading, and never alternately with its rival.
    """
    assert keep.rival
    own = evidence.readings(keep)
    if not own or own[0].position > flattered.position or keep.gain < flattery / 2:
        return False
    if keep.number in evidence.history.revised:
        return False
    last = max(reading.position for reading in own if reading is own[0] or reading.position <= keep.judged_at)
    return not any(own[0].position < reading.position < last for reading in evidence.readings(keep.rival))
