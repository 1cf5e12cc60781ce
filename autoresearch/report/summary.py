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
    histories = {row.source[0].tag: row.source[0] for row in log.rows if row.source}.values()
    sessions = [describe_session(history) for history in histories]
    latest = sessions[-1] if sessions else None
    warnings = log.warnings + ([] if latest else log.doubts)
    if len({history.launch.fingerprint for history in histories}) > 1:
        warnings.append("the sessions differ in machine, data or frozen files, so their scores cannot be compared")
    scored = [trial for trial in trials if trial.score is not None]
    changes, categories = findings.kept_changes(trials), findings.categories(trials)
    found = (
        changes,
        findings.near_misses(trials, changes),
        categories,
        findings.crashes(trials),
        findings.plateau(trials),
    )
    return Summary(
        log.metric,
        log.direction,
        len(trials),
        counts["keep"],
        counts["discard"],
        counts["crash"],
        next((trial.score for trial in scored if trial.status == "keep"), scored[0].score if scored else None),
        trials[-1].best if trials else None,
        latest.checked if latest else None,
        *found,
        suggestions=list(advice.suggestions(latest, *found)),
        session=latest,
        sessions=sessions,
        warnings=warnings,
        trials=trials,
    )
