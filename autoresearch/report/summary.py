"""This module works out all the figures of a report. Every form of it, --json too, is drawn from these."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Any

from autoresearch.history.events import Withdrawn
from autoresearch.history.values import Direction
from autoresearch.history.wording import rounded_like
from autoresearch.judge.claim import Claim, claim_of
from autoresearch.judge.closing import CheckedGain
from autoresearch.judge.rows import RowChange, Rows
from autoresearch.report import advice, findings
from autoresearch.report.digits import Digits
from autoresearch.report.findings import Category, Change, Crashes
from autoresearch.report.log import Entry, ResultLog, entries_of
from autoresearch.report.sessions import Session, describe_session
from autoresearch.report.tradeoffs import Tradeoff, tradeoffs


@dataclass(frozen=True)
class Summary:
    """These are a report's figures. All but `entries` and `withdrawn` are the fields of `report --json`."""

    metric: str | None
    direction: Direction | None
    rows: int
    kept: int
    discarded: int
    crashed: int
    baseline: float | None
    best: float | None
    claim: Claim
    checked: CheckedGain | None
    changes: list[Change]
    near_misses: list[Change]
    tradeoffs: list[Tradeoff]
    suite: list[RowChange]  # the latest session's best against its baseline
    categories: list[Category]
    crashes: list[Crashes]
    plateau: int | None
    suggestions: list[str]
    session: Session | None  # the latest
    sessions: list[Session]
    warnings: list[str]
    entries: list[Entry]
    withdrawn: Withdrawn | None

    @property
    def digits(self) -> Digits:
        return Digits.for_noise(self.session.matched_noise if self.session else None)

    def as_json(self) -> dict[str, Any]:
        """Return the fields of `report --json`, as plain dictionaries and lists."""
        fields = asdict(replace(self, entries=[], withdrawn=None))
        del fields["entries"], fields["withdrawn"]
        return fields | {"claim": self.claim.word, "doubts": fields["claim"]["doubts"]}


def summarise(log: ResultLog, is_in_the_best: Callable[[Entry], bool] = lambda entry: False) -> Summary:
    entries = entries_of(log)
    counts = Counter(row.status for row in log.rows)
    sessions = [describe_session(history) for history in log.histories]
    latest = sessions[-1] if sessions else None
    scored = [entry for entry in entries if entry.score is not None]
    changes = findings.kept_changes(entries)
    categories = findings.categories(entries)
    near_misses = findings.near_misses(entries, changes, is_in_the_best)
    crashes = findings.crashes(entries)
    plateau = findings.plateau(entries)
    history = log.histories[-1] if log.histories else None
    claim = claim_of(history) if history else Claim("unchecked" if changes else "none")
    return Summary(
        metric=log.metric,
        direction=log.direction,
        rows=len(entries),
        kept=counts["keep"],
        discarded=counts["discard"],
        crashed=counts["crash"],
        baseline=_baseline(scored),
        best=entries[-1].best if entries else None,
        claim=claim,
        checked=claim.checked,
        changes=changes,
        near_misses=near_misses,
        tradeoffs=tradeoffs(entries),
        suite=Rows(history).between(history.best, history.baseline) if history else [],
        categories=categories,
        crashes=crashes,
        plateau=plateau,
        suggestions=list(advice.suggestions(latest, claim, changes, near_misses, categories, crashes, plateau)),
        session=latest,
        sessions=sessions,
        warnings=log.warnings,
        entries=entries,
        withdrawn=history.withdrawn if history else None,
    )


def _baseline(scored: list[Entry]) -> float | None:
    """Find the earliest baseline that was measured as the best was: with the same machine, data and frozen files."""
    if not scored:
        return None
    keeps = [entry for entry in scored if entry.status == "keep"]
    if not keeps:
        return scored[0].score
    if not keeps[-1].source:
        return keeps[0].score
    history, best = keeps[-1].source
    for entry in keeps:
        if entry.is_baseline and entry.source and entry.source[1].fingerprint == best.fingerprint:
            return entry.score
    # The session was resumed elsewhere, and measured its baseline again there.
    runs = [run for run in history.baseline.runs if run.fingerprint == best.fingerprint and not run.fault]
    scores = [run.score for run in runs if run.score is not None]
    if not scores:
        return None
    return rounded_like(fmean(scores), scores)
