"""Reads a record of experiments that were made elsewhere, such as ideas/record.tsv."""

import csv
import io
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.search.similar import Outcome
from autoresearch.text import decode, with_unix_line_ends

MOST_BYTES = 1_000_000
COLUMNS = ("description", "result", "source")
SEPARATORS = "\t,;"  # a spreadsheet may save the table with any of them

Row = tuple[int, list[str]]  # the number of the line on which it ends, and its cells


def read_record(path: Path) -> list[Outcome]:
    """Return an outcome for each row below the header. The column `source` is optional, and others are ignored."""
    header, rows = _table(path)
    for name in COLUMNS:
        if header.count(name) > 1:
            raise SetupError(f"{path} has more than one column named `{name}`. Rename or remove all but one.")
    outcomes = []
    for line, cells in rows:
        if not any(cells) or _names(cells) == header:  # files that were joined repeat the header
            continue
        if any(cells[len(header) :]):
            raise SetupError(
                f"Line {line} of {path} has more cells than the header has names. "
                "Put quotes around a cell that holds the separator, or name the extra column."
            )
        named = dict(zip(header, cells, strict=False))
        description, result, source = (named.get(name, "") for name in COLUMNS)
        if description and result:
            outcomes.append(Outcome(description, result, source))
        elif not cells[0].startswith("#"):
            raise SetupError(
                f"Line {line} of {path} has no {'result' if description else 'description'}. "
                "Fill it in, with the header's separator between the cells, or start the line with # if it is a note."
            )
    return outcomes


def _table(path: Path) -> tuple[list[str], list[Row]]:
    """Return the column names and the rows below the header. A title may stand above the header."""
    text = _text(path)
    for separator in SEPARATORS:
        try:
            rows = _rows(text, separator)
        except csv.Error as error:
            raise SetupError(f"{path} is not a table: {error}. Save it as tab-separated text.") from error
        for index, (_, cells) in enumerate(rows):
            if {"description", "result"} <= set(header := _names(cells)):
                return header, rows[index + 1 :]
    raise SetupError(
        f"{path} has no header with the columns `description` and `result`. "
        "Save it as UTF-8 text whose first line is `description`, `result` and `source`, with tabs between them."
    )


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}. Check its name and its permissions.") from error
    if len(data) > MOST_BYTES:
        raise SetupError(f"{path} is larger than 1 MB. Keep only the rows that bear on this task.")
    return with_unix_line_ends(decode(data))


def _rows(text: str, separator: str) -> list[Row]:
    def split(has_quoted_cells: bool) -> list[Row]:
        reader = csv.reader(
            io.StringIO(text),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if has_quoted_cells else csv.QUOTE_NONE,
            strict=True,
            skipinitialspace=True,
        )
        return [(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader]

    try:
        return split(has_quoted_cells=True)
    except csv.Error:  # someone typed the file, and its quotes are part of the text
        return split(has_quoted_cells=False)


def _names(cells: list[str]) -> list[str]:
    return [cell.casefold() for cell in cells]
