"""This module finds what the experiments show when they are taken together."""

import heapq
import re
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from autoresearch.history.cause import Cause
from autoresearch.history.wording import one_line
from autoresearch.report.foreign import words
from autoresearch.report.log import Entry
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
    """A change is a keep or a near miss, as the report lists it."""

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
    def of(cls, entry: Entry) -> "Change":
        return cls(
            experiment=entry.name,
            commit=entry.commit,
            description=entry.description,
            gain=entry.gain or 0.0,
            certainty=entry.certainty,
            reason=entry.reason or None,
            suspicious=entry.is_in_doubt,
            withdrawn=entry.is_withdrawn,
            category=entry.category,
            known=bool(entry.source and entry.source[1].assignment.patch),
        )


@dataclass(frozen=True)
class Category:
    """A category sums up the experiments of one kind."""

    name: str
    tried: int
    kept: int
    crashed: int
    gain: float


@dataclass(frozen=True)
class Crashes:
    """These crashes share a cause."""

    cause: str
    count: int
    experiments: list[str]  # the latest few


def kept_changes(entries: list[Entry]) -> list[Change]:
    kept = [e for e in entries if e.is_a_gain and not e.is_baseline and e.gain is not None]
    return sorted(map(Change.of, kept), key=lambda change: -change.gain)


def near_misses(entries: list[Entry], changes: list[Change], is_in_the_best: Callable[[Entry], bool]) -> list[Change]:
    """Find discards that were better, or worse by less than the noise (if unknown, a quarter of a usual gain)."""
    usual = statistics.median([max(0, change.gain) for change in changes] or [0]) / 4
    near = []
    for entry in entries:
        margin = usual if entry.noise is None else entry.noise
        if (
            entry.status == "discard"
            and entry.score
            and entry.gain
            and entry.gain > -margin
            and not entry.is_followed_up
        ):
            near.append(entry)
    nearest = heapq.nlargest(2 * MOST_NEAR_MISSES, near, key=lambda entry: entry.gain or 0.0)
    return [Change.of(entry) for entry in nearest if not is_in_the_best(entry)][:MOST_NEAR_MISSES]


def categories(entries: list[Entry]) -> list[Category]:
    groups = defaultdict(list)
    for entry in entries:
        if not entry.is_baseline and not entry.is_undone:
            groups[entry.category].append(entry)
    found = []
    for name, group in groups.items():
        gains = [entry.gain or 0.0 for entry in group if entry.is_a_gain and not entry.is_withdrawn]
        found.append(Category(name, len(group), len(gains), sum(e.status == "crash" for e in group), sum(gains)))
    return sorted(found, key=lambda category: (-category.gain, -category.tried))


def crashes(entries: list[Entry]) -> list[Crashes]:
    groups = defaultdict(list)
    for entry in entries:
        if entry.status == "crash":
            groups[_cause(entry)].append(entry.name)
    return sorted((Crashes(cause, len(names), names[-5:]) for cause, names in groups.items()), key=lambda c: -c.count)


def _cause(entry: Entry) -> str:
    verdict = entry.verdict
    if not verdict:
        return _guessed_cause(entry.description) or "no cause in the log"
    if verdict.gate:
        return _without_numbers(verdict.reason)
    cause = verdict.cause or Cause.EXIT_STATUS
    if cause is Cause.EXIT_STATUS:  # the reason is the command's own error text
        return _guessed_cause(verdict.reason) or _without_numbers(verdict.reason)
    return CAUSE_NAMES.get(cause) or _without_numbers(verdict.reason)


def _guessed_cause(text: str) -> str | None:
    """Guess a cause from words. This is the last resort, for text that the runner did not write."""
    cause = words.crash_cause(text)
    if cause:
        return CAUSE_NAMES[cause]
    error = re.search(r"\b\w+(Error|Exception)\b", text)
    if error:
        return error[0]
    return None


def _without_numbers(message: str) -> str:
    """Blank all numbers but the exit status, so that crashes which differ only in a number count as one."""
    return one_line(re.sub(r"\d+(?![^(]*\)$)", "N", message), 70)


def plateau(entries: list[Entry]) -> int | None:
    """Count the experiments since the last keep, or return None if they are few."""
    last = next((e.position for e in reversed(entries) if e.status == "keep" and not e.is_baseline), -1)
    since = sum(not entry.is_baseline for entry in entries[last + 1 :])
    if since < PLATEAU:
        return None
    return since
