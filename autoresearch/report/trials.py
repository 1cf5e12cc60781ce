"""A log's rows, each set against the best of its time."""

import math
from dataclasses import dataclass

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Status, gain
from autoresearch.judge.noise import measure_noise
from autoresearch.report.log import Log
from autoresearch.search.categories import OTHER, Categories


@dataclass(frozen=True, slots=True)
class Trial:
    position: int  # in the log, from 0
    name: str  # its number, with the session's tag if there are several
    commit: str
    status: Status | None
    score: float | None
    best: float | None  # after it
    gain: float | None
    description: str
    category: str
    is_baseline: bool
    noise: float | None  # of its session, if that was measured
    source: tuple[History, Experiment] | None
    is_undone: bool

    @property
    def experiment(self) -> Experiment | None:
        return self.source[1] if self.source else None

    @property
    def reason(self) -> str:
        return self.experiment.verdict.reason if self.experiment and self.experiment.verdict else ""

    @property
    def certainty(self) -> str:
        """How sure its gain is, taken alone."""
        if not self.experiment or self.noise is None or self.gain is None:
            return "one run"
        if not self.noise:
            return "exact"
        errors = self.gain / (self.noise * math.sqrt(2 / max(1, len(self.experiment.runs))))
        return "clear" if errors >= 3 else "likely" if errors >= 1.6 else "close call"


def trials_of(log: Log) -> list[Trial]:
    histories = {row.source[0].tag: row.source[0] for row in log.rows if row.source}
    noises = {tag: n.deviation if (n := measure_noise(history)).freedom else None for tag, history in histories.items()}
    undone = {keep for history in histories.values() for keep in history.undone}
    has_one_numbering = len(histories) == 1 and all(row.source for row in log.rows)
    trials: list[Trial] = []
    categories = Categories()
    last_kept = best = None
    for position, row in enumerate(log.rows):
        name, category, noise, is_undone, step = str(position), "", None, False, None
        is_baseline = row.is_baseline or (row.status == "keep" and row.score is not None and last_kept is None)
        if row.score is not None and last_kept is not None and log.direction and not is_baseline:
            step = gain(log.direction, last_kept, row.score)
        if row.source:
            history, experiment = row.source
            name = f"{'' if has_one_numbering else history.tag + '/'}{experiment.number}"
            noise, is_undone = noises[history.tag], (history.tag, experiment.number) in undone
            step = experiment.verdict.gain if experiment.verdict else None
            if experiment.proposal:
                category, is_undone = experiment.proposal.category, is_undone or experiment.proposal.is_undo
        if row.status == "keep" and row.score is not None and log.direction:
            last_kept = row.score
            if best is None or row.source or gain(log.direction, best, row.score) > 0:  # a journal knows its best
                best = row.score
        category = "" if is_baseline else category or categories.of_text(row.description) or OTHER
        facts = (row.commit, row.status, row.score, best, step, row.description, category, is_baseline)
        trials.append(Trial(position, name, *facts, noise, row.source, is_undone))
    return trials
