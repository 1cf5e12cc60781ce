"""Comparisons on several tasks, in the measures of MLAgentBench, MLGym and AIRS-Bench."""

import math
from dataclasses import dataclass
from statistics import fmean

from autoresearch.report.comparison import Comparison, gains
from autoresearch.report.outline import Section

SUCCESS = 0.1  # of the baseline
FACTORS = (1.0, 1.05, 1.25, 2.0)


@dataclass(frozen=True)
class Standing:
    name: str
    success_rate: float  # the share of sessions that beat the baseline by a tenth
    profile: dict[str, float]  # the share of tasks on which it is within each factor of the best arm
    normalised: float  # 0 is the baseline, and 1 the best known score


@dataclass(frozen=True)
class Suite:
    tasks: dict[str, Comparison]
    suite: list[Standing]
    left_out: dict[str, str]  # with the cause


def standings(tasks: dict[str, Comparison], best_known: dict[str, float]) -> list[Standing]:
    """Where no best score is known, the best session's stands in."""
    found = []
    for index, arm in enumerate(next(iter(tasks.values())).arms):
        successes, ratios, shares = [], [], []
        for name, task in tasks.items():
            own, sign = task.arms[index], 1 if task.direction == "maximize" else -1
            successes += [gain > 0 and gain >= SUCCESS * abs(task.baseline) for gain in own.gains]
            score, top = (task.baseline + sign * gain for gain in (own.gain.mean, max(a.gain.mean for a in task.arms)))
            ratios.append(1.0 if score == top else (top / score) ** sign if top * score > 0 else math.inf)
            known = [sign * (best_known[name] - task.baseline)] if name in best_known else []
            room = max([*known, *(gain for other in task.arms for gain in other.gains)])
            shares.append(own.gain.mean / room if room > 0 else 0.0)
        profile = {f"{factor:g}": fmean(ratio <= factor for ratio in ratios) for factor in FACTORS}
        found.append(Standing(arm.name, fmean(successes), profile, fmean(shares)))
    return found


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
