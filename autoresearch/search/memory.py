"""What earlier sessions found, in bounded room. It rests on verdicts alone, so it holds no holdout score."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from autoresearch.history.experiment import Experiment
from autoresearch.history.values import Edit, Status
from autoresearch.history.wording import amount, one_line, says_more

ELSEWHERE = "*"
LEGEND = f"{ELSEWHERE} found on other hardware, data or frozen files, so it may not hold here"


@dataclass(frozen=True)
class Lesson:
    description: str
    status: Status | None
    gain: float | None
    is_foreign: bool
    reason: str = ""
    changes: str = ""
    edit: Edit = field(default_factory=Edit)
    hypothesis: str = ""
    standing: str | None = None  # of that hypothesis
    taken_back: str | None = None  # the user's reason

    def reversed(self) -> "Lesson":
        """As it reads once `direction` is corrected: what was kept then is nothing to repeat."""
        if self.gain is None:
            return self
        status: Status | None = "discard" if self.status == "keep" else self.status
        return replace(self, status=status, gain=-self.gain, reason="", standing=self.standing and "open")

    def line(self, outcome: str, text: str | None = None) -> str:
        diff = f" [{one_line(self.changes, 60)}]" if not text and says_more(self.changes, self.description) else ""
        return f"{one_line(text or self.description, 80)}{diff}: {outcome}{ELSEWHERE * self.is_foreign}"


def standing(experiment: Experiment, noise: float) -> str:
    """Of its hypothesis. A crash, a refusal or a result within the noise settles nothing."""
    verdict = experiment.verdict
    if not verdict or verdict.gain is None:
        return "open"
    return "supported" if experiment.is_kept and verdict.gain > 0 else "refuted" if verdict.gain <= -noise else "open"


def recall(lessons: Sequence[Lesson], room: int) -> str:
    """Each kind of finding gets a line in turn, the weightiest first, until the room is used up."""
    kinds = _kinds(lessons)
    chosen: dict[str, list[str]] = defaultdict(list)
    is_mixed = any(lesson.is_foreign for lesson in lessons)
    room -= len(LEGEND) * is_mixed
    for lines in zip_longest(*kinds.values()):
        if room < 20:
            break
        for title, line in zip(kinds, lines, strict=True):
            cost = len(line or "") + 3 + (0 if title in chosen else len(title) + 2)
            if line and cost <= room:
                chosen[title].append(line)
                room -= cost
    parts = [f"{title}:" + "".join(f"\n- {line}" for line in chosen[title]) for title in kinds if title in chosen]
    return "\n".join(parts + [LEGEND] * (is_mixed and bool(parts)))


def _kinds(lessons: Sequence[Lesson]) -> dict[str, list[str]]:
    latest_first = sorted(lessons, key=lambda lesson: not lesson.is_foreign)[::-1]
    kept = [lesson for lesson in latest_first if lesson.status == "keep" and lesson.taken_back is None]
    kept.sort(key=lambda lesson: (lesson.is_foreign, -(lesson.gain or 0)))
    failed = [lesson for lesson in latest_first if lesson.status == "discard" and lesson.gain is not None]
    crashed = [lesson for lesson in latest_first if lesson.status == "crash"]
    causes: Counter[str] = Counter()
    repeats = {id(lesson): causes.update([lesson.reason]) or causes[lesson.reason] for lesson in crashed}
    settled = {lesson.hypothesis for lesson in lessons if lesson.standing != "open"}
    unsettled = {lesson.hypothesis: lesson for lesson in latest_first if lesson.hypothesis not in settled}
    return {
        "Taken back by the user": [
            x.line(x.taken_back or "no reason") for x in latest_first if x.taken_back is not None
        ],
        "Kept": [lesson.line(_outcome(lesson)) for lesson in kept],
        "Not kept": [lesson.line(_outcome(lesson)) for lesson in failed],
        "Crashed": [x.line(one_line(x.reason, 70) or "crash") for x in sorted(crashed, key=lambda x: repeats[id(x)])],
        "Values tried": _values(latest_first),
        "Open hypotheses": [lesson.line("open", text) for text, lesson in unsettled.items()],
    }


def _outcome(lesson: Lesson) -> str:
    gain = lesson.gain or 0.0
    return f"{amount(abs(gain))} {'better' if gain > 0 else 'worse'}" if gain else "no change"


def _values(lessons: Sequence[Lesson]) -> list[str]:
    tried: dict[str, dict[str, str]] = defaultdict(dict)
    for lesson in lessons:
        for name, (_, value) in lesson.edit.settings.items():
            fate = {"keep": " kept", "crash": " crashed"}.get(lesson.status or "", "")
            fate = fate if lesson.taken_back is None else " taken back"
            tried[name].setdefault(value, f"{value}{fate}{ELSEWHERE * lesson.is_foreign}")
    return [
        f"{name}: {', '.join(list(tried[name].values())[:8])}" for name in sorted(tried, key=lambda n: -len(tried[n]))
    ]
