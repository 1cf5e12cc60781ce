"""Read a log as a header and rows of cells, however an editor or a spreadsheet has saved it."""

import csv
import re
from dataclasses import dataclass, field
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history.values import Direction
from autoresearch.history.wording import one_line
from autoresearch.record.results import upstream_columns
from autoresearch.report.foreign import words
from autoresearch.text import decode, with_unix_line_ends

LARGEST_BYTES = 50 * 2**20
SEARCHED_LINES = 100
MOST_COLUMNS = 500
LONGEST_CELL = 1000
SAMPLED_ROWS = 2000  # enough to tell what a column is
ESCAPED_TAB = r"\t"  # as `echo` writes it without -e
SEPARATORS = ["\t", ESCAPED_TAB, ";", ",", "|", "  ", " "]
BROKEN_CELL = re.compile(r'(?<=[\t;,])"[^"\t\n]*(?:\n[^"\t;,\n]*){1,20}"')  # a spreadsheet's line break inside a cell
RULER = re.compile(r"\s*+(```|---|===|[-|:+=\s]+$)")
COMMENT = re.compile(r'\s*"?(#(?!\d)|//)')
UPSTREAM_HEADER = upstream_columns("score")


@dataclass
class Table:
    """A log's cells as text, before anything is known about their meaning."""

    names: list[str]
    rows: list[tuple[int, list[str]]] = field(default_factory=list)  # with their lines' numbers
    warnings: list[str] = field(default_factory=list)
    separator: str = "\t"
    metric: str | None = None  # the score's column, where the log names it
    direction: Direction | None = None  # of its own score, where the log states it

    def column(self, index: int, most: int | None = None) -> list[str]:
        return [cells[index] for _, cells in self.rows[:most]]


@dataclass(frozen=True)
class Header:
    """A line that may name the columns, if it is split at this separator."""

    line: int
    separator: str
    known_names: int


def read_table(path: Path, text: str) -> Table:
    lines = BROKEN_CELL.sub(lambda cell: cell[0].replace("\n", " "), text).split("\n")
    table, start = _find_header(path, lines[:SEARCHED_LINES])
    comments = lines[:start]
    header = [name.lower() for name in table.names]
    width = len(header)
    for number, line in enumerate(lines[start:], start + 1):
        cells = _cells(line, _separator(line, table.separator, width), width)
        filled = sum(map(bool, cells))
        if COMMENT.match(line) and not any(words.status(cell) for cell in cells[1:]):
            comments.append(line)
        elif not filled or (RULER.match(line) and filled < 2) or set(line) <= set("-|:+= \t"):
            continue
        elif filled < 2:
            table.warnings.append(f"line {number} is not a row, so it is not counted: {one_line(line, 40)}")
        elif [cell.lower() for cell in cells] != header:
            cells += [""] * (width - len(cells))
            table.rows.append(
                (number, [cell.removeprefix(f"{name}=") for name, cell in zip(header, cells, strict=True)])
            )
    table.direction = next(filter(None, map(words.stated_direction, comments)), None)
    return table


def lines_of(numbers: list[int]) -> str:
    if len(numbers) == 1:
        return f"line {numbers[0]}"
    listed = ", ".join(map(str, numbers[:5]))
    if len(numbers) > 5:
        listed += f" and {len(numbers) - 5:,} more"
    return f"lines {listed}"


def read_text(path: Path) -> str:
    if not path.is_file():
        raise SetupError(f"There is no log at {path}. `autoresearch run` writes one, or name a file: `report FILE`.")
    if path.stat().st_size > LARGEST_BYTES:
        raise SetupError(f"{path} is over {LARGEST_BYTES // 2**20} MB, the most for a log of results. Split it.")
    data = path.read_bytes()
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise SetupError(f"{path} is a workbook or an archive. Save it as tab-separated text or CSV.")
    return with_unix_line_ends(decode(data))


def _separator(line: str, usual: str, width: int) -> str:
    """Return the separator of one line. The runner and agents append with tabs, whatever the rest of the file uses."""
    if line.count("\t") == width - 1:
        return "\t"
    if line.count(usual) < min(width - 1, line.count(ESCAPED_TAB)):
        return ESCAPED_TAB
    return usual


def _find_header(path: Path, lines: list[str]) -> tuple[Table, int]:
    """Return an empty table with the log's columns, and the index of the first line after the header.

    The header is the line before the first row whose cells look most like the names of columns.
    """
    headers: list[Header] = []
    for number, line in enumerate(lines):
        splits = [_cells(line.lstrip("# "), separator, MOST_COLUMNS) for separator in SEPARATORS]
        row = next((cells for cells in splits[:-2] if _is_a_row(cells)), None)
        if row and headers:
            break
        if row:
            table = Table(_invent_names(row), separator=SEPARATORS[splits.index(row)])
            table.warnings.append(f"there is no header, so the columns are taken to be: {', '.join(table.names)}")
            return table, number
        for rank, cells in enumerate(splits):
            known = sum(map(words.is_column_name, cells))
            is_prose = SEPARATORS[rank] == " " and (known < 3 or any(len(other) > 1 for other in splits[:rank]))
            if len(cells) > 1 and known and not is_prose and not _has_a_number(cells):
                headers.append(Header(number, SEPARATORS[rank], known))
    if not headers:
        raise SetupError(
            f"{path} has no header in its first {SEARCHED_LINES} lines. "
            "Upstream's is: commit, val_bpb, memory_gb, status, description."
        )
    best = max(headers, key=lambda header: (header.known_names, -SEPARATORS.index(header.separator)))
    names = _cells(lines[best.line], best.separator, MOST_COLUMNS)
    while not names[-1]:
        names.pop()
    return Table([name.lstrip("# ") or name for name in names], separator=best.separator), best.line + 1


def _is_a_row(cells: list[str]) -> bool:
    return len(cells) > 2 and any(map(words.status, cells)) and _has_a_number(cells)


def _has_a_number(cells: list[str]) -> bool:
    return any(words.number(cell) is not None for cell in cells)


def _invent_names(row: list[str]) -> list[str]:
    if len(row) == len(UPSTREAM_HEADER) and words.status(row[3]):
        return list(UPSTREAM_HEADER)
    return ["status" if words.status(cell) else f"column{n}" for n, cell in enumerate(row, 1)]


def _cells(line: str, separator: str, width: int) -> list[str]:
    """Split one line into at most `width` cells, of which the last takes whatever is left over.

    Lines are parsed one by one, so that a lone quote cannot swallow the rows after it.
    """
    if separator == ESCAPED_TAB:
        return _cells(line.replace(ESCAPED_TAB, "\t"), "\t", width)
    if separator == "|":
        line = line.strip().removeprefix("|").removesuffix("|")
    if separator in ("  ", " "):
        cells = re.split(f"{separator} *", line.strip())
    elif '"' not in line:
        cells = line.split(separator)
    else:
        try:
            cells = next(csv.reader([line], delimiter=separator, strict=True, skipinitialspace=True), [])
        except csv.Error:
            cells = line.split(separator)
    if len(cells) > width:
        cells[width - 1 :] = [separator.join(cells[width - 1 :]).rstrip(separator)]
    return [cell.strip()[:LONGEST_CELL] if cell.isprintable() else one_line(cell, LONGEST_CELL) for cell in cells]
