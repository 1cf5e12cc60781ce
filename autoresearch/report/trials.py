"""A log's rows, each set against the best of its time."""

from dataclasses import dataclass

from autoresearch.history.values import Verdict, gain
from autoresearch.judge.claim import claim_of
from autoresearch.judge.estimator import Estimate, estimator_for, measure_noise
from autoresearch.report.log import Log, Row
from autoresearch.search.categories import OTHER, Categories, speaks_of_a_network

CLEAR = 3.0  # standard errors
LIKELY = 1.6


@dataclass(kw_only=True)
class Trial(Row):
    """A row, with what the rows before it and its journal add."""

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
        """It was kept for the right reason, and the best holds it."""
        return self.status == "keep" and not (self.is_undone or self.is_displaced or self.is_misdirected)

    @property
    def reason(self) -> str:
        return self.verdict.reason if self.verdict else ""

    @property
    def belies_its_score(self) -> bool:
        return bool(self.verdict and self.verdict.belies_its_score)

    @property
    def estimate(self) -> Estimate | None:
        """Against the best of its time, from all the runs that they have by now."""
        if not self.source:
            return None
        history, experiment = self.source
        if not experiment.rival or not experiment.readings:
            return None
        estimator = estimator_for(history, around=experiment.readings[0])
        return estimator.compare(experiment.readings, experiment.rival.readings)

    @property
    def certainty(self) -> str:
        """How sure its gain is, taken alone."""
        estimate = self.estimate
        if not estimate or self.noise is None:
            return "one run"
        if not self.noise:
            return "exact"
        if estimate.z >= CLEAR:
            return "clear"
        return "likely" if estimate.z >= LIKELY else "close call"


def trials_of(log: Log) -> list[Trial]:
    trials = [Trial(**vars(row), position=position, name=str(position)) for position, row in enumerate(log.rows)]
    _set_against_the_keeps(trials, log)
    _add_from_the_journals(trials, log)
    _pass_on_displaced_gains(trials)
    categories = Categories(
        is_a_network=speaks_of_a_network((log.metric or "", *(row.description for row in log.rows)))
    )
    for trial in trials:
        trial.category = "" if trial.is_baseline else trial.category or categories.of_text(trial.description) or OTHER
    return trials


def _set_against_the_keeps(trials: list[Trial], log: Log) -> None:
    last_kept = None
    best = None
    for trial in trials:
        if trial.score is not None and log.direction:
            if last_kept is not None and not trial.is_baseline:
                trial.gain = gain(log.direction, last_kept, trial.score)
            if trial.status == "keep":
                trial.is_baseline = trial.is_baseline or last_kept is None
                last_kept = trial.score
                if best is None or trial.source or gain(log.direction, best, trial.score) > 0:
                    best = trial.score  # a journal's latest keep is its best, whatever that scored
        trial.best = best


def _add_from_the_journals(trials: list[Trial], log: Log) -> None:
    noises = {history: measure_noise(history) for history in log.histories}
    undone = {keep for history in noises for keep in history.taken_back}
    claims = {history: claim_of(history) for history in noises}
    has_one_numbering = len(noises) == 1 and all(trial.source for trial in trials)
    for trial in trials:
        if not trial.source:
            continue
        history, experiment = trial.source
        trial.name = str(experiment.number) if has_one_numbering else f"{history.tag}/{experiment.number}"
        trial.noise = noises[history].deviation if noises[history].freedom else None
        trial.gain = trial.verdict.gain if trial.verdict else None
        trial.is_displaced = (history.tag, experiment.number) in log.displaced
        trial.is_withdrawn = experiment.is_kept and (claims[history].is_refuted or bool(history.withdrawn))
        trial.is_in_doubt = any(doubt.experiment == experiment.number for doubt in claims[history].doubts)
        trial.is_followed_up = experiment.number in history.stacked or experiment.number in history.revised
        if proposal := experiment.proposal:
            trial.category = proposal.category
            trial.is_undone = proposal.takes_back or (history.tag, experiment.number) in undone


def _pass_on_displaced_gains(trials: list[Trial]) -> None:
    """A keep was measured against the one that it displaced, so by itself it gained that one's share too."""
    shares: dict[int | None, float] = {}  # of the displaced keeps since the last that holds, by number
    for trial in trials:
        if trial.is_baseline:
            shares.clear()
        elif trial.status == "keep" and trial.source and trial.gain is not None:
            experiment = trial.source[1]
            if trial.is_displaced:
                shares[experiment.number] = trial.gain
                continue
            if experiment.parent not in shares:
                trial.gain += sum(shares.values())
            shares.clear()
