"""The experiments among which the objectives of `also` leave a choice."""

from dataclasses import dataclass
from statistics import fmean

from autoresearch.history.experiment import Experiment
from autoresearch.history.values import Direction
from autoresearch.judge.tradeoffs import Objectives, values
from autoresearch.report.axis import Axis
from autoresearch.report.trials import Trial


@dataclass(frozen=True)
class Tradeoff:
    """An experiment that no other matches in every objective."""

    experiment: str
    commit: str
    description: str
    is_best: bool
    objectives: dict[str, float]


@dataclass(frozen=True)
class Scatter:
    """The metric against one further objective."""

    name: str
    direction: Direction
    points: list[tuple[Trial, float, float, bool]]  # the objective, the score, and whether it is a trade-off

    @property
    def axes(self) -> tuple[Axis, Axis]:
        """Around the trade-offs and the baseline. What lies far beyond is drawn at the edge."""
        shown = [(x, y) for trial, x, y, is_listed in self.points if is_listed or trial.is_baseline]
        return Axis.around([x for x, _ in shown]), Axis.around([y for _, y in shown])


def _of_the_last_session(trials: list[Trial]) -> dict[Experiment, Trial]:
    sourced = [(trial, *trial.source) for trial in trials if trial.source]
    return {experiment: trial for trial, history, experiment in sourced if history is sourced[-1][1]}


def tradeoffs(trials: list[Trial]) -> list[Tradeoff]:
    known = _of_the_last_session(trials)
    source = next((trial.source for trial in known.values()), None)
    front = Objectives(source[0]).front() if source else []
    listed = [(known[member], member is front[0]) for member in front if member in known]
    return [
        Tradeoff(trial.name, trial.commit, trial.description, is_best, _figures(trial)) for trial, is_best in listed
    ]


def scatters(trials: list[Trial], front: list[Tradeoff]) -> list[Scatter]:
    known = list(_of_the_last_session(trials).values())
    if not front or not known[0].source:
        return []
    task = known[0].source[0].task
    names = {member.experiment for member in front}
    measured = [(trial, _figures(trial)) for trial in known if trial.gain is not None or trial.is_baseline]
    return [
        Scatter(name, way, [(t, f[name], f[task.metric], t.name in names) for t, f in measured if name in f])
        for name, way in task.also.items()
    ]


def _figures(trial: Trial) -> dict[str, float]:
    if not trial.source or trial.score is None:
        return {}
    history, experiment = trial.source
    runs = Objectives(history).runs(experiment)
    others = {name: fmean(readings) for name in history.task.also if (readings := values(runs, name))}
    return {history.task.metric: trial.score} | others
