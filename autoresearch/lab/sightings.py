"""Where a name stands with a number in free text, and the pattern that reads that number again.

No tool is known here, only the ways in which they all lay figures out: after the name, before it, in the name's row,
or under it in a table.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto

from autoresearch.lab import pattern
from autoresearch.lab.pattern import Found
from autoresearch.lab.quantity import DURATION, NUMBER, SECONDS, UNIT, is_a_unit, read_start

FIGURE = re.compile(rf"(?<![\w./:-])(?:{DURATION}|{NUMBER})|(?<=[^\d]:)(?:{DURATION}|{NUMBER})")
JOINED = re.compile(r"""["']?(?: ?[(\[][^()\[\]]*[)\]]){0,2}\)?\s*(?:[:=]|=>|->)\s*(?:["']|[\w.]+\()?""")
BESIDE = re.compile(r"\s+(?:(?:is|was|of)\s+)?|\s*[|│┃,;]\s*")
BEFORE = re.compile(rf"\s*(?:(?:{UNIT})\s+){{0,2}}")
INTERVAL = re.compile(r"\[(?:[-+\d.]+ ?[^\s\d\]]*\s+){2}[-+\d.]+ ?[^\s\d\]]*\s*\]")
CELL = re.compile(r"[^\s|│┃,](?:[^\s|│┃,]| (?=[^\s|│┃,])|(?<=\d),(?=\d{3}\b))*")
UNIT_IN_A_HEADER = re.compile(rf"\((?:\w+ in )?({UNIT})\)")
TYPICAL_COLUMNS = ("mean", "avg", "score", "median", "time")
GROUPS = (r"(\S+)", r"([-+.\d]\S*|nan|inf)")  # the second, where the name is also followed by words
LONGEST_LINE = 1000
MOST_LINES = 300  # the latest that have the name
TALLEST_TABLE = 100
MOST_CHOICES = 12


class Closeness(IntEnum):
    """How a name and a number stand together. Only the closest way that occurs counts."""

    JOINED = auto()  # loss: 3
    TYPICAL = auto()  # the row's mean
    IN_THE_ROW = auto()  # the name opens the line, and a number has a unit
    BESIDE = auto()  # loss 3, or 3 allocs/op, or in the name's column
    FAR = auto()


@dataclass(frozen=True)
class Sighting:
    """One way to read a name's number."""

    closeness: Closeness
    pattern: str
    found: Found


Rule = tuple[Closeness, str, str]  # with the pattern before the group, and after it


def sightings(name: str, text: str) -> list[Sighting]:
    """The closest, one for each value. With more than one, the name is ambiguous."""
    spelt = r"\s+".join(map(re.escape, name.split())) + r"(?![\w@]|\.\w)"
    whole = rf"(?:(?<![\w/-])|(?<=\d)){spelt}"
    for word in (whole, f"(?i){whole}", rf"(?<=[/-]){spelt}"):  # at last, as the end of a name such as eval/loss
        rules = list(dict.fromkeys(_rules(re.compile(word), text)))
        for closeness in Closeness:
            alike = [rule for rule in rules if rule[0] == closeness][-MOST_CHOICES:]
            exact_last = sorted(filter(None, (_tried(rule, text) for rule in alike)), key=lambda way: len(way.pattern))
            if by_place := {way.found.start: way for way in exact_last}:
                return [by_place[start] for start in sorted(by_place)]
    return []


def _tried(rule: Rule, text: str) -> Sighting | None:
    closeness, before, after = rule
    for group in GROUPS:
        found = pattern.find(before + group + after, text)
        if found and found.quantity:
            return Sighting(closeness, before + group + after, found)
    return None


def _rules(word: re.Pattern[str], text: str) -> Iterator[Rule]:
    lines = [line[:LONGEST_LINE] for line in text.split("\n")]
    for number in [number for number, line in enumerate(lines) if word.search(line)][-MOST_LINES:]:
        line = lines[number]
        below = "".join(lines[number + 1 : number + 2])
        if word.fullmatch(line.strip()) and below[:1].isspace():  # a long name has its figures on the next line
            line += f"\n{below}"
        for place in word.finditer(line):
            yield from _in_its_line(line, *place.span())
            yield from _in_its_row(lines, number, *place.span())
            yield from _in_its_column(lines, number, place.start())


def _in_its_line(line: str, start: int, end: int) -> Iterator[Rule]:
    figures = list(FIGURE.finditer(line))
    earlier = [figure for figure in figures if figure.end() <= start]
    later = [figure for figure in figures if figure.start() >= end]
    gap = line[end : later[0].start()] if later else ""

    def up_to(figure: re.Match[str]) -> str:
        if INTERVAL.match(line, max(0, figure.start() - 1)):  # its middle is the estimate
            figure = later[later.index(figure) + 1]
        return _lead(line, start) + _literal(line[start:end]) + _like(line[end : figure.start()])

    if JOINED.fullmatch(gap.removesuffix("[")):
        legend = re.search(r"\([^()]*$", line[:start])  # as in (min … max): 1 … 2
        place = len(re.findall("[…±]", legend[0])) if legend else 0
        yield from ((Closeness.JOINED, up_to(figure), "") for figure in later[place : place + 1])
    elif earlier and BEFORE.fullmatch(line, earlier[-1].end(), start) and _follows_its_number(line, end, later):
        between = line[earlier[-1].end() : start]
        yield Closeness.BESIDE, _row_label(line, earlier[-1].start()), _like(between) + _literal(line[start:end])
    elif later:
        words_before = len(line[:start].split())
        telling = _telling(line, later)
        if not words_before and telling:
            yield Closeness.IN_THE_ROW, up_to(telling), ""
        elif BESIDE.fullmatch(gap) and (words_before or not _is_a_bare_row(line, later)):
            yield Closeness.BESIDE, up_to(later[0]), ""
        else:
            choices = [telling] if telling else later[: 1 if words_before else 6]
            yield from ((Closeness.FAR, up_to(figure), "") for figure in choices)


def _follows_its_number(line: str, end: int, later: list[re.Match[str]]) -> bool:
    """Names do in `1.9 real 1.8 user` and `5 passed, 1 failed`. In `step 5 loss 1.8`, they go first."""
    if not later or line[end:].startswith(","):
        return True
    last_words = line[later[-1].end() :].split()
    return bool(last_words) and last_words[0][0].isalpha() and last_words[0] not in SECONDS


def _telling(line: str, figures: list[re.Match[str]]) -> re.Match[str] | None:
    """Of a row's figures: the first that has a unit, or else the only one that is no count."""
    for figure in figures:
        quantity = read_start(line[figure.start() :])
        if quantity and quantity.unit and is_a_unit(quantity.unit):
            return figure
    fractions = [figure for figure in figures if "." in figure[0]]
    return fractions[0] if len(fractions) == 1 and _is_a_bare_row(line, figures) else None


def _is_a_bare_row(line: str, figures: list[re.Match[str]]) -> bool:
    return len(figures) > 1 and not re.search(r"[^\W\d_]", line[figures[0].end() : figures[1].start()])


def _in_its_row(lines: list[str], row: int, start: int, end: int) -> Iterator[Rule]:
    """The name labels a row of a table whose header tells which figure is the typical one."""
    if len(lines[row][:start].split()) > 2 or not FIGURE.search(lines[row], end):
        return
    for header in reversed(lines[max(0, row - TALLEST_TABLE) : row]):
        titles = {cell[0].split()[0].lower(): cell.start() for cell in CELL.finditer(header)}
        column = next((titles[title] for title in TYPICAL_COLUMNS if title in titles), None)
        if column is not None and _is_a_header(header):
            yield from _in_a_cell(Closeness.TYPICAL, header, column, lines[row], end)
            return


def _in_its_column(lines: list[str], header: int, column: int) -> Iterator[Rule]:
    if not _is_a_header(lines[header]):
        return
    for line in lines[header + 1 : header + TALLEST_TABLE]:
        if not line.strip():
            return
        if first := next((cell for cell in CELL.finditer(line) if re.search(r"\w", cell[0])), None):
            yield from _in_a_cell(Closeness.BESIDE, lines[header], column, line, first.end())


def _is_a_header(line: str) -> bool:
    cells = CELL.findall(line)
    return len(cells) > 1 and not any(read_start(cell) or ":" in cell for cell in cells)


def _in_a_cell(closeness: Closeness, header: str, column: int, line: str, label_end: int) -> Iterator[Rule]:
    """By its place among the cells, or else by what stands under the title."""
    titles = list(CELL.finditer(header))
    cells = list(CELL.finditer(line))
    index = max(place for place, title in enumerate(titles) if title.start() <= column or not place)
    title = titles[index]
    if len(cells) != len(titles):
        cells = [cell for cell in cells if cell.start() < title.end() and title.start() < cell.end()]
        index = 0
    figure = FIGURE.match(line, cells[index].start()) if cells else None
    if not figure:
        return
    label_end = min(label_end, figure.start())
    is_labelled = re.search(r"[^\W\d]", line[:label_end])
    label = _literal(line[:label_end].lstrip()) if is_labelled else _like(line[:label_end].lstrip())
    rule = r"^[ \t]*" + label + _like(line[label_end : figure.start()])
    for stated in (title, titles[0]):
        unit = UNIT_IN_A_HEADER.search(stated[0])
        if unit and is_a_unit(unit[1]):
            rule = rf"{_literal(stated[0][: unit.start(1)])}(?P<unit>[^)]+)\).*\n(?:.+\n)*?{rule}"
            break
    yield closeness, rule, ""


def _lead(line: str, start: int) -> str:
    """What tells this name from a like one: the start of the line, or the word before it."""
    before = line[:start]
    if not before.strip():
        return r"^[ \t]*" if before else "^"
    word = re.search(r"(?<!\S)([^\W\d](?:[\w./-]*\w)?)(?: +|/|-|\.)$", before)
    if word and not is_a_unit(word[1]):
        return rf"\b{_literal(before[word.start() :])}"
    return r"(?<![\w./-])"


def _row_label(line: str, start: int) -> str:
    """For a number that stands before its name, as each row of a list of benchmarks has one."""
    label = re.match(r"\s*[^\W\d]\S*(?=\s)", line[:start])
    if not label:
        return r"(?<!\S)"
    return rf"^[ \t]*{_literal(label[0].lstrip())}\s(?:.*\s)?"


def _literal(text: str) -> str:
    return r"\s+".join(re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", word) for word in re.split(r"\s+", text))


def _like(text: str) -> str:
    """A pattern for this text with other figures in it, in other units and otherwise padded."""
    parts: list[str] = []
    follows_a_figure = False
    for piece in re.findall(r"\s+|[^\s,|│┃()\[\]]+(?:,\d{3}[^\s,|│┃()\[\]]*)*|.", text):
        is_figure = bool(re.fullmatch(rf"[<>±~]?(?:{DURATION}|{NUMBER})(?:{UNIT})?", piece))
        if piece.isspace():
            parts.append(r"\s+" if not parts or parts[-1][-1].isalnum() or parts[-1][-1] == "+" else r"\s*")
            continue
        if is_figure and not parts and piece.startswith("-"):  # as in Go's BenchmarkParse-8
            parts.append(r"-\d+")
        elif is_figure or (follows_a_figure and is_a_unit(piece)) or (not parts and piece in SECONDS):
            parts.append(r"\S+")
        else:
            parts.append(_literal(piece))
        follows_a_figure = is_figure
    if text[-1:] in (":", "=", "[", "(", "|", "│"):
        parts.append(r"\s*")
    return "".join(parts)
