"""A report is made from rows, out of a journal or a file. This module sets each against the best of its time."""

from dataclasses import dataclass, field

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import LOST_PARENT, Direction, Status, Verdict, gain
from autoresearch.judge.claim import claim_of
from autoresearch.judge.estimator import Estimate, estimator_for, measure_noise
from autoresearch.search.categories import OTHER, Categories, speaks_of_a_network

BETTER: dict[Direction, str] = {"minimize": "lower", "maximize": "higher"}
CLEAR = 3.0  # standard errors
LIKELY = 1.6


@dataclass
class Row:
    """A row is one experiment, as a log lists it."""

    commit: str
    score: float | None
    status: Status | None
    description: str
    is_baseline: bool = False
    source: tuple[History, Experiment] | None = None  # where a journal knows more
    is_misdirected: bool = False  # it was judged under the opposite `direction`


@dataclass
class ResultLog:
    """A log holds the rows of a report, with what they measure and any doubts about them."""

    metric: str | None
    direction: Direction | None
    rows: list[Row] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    displaced: set[tuple[str, int]] = field(default_factory=set)  # keeps that the best lacks, by tag and number

    @property
    def histories(self) -> list[History]:
        return list(dict.fromkeys(row.source[0] for row in self.rows if row.source))


@dataclass(kw_only=True)
class Entry(Row):
    """An entry is a row, with what the rows before it and its journal add."""

    position: int  # in the log, from 0
    name: str  # its number, with the session's tag if there are several
    best: float | None = None  # after it
    gain: float | None = None
    category: str = ""
    noise: float | None = None  # of its session, if that was measured
    is_undone: bool = False  # by the user or by a rollback; or it is that undoing
    is_displaced: bool = False  # it was kept, but the best lacks its change
    is_withdrawn: bool = False  # it was kept, but the closing check went against its session
    is_in_doubt: bool = False
    is_followed_up: bool = False  # it was not kept, and a later experiment has tried it again

    @property
    def verdict(self) -> Verdict | None:
        return self.source[1].verdict if self.source else None

    @property
    def is_a_gain(self) -> bool:
        """Tell whether it was kept for the right reason, and the best still holds it."""
        return self.status == "keep" and not (self.is_undone or self.is_displaced or self.is_misdirected)

    @property
    def was_tried(self) -> bool:
        """Tell whether it counts as an experiment, as a baseline and an edit that was proposed again do not."""
        return not self.is_baseline and not (self.verdict and self.verdict.gate == LOST_PARENT)

    @property
    def reason(self) -> str:
        return self.verdict.reason if self.verdict else ""

    @property
    def belies_its_score(self) -> bool:
        return bool(self.verdict and self.verdict.belies_its_score)

    @property
    def estimate(self) -> Estimate | None:
        """Compare it with the best of its time, from all the runs that both have by now."""
        if not self.source:
            return None
        history, experiment = self.source
        if not experiment.rival or not experiment.readings:
            return None
        estimator = estimator_for(history, around=experiment.readings[0])
        return estimator.compare(experiment.readings, experiment.rival.readings)

    @property
    def certainty(self) -> str:
        """Say how sure its gain is, taken alone."""
        estimate = self.estimate
        if not estimate or self.noise is None:
            return "one run"
        if not self.noise:
            return "exact"
        if estimate.z >= CLEAR:
            return "clear"
        return "likely" if estimate.z >= LIKELY else "close call"


def entries_of(log: ResultLog) -> list[Entry]:
    entries = [Entry(**vars(row), position=position, name=str(position)) for position, row in enumerate(log.rows)]
    _set_against_the_keeps(entries, log)
    _add_from_the_journals(entries, log)
    _pass_on_displaced_gains(entries)
    categories = Categories(
        is_a_network=speaks_of_a_network((log.metric or "", *(row.description for row in log.rows)))
    )
    for entry in entries:
        entry.category = "" if entry.is_baseline else entry.category or categories.of_text(entry.description) or OTHER
    return entries


def _set_against_the_keeps(entries: list[Entry], log: ResultLog) -> None:
    last_kept = None
    best = None
    for entry in entries:
        if entry.score is not None and log.direction:
            if last_kept is not None and not entry.is_baseline:
                entry.gain = gain(log.direction, last_kept, entry.score)
            if entry.status == "keep":
                entry.is_baseline = entry.is_baseline or last_kept is None
                last_kept = entry.score
                if best is None or entry.source or gain(log.direction, best, entry.score) > 0:
                    best = entry.score  # a journal's latest keep is its best, whatever that scored
        entry.best = best


def _add_from_the_journals(entries: list[Entry], log: ResultLog) -> None:
    noises = {history: measure_noise(history) for history in log.histories}
    undone = {keep for history in noises for keep in history.taken_back}
    claims = {history: claim_of(history) for history in noises}
    has_one_numbering = len(noises) == 1 and all(entry.source for entry in entries)
    for entry in entries:
        if not entry.source:
            continue
        history, experiment = entry.source
        entry.name = str(experiment.number) if has_one_numbering else f"{history.tag}/{experiment.number}"
        entry.noise = noises[history].deviation if noises[history].freedom else None
        entry.gain = entry.verdict.gain if entry.verdict else None
        entry.is_displaced = (history.tag, experiment.number) in log.displaced
        entry.is_withdrawn = experiment.is_kept and (claims[history].is_refuted or bool(history.withdrawn))
        entry.is_in_doubt = any(doubt.experiment == experiment.number for doubt in claims[history].doubts)
        entry.is_followed_up = experiment.number in history.stacked or experiment.number in history.revised
        if proposal := experiment.proposal:
            entry.category = proposal.category
            entry.is_undone = proposal.takes_back or (history.tag, experiment.number) in undone


def _pass_on_displaced_gains(entries: list[Entry]) -> None:
    """A keep was measured against the one that it displaced, so by itself it gained that one's share too."""
    shares: dict[int | None, float] = {}  # of the displaced keeps since the last that holds, by number
    for entry in entries:
        if entry.is_baseline:
            shares.clear()
        elif entry.status == "keep" and entry.source and entry.gain is not None:
            experiment = entry.source[1]
            if entry.is_displaced:
                shares[experiment.number] = entry.gain
                continue
            if experiment.parent not in shares:
                entry.gain += sum(shares.values())
            shares.clear()
