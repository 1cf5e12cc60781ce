"""All the figures of a report. Every form of it, --json too, is drawn from these."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

from autoresearch.history.values import Direction
from autoresearch.judge.closing import CheckedGain
from autoresearch.report import advice, findings
from autoresearch.report.findings import Category, Change, Crashes
from autoresearch.report.log import Log
from autoresearch.report.sessions import Session, describe_session
from autoresearch.report.trials import Trial, trials_of


@dataclass(frozen=True)
class Summary:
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
    trials, counts = trials_of(log), Counter(row.status for row in log.rows)
    sessions = [describe_session(history) for history in log.histories]
    latest = sessions[-1] if sessions else None
    scored = [trial for trial in trials if trial.score is not None]
    changes, categories = findings.kept_changes(trials), findings.categories(trials)
    near_misses, crashes = findings.near_misses(trials, changes), findings.crashes(trials)
    plateau = findings.plateau(trials)
    return Summary(
        metric=log.metric,
        direction=log.direction,
        rows=len(trials),
        kept=counts["keep"],
        discarded=counts["discard"],
        crashed=counts["crash"],
        baseline=next((t.score for t in scored if t.status == "keep"), scored[0].score if scored else None),
        best=trials[-1].best if trials else None,
        checked=latest.checked if latest else None,
        changes=changes,
        near_misses=near_misses,
        categories=categories,
        crashes=crashes,
        plateau=plateau,
        suggestions=list(advice.suggestions(latest, changes, near_misses, categories, crashes, plateau)),
        session=latest,
        sessions=sessions,
        warnings=log.warnings,
        trials=trials,
    )
