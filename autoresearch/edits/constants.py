"""Find the constants that can be tuned and the range of each, and write new values into the text."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from autoresearch.edits.readers import Constant
from autoresearch.edits.regions import region_at
from autoresearch.edits.source import Mark, Source
from autoresearch.text import BYTE_ORDER_MARK

NUMBER = re.compile(r"[-+]?(?:\d[\d_]*(?:\.(?!\.)\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
RANGE = re.compile(rf"({NUMBER.pattern})\s*\.\.\s*({NUMBER.pattern})(?:\s|$)")
LONGEST_DECLARATION = 200  # in characters; a minified file is not searched again for each of its numbers
ADVICE = "write a tuned constant as `NAME = 0.9  # tune: 0.5..0.99`, low end first."


@dataclass(frozen=True)
class Tunable:
    """A constant whose value is one plain number, with the range to search."""

    name: str
    value: float
    span: tuple[int, int]  # the position of the value in the text
    low: float
    high: float
    is_integer: bool
    is_marked: bool
    region: str

    @property
    def is_logarithmic(self) -> bool:
        return self.low > 0 and self.high >= 8 * self.low

    def spell(self, value: float) -> str:
        """Format a value for the source file, with three significant digits, or more if the range is narrow."""
        if self.is_integer:
            return str(round(value))
        narrowness = max(abs(self.low), abs(self.high)) / (self.high - self.low)
        digits = 3 + max(0, round(math.log10(narrowness)))
        rounded = float(f"{value:.{digits}g}")
        text = repr(min(self.high, max(self.low, rounded)))
        if "." in text:
            return text
        return text.replace("e", ".0e")  # YAML reads 1e-05 as text


@dataclass(frozen=True)
class Constants:
    """The constants in one file that the tuner may change, and the problems with the file's marks."""

    tunable: list[Tunable]
    problems: list[str]  # one for each `# tune:` line that cannot be followed


def find_constants(path: str, text: str) -> Constants:
    """Find the constants marked `# tune: LOW..HIGH`, and the unmarked ones at the top level. This never raises."""
    source = Source(path, text)
    tunable = []
    problems = []
    marked = set()
    for mark in source.marks:
        constants = list(filter(mark.covers, source.constants))
        marked.update(constants)
        if len(constants) == 1 and (found := _marked(source, text, constants[0], mark)):
            tunable.append(found)
        elif _looks_like_an_assignment(source.code[mark.line_start : mark.start]):
            number = source.text.count("\n", 0, mark.start) + 1
            problems.append(f"{path}, line {number}: {ADVICE}")
    for constant in source.constants:
        if constant not in marked and (found := _unmarked(source, text, constant)):
            tunable.append(found)
    return Constants(sorted(tunable, key=lambda constant: constant.span), problems)


def find_by_name(path: str, text: str, name: str) -> list[Tunable]:
    """Return the numeric constants of that name, with guessed ranges.

    If some are marked or at the top level, return only those.
    """
    source = Source(path, text)
    named = [constant for constant in source.constants if constant.name == name]
    prominent = [c for c in named if _is_at_top_level(source, c) or any(mark.covers(c) for mark in source.marks)]
    found = [_with_a_guessed_range(source, text, constant) for constant in prominent or named]
    return [constant for constant in found if constant]


def with_values(text: str, values: Mapping[Tunable, str]) -> str:
    for constant in sorted(values, key=lambda constant: constant.span, reverse=True):  # so earlier spans stay valid
        start, end = constant.span
        text = text[:start] + values[constant] + text[end:]
    return text


def to_tune(files: Mapping[str, Constants]) -> list[tuple[str, Tunable]]:
    """Return the constants that the tuner should search, each with its path.

    Any mark, even a malformed one, means that the unmarked constants are left alone.
    """
    everything = [(path, constant) for path, found in files.items() for constant in found.tunable]
    marked = [(path, constant) for path, constant in everything if constant.is_marked]
    if marked or any(found.problems for found in files.values()):
        return marked
    return everything


def _marked(source: Source, text: str, constant: Constant, mark: Mark) -> Tunable | None:
    written = source.text[constant.start : constant.end]
    bounds = RANGE.match(mark.bounds)
    if not bounds or not all(map(_is_number, [written, *bounds.groups()])):
        return None
    low, high = map(_number, bounds.groups())
    if low >= high:
        return None
    return Tunable(
        name=constant.name,
        value=_number(written),
        span=_span_in(text, source, constant),
        low=low,
        high=high,
        is_integer=all(map(_is_integer, [written, *bounds.groups()])),
        is_marked=True,
        region=region_at(source.text, constant.start),
    )


def _unmarked(source: Source, text: str, constant: Constant) -> Tunable | None:
    if not _is_at_top_level(source, constant):
        return None
    return _with_a_guessed_range(source, text, constant)


def _with_a_guessed_range(source: Source, text: str, constant: Constant) -> Tunable | None:
    written = source.text[constant.start : constant.end]
    is_seed = "seed" in constant.name.lower()  # tuning a seed only harvests luck
    if is_seed or not _is_number(written):
        return None
    low, high = _guess_range(_number(written), _is_integer(written))
    return Tunable(
        name=constant.name,
        value=_number(written),
        span=_span_in(text, source, constant),
        low=low,
        high=high,
        is_integer=_is_integer(written),
        is_marked=False,
        region=region_at(source.text, constant.start),
    )


def _is_at_top_level(source: Source, constant: Constant) -> bool:
    """Return whether a constant is declared at the top level of its file.

    That means that its line is not indented, only words such as `const int` precede its name, and its value is not
    inside a list.
    """
    line_start = source.text.rfind("\n", 0, constant.start) + 1
    if source.text[line_start].isspace() or constant.start - line_start > LONGEST_DECLARATION:
        return False
    lead, name, between = source.code[line_start : constant.start].partition(constant.name)
    if set(between) & set("([{,"):
        return False
    words = lead.rstrip("\"'").split() + name.split()
    return bool(name) and all(word.isidentifier() for word in words)


def _looks_like_an_assignment(code: str) -> bool:
    """Return whether the code before a `# tune:` mark assigns something. If not, the mark is taken for prose."""
    code = code.partition("#")[0]
    return "=" in code or ":" in code


def _span_in(text: str, source: Source, constant: Constant) -> tuple[int, int]:
    """Return the position of a constant's value in the original text.

    That text may have a byte order mark and CRLF line ends, which `Source` removes.
    """
    *lines_above, before = source.text[: constant.start].split("\n")
    start = int(text.startswith(BYTE_ORDER_MARK))
    for _ in lines_above:
        start = text.index("\n", start) + 1
    start += len(before)
    return start, start + constant.end - constant.start


def _guess_range(value: float, is_integer: bool) -> tuple[float, float]:
    if value == 0:
        return (0, 1) if is_integer else (0, 0.1)
    if value < 0:
        return 2 * value, 0
    if is_integer:
        return max(1, value // 2), 2 * value
    if 0.75 <= value < 1:  # such as a momentum, whose distance from one is what matters
        return max(0.5, 1 - 3 * (1 - value)), 1 - (1 - value) / 3
    if value < 1:
        return value / 3, min(3 * value, 1)
    return value / 3, 3 * value


def _is_number(text: str) -> bool:
    return bool(NUMBER.fullmatch(text)) and math.isfinite(_number(text))


def _number(text: str) -> float:
    return float(text.replace("_", ""))


def _is_integer(text: str) -> bool:
    return not set(text) & set(".eE")
