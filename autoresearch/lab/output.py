"""Read a run's output: its score, other metrics, progress and feedback."""

import json
import math
import operator
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from autoresearch.history.wording import one_line, printable
from autoresearch.process.secrets import redact

NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|inf(?:inity)?)"
PROGRESS = re.compile(rf"progress\s*[:=]\s*({NUMBER})(?:[\s,]+loss\s*[:=]\s*({NUMBER}))?", re.I)
FEEDBACK = re.compile(r"feedback\s*:(.+)", re.I)
NAMED_VALUE = re.compile(r"([^:=]{1,60}?)\s*[:=]\s*(\S+?(?: ?[%a-zA-Zµ/]{1,10})?)(?: +\(.*\))?")
WITH_UNIT = re.compile(rf"({NUMBER}) ?([%a-zµ/]{{0,10}})", re.I)
CONDITION = re.compile(rf"(<=|>=|<|>|==|!=)?\s*({NUMBER})", re.I)
COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "!=": operator.ne}
LONGEST_LINE = 100_000
FLOOD = 2000  # lines at once
MOST_NAMES = 60
MOST_POINTS = 100
MOST_FEEDBACK = 20  # lines
LONGEST_FEEDBACK = 1000
DEEPEST = 8  # levels of JSON
LONGEST_OBJECT = 10_000  # lines

Source = Literal["stdout", "stderr", "build"]
OutputListener = Callable[[str, Source], None]  # of one or more lines


@dataclass
class Output:
    """The named values that a run has printed. The last one counts, and stdout outranks stderr."""

    metric: str
    require: Mapping[str, str] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)
    curve: list[tuple[float, float]] = field(default_factory=list)
    progress: float | None = None
    feedback: deque[str] = field(default_factory=lambda: deque(maxlen=MOST_FEEDBACK))
    _on_stdout: set[str] = field(default_factory=set)  # of the names in `values`
    _objects: dict[Source, list[str]] = field(default_factory=dict)  # the lines so far of JSON with an indent

    def worth_reading(self, text: str, source: Source) -> list[str]:
        """Of the lines that came at once. In a flood, those that may bear on the verdict, and the last ones."""
        lines = text.split("\n")
        if len(lines) <= FLOOD or source in self._objects or "{\n" in text:
            return lines
        names = [name.rpartition(".")[2].lower() for name in [self.metric, *self.require, "progress", "feedback"]]
        lowered = text.lower()
        names = [name for name in names if name in lowered]
        middle = lines[FLOOD // 2 : -FLOOD // 2] if names else []
        telling = filter(re.compile("|".join(map(re.escape, names)), re.I).search, middle)
        return [*lines[: FLOOD // 2], *telling, *lines[-FLOOD // 2 :]]

    def read(self, line: str, source: Source = "stdout") -> bool:
        """True if the line added a point to the curve."""
        line = self._whole(redact(printable(line[:LONGEST_LINE])).rstrip(), source).strip()
        if (match := PROGRESS.match(line)) and self.metric != "progress" and math.isfinite(float(match[1])):
            self.progress = float(match[1])
            if match[2]:
                if len(self.curve) >= MOST_POINTS:
                    self.curve = _thinned(self.curve)
                self.curve.append((self.progress, float(match[2])))
            return bool(match[2])
        if (match := FEEDBACK.match(line)) and self.metric != "feedback":
            self.feedback.append(one_line(match[1], LONGEST_FEEDBACK))
        for name, value in _named_values(line):
            self._note(name, value, source)
        return False

    def _note(self, name: str, value: str, source: Source) -> None:
        if source == "stdout":
            self._on_stdout.add(name)
        elif name in self._on_stdout:
            return
        self.values[name] = value
        if len(self.values) > MOST_NAMES + len(self.require):
            # A summary comes last, so the oldest goes.
            oldest = next(old for old in self.values if old != self.metric and old not in self.require)
            del self.values[oldest]
            self._on_stdout.discard(oldest)

    def _whole(self, line: str, source: Source) -> str:
        """An indented object counts as one line, at its closing brace."""
        lines = self._objects.get(source)
        if line == "{":
            self._objects[source] = [line]
        elif lines and line.startswith((" ", "\t", "}")):
            lines.append(line)
            if line == "}" or len(lines) > LONGEST_OBJECT:
                return "".join(self._objects.pop(source))
            if line.lstrip().startswith('"'):
                return ""
        return line

    @property
    def numbers(self) -> dict[str, float]:
        parsed = {name: float(match[1]) for name, text in self.values.items() if (match := WITH_UNIT.fullmatch(text))}
        return {name: number for name, number in parsed.items() if math.isfinite(number)}

    @property
    def unit(self) -> str:
        match = WITH_UNIT.fullmatch(self.values.get(self.metric, ""))
        return match[2] if match else ""

    def why_no_score(self) -> str:
        if self.metric in self.values:
            return f"{self.metric} is {one_line(self.values[self.metric], 40)}, not a finite number"
        printed = f"it printed {', '.join(list(self.numbers)[-8:])}" if self.numbers else "nor any other number"
        return f"it never printed a line like `{self.metric}: 0.99`; {printed}"

    @property
    def unprinted_requirements(self) -> list[str]:
        return [name for name in self.require if name not in self.values]

    def unmet_requirement(self, only_printed: bool = False) -> str | None:
        for name, wanted in self.require.items():
            if only_printed and name not in self.values:
                continue
            if not self._meets(name, wanted):
                return f"require: {name} is {one_line(self.values.get(name, 'not printed'), 40)}, and must be {wanted}"
        return None

    def _meets(self, name: str, wanted: str) -> bool:
        if not (condition := CONDITION.fullmatch(wanted)):
            return self.values.get(name, "").casefold() == wanted.casefold()
        compare = COMPARISONS.get(condition[1], operator.eq)
        return name in self.numbers and bool(compare(self.numbers[name], float(condition[2])))


def _thinned(curve: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """To about half, evenly over the run however many lines it prints."""
    parts: dict[int, tuple[float, float]] = {}
    for point in curve:
        parts.setdefault(round(min(1, max(0, point[0])) * MOST_POINTS / 2), point)
    return list(parts.values())


def _named_values(line: str) -> Iterator[tuple[str, str]]:
    if line.startswith("{"):
        try:
            yield from _flatten(json.loads(line))
        except (ValueError, RecursionError):
            return
    elif len(line) < 200 and (match := NAMED_VALUE.fullmatch(line)):
        yield match[1], match[2]


def _flatten(value: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and len(path) < DEEPEST:
        for key, inner in value.items():
            yield from _flatten(inner, (*path, key))
    elif isinstance(value, list) and len(path) < DEEPEST:  # of records, such as `results.0.mean`
        yield from _flatten({str(n): item for n, item in enumerate(value[:10]) if isinstance(item, dict)}, path)
    elif not isinstance(value, dict | list):
        yield one_line(".".join(path)), one_line(value if isinstance(value, str) else json.dumps(value))
