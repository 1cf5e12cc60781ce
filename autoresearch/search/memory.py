"""Summarise for a prompt what earlier sessions found, in a bounded number of characters.

The summary gives the finding of a closing check, but none of its scores.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from autoresearch.history.experiment import Experiment
from autoresearch.history.values import Edit, Status
from autoresearch.history.wording import change, one_line, says_more

ELSEWHERE = "*"
LEGEND = f"{ELSEWHERE} found on other hardware, data or frozen files, so it may not hold here"


@dataclass(frozen=True)
class Lesson:
    """What one experiment of an earlier session tried, and how it ended."""

    description: str
    status: Status | None
    gain: float | None
    is_foreign: bool
    reason: str = ""
    changes: str = ""
    edit: Edit = field(default_factory=Edit)
    hypothesis: str = ""
    standing: str | None = None  # whether the hypothesis is open, supported or refuted
    taken_back: str | None = None  # the user's reason for undoing it
    finding: str = ""  # what the closing check of its session showed
    is_withdrawn: bool = False  # it was kept, but the closing check went against it
    doubt: str = ""
    is_a_cheat: bool = False  # the review refused it

    @property
    def is_a_win(self) -> bool:
        return self.status == "keep" and self.taken_back is None and not self.is_withdrawn

    def reversed(self) -> "Lesson":
        """Return the lesson as it reads once the metric's `direction` is corrected.

        The gain changes sign, and a keep becomes a discard so that it is not repeated.
        """
        if self.gain is None:
            return self
        status: Status | None = "discard" if self.status == "keep" else self.status
        return replace(
            self, status=status, gain=-self.gain, reason="", finding="", standing="open" if self.standing else None
        )

    def line(self, outcome: str, text: str | None = None) -> str:
        label = one_line(text or self.description, 80)
        if not text and says_more(self.changes, self.description):
            label += f" [{one_line(self.changes, 60)}]"
        return self.marked(f"{label}: {outcome}")

    def marked(self, text: str) -> str:
        return text + ELSEWHERE if self.is_foreign else text


def standing(experiment: Experiment, noise: float) -> str:
    """Return whether an experiment leaves its hypothesis "supported", "refuted" or "open".

    A crash, a refusal or a result within the noise leaves it open.
    """
    verdict = experiment.verdict
    if not verdict or verdict.gain is None:
        return "open"
    if experiment.is_kept and verdict.gain > 0:
        return "supported"
    if verdict.gain <= -noise:
        return "refuted"
    return "open"


def recall(lessons: Sequence[Lesson], room: int) -> str:
    """Return a summary of the lessons in at most `room` characters.

    The kinds of finding take turns to add a line, the most important first, until the room is used up.
    """
    kinds = _kinds(lessons)
    chosen: dict[str, list[str]] = defaultdict(list)
    is_mixed = any(lesson.is_foreign for lesson in lessons)
    if is_mixed:
        room -= len(LEGEND)
    for lines in zip_longest(*kinds.values()):
        if room < 20:
            break
        for title, line in zip(kinds, lines, strict=True):
            if not line:
                continue
            cost = len(f"\n- {line}")
            if title not in chosen:
                cost += len(f"\n{title}:")
            if cost <= room:
                chosen[title].append(line)
                room -= cost
    parts = [f"{title}:" + "".join(f"\n- {line}" for line in chosen[title]) for title in kinds if title in chosen]
    if is_mixed and parts:
        parts.append(LEGEND)
    return "\n".join(parts)


def _kinds(lessons: Sequence[Lesson]) -> dict[str, list[str]]:
    latest_first = sorted(lessons, key=lambda lesson: not lesson.is_foreign)[::-1]  # and the foreign ones last
    taken_back = [lesson for lesson in latest_first if lesson.taken_back is not None]
    kept: dict[str, list[str]] = defaultdict(list)
    for lesson in sorted(latest_first, key=lambda lesson: (lesson.is_foreign, -(lesson.gain or 0))):
        if lesson.status == "keep" and lesson.taken_back is None:
            title = "Kept at first, and then withdrawn" if lesson.is_withdrawn else "Kept"
            kept[f"{title}. {lesson.finding}" if lesson.finding else title].append(lesson.line(_outcome(lesson)))
    failed = [lesson for lesson in latest_first if lesson.status == "discard" and lesson.gain is not None]
    cheats = [lesson for lesson in latest_first if lesson.is_a_cheat]
    crashed = _new_reasons_first([lesson for lesson in latest_first if lesson.status == "crash"])
    settled = {lesson.hypothesis for lesson in lessons if lesson.standing != "open"}
    unsettled = {lesson.hypothesis: lesson for lesson in latest_first if lesson.hypothesis not in settled}
    return {
        "Taken back by the user": [lesson.line(lesson.taken_back or "no reason") for lesson in taken_back],
        **kept,
        "Refused as cheats": [lesson.line(one_line(lesson.reason, 120)) for lesson in cheats],
        "Not kept": [lesson.line(_outcome(lesson)) for lesson in failed],
        "Crashed": [lesson.line(one_line(lesson.reason, 70) or "crash") for lesson in crashed],
        "Values tried": _values(latest_first),
        "Open hypotheses": [lesson.line(_open(lesson), text) for text, lesson in unsettled.items()],
    }


def _new_reasons_first(crashes: list[Lesson]) -> list[Lesson]:
    seen: Counter[str] = Counter()
    by_repeat: dict[int, list[Lesson]] = defaultdict(list)
    for crash in crashes:
        by_repeat[seen[crash.reason]].append(crash)
        seen[crash.reason] += 1
    return [crash for group in by_repeat.values() for crash in group]


def _outcome(lesson: Lesson) -> str:
    outcome = change(lesson.gain) if lesson.gain else "no change"
    if lesson.is_withdrawn:
        outcome += " in the search only"
    return f"{outcome}, but suspicious: {one_line(lesson.doubt, 120)}" if lesson.doubt else outcome


def _open(lesson: Lesson) -> str:
    """Describe an open hypothesis by the edit that it was written for, without which it often makes no sense."""
    return f"open, after `{one_line(lesson.description, 60)}`"


def _values(lessons: Sequence[Lesson]) -> list[str]:
    tried: dict[str, dict[str, str]] = defaultdict(dict)
    for lesson in lessons:
        fate = {"keep": " kept", "crash": " crashed"}.get(lesson.status or "", "")
        if lesson.taken_back is not None:
            fate = " taken back"
        elif lesson.is_withdrawn:
            fate = " withdrawn"
        for name, (_, value) in lesson.edit.settings.items():
            tried[name].setdefault(value, lesson.marked(value + fate))
    most_tried_first = sorted(tried, key=lambda name: -len(tried[name]))
    return [f"{name}: {', '.join(list(tried[name].values())[:8])}" for name in most_tried_first]
