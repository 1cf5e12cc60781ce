"""The figures of a report, from the log and, where there are any, its journals."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any

from autoresearch.history.fold import History
from autoresearch.history.values import Direction, gain
from autoresearch.judge.closing import CheckedGain, checked_gain
from autoresearch.judge.noise import measure_noise
from autoresearch.record.results import row_commit
from autoresearch.report.log import Log, Row


@dataclass(frozen=True)
class Change:
    commit: str
    description: str
    gain: float
    reason: str | None = None
    suspicious: bool = False


@dataclass(frozen=True)
class Session:
    tag: str
    stopped: str | None
    experiments: int
    search_gain: float | None
    noise: float | None
    turns: int
    tokens: int
    cost: float | None  # of the turns whose cost is known
    turns_of_unknown_cost: int
    seconds: dict[str, float]


@dataclass(frozen=True)
class Summary:
    metric: str
    direction: Direction
    rows: int
    kept: int
    discarded: int
    crashed: int
    baseline: float | None
    best: float | None
    checked: CheckedGain | None
    changes: list[Change]
    session: Session | None  # the latest
    warnings: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def summarise(log: Log, histories: list[History], direction: Direction | None, warnings: list[str]) -> Summary:
    """`histories` are the sessions that wrote to this log, oldest first."""
    keeps = [(row, row.score) for row in log.rows if row.status == "keep" and row.score is not None]
    warnings = log.warnings + warnings
    if not direction:
        direction = _guess_direction([score for _, score in keeps])
        if len(keeps) < 2 and log.rows and log.metric != "val_bpb":
            warnings.append(f"nothing shows whether a lower {log.metric} is better, so that is assumed")
    scores = [score for _, score in keeps]
    best = (min if direction == "minimize" else max)(scores, default=None)
    latest = histories[-1] if histories else None
    if latest and latest.best.verdict:
        best = latest.best.verdict.score
    if len({history.launch.fingerprint for history in histories}) > 1:
        warnings.append("the sessions differ in machine, data or frozen files, so their scores cannot be compared")
    counts = Counter(row.status for row in log.rows)
    return Summary(
        metric=log.metric,
        direction=direction,
        rows=len(log.rows),
        kept=counts["keep"],
        discarded=counts["discard"],
        crashed=counts["crash"],
        baseline=scores[0] if scores else None,
        best=best,
        checked=checked_gain(latest) if latest else None,
        changes=sorted(_changes(keeps, histories, direction), key=lambda change: -change.gain),
        session=_session(latest) if latest else None,
        warnings=warnings,
    )


def _guess_direction(kept_scores: list[float]) -> Direction:
    rises = sum((after > before) - (after < before) for before, after in pairwise(kept_scores))
    return "maximize" if rises > 0 else "minimize"


def _changes(keeps: list[tuple[Row, float]], histories: list[History], direction: Direction) -> list[Change]:
    verdicts = {row_commit(kept): kept.verdict for history in histories for kept in history.kept}
    changes = []
    for (_, before), (row, after) in pairwise(keeps):
        if verdict := verdicts.pop(row.commit, None):
            changes.append(Change(row.commit, row.description, verdict.gain or 0.0, verdict.reason, verdict.suspicious))
        elif row.description != "baseline":  # a later session's start is no change
            changes.append(Change(row.commit, row.description, gain(direction, before, after)))
    return changes


def _session(history: History) -> Session:
    turns, noise = history.turns.values(), measure_noise(history)
    billed = [turn for turn in turns if turn.usage.cost is not None or not turn.failure or turn.failure.kind != "limit"]
    unknown = sum(turn.usage.cost is None for turn in billed)
    first, last = (e.verdict.score if e.verdict else None for e in (history.baseline, history.best))
    return Session(
        tag=history.tag,
        stopped=history.stop.reason if history.stop else None,
        experiments=max(0, len(history.judged) - 1),
        search_gain=history.gain(first, last) if history.kept and first is not None and last is not None else None,
        noise=noise.deviation if noise.freedom else None,
        turns=len(turns),
        tokens=sum(t.usage.input_tokens + t.usage.cached_tokens + t.usage.output_tokens for t in turns),
        cost=None if unknown and unknown == len(billed) else history.cost,
        turns_of_unknown_cost=unknown,
        seconds=_time_spent(history),
    )


def _time_spent(history: History) -> dict[str, float]:
    """A run's time is split where it prints `training_seconds` and `eval_seconds`, as prepare.py does."""
    runs = [run for experiment in history.experiments for run in experiment.runs if not run.reused] + history.checks
    in_runs = sum(run.seconds for run in runs)
    split = [run for run in runs if "training_seconds" in run.metrics]
    training, evaluation = (
        sum(run.metrics.get(name, 0) for run in split) for name in ("training_seconds", "eval_seconds")
    )
    in_split = sum(run.seconds for run in split)
    return {
        "total": history.elapsed,
        "training": training,
        "startup": max(0.0, in_split - training - evaluation),
        "evaluation": evaluation,
        "running": in_runs - in_split,
        "agent": history.idle_seconds["agent"],
        "limits": history.idle_seconds["limit"],
        "other": max(0.0, history.elapsed - in_runs - sum(history.idle_seconds.values())),
    }
