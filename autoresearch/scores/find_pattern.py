"""Where a name stands with a number in free text, and the pattern that reads that number again.

No tool is known here, only the ways in which they all lay figures out: after the name, before it, in the name's row,
or under it in a table.

For example, take the name `loss` and these two lines:

    step 100 | train loss 2.91 | val loss 3.05
    step 200 | train loss 2.40 | val loss 2.62

1. Each place where the name occurs gives a rule: a pattern for what stands before and after the number. Figures in
   the rule are generalised, so both lines give the same two rules, one for `train loss` and one for `val loss`.
2. Each rule has a `Closeness`, and only the closest kind that occurs is kept. Here both are `BESIDE`. A line such as
   `loss: 2.5` would be `JOINED`, and would win over them.
3. Each rule is tried on the whole text, and reads its last match: 2.40 and 2.62.

That leaves two ways to read `loss`, so `init` asks which is meant. The name `val loss` would leave one.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto

from autoresearch.scores import pattern
from autoresearch.scores.pattern import Found
from autoresearch.scores.quantity import DURATION, NUMBER, SPREAD, UNIT, is_a_unit, read_start

FIGURE = re.compile(rf"(?:(?<![\w./:-])|(?<=[^\d]:))(?!\d+th\b)(?:{DURATION}|{NUMBER})")
INTERVAL = re.compile(r"\[(?:[-+\d.]+ ?[^\s\d\]]*\s+){2}[-+\d.]+ ?[^\s\d\]]*\s*\]")
ASIDE = re.compile(rf"\([^()]*\)|(?!{INTERVAL.pattern})\[[^\[\]]*\]|\{{[^{{}}]*\}}")
PROGRESS_BAR = re.compile(r":? *\d+%(?:\|[^|]*\| +\d+/| [━─╸]+).*")
SPREAD_IN_BRACKETS = r"\((?:±|\+/?-)[^()\n]*\)"
JOINED = re.compile(rf"""["']?(?: ?(?:{ASIDE.pattern})){{0,2}}[\s.]*(?:[:=]|=>|->)\s*(?:["']|[\w.]+\(\[?)?""")
ENDS_A_LEGEND = re.compile(r"[^()=]*\)\s*[:=]\s*\(?")
ENDS_A_PHRASE = re.compile(r"(?::|\s(?:=|is|was))\s+$")
BESIDE = re.compile(r"\s+(?:(?:is|was|of)\s+)?|\s*[|│┃,;]\s*")
BEFORE = re.compile(rf"\s*(?:(?:{UNIT})\s+){{0,2}}")
CELL = re.compile(r"[^\s|│┃,](?:[^\s|│┃,]| (?=[^\s|│┃,])|(?<=\d),(?=\d{3}\b))*")
UNIT_IN_A_HEADER = re.compile(rf"[(\[](?:\w+ in )?({UNIT})[)\]]")
TYPICAL_COLUMNS = ("mean", "avg", "average", "score", "value", "median", "time")
ROW_OF_FIGURES = r"^(?=[\h|│┃]*-?\d[\d.,]*(?![\d:/-]))"
GROUPS = (r"(\S+)", r"([-+.\d]\S*|nan|inf)")  # the second, where the name is also followed by words
GROUPS_BEFORE_A_NAME = (r"([^\s()\[\]]+)", r"([-+.\d][^\s()\[\]]*|nan|inf)")  # not 2.7 in `(2.7),1879 MB/s`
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
class WayToRead:
    """One way to read a name's number."""

    pattern: str
    found: Found


Rule = tuple[Closeness, str, str]  # with the pattern before the group, and after it


def ways_to_read(name: str, text: str) -> list[WayToRead]:
    """Return the closest ways to read the name's number. If there is more than one, the name is ambiguous."""
    spelt = r"\s+".join(map(re.escape, name.split())) + r"(?![\w@]|\.\w)"
    whole = rf"(?:(?<![\w/-])|(?<=\d)){spelt}"
    for word in (whole, f"(?i){whole}", rf"(?<=[/-]){spelt}"):  # at last, as the end of a name such as eval/loss
        rules = list(_told_apart(_rules(re.compile(word), text)))
        for closeness in Closeness:
            alike = [rule for rule in rules if rule[0] == closeness][-MOST_CHOICES:]
            exact_last = sorted(filter(None, (_tried(rule, text) for rule in alike)), key=lambda way: len(way.pattern))
            if by_place := {way.found.start: way for way in exact_last}:
                return [by_place[start] for start in sorted(by_place)]
    return []


def _tried(rule: Rule, text: str) -> WayToRead | None:
    _, before, after = rule
    for group in GROUPS_BEFORE_A_NAME if after else GROUPS:
        found = pattern.find(before + group + after, text)
        if found and found.quantity:
            return WayToRead(before + group + after, found)
    return None


def _told_apart(rules: Iterator[tuple[Rule, str]]) -> Iterator[Rule]:
    """Where one rule fits lines that each have a word of their own, as `[train]` and `[val]` are, it makes several."""
    kinds: dict[Rule, set[tuple[str, ...]]] = defaultdict(set)
    for rule, opening in rules:
        words = re.findall(r"(?<![\w/])[^\W\d]\w+", opening)
        kinds[rule].add(tuple(word for word in words if not is_a_unit(word)))
    for (closeness, before, after), openings in kinds.items():
        seen = Counter(word for words in openings for word in set(words))
        labels = [next((word for word in words if seen[word] == 1), "") for words in openings]
        if 1 < len(labels) <= MOST_CHOICES and all(labels):
            rest = before[1:] if before.startswith("^") else f".*{before}"
            yield from ((closeness, rf"^(?=.*\b{label}\b){rest}", after) for label in sorted(labels))
        else:
            yield closeness, before, after


def _rules(word: re.Pattern[str], text: str) -> Iterator[tuple[Rule, str]]:
    """Yield a rule for each place of the name, with the text that stands before the name in its line."""
    lines = [line[:LONGEST_LINE] for line in text.split("\n")]
    for number in [number for number, line in enumerate(lines) if word.search(line)][-MOST_LINES:]:
        line = lines[number]
        below = "".join(lines[number + 1 : number + 2])
        if word.fullmatch(line.strip(" \t:")) and re.match(r"\s|\S+$", below):  # its figures are on the next line
            line += f"\n{below}"
        for place in word.finditer(line):
            rules = [*_in_its_line(line, *place.span()), *_in_its_row(lines, number, *place.span())]
            rules += _in_its_column(lines, number, place.start())
            yield from ((rule, line[: place.start()]) for rule in rules)


def _in_its_line(line: str, start: int, end: int) -> Iterator[Rule]:
    bar = PROGRESS_BAR.search(line, end)
    later = list(FIGURE.finditer(line, end, bar.start() if bar else len(line)))
    plain = _blanked(f"{SPREAD_IN_BRACKETS}|{SPREAD}", line[:end] + _blanked(ASIDE.pattern, line[end:]))
    earlier = list(FIGURE.finditer(plain, 0, start))
    outside = [figure for figure in later if not plain[figure.start()].isspace()]
    name = literal(line[start:end])

    def up_to(figure: re.Match[str]) -> str:
        if INTERVAL.match(line, max(0, figure.start() - 1)):  # its middle is the estimate
            figure = later[later.index(figure) + 1]
        return _lead(line, start) + name + _like(line[end : figure.start()])

    joined = [figure for figure in later if JOINED.fullmatch(line[end : figure.start()].removesuffix("["))]
    legend = re.search(r"\([^()]*$", line[:start])  # as in (min … max): 1 … 2
    if legend and later and ENDS_A_LEGEND.fullmatch(line, end, later[0].start()):
        joined = later[len(re.findall("[…±,]", legend[0])) :]
    if joined:
        yield Closeness.JOINED, up_to(joined[0]), ""
    elif earlier and _follows_its_number(plain, start, end, earlier[-1], outside):
        between = re.sub(f"^{UNIT}(?= )", "", line[earlier[-1].end() : start])  # the group takes that in
        after = SPREAD_IN_BRACKETS.join(_like(part, True) for part in re.split(SPREAD_IN_BRACKETS, between)) + name
        if line.count(line[start:end]) > 1:  # as in `500 MB/s, 3000 MB/s`, where only their order tells them apart
            after += rf"(?=(?:(?:(?!{name}).)*{name}){{{line.count(line[start:end], end)}}}(?!.*{name}))"
        yield Closeness.BESIDE, _row_label(line, earlier[-1].start()), after
    elif figures := outside or later:
        words_before = len(line[:start].split())
        telling = _telling(line, figures)
        stated = [figure for figure in figures if ENDS_A_PHRASE.search(line, end, figure.start())][:1]
        is_beside = BESIDE.fullmatch(plain, end, figures[0].start()) and line[figures[0].end() :][:2] != ": "
        if not words_before and telling:
            yield Closeness.IN_THE_ROW, up_to(telling), ""
        elif is_beside and (words_before or not _is_a_bare_row(line, figures)):
            yield Closeness.BESIDE, up_to(figures[0]), ""
        else:
            choices = stated or ([telling] if telling else figures[: 1 if words_before else 6])
            yield from ((Closeness.FAR, up_to(figure), "") for figure in choices)


def _blanked(part: str, text: str) -> str:
    return re.sub(part, lambda match: " " * len(match[0]), text)


def _follows_its_number(line: str, start: int, end: int, number: re.Match[str], later: list[re.Match[str]]) -> bool:
    """Whether the name follows its number, as in `1.9 real 1.8 user`, and unlike in `step 5 loss 1.8 saved`."""
    if not BEFORE.fullmatch(line, number.end(), start):
        return False
    if not later or number.end() == start or line[end:].startswith(",") or is_a_unit(line[start:end]):
        return True
    if ":" in number[0]:  # the time of day
        return False
    if not line[: number.start()].strip() and not BESIDE.fullmatch(line, end, later[0].start()):
        return True
    is_a_count = re.match(r"\d+\s", line[number.start() :])
    if is_a_count and ("." in later[0][0] or _telling(line, later)):
        return False
    last_words = [word for word in line[later[-1].end() :].split() if not is_a_unit(word)]
    return bool(last_words) and last_words[0][0].isalpha()


def _telling(line: str, figures: list[re.Match[str]]) -> re.Match[str] | None:
    """Return the first of a row's figures that has a unit, or else the only one that is not a count."""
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
    if len(CELL.findall(lines[row][:start])) > 2 or not FIGURE.search(lines[row], end):
        return
    label = r"^\h*" + literal(lines[row][:end].lstrip())
    for number in reversed(range(max(0, row - TALLEST_TABLE), row)):
        header = lines[number]
        columns = _typical_columns(header)
        if not columns or not _is_a_header(re.sub(r"[\d.]+%", "", header)):  # percentiles are titles too
            continue
        has_two_lines = header[:end].isspace() and number and _is_a_header(lines[number - 1])  # and so has each row
        for column in columns:
            if has_two_lines:
                below = "".join(lines[row + 1 : row + 2])
                yield from _in_a_cell(Closeness.TYPICAL, header, column, below, rf"{label}\h.*\n")
            else:
                yield from _in_a_cell(Closeness.TYPICAL, header, column, lines[row], label, end)
        return


def _typical_columns(header: str) -> list[int]:
    """Return where the mean or its like begins. Failing that, return the columns whose unit the header states."""
    cells = list(CELL.finditer(header))
    titles = {cell[0].split()[0].lower(): cell.start() for cell in cells}
    if typical := [titles[title] for title in TYPICAL_COLUMNS if title in titles]:
        return typical[:1]
    return [cell.start() for cell in cells[1:] if cell[0][0].isalpha() and (_unit_in(cell[0]) or _unit_in(cells[0][0]))]


def _unit_in(title: str) -> re.Match[str] | None:
    unit = UNIT_IN_A_HEADER.search(title)
    return unit if unit and is_a_unit(unit[1]) else None


def _in_its_column(lines: list[str], number: int, column: int) -> Iterator[Rule]:
    header = PROGRESS_BAR.sub("", lines[number])
    if not _is_a_header(header):
        return
    for line in lines[number + 1 : number + TALLEST_TABLE]:
        if not line.strip():
            return
        names = [cell for cell in CELL.finditer(line) if re.match(r"\W*[^\W\d]", cell[0]) and cell.start() < column]
        if names:
            label = r"^\h*" + literal(line[: names[0].end()].lstrip())
            yield from _in_a_cell(Closeness.BESIDE, header, column, line, label, names[0].end())
        else:  # any line may look like this one, so it is the last under these titles
            label = rf"{literal(header.strip())}.*\n(?:.+\n)*{ROW_OF_FIGURES}"
            yield from _in_a_cell(Closeness.BESIDE, header, column, line, label)


def _is_a_header(line: str) -> bool:
    cells = CELL.findall(line)
    return len(cells) > 1 and not any(FIGURE.match(cell) or ":" in cell for cell in cells)


def _in_a_cell(closeness: Closeness, header: str, column: int, line: str, label: str, end: int = 0) -> Iterator[Rule]:
    """Find a column's cell by its position, or else under its title. `label` matches the line up to `end`."""
    titles = list(CELL.finditer(header))
    cells = list(CELL.finditer(line))
    if len(titles) != len(cells) == len(header.split()):  # a single space parts some titles
        titles = list(re.finditer(r"\S+", header))
    index = max(place for place, title in enumerate(titles) if title.start() <= column or not place)
    title = titles[index]
    if len(cells) != len(titles):
        cells = [cell for cell in cells if cell.start() < title.end() and title.start() < cell.end()]
        index = 0
    figure = FIGURE.match(line, cells[index].start() + cells[index][0].startswith("'")) if cells else None
    if not figure or figure.start() < end:
        return
    rule = label + _like(line[end : figure.start()])
    for stated in (title, titles[0]):
        if (unit := _unit_in(stated[0])) and label.startswith("^"):
            rule = rf"{literal(stated[0][: unit.start(1)])}(?P<unit>[\w/%]+).*\n(?:.+\n)*?{rule}"
            break
    yield closeness, rule, ""


def _lead(line: str, start: int) -> str:
    """Return a pattern for what tells this name from a similar one: the line's start, or the word before it."""
    before = line[:start]
    if not before.strip():
        return r"^\h*" if before else "^"
    word = re.search(r"(?<!\S)([^\W\d](?:[\w./-]*\w)?)(?: +|/|-|\.)$", before)
    if word and not is_a_unit(word[1]):
        return rf"\b{literal(before[word.start() :])}"
    return r"(?<![\w./-])"


def _row_label(line: str, start: int) -> str:
    """Return the pattern before a number that precedes its name. It holds the row's label, if the line has one."""
    label = re.match(r"\s*[^\W\d]\S*(?=\s)", line[:start])
    if not label:
        return r"(?<![^\s(\[,]|\d,)"
    return rf"^\h*{literal(label[0].lstrip())}\h(?:.*(?:[\h(\[]|\D,))?"


def literal(text: str) -> str:
    return r"\h+".join(re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", word) for word in re.split(r"\s+", text))


def _like(text: str, after_a_figure: bool = False) -> str:
    """Return a pattern that also matches this text with other figures, other units and other padding."""
    parts: list[str] = []
    for piece in re.findall(r"\s+|(?<=\s)\([>\d.]+\)(?=\s)|[^\s,|│┃()\[\]]+(?:,\d{3}[^\s,|│┃()\[\]]*)*|.", text):
        is_figure = bool(re.fullmatch(rf"[<>±~]?(?:{DURATION}|{NUMBER})(?:{UNIT})?", piece))
        is_figure |= bool(parts and re.fullmatch(r"\W*\d[\W\d]*(?<![:=])", piece))  # as 9/10, '1,000' or (1.0)
        if piece.isspace():
            space = r"\s" if "\n" in piece else r"\h"  # or it could run on into the next line
            parts.append(space + ("+" if not parts or parts[-1][-1].isalnum() or parts[-1][-1] in "+?" else "*"))
            continue
        if is_figure and not parts and piece.startswith("-"):  # as in Go's BenchmarkParse-8
            parts.append(r"(?:-\d+)?")
        elif is_figure or (after_a_figure and is_a_unit(piece)):
            parts.append(r"\S+")
        else:
            parts.append(literal(piece))
        after_a_figure = is_figure
    if text[-1:] in (":", "=", "[", "(", "|", "│"):
        parts.append(r"\h*")
    return re.sub(r"(\\h\+\\S\+){3,}", lambda run: f"(?:{run[1]}){{{run[0].count(run[1])}}}", "".join(parts))
