"""This module compares arms that ran repeated sessions from one baseline. Repeats are matched, pair by pair."""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import fmean, median

from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.history.values import Direction
from autoresearch.history.wording import amount
from autoresearch.judge.claim import claim_of
from autoresearch.judge.noise import Noise, t_quantile
from autoresearch.report.outline import Section, dollars

POINTS = 10  # of a curve
NO_DIFFERENCE = "no clear difference"

Progress = list[tuple[int, float]]  # the runs spent and the best's height, at the start and after each verdict


@dataclass(frozen=True)
class MeanGain:
    """This is the mean gain of several sessions, with its interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: list[float], comparisons: int = 1) -> "MeanGain":
        """Take the mean, with a 95% interval that holds for all the comparisons together."""
        noise = Noise.within(values)
        margin = t_quantile(1 - 0.025 / comparisons, noise.freedom) * noise.deviation / math.sqrt(len(values))
        return cls(fmean(values), fmean(values) - margin, fmean(values) + margin)

    def __str__(self) -> str:
        return f"{amount(self.mean)} ({amount(self.low)} to {amount(self.high)})"


@dataclass(frozen=True)
class Arm:
    """An arm is one program, agent or system, measured over its sessions."""

    name: str
    gains: list[float]  # checked, by repeat
    scores: list[float | None]  # of each session's best in its closing check; None without one, or on a holdout
    gain: MeanGain
    difference: MeanGain | None  # from the first arm
    finding: str | None
    curve: list[float]  # the search's own gain, at each tenth of the runs
    cost: float | None
    seconds: float
    gain_per_experiment: float
    experiments_to_target: float | None  # the median; None if most sessions never got there
    keep_rate: float
    late_gain_per_experiment: float
    categories: float  # how many, in effect


@dataclass(frozen=True)
class Comparison:
    """A comparison holds all the arms on one task. `compare --json` prints it."""

    metric: str
    direction: Direction
    baseline: float
    runs: int
    target: float
    arms: list[Arm]
    finding: str


def gain_of(history: History) -> float:
    """A session that kept nothing has gained nothing, and so has one whose best fails its check."""
    checked = claim_of(history).checked
    return checked.gain if checked else 0.0


def compare(sessions: dict[str, list[History]], runs: int) -> Comparison:
    first = next(iter(sessions.values()))
    target = max(fmean(history.best.height or 0.0 for history in arm) for arm in sessions.values()) / 2
    arms = []
    for name, histories in sessions.items():
        difference = None
        if histories is not first:
            differences = [gain_of(own) - gain_of(other) for own, other in zip(histories, first, strict=True)]
            difference = MeanGain.of(differences, comparisons=len(sessions) - 1)
        arms.append(_arm(name, histories, difference, runs, target))
    clear = [f"{arm.name} is {arm.finding} than {arms[0].name}" for arm in arms[1:] if arm.finding != NO_DIFFERENCE]
    baseline = fmean(history.baseline.verdict.score or 0.0 for history in first if history.baseline.verdict)
    task = first[0].task
    return Comparison(task.metric, task.direction, baseline, runs, target, arms, "; ".join(clear) or NO_DIFFERENCE)


def _arm(name: str, sessions: list[History], difference: MeanGain | None, runs: int, target: float) -> Arm:
    gains = [gain_of(history) for history in sessions]
    paths = [_path(history) for history in sessions]
    needed = median(_experiments_to(target, path) for path in paths)
    tried = sum(max(1, len(path) - 1) for path in paths)
    marks = [runs * point / POINTS for point in range(1, POINTS)]
    marks.append(math.inf)  # the last experiment may overrun the budget
    return Arm(
        name=name,
        gains=gains,
        scores=list(map(_checked_score, sessions)),
        gain=MeanGain.of(gains),
        difference=difference,
        finding=_finding(difference),
        curve=[fmean(_height_at(path, mark) for path in paths) for mark in marks],
        cost=_mean_cost(sessions),
        seconds=fmean(history.elapsed for history in sessions),
        gain_per_experiment=sum(gains) / tried,
        experiments_to_target=None if needed == math.inf else needed,
        keep_rate=sum(len(history.kept) for history in sessions) / tried,
        late_gain_per_experiment=fmean(map(_late_gain, paths)),
        categories=fmean(map(_spread, sessions)),
    )


def _checked_score(history: History) -> float | None:
    if history.task.holdout or not claim_of(history).checked:
        return None
    runs = [run for run in history.checks if run.experiment == history.best.number and not (run.fault or run.budget)]
    return fmean(run.score for run in runs if run.score is not None)


def _finding(difference: MeanGain | None) -> str | None:
    if not difference:
        return None
    if difference.low > 0:
        return "better"
    if difference.high < 0:
        return "worse"
    return NO_DIFFERENCE


def _mean_cost(sessions: list[History]) -> float | None:
    turns = [turn for history in sessions for turn in history.turns.values()]
    if any(turn.seconds and turn.is_unpriced for turn in turns):
        return None
    return fmean(history.cost for history in sessions)


def _path(history: History) -> Progress:
    path = [(0, 0.0)]
    for experiment in history.judged[1:]:
        spent, height = path[-1]
        if experiment.is_kept:
            height = experiment.height or 0.0
        path.append((spent + len(experiment.runs), height))
    return path


def _height_at(path: Progress, runs: float) -> float:
    return next(height for spent, height in reversed(path) if spent <= runs)


def _experiments_to(target: float, path: Progress) -> float:
    return next((number for number, (_, height) in enumerate(path) if height >= target > 0), math.inf)


def _late_gain(path: Progress) -> float:
    """Return the mean gain of an experiment in the second half of the session."""
    heights = [height for _, height in path]
    tried = max(1, len(heights) - 1)
    half = tried // 2
    return (heights[-1] - heights[half]) / (tried - half)


def _spread(history: History) -> float:
    counts = Counter(experiment.proposal.category for experiment in history.judged if experiment.proposal)
    return math.exp(-sum(n / counts.total() * math.log(n / counts.total()) for n in counts.values()))


def gains(comparison: Comparison, task: str = "") -> Section:
    arms = comparison.arms
    runs = wording.count(comparison.runs, "run")
    title = f"{task}Checked gain in {comparison.metric}, over {len(arms[0].gains)} sessions of {runs}"
    rows = [[a.name, str(a.gain), str(a.difference or ""), a.finding or ""] for a in arms]
    return Section(f"{title}, with 95% intervals", rows, ["", "Gain", f"Against {arms[0].name}", ""])


def sections(comparison: Comparison) -> list[Section]:
    curves = [[arm.name, *map(amount, arm.curve[1::2])] for arm in comparison.arms]
    measured = ["", ">Gain each", ">Late", f">To {amount(comparison.target)}", ">Kept", ">Categories", ">Time", ">Cost"]
    return [
        gains(comparison),
        Section("The search's own gain, by share of the runs", curves, ["", ">20%", ">40%", ">60%", ">80%", ">100%"]),
        Section("A session's experiments", list(map(_measures, comparison.arms)), measured),
        Section(f"Finding: {comparison.finding}.", []),
    ]


def _measures(arm: Arm) -> list[str]:
    return [
        arm.name,
        amount(arm.gain_per_experiment),
        amount(arm.late_gain_per_experiment),
        "never" if arm.experiments_to_target is None else f"{arm.experiments_to_target:g}",
        f"{arm.keep_rate:.0%}",
        f"{arm.categories:.1f}",
        wording.duration(arm.seconds),
        dollars(arm.cost),
    ]
