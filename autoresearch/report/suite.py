"""Comparisons on several tasks, in the measures of MLAgentBench, MLGym and AIRS-Bench."""

import math
from dataclasses import dataclass
from statistics import fmean

from autoresearch.report.comparison import Comparison, gains
from autoresearch.report.outline import Section

SUCCESS = 0.1  # of the baseline
FACTORS = (1.0, 1.05, 1.25, 2.0)
SIGNS = {"maximize": 1, "minimize": -1}


@dataclass(frozen=True)
class Standing:
    """How one arm did over all the tasks."""

    name: str
    success_rate: float  # the share of sessions that beat the baseline by a tenth
    profile: dict[str, float]  # the share of tasks on which it is within each factor of the best arm
    normalised: float  # 0 is the baseline, and 1 the best known score


@dataclass(frozen=True)
class Suite:
    """The comparisons on all the tasks. `compare --suite --json` prints this."""

    tasks: dict[str, Comparison]
    suite: list[Standing]
    left_out: dict[str, str]  # with the cause


def standings(tasks: dict[str, Comparison], best_known: dict[str, float]) -> list[Standing]:
    found = []
    first_task = next(iter(tasks.values()))
    for index, arm in enumerate(first_task.arms):
        successes = []
        ratios = []
        shares = []
        for name, task in tasks.items():
            own = task.arms[index]
            successes += [gain > 0 and gain >= SUCCESS * abs(task.baseline) for gain in own.gains]
            ratios.append(_ratio_to_best_arm(task, own.gain.mean))
            shares.append(_normalised(task, own.gain.mean, best_known.get(name)))
        profile = {f"{factor:g}": fmean(ratio <= factor for ratio in ratios) for factor in FACTORS}
        found.append(Standing(arm.name, fmean(successes), profile, fmean(shares)))
    return found


def _ratio_to_best_arm(task: Comparison, gain: float) -> float:
    sign = SIGNS[task.direction]
    score = task.baseline + sign * gain
    top = task.baseline + sign * max(arm.gain.mean for arm in task.arms)
    if score == top:
        return 1.0
    if top * score <= 0:
        return math.inf
    return (top / score) ** sign


def _normalised(task: Comparison, gain: float, best_known: float | None) -> float:
    """Where no best score is known, the best session's stands in."""
    room = max(max(arm.gains) for arm in task.arms)
    if best_known is not None:
        room = max(room, SIGNS[task.direction] * (best_known - task.baseline))
    if room <= 0:
        return 0.0
    return gain / room


def sections(result: Suite) -> list[Section]:
    rows = [
        [s.name, f"{s.success_rate:.0%}", f"{s.normalised:.2f}", *(f"{p:.0%}" for p in s.profile.values())]
        for s in result.suite
    ]
    within = [">Within 1x", *(f">{factor:g}x" for factor in FACTORS[1:])]
    found = [
        *(gains(task, f"{name}. ") for name, task in result.tasks.items()),
        Section("Over the suite", rows, ["", ">Gained 10%", ">Normalised", *within]),
        Section("Left out", [[f"{name}: {cause}"] for name, cause in result.left_out.items()]),
    ]
    return [section for section in found if section.rows]
