"""The rows of a benchmark table: those that a metric such as `test_*` names, or those beside a single metric's."""

import re
from collections.abc import Iterable

import regex

from autoresearch.scores import pattern
from autoresearch.scores.find_pattern import TALLEST_TABLE, literal, ways_to_read
from autoresearch.scores.pattern import NAME_GROUP
from autoresearch.scores.quantity import SECONDS

MOST_ROWS = 500
# A row's label ends at a colon, a wide gap or a number. Cargo puts `test` before it, and Benchmark.js `x` after it.
LABEL = re.compile(
    r"[\s|│┃]*(?:test (?=\S+ +\.\.\. ))?([^\W\d].{0,200}?)(?::?\s*$|:?(?:\s{2}|\t)|: | [|│┃]| \.\.\. | (?:x )?\d)"
)
SUMMARY = re.compile(r"test result: |ok\s+\S+\s+[\d.]+s$")  # the last line of Cargo and of Go
OF_A_BENCHMARK = re.compile(r"(?:test|bench|BM)_|Benchmark[A-Z_]")


def matches(metric: str, name: str) -> bool:
    """Whether the metric names this row. Only `*` is special, since the names of tests have brackets."""
    return bool(re.fullmatch(".*".join(map(re.escape, metric.split("*"))), name))


def are_alike(metric: str, name: str) -> bool:
    """Whether two plain lines are rows of one suite, going by the names that test runners give."""
    prefix = OF_A_BENCHMARK.match(metric)
    return prefix is not None and name != metric and name.startswith(prefix[0][:-1])


def patterns_of_a_suite(metric: str, text: str) -> dict[str, str]:
    """Return a pattern for each row that the metric names. Each is found with the other rows left out of the text."""
    lines = text.split("\n")
    labels = {number: label for number, line in enumerate(lines) if (label := _label(line))}
    labels = {n: label for n, label in labels.items() if matches(metric, label) or _opens(metric, lines[n], label)}
    patterns: dict[str, str] = {}
    above: list[str] = []
    for number, line in enumerate(lines):
        if number not in labels:
            above.append(line)
        elif len(patterns) <= MOST_ROWS:
            below = [] if number + 1 in labels else lines[number + 1 : number + 2]
            for way in ways_to_read(labels[number], "\n".join([*above[-TALLEST_TABLE:], line, *below]))[:1]:
                patterns[labels[number]] = way.pattern
    return patterns


def _opens(metric: str, line: str, label: str) -> bool:
    """Whether the metric names the row together with the word before its label, as `test *` does for Cargo."""
    return matches(metric, line[: line.index(label) + len(label)].strip())


def mixes_times_and_rates(units: Iterable[str]) -> bool:
    """Less is better for one and more for the other, so no single direction suits both."""
    parts = [unit.partition("/") for unit in units]
    has_a_rate = any(per in SECONDS or what.lower().endswith(("hz", "fps", "flops")) for what, _, per in parts)
    return has_a_rate and any(what in SECONDS for what, _, _ in parts)


def patterns_by_name(metric: str, expression: str, text: str) -> dict[str, str]:
    """Return the user's pattern once for each row, with that row's name in place of the group `name`."""
    found = regex.finditer(expression, text, regex.MULTILINE, timeout=pattern.LONGEST_SEARCH)
    names = [name for match in found if (name := match.groupdict().get(NAME_GROUP)) and matches(metric, name.strip())]
    return {name.strip(): _held_to(expression, name) for name in names[: MOST_ROWS + 1]}


def _held_to(expression: str, name: str) -> str:
    group = regex.compile(rf"\(\?P?<{NAME_GROUP}>(?<inside>(?:\\.|\[\^?\]?(?:\\.|[^\]])*\]|[^()]|\((?&inside)\))*)\)")
    return str(group.sub(lambda _: rf"(?<!\w){regex.escape(name)}(?!\w)", expression, count=1))


def patterns_beside(metric: str, expression: str, text: str, line: str) -> dict[str, str]:
    """If the score's line is a row, then the same pattern with another label reads the other rows."""
    own = _label(line)
    if not own or not own.startswith(metric) or literal(metric) not in expression:
        return {}
    tables = [table for table in re.split(r"\n\s*\n", text) if line in table]
    prefix = OF_A_BENCHMARK.match(metric)
    if not prefix and r"^\h*" + literal(metric) not in expression:  # then the other lines may be other kinds of figure
        return {}
    suffix = own.removeprefix(metric)  # such as Go's number of threads
    labels = [_label(other) or "" for other in (text if prefix else "\n".join(tables)).split("\n")]
    names = [label.removesuffix(suffix) for label in labels if label and label != own]
    names = [name for name in dict.fromkeys(names) if not prefix or are_alike(metric, name)][:MOST_ROWS]
    return {name: expression.replace(literal(metric), literal(name)) for name in names}


def _label(line: str) -> str | None:
    match = None if SUMMARY.match(line) else LABEL.match(line)
    return match[1].strip() if match else None
