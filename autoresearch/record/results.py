"""Append the journal's verdicts to results.tsv, in upstream's five columns or in those that the file already has."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.text import decode, encoding_of

SHORT = 7
FIRST_CELL = re.compile(r"""^[ "']*(\d[.,]\d+E[-+]\d+|\w+)""", re.I | re.M)
COMMIT = re.compile(rf"[0-9a-f]{{{SHORT}}}")
NUMBER = re.compile(r"\d+([.,]\d+)?(e[-+]?\d+)?", re.I)
UNUSED_LOG = re.compile(rb"commit\t[^\t]+\tmemory_gb\tstatus\tdescription\s*")


def upstream_columns(metric: str) -> list[str]:
    return ["commit", metric, "memory_gb", "status", "description"]


def row_commit(experiment: Experiment) -> str:
    return (experiment.branch_commit or experiment.commit)[:SHORT]


def restore_commits(cells: list[str], commits: Iterable[str]) -> list[str]:
    """Undo what a spreadsheet does to a commit that looks like a number: 0012345 is 12345, and 1234e56 is 1.23E+59."""
    known = set(commits)
    restored = list(cells)
    lost = [commit for commit in sorted(known - set(cells)) if NUMBER.fullmatch(commit)]
    for index, cell in enumerate(cells):
        if cell in known or not NUMBER.fullmatch(cell):
            continue
        value = float(cell.replace(",", "."))
        rounding = 0 if cell.isdigit() else 0.006
        for commit in lost:
            if math.isclose(float(commit), value, rel_tol=rounding):
                lost.remove(commit)
                restored[index] = commit
                break
    return restored


class Results:
    """The log file, which the user may edit or save in another form at any time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen: object = object()  # the file's stamp, when it lacked just `_missing` of the first `_verdicts` rows
        self._missing: list[Experiment] = []
        self._verdicts = 0

    def count(self, commits: Iterable[str]) -> Counter[str]:
        """Return how many rows name each of these commits."""
        return Counter(restore_commits(self._commit_cells(), commits))

    def _commit_cells(self) -> list[str]:
        text = decode(self._bytes()).replace("\r", "\n")
        cells = FIRST_CELL.findall(text)
        columns = _columns(text)
        if columns and columns[0] != "commit":  # the user has moved the columns, perhaps of only some rows
            place = columns.index("commit")
            for line in text.split("\n"):
                for cell in line.split("\t")[place : place + 1]:
                    cells += FIRST_CELL.findall(cell)
        return cells

    def can_be_continued(self, metric: str) -> bool:
        """Return whether the file is empty, is a log without rows, or begins with the columns `commit` and `metric`."""
        lines = self._lines()
        columns = _columns(lines[0]) if lines else []
        is_unused = not lines or (len(lines) == 1 and columns == upstream_columns("val_bpb"))
        return is_unused or (columns[:2] == ["commit", metric] and "status" in columns)

    def _lines(self) -> list[str]:
        """Return the file's lines, without blank ones and comments."""
        text = decode(self._bytes()).replace("\r", "\n")
        return [line for line in text.split("\n") if line.strip() and not line.startswith("#")]

    def is_foreign(self, metric: str) -> bool:
        """Return whether the file is some other table of the user's, with neither a log's header nor a log's row."""
        lines = self._lines()
        return bool(lines) and not any(_is_of_a_log(line, metric) for line in lines)

    def check_header(self, metric: str) -> None:
        """Raise if the file is not a log, or logs another metric. New rows would be read as that metric for ever."""
        fix = "Move it away, or name another file with `results:` in program.md"
        if self.is_foreign(metric):
            raise SetupError(f"{self.path.name} is no log of experiments, and rows of one would spoil it. {fix}.")
        header = re.search(r"^commit\t([^\t]+)\tmemory_gb\t", decode(self._bytes()), flags=re.M)
        if header and header[1] != metric and any(map(COMMIT.fullmatch, self._commit_cells())):
            raise SetupError(f"{self.path.name} logs {header[1]}, and this task's metric is {metric}. {fix}.")

    def missing(self, history: History) -> list[Experiment]:
        """Return the judged experiments that have no row. The file is searched only if someone else has changed it."""
        stamp = self._stamp()
        verdicts = len(history.judged)  # more may come meanwhile
        if stamp == self._seen:
            self._missing += history.judged[self._verdicts : verdicts]
        else:
            self._missing = self._search(history, verdicts)
        self._seen = stamp
        self._verdicts = verdicts
        return list(self._missing)

    def _stamp(self) -> object:
        if not self.path.exists():
            return None
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_ctime_ns

    def _search(self, history: History, verdicts: int) -> list[Experiment]:
        commits = [row_commit(experiment) for experiment in history.judged[:verdicts]]
        rows = self.count(commits)
        missing = []
        rows[row_commit(history.baseline)] -= history.began.earlier_rows
        for index, commit in enumerate(commits):
            rows[commit] -= 1  # in a long session, two commits may begin alike
            if rows[commit] < 0:
                missing.append(history.judged[index])
        return missing

    def append(self, experiment: Experiment, history: History) -> None:
        is_untouched = self._stamp() == self._seen
        data = self._bytes()
        if UNUSED_LOG.fullmatch(data):  # perhaps shipped for another metric
            data = b""
        added = _addition(decode(data), experiment, history.task.metric)
        self._write_after(len(data), added.encode(encoding_of(data), errors="replace"))
        if is_untouched and experiment in self._missing:
            self._missing.remove(experiment)
            self._seen = self._stamp()

    def _write_after(self, size: int, added: bytes) -> None:
        """Append all of `added` or none of it, since half a row, left by a full disk, would pass for the row."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self.path.open("ab" if size else "wb") as file:
                file.write(added)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            if self.path.exists() and self.path.stat().st_size > size:
                os.truncate(self.path, size)
            raise

    def _bytes(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""


def _is_of_a_log(line: str, metric: str) -> bool:
    """Return whether a line is the header or a row of a results log, even as a spreadsheet may have saved it."""
    cells = [cell.strip(" \"'") for cell in re.split("[\t,;]", line)]
    if {"commit", "status"} <= set(cells):
        return metric in line or {"memory_gb", "description"} <= set(cells)
    return not {"keep", "discard", "crash"}.isdisjoint(cells) and any(map(COMMIT.fullmatch, cells))


def _columns(text: str) -> list[str]:
    """Return the column names in the log's header, which may be a fork's own, or an empty list if it has no header."""
    for line in text.split("\n"):
        names = [name.strip(' "') for name in line.split("\t")]
        if "commit" in names and re.search(r"\bstatus\b", line):
            return names
    return []


def _addition(text: str, experiment: Experiment, metric: str) -> str:
    """Return the text to append: any missing line end or header, then the row in the log's columns and line ends."""
    line_end = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r", "\n")
    columns = _columns(text) or upstream_columns(metric)
    lines = []
    if text and not text.endswith("\n"):
        lines.append("")
    if not text.strip():
        lines.append("\t".join(columns))
    lines.append(_row(experiment, columns, metric))
    return line_end.join(lines) + line_end


def _row(experiment: Experiment, columns: list[str], metric: str) -> str:
    verdict = experiment.verdict
    assert verdict
    score = "nan" if experiment.score is None else wording.score(experiment.score)
    memory = max((run.figures.get("memory_gb", 0.0) for run in experiment.runs), default=0.0)
    if verdict.status == "crash":
        score = "0.000000"
        memory = 0.0
    description = experiment.description
    if verdict.belies_its_score:
        description += f" [{wording.one_line(verdict.reason, 300)}]"
    if description.startswith(("=", "+", "-", "@", '"')):  # a spreadsheet would run it, or read on to the next quote
        description = "'" + description
    cells = {name: f"{value:.15g}" for run in experiment.runs for name, value in run.metrics.items()}
    cells |= {"memory_gb": f"{memory:.1f}", "status": verdict.status, "description": description}
    score_column = metric if metric in columns else columns[1]  # upstream's place, whatever a fork calls it
    cells[score_column] = score
    cells["commit"] = row_commit(experiment)
    return "\t".join(cells.get(name, "") for name in columns)
