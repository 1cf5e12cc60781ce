"""The figures that only a journal has: the checked gain, the noise, the time and the cost."""

from dataclasses import dataclass

from autoresearch.history.fold import USER, History
from autoresearch.judge.closing import CheckedGain, checked_gain
from autoresearch.judge.noise import measure_noise


@dataclass(frozen=True)
class Session:
    tag: str
    stopped: str | None
    experiments: int
    kept: int
    search_gain: float | None
    checked: CheckedGain | None
    noise: float | None
    turns: int
    tokens: int
    cost: float | None  # of the turns whose cost is known
    turns_of_unknown_cost: int
    seconds: dict[str, float]


def describe_session(history: History) -> Session:
    turns, noise = [turn for turn in history.turns.values() if turn.agent != USER], measure_noise(history)
    billed = [turn for turn in turns if turn.usage.cost is not None or not turn.failure or turn.failure.kind != "limit"]
    unknown = sum(turn.usage.cost is None for turn in billed)
    first, last = (e.verdict.score if e.verdict else None for e in (history.baseline, history.best))
    return Session(
        tag=history.tag,
        stopped=history.stop.reason if history.stop else None,
        experiments=max(0, len(history.judged) - 1),
        kept=len(history.kept),
        search_gain=history.gain(first, last) if history.kept and first is not None and last is not None else None,
        checked=checked_gain(history),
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
