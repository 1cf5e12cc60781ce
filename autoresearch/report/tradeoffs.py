"""This module finds the experiments among which the objectives of `also` leave a choice."""

from dataclasses import dataclass
from statistics import fmean

from autoresearch.history.experiment import Experiment
from autoresearch.history.values import Direction
from autoresearch.judge.tradeoffs import Objectives, values
from autoresearch.report.axis import Axis
from autoresearch.report.log import Entry


@dataclass(frozen=True)
class Tradeoff:
    """A trade-off is an experiment that no other matches in every objective."""

    experiment: str
    commit: str
    description: str
    is_best: bool
    objectives: dict[str, float]


@dataclass(frozen=True)
class Scatter:
    """A scatter sets the metric against one further objective."""

    name: str
    direction: Direction
    points: list[tuple[Entry, float, float, bool]]  # the objective, the score, and whether it is a trade-off

    @property
    def axes(self) -> tuple[Axis, Axis]:
        """Return axes that span the trade-offs and the baseline. What lies far beyond is drawn at the edge."""
        shown = [(x, y) for entry, x, y, is_listed in self.points if is_listed or entry.is_baseline]
        return Axis.around([x for x, _ in shown]), Axis.around([y for _, y in shown])


def _of_the_last_session(entries: list[Entry]) -> dict[Experiment, Entry]:
    sourced = [(entry, *entry.source) for entry in entries if entry.source]
    return {experiment: entry for entry, history, experiment in sourced if history is sourced[-1][1]}


def tradeoffs(entries: list[Entry]) -> list[Tradeoff]:
    known = _of_the_last_session(entries)
    source = next((entry.source for entry in known.values()), None)
    front = Objectives(source[0]).front() if source else []
    listed = [(known[member], member is front[0]) for member in front if member in known]
    return [
        Tradeoff(entry.name, entry.commit, entry.description, is_best, _figures(entry)) for entry, is_best in listed
    ]


def scatters(entries: list[Entry], front: list[Tradeoff]) -> list[Scatter]:
    known = list(_of_the_last_session(entries).values())
    if not front or not known[0].source:
        return []
    task = known[0].source[0].task
    names = {member.experiment for member in front}
    measured = [(entry, _figures(entry)) for entry in known if entry.gain is not None or entry.is_baseline]
    return [
        Scatter(name, way, [(e, f[name], f[task.metric], e.name in names) for e, f in measured if name in f])
        for name, way in task.also.items()
    ]


def _figures(entry: Entry) -> dict[str, float]:
    if not entry.source or entry.score is None:
        return {}
    history, experiment = entry.source
    runs = Objectives(history).runs(experiment)
    others = {name: fmean(readings) for name in history.task.also if (readings := values(runs, name))}
    return {history.task.metric: entry.score} | others
