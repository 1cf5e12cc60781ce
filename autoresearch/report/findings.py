"""What the trials show when they are taken together."""

import heapq
import re
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from autoresearch.history.cause import Cause, stored_cause
from autoresearch.history.wording import one_line
from autoresearch.report.foreign import words
from autoresearch.report.trials import Trial
from autoresearch.search.families import PLATEAU

MOST_NEAR_MISSES = 5
CAUSE_NAMES = {
    Cause.OUT_OF_MEMORY: "out of memory",
    Cause.TIMEOUT: "timed out",
    Cause.NOT_FINITE: "the loss or the score is not finite",
    Cause.NO_SCORE: "no score was printed",
}


@dataclass(frozen=True)
class Change:
    """A keep or a near miss, as the report lists it."""

    experiment: str
    commit: str
    description: str
    gain: float
    certainty: str
    reason: str | None
    suspicious: bool
    withdrawn: bool  # the closing check went against its session
    category: str
    known: bool  # it came from a patch under `try_first`

    @classmethod
    def of(cls, trial: Trial) -> "Change":
        return cls(
            experiment=trial.name,
            commit=trial.commit,
            description=trial.description,
            gain=trial.gain or 0.0,
            certainty=trial.certainty,
            reason=trial.reason or None,
            suspicious=trial.is_in_doubt,
            withdrawn=trial.is_withdrawn,
            category=trial.category,
            known=bool(trial.source and trial.source[1].assignment.patch),
        )


@dataclass(frozen=True)
class Category:
    """What the experiments of one kind came to."""

    name: str
    tried: int
    kept: int
    crashed: int
    gain: float


@dataclass(frozen=True)
class Crashes:
    """The crashes that share a cause."""

    cause: str
    count: int
    experiments: list[str]  # the latest few


def kept_changes(trials: list[Trial]) -> list[Change]:
    kept = [t for t in trials if t.is_a_gain and not t.is_baseline and t.gain is not None]
    return sorted(map(Change.of, kept), key=lambda change: -change.gain)


def near_misses(trials: list[Trial], changes: list[Change], is_in_the_best: Callable[[Trial], bool]) -> list[Change]:
    """Discards that were better, or worse by less than the noise. Without a noise, by a quarter of a usual gain."""
    usual = statistics.median([max(0, change.gain) for change in changes] or [0]) / 4
    near = []
    for trial in trials:
        margin = usual if trial.noise is None else trial.noise
        if (
            trial.status == "discard"
            and trial.score
            and trial.gain
            and trial.gain > -margin
            and not trial.is_followed_up
        ):
            near.append(trial)
    nearest = heapq.nlargest(2 * MOST_NEAR_MISSES, near, key=lambda trial: trial.gain or 0.0)
    return [Change.of(trial) for trial in nearest if not is_in_the_best(trial)][:MOST_NEAR_MISSES]


def categories(trials: list[Trial]) -> list[Category]:
    groups = defaultdict(list)
    for trial in trials:
        if not trial.is_baseline and not trial.is_undone:
            groups[trial.category].append(trial)
    found = []
    for name, group in groups.items():
        gains = [trial.gain or 0.0 for trial in group if trial.is_a_gain and not trial.is_withdrawn]
        found.append(Category(name, len(group), len(gains), sum(t.status == "crash" for t in group), sum(gains)))
    return sorted(found, key=lambda category: (-category.gain, -category.tried))


def crashes(trials: list[Trial]) -> list[Crashes]:
    groups = defaultdict(list)
    for trial in trials:
        if trial.status == "crash":
            groups[_cause(trial)].append(trial.name)
    return sorted((Crashes(cause, len(names), names[-5:]) for cause, names in groups.items()), key=lambda c: -c.count)


def _cause(trial: Trial) -> str:
    verdict = trial.verdict
    if not verdict:
        return _guessed_cause(trial.description) or "no cause in the log"
    if verdict.gate:
        return _without_numbers(verdict.reason)
    cause = stored_cause(verdict.reason)
    if cause is Cause.EXIT_STATUS:  # the reason is the command's own error text
        return _guessed_cause(verdict.reason) or _without_numbers(verdict.reason)
    return CAUSE_NAMES.get(cause) or _without_numbers(verdict.reason)


def _guessed_cause(text: str) -> str | None:
    """The last resort, for text that the runner did not write."""
    cause = words.crash_cause(text)
    if cause:
        return CAUSE_NAMES[cause]
    error = re.search(r"\b\w+(Error|Exception)\b", text)
    if error:
        return error[0]
    return None


def _without_numbers(message: str) -> str:
    """So that crashes which differ only in a number count as one. The exit status at the end stays."""
    return one_line(re.sub(r"\d+(?![^(]*\)$)", "N", message), 70)


def plateau(trials: list[Trial]) -> int | None:
    """The experiments since the last keep, if they are many."""
    last = next((t.position for t in reversed(trials) if t.status == "keep" and not t.is_baseline), -1)
    since = sum(not trial.is_baseline for trial in trials[last + 1 :])
    if since < PLATEAU:
        return None
    return since
