"""Read a run's output: its score, other metrics, progress and feedback."""

import hashlib
import json
import math
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from statistics import geometric_mean
from typing import Literal

from autoresearch.history.values import INSTRUCTIONS, WALL_SECONDS, Form, Task
from autoresearch.history.wording import count, one_line, printable
from autoresearch.process.secrets import redact
from autoresearch.scores import pattern, rows
from autoresearch.scores.find_pattern import ways_to_read
from autoresearch.scores.pattern import Found, Window
from autoresearch.scores.quantity import DURATION, Quantity, read_whole
from autoresearch.scores.tally import read_tally

PLAIN_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|inf(?:inity)?)"
PROGRESS = re.compile(rf"progress\s*[:=]\s*({PLAIN_NUMBER})(?:[\s,]+loss\s*[:=]\s*({PLAIN_NUMBER}))?", re.I)
FEEDBACK = re.compile(r"feedback\s*:(.+)", re.I)
NAMED_VALUE = re.compile(rf"([^:=]{{1,60}}?)\s*[:=]\s*({DURATION}|\S+?(?: ?[%a-zA-Zµμ/]{{1,14}})?)(?: +\(.*\))?")
LONGEST_LINE = 100_000
FLOOD = 2000  # lines at once
MOST_NAMES = 60
MOST_POINTS = 100
MOST_FEEDBACK = 20  # lines
LONGEST_FEEDBACK = 1000
DEEPEST = 8  # levels of JSON
LONGEST_OBJECT = 10_000  # lines

Source = Literal["stdout", "stderr", "file", "build"]  # `file` is the whole of `score_file`
OutputListener = Callable[[str, Source], None]  # of one or more lines
RANKS: dict[Source, int] = {"stderr": 0, "stdout": 1, "file": 2}


@dataclass
class Output:
    """The named values that a run has printed. The last one counts, and stdout outranks stderr."""

    task: Task
    units: Mapping[str, str] = field(default_factory=dict)  # the baseline's, in which it gives those numbers
    patterns: Mapping[str, str] | None = None  # the baseline's, for the other figures. If None, they are looked for
    row_names: Sequence[str] | None = None  # the baseline's. If None, every row that is found counts
    scale: float | None = None  # the mean of the rows in the baseline's first run
    values: dict[str, str] = field(default_factory=dict)
    curve: list[tuple[float, float]] = field(default_factory=list)
    progress: float | None = None
    feedback: deque[str] = field(default_factory=lambda: deque(maxlen=MOST_FEEDBACK))
    found: Found | None = None  # by `pattern`
    _seconds: float = 0.0
    _row_values: dict[str, str] = field(default_factory=dict)
    _is_first: bool = False  # it looked for the patterns itself
    _lines: int = 0  # of stdout
    _printed: Counter[tuple[str, Source]] = field(default_factory=Counter)  # of the task's names
    _first: dict[tuple[str, Source], str] = field(default_factory=dict)  # likewise
    _changing: set[tuple[str, Source]] = field(default_factory=set)
    _ranks: dict[str, int] = field(default_factory=dict)  # of the sources of `values`
    _objects: dict[Source, list[str]] = field(default_factory=dict)  # the lines so far of JSON with an indent
    _windows: dict[Source, Window] = field(default_factory=lambda: defaultdict(Window))

    def take(self, text: str, source: Source) -> Iterator[str]:
        """Read the lines that came at once, and yield each that added a point to the curve."""
        window = self._windows[source]
        if window.is_full:
            self._search(source)
            window.move_on()
        window.add(text)
        if source == "stdout":
            self._lines += text.count("\n") + 1
        if source == "file" and self._read_as_a_whole(text):
            return
        yield from (redact(line) for line in self._worth_reading(text, source) if self.read(line, source))

    def finish(self, seconds: float, instructions: int | None = None) -> None:
        """Complete the values once the command has ended, with what the runner measured of it."""
        self._seconds = seconds
        for source in self._windows:
            self._search(source)
        if WALL_SECONDS in self.task.names:
            self.values.setdefault(WALL_SECONDS, f"{seconds:.6f}")
        if instructions:
            self.values.setdefault(INSTRUCTIONS, str(instructions))
        if self.patterns is None:
            self._is_first = True
            with suppress(TimeoutError):
                self._adopt(self._patterns_of_rows())
            self._adopt(self._patterns_of_other_figures())
        if self.task.is_a_suite and self.rows and not self.missing_rows and not self._mixes_times_and_rates:
            mean = self.mean_of_the_rows
            self.values[self.task.metric] = f"{mean / (self.scale or mean):.7g}"

    def _patterns_of_rows(self) -> dict[str, str]:
        task = self.task
        if task.is_a_suite and task.pattern:
            return rows.patterns_by_name(task.metric, task.pattern, self.text)
        if task.is_a_suite and not self.rows:
            return rows.patterns_of_a_suite(task.metric, self.text)
        if task.pattern and self.found:
            return rows.patterns_beside(task.metric, task.pattern, self.text, self.found.line)
        return {}

    def _patterns_of_other_figures(self) -> dict[str, str]:
        """Output that needs a pattern for its score has no plain lines for the other figures either."""
        patterns = {}
        names = set(self.task.names) - set(self.numbers) - {self.task.metric} if self.found or self.patterns else []
        for name in names:
            ways = ways_to_read(name, self.found.line if self.found else "") or ways_to_read(name, self.text)
            if len(ways) == 1:
                patterns[name] = ways[0].pattern
        return patterns

    def _adopt(self, patterns: dict[str, str]) -> None:
        storable = {name: each for name, each in patterns.items() if redact(each) == each}
        self.patterns = {**(self.patterns or {}), **storable}
        for source in self._windows if storable else ():
            self._search(source)

    @property
    def row_quantities(self) -> dict[str, Quantity]:
        """The rows that can be divided by the baseline's: those above zero, and in its unit."""
        names = self._row_values if self.row_names is None else self.row_names
        read = {name: quantity for name in names if (quantity := read_whole(self._row_values.get(name, "")))}
        converted = {name: quantity.to(self.units.get(name, quantity.unit)) for name, quantity in read.items()}
        return {
            name: quantity
            for name, quantity in converted.items()
            if 0 < quantity.value < math.inf and quantity.unit == self.units.get(name, quantity.unit)
        }

    @property
    def rows(self) -> dict[str, float]:
        return {name: quantity.value for name, quantity in self.row_quantities.items()}

    @property
    def missing_rows(self) -> list[str]:
        found = self.rows
        return [name for name in self.row_names or [] if name not in found]

    @property
    def _mixes_times_and_rates(self) -> bool:
        return rows.mixes_times_and_rates(row.unit for row in self.row_quantities.values())

    @property
    def mean_of_the_rows(self) -> float:
        return geometric_mean(self.rows.values())

    @cached_property
    def form(self) -> Form:
        """How the output was laid out. Ask for it only after the command has ended."""
        texts = {source: window.text for source, window in self._windows.items()}
        last_line = texts.get("stdout", "").rstrip().rpartition("\n")[2]
        words = re.sub(r"\S*\d\S*(?: \w{1,2}\b)?", "", last_line).split()  # a short word may be the number's unit
        names = [*self.task.names, *(self.rows if self._is_first and self.task.is_a_suite else [])]
        sources = {name: list(RANKS)[self._ranks.get(name, 1)] for name in names}
        return Form(
            patterns=dict(self.patterns or {}) if self._is_first else {},
            printed={name: self._printed[name, source] for name, source in sources.items()},
            on_stderr=[name for name, source in sources.items() if source == "stderr"],
            lines=self._lines,
            ending=hashlib.sha256(ascii(words).encode()).hexdigest()[:4],
            tally=read_tally("\n".join(texts.values())),
        )

    def has_two_values(self, name: str, counts_stderr: bool) -> bool:
        """Whether the name was printed with different values. Stderr counts only if the evaluator writes there."""
        keys = [(name, source) for source in RANKS if counts_stderr or source != "stderr"]
        return not self._changing.isdisjoint(keys) or len({self._first[key] for key in keys if key in self._first}) > 1

    def as_of(self, task: Task) -> "Output":
        """Read the same output again, for a metric or a pattern that has been chosen since."""
        output = Output(task, values=dict(self.values))
        for source, window in self._windows.items():
            deque(output.take(window.text, source), maxlen=0)
        output.finish(self._seconds)
        return output

    @property
    def text(self) -> str:
        """The end of the text that the score is read from. Secrets are not masked in it."""
        sources: list[Source] = ["file"] if self.task.score_file else ["stderr", "stdout"]
        return "\n".join(self._windows[source].text for source in sources if source in self._windows)

    def _worth_reading(self, text: str, source: Source) -> list[str]:
        """Return the lines to read. Of a flood, those are the first, the last, and any that name a figure."""
        lines = text.split("\n")
        if len(lines) <= FLOOD or source in self._objects or "{\n" in text:
            return lines
        names = [name.rpartition(".")[2].lower() for name in [*self.task.names, "progress", "feedback"]]
        lowered = text.lower()
        names = [part for name in names if (part := max(name.split("*"), key=len)) in lowered]
        middle = lines[FLOOD // 2 : -FLOOD // 2] if names else []
        telling = filter(re.compile("|".join(map(re.escape, names)), re.I).search, middle)
        return [*lines[: FLOOD // 2], *telling, *lines[-FLOOD // 2 :]]

    def read(self, line: str, source: Source = "stdout") -> bool:
        """Read one line, and return whether it added a point to the curve."""
        metric = self.task.metric
        line = self._whole(printable(line[:LONGEST_LINE]).rstrip(), source).strip()
        if (match := PROGRESS.match(line)) and metric != "progress" and math.isfinite(float(match[1])):
            self.progress = float(match[1])
            if match[2]:
                if len(self.curve) >= MOST_POINTS:
                    self.curve = _thinned(self.curve)
                self.curve.append((self.progress, float(match[2])))
            return bool(match[2])
        if (match := FEEDBACK.match(line)) and metric != "feedback":
            self.feedback.append(one_line(redact(match[1]), LONGEST_FEEDBACK))
        self._note_all(_named_values(line, self.task.is_a_suite), source)
        return False

    def _read_as_a_whole(self, text: str) -> bool:
        """A file may be one number, or JSON of any length."""
        if read_whole(text.strip()):
            self._note_all(iter([(self.task.metric, text.strip())]), "file")
            return True
        try:
            self._note_all(_flatten(json.loads(text), self.task.is_a_suite), "file")
        except (ValueError, RecursionError):
            return False
        return True

    def _note_all(self, named_values: Iterator[tuple[str, str]], source: Source) -> None:
        task = self.task
        patterns = self._all_patterns
        for name, value in named_values:
            is_a_row = rows.matches(task.metric, name) if task.is_a_suite else rows.are_alike(task.metric, name)
            is_plain = name not in patterns and not task.pattern and self._may_hold_the_score(source)
            has_room = len(self._row_values) <= rows.MOST_ROWS or name in self._row_values
            if is_a_row and is_plain and has_room and redact(name) == name:
                self._count(name, value, source)
                self._note_a_row(name, value, source)
            if task.is_a_suite and is_a_row and name not in task.names[1:]:
                continue
            if name not in task.names:  # the others are only stored and shown
                self._note(redact(name), redact(value), source)
            elif name not in patterns and (name != task.metric or self._may_hold_the_score(source)):
                self._count(name, value, source)
                self._note(name, value, source)

    def _count(self, name: str, value: str, source: Source) -> None:
        self._printed[name, source] += 1
        if self._first.setdefault((name, source), value) != value:
            self._changing.add((name, source))

    def _note_a_row(self, name: str, value: str, source: Source) -> None:
        if RANKS[source] >= self._ranks.get(name, 0):
            self._ranks[name] = RANKS[source]
            self._row_values[name] = value

    def _may_hold_the_score(self, source: Source) -> bool:
        return source == "file" or not self.task.score_file

    def _search(self, source: Source) -> None:
        if not self._may_hold_the_score(source):
            return
        patterns = self._all_patterns
        text = self._windows[source].text if patterns else ""
        for name, expression in patterns.items():
            with suppress(TimeoutError):
                if found := pattern.find(expression, text):
                    self._note_a_match(name, found, source)

    def _note_a_match(self, name: str, found: Found, source: Source) -> None:
        self._count(name, _spelt(found), source)
        self._printed[name, source] = found.matches  # a window may be searched more than once
        if found.is_changing:
            self._changing.add((name, source))
        if name not in self.task.names:
            self._note_a_row(name, _spelt(found), source)
        elif self._note(name, _spelt(found), source) and name == self.task.metric:
            self.found = found

    @property
    def _all_patterns(self) -> dict[str, str]:
        task = self.task
        return dict(self.patterns or {}) | ({task.metric: task.pattern} if task.pattern and not task.is_a_suite else {})

    def _note(self, name: str, value: str, source: Source) -> bool:
        if RANKS[source] < self._ranks.get(name, 0):
            return False
        self._ranks[name] = RANKS[source]
        self.values[name] = value
        if len(self.values) >= MOST_NAMES + len(self.task.names):
            # A summary comes last, so the oldest goes.
            oldest = next(old for old in self.values if old not in self.task.names)
            del self.values[oldest]
            self._ranks.pop(oldest, None)
        return True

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
    def quantities(self) -> dict[str, Quantity]:
        """The named values that are finite numbers, in the baseline's units."""
        read = {name: quantity for name, text in self.values.items() if (quantity := read_whole(text))}
        converted = {name: quantity.to(self.units.get(name, quantity.unit)) for name, quantity in read.items()}
        return {name: quantity for name, quantity in converted.items() if math.isfinite(quantity.value)}

    @property
    def numbers(self) -> dict[str, float]:
        return {name: quantity.value for name, quantity in self.quantities.items()}

    @property
    def unit(self) -> str:
        score = self.quantities.get(self.task.metric)
        return score.unit if score else ""

    @property
    def unit_of_the_figures(self) -> str:
        """The unit of the score. A suite's score has none, so for a suite it is the first row's unit."""
        return next((row.unit for row in self.row_quantities.values() if self.task.is_a_suite), self.unit)

    def why_no_number(self, name: str) -> str:
        task = self.task
        if name == task.metric and task.is_a_suite and (missing := self.missing_rows):
            return f"it never printed a number above zero for {count(len(missing), 'row')}, such as `{missing[0]}`"
        if name == task.metric and task.is_a_suite and self._mixes_times_and_rates:
            return f"`{name}` names both times and rates, which improve in opposite directions. Name only one kind"
        if name == task.metric and task.is_a_suite:
            return f"it never printed a row that `{name}` matches, with a number above zero"
        if name in self.values:
            return f"{name} is {one_line(redact(self.values[name]), 40)}, not a finite number"
        if name == task.metric and task.score_file and "file" not in self._windows:
            return f"it never wrote {task.score_file}"
        if name == task.metric and task.score_file:
            wanted = "anything that `pattern` matches" if task.pattern else f"`{name}`"
            return f"{task.score_file} does not hold {wanted}, but: {one_line(redact(self.text), 100) or 'nothing'}"
        if name == task.metric and task.pattern:
            return "it never printed anything that `pattern` matches"
        printed = f"it printed {', '.join(list(self.numbers)[-8:])}" if self.numbers else "nor any other number"
        return f"it never printed a line like `{name}: 0.99`; {printed}"


def _spelt(found: Found) -> str:
    if not found.quantity:
        return f"`{found.text}`"
    return f"{found.quantity.value!r} {found.quantity.unit}".strip()


def _thinned(curve: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Keep about half of the points, spread evenly over the run however many lines it prints."""
    parts: dict[int, tuple[float, float]] = {}
    for point in curve:
        parts.setdefault(round(min(1, max(0, point[0])) * MOST_POINTS / 2), point)
    return list(parts.values())


def _named_values(line: str, by_name: bool) -> Iterator[tuple[str, str]]:
    if line.startswith("{"):
        try:
            yield from _flatten(json.loads(line), by_name)
        except (ValueError, RecursionError):
            return
    elif len(line) < 200 and (match := NAMED_VALUE.fullmatch(line)):
        yield match[1], match[2]


def _flatten(value: object, by_name: bool, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and len(path) < DEEPEST:
        for key, inner in value.items():
            yield from _flatten(inner, by_name, (*path, key))
    elif isinstance(value, list) and len(path) < DEEPEST:  # of records, such as `results.0.mean`
        records = {
            str(n): item
            for n, item in enumerate(value[: rows.MOST_ROWS + 1 if by_name else 10])
            if isinstance(item, dict)
        }
        if by_name:  # a suite's may come in any order
            records = {str(item.get("name") or item.get("command") or place): item for place, item in records.items()}
        yield from _flatten(records, by_name, path)
    elif not isinstance(value, dict | list):
        yield one_line(".".join(path)), one_line(value if isinstance(value, str) else json.dumps(value))
