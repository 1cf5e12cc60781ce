"""All the figures of a report. Every form of it, --json too, is drawn from these."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Any

from autoresearch.history.values import Direction
from autoresearch.history.wording import rounded_like
from autoresearch.judge.closing import CheckedGain
from autoresearch.report import advice, findings
from autoresearch.report.findings import Category, Change, Crashes
from autoresearch.report.log import Log
from autoresearch.report.sessions import Session, describe_session
from autoresearch.report.tradeoffs import Tradeoff, tradeoffs
from autoresearch.report.trials import Trial, trials_of


@dataclass(frozen=True)
class Summary:
    """A report's figures. All but `trials` are the fields of `report --json`."""

    metric: str | None
    direction: Direction | None
    rows: int
    kept: int
    discarded: int
    crashed: int
    baseline: float | None
    best: float | None
    checked: CheckedGain | None
    changes: list[Change]
    near_misses: list[Change]
    tradeoffs: list[Tradeoff]
    categories: list[Category]
    crashes: list[Crashes]
    plateau: int | None
    suggestions: list[str]
    session: Session | None  # the latest
    sessions: list[Session]
    warnings: list[str]
    trials: list[Trial]

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(replace(self, trials=[])).items() if key != "trials"}


def summarise(log: Log) -> Summary:
    trials = trials_of(log)
    counts = Counter(row.status for row in log.rows)
    sessions = [describe_session(history) for history in log.histories]
    latest = sessions[-1] if sessions else None
    scored = [trial for trial in trials if trial.score is not None]
    changes = findings.kept_changes(trials)
    categories = findings.categories(trials)
    near_misses = findings.near_misses(trials, changes)
    crashes = findings.crashes(trials)
    plateau = findings.plateau(trials)
    return Summary(
        metric=log.metric,
        direction=log.direction,
        rows=len(trials),
        kept=counts["keep"],
        discarded=counts["discard"],
        crashed=counts["crash"],
        baseline=_baseline(scored),
        best=trials[-1].best if trials else None,
        checked=latest.checked if latest else None,
        changes=changes,
        near_misses=near_misses,
        tradeoffs=tradeoffs(trials),
        categories=categories,
        crashes=crashes,
        plateau=plateau,
        suggestions=list(advice.suggestions(latest, changes, near_misses, categories, crashes, plateau)),
        session=latest,
        sessions=sessions,
        warnings=log.warnings,
        trials=trials,
    )


def _baseline(scored: list[Trial]) -> float | None:
    """The earliest that was measured as the best was: on the same machine, with the same data and frozen files."""
    if not scored:
        return None
    keeps = [trial for trial in scored if trial.status == "keep"]
    if not keeps:
        return scored[0].score
    if not keeps[-1].source:
        return keeps[0].score
    history, best = keeps[-1].source
    for trial in keeps:
        if trial.is_baseline and trial.source and trial.source[1].fingerprint == best.fingerprint:
            return trial.score
    # The session was resumed elsewhere, and measured its baseline again there.
    runs = [run for run in history.baseline.runs if run.fingerprint == best.fingerprint and not run.fault]
    scores = [run.score for run in runs if run.score is not None]
    if not scores:
        return None
    return rounded_like(fmean(scores), scores)
