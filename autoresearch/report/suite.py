"""This module sums up comparisons on several tasks, in the measures of MLAgentBench, MLGym and AIRS-Bench."""

import math
from dataclasses import dataclass
from statistics import fmean

from pydantic import ConfigDict, with_config

from autoresearch.history.values import gain
from autoresearch.report.comparison import Arm, Comparison, gains
from autoresearch.report.outline import Section

SUCCESS = 0.1  # of the baseline
FACTORS = (1.0, 1.05, 1.25, 2.0)
PERFECT = 0.001  # the distance from the optimum that AIRS-Bench gives a perfect score


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class Published:
    """These are the scores that were published for a task."""

    baseline: float | None = None  # else the one measured here
    best: float | None = None  # else the best session's
    optimal: float | None = None  # with it, the normalised score is logarithmic in the distance from here


@dataclass(frozen=True)
class Standing:
    """A standing says how one arm did over all the tasks."""

    name: str
    success_rate: float  # the share of sessions that beat the baseline by a tenth
    profile: dict[str, float]  # the share of tasks on which it is within each factor of the best arm
    normalised: float  # 0 is the baseline, and 1 the best known score
    scores: dict[str, float]  # its mean on each task


@dataclass(frozen=True)
class Suite:
    """A suite holds the comparisons on all the tasks. `compare --suite --json` prints it."""

    tasks: dict[str, Comparison]
    suite: list[Standing]
    left_out: dict[str, str]  # with the cause
    published: dict[str, Published]


def standings(tasks: dict[str, Comparison], published: dict[str, Published]) -> list[Standing]:
    found = []
    first_task = next(iter(tasks.values()))
    for index, arm in enumerate(first_task.arms):
        successes = []
        ratios = []
        shares = []
        means = {}
        for name, task in tasks.items():
            own = task.arms[index]
            scores = _against_the_baseline(task, published[name], own)
            baseline = _baseline(task, published[name])
            successes += [_is_success(gain(task.direction, baseline, score), baseline) for score in scores]
            shares += [_normalised(task, published[name], score) for score in scores]
            means[name] = fmean(_scores(task, own))
            ratios.append(_ratio_to_best_arm(task, means[name]))
        profile = {f"{factor:g}": fmean(ratio <= factor for ratio in ratios) for factor in FACTORS}
        found.append(Standing(arm.name, fmean(successes), profile, fmean(shares), means))
    return found


def _scores(task: Comparison, arm: Arm) -> list[float]:
    pairs = zip(arm.scores, _from_the_gains(task, arm), strict=True)
    return [derived if measured is None else measured for measured, derived in pairs]


def _from_the_gains(task: Comparison, arm: Arm) -> list[float]:
    return [task.baseline + gain(task.direction, 0.0, each) for each in arm.gains]


def _against_the_baseline(task: Comparison, published: Published, arm: Arm) -> list[float]:
    """Against our own baseline the paired gains count, since the machine's drift cancels in them."""
    return _from_the_gains(task, arm) if published.baseline is None else _scores(task, arm)


def _best(task: Comparison, scores: list[float]) -> float:
    return max(scores) if task.direction == "maximize" else min(scores)


def _baseline(task: Comparison, published: Published) -> float:
    return task.baseline if published.baseline is None else published.baseline


def _is_success(gained: float, baseline: float) -> bool:
    needed = SUCCESS * abs(baseline)
    return gained > 0 and (gained > needed or math.isclose(gained, needed))


def _ratio_to_best_arm(task: Comparison, score: float) -> float:
    top = _best(task, [fmean(_scores(task, arm)) for arm in task.arms])
    if score == top:
        return 1.0
    if top * score <= 0:
        return math.inf
    return max(top / score, score / top)


def _normalised(task: Comparison, published: Published, score: float) -> float:
    baseline = _baseline(task, published)
    best = published.best
    if best is None:
        best = _best(task, [own for arm in task.arms for own in _against_the_baseline(task, published, arm)])
    if gain(task.direction, baseline, best) <= 0:
        return 0.0
    if published.optimal is None:
        return (score - baseline) / (best - baseline)
    start, goal, reached = (_nines(value, published.optimal) for value in (baseline, best, score))
    return max(0.0, (reached - start) / (goal - start)) if goal > start else 0.0


def _nines(score: float, optimal: float) -> float:
    """Count the nines of a score: an accuracy of 0.99 has two."""
    distance = round(abs(score - optimal), 12)
    return -math.log10(distance or PERFECT)


def sections(result: Suite) -> list[Section]:
    rows = [
        [s.name, f"{s.success_rate:.0%}", f"{s.normalised:.2f}", *(f"{p:.0%}" for p in s.profile.values())]
        for s in result.suite
    ]
    within = [">Within 1x", *(f">{factor:g}x" for factor in FACTORS[1:])]
    found = [
        *(gains(task, f"{name}. ") for name, task in result.tasks.items()),
        _mean_scores(result),
        Section("Over the suite", rows, ["", ">Gained 10%", ">Normalised", *within]),
        Section("Left out", [[f"{name}: {cause}"] for name, cause in result.left_out.items()]),
    ]
    return [section for section in found if section.rows]


def _mean_scores(result: Suite) -> Section:
    rows = []
    for name, task in result.tasks.items():
        published = result.published[name]
        scores = [_baseline(task, published), *(arm.scores[name] for arm in result.suite), published.best]
        rows.append([name, *("" if score is None else f"{score:.6g}" for score in scores)])
    return Section("Mean scores", rows, ["", ">Baseline", *(f">{arm.name}" for arm in result.suite), ">Best known"])
