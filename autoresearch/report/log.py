"""Read a results.tsv in upstream's columns, also after an editor or a spreadsheet has saved it."""

import csv
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

from autoresearch.errors import SetupError
from autoresearch.history.values import Status
from autoresearch.history.wording import one_line
from autoresearch.record.results import decode

LARGEST_BYTES = 100 * 2**20
STATUSES: dict[str, Status] = {"keep": "keep", "baseline": "keep", "discard": "discard", "crash": "crash"}
BROKEN_CELL = re.compile(r'(?<=[\t;,])"[^"\t\n]*(?:\n[^"\t;,\n]*)+"')  # a spreadsheet's line break inside a cell
KNOWN_COLUMNS = ("commit", "memory_gb", "status", "description")


@dataclass(frozen=True)
class Row:
    commit: str
    score: float | None
    status: Status
    description: str


@dataclass
class Log:
    metric: str
    rows: list[Row] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_log(path: Path) -> Log:
    if not path.is_file():
        raise SetupError(f"There is no log at {path}. `autoresearch run` writes one, or name a file: `report FILE`.")
    if path.stat().st_size > LARGEST_BYTES:
        raise SetupError(f"{path} is over {LARGEST_BYTES // 2**20} MB, which is too large for a log of results.")
    text = BROKEN_CELL.sub(lambda cell: cell[0].replace("\n", " "), re.sub(r"\r\n?", "\n", decode(path.read_bytes())))
    lines = list(enumerate(text.split("\n"), 1))
    start, separator, names = _find_header(path, lines)
    columns = [name.lower() for name in names]
    score_column = next((i for i, name in enumerate(columns) if name and name not in KNOWN_COLUMNS), None)
    if score_column is None:
        raise SetupError(f"{path} has no column for a score. Its header is: {', '.join(names)}")
    log = Log(names[score_column])
    for number, line in lines[start:]:
        cells = _cells(line, separator)
        if not any(cells) or line.startswith(("#", "```")) or [cell.lower() for cell in cells] == columns:
            continue
        cells += [""] * (len(columns) - len(cells))
        named = dict(zip(columns, cells, strict=False))
        word = normalize("NFKC", named["status"]).lower().strip(".!")
        status, score = STATUSES.get(word), _score(normalize("NFKC", cells[score_column]))
        if not word:
            log.warnings.append(f"line {number} has no status, so it is not counted")
            continue
        if not status:
            log.warnings.append(f"line {number}: the status {one_line(named['status'], 30)!r} is counted as a discard")
        elif status == "keep" and score is None:
            log.warnings.append(
                f"line {number}: a keep whose score, {one_line(cells[score_column], 30)!r}, is no number"
            )
        description = one_line(re.sub(r"^'(?=[-=+@\"])", "", named.get("description", "")))
        log.rows.append(
            Row(named.get("commit", ""), None if status == "crash" else score, status or "discard", description)
        )
    return log


def _find_header(path: Path, lines: list[tuple[int, str]]) -> tuple[int, str, list[str]]:
    for number, line in lines[:50]:
        for separator in "\t;,|":
            names = _cells(line, separator)
            if len(names) > 1 and "status" in map(str.lower, names):
                return number, separator, names
    raise SetupError(
        f"{path} has no header with a `status` column. Upstream's is: commit, val_bpb, memory_gb, status, description."
    )


def _cells(line: str, separator: str) -> list[str]:
    """Line by line, so that a lone quote cannot swallow the rows after it."""
    try:
        cells = next(csv.reader([line], delimiter=separator, strict=True, skipinitialspace=True), [])
    except csv.Error:
        cells = line.split(separator)
    return [one_line(cell, 1000) for cell in cells]


def _score(cell: str) -> float | None:
    try:
        score = float(cell.replace("\u2212", "-").replace(",", "" if "." in cell else "."))
    except ValueError:
        return None
    return score if math.isfinite(score) else None
