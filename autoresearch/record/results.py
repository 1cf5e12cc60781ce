"""results.tsv, in upstream's five columns or in those that it has. It follows the journal, and is only appended to."""

import codecs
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

SHORT = 7
FIRST_CELL = re.compile(r"""^[ "']*(\d[.,]\d+E[-+]\d+|\w+)""", re.I | re.M)
COMMIT = re.compile(rf"[0-9a-f]{{{SHORT}}}")
NUMBER = re.compile(r"\d+([.,]\d+)?(e[-+]?\d+)?", re.I)


def row_commit(experiment: Experiment) -> str:
    return (experiment.branch_commit or experiment.commit)[:SHORT]


def restore_commits(cells: list[str], commits: Iterable[str]) -> list[str]:
    """Undo what a spreadsheet does to a commit that looks like a number: 0012345 is 12345, and 1234e56 is 1.23E+59."""
    known, restored = set(commits), list(cells)
    lost = [commit for commit in sorted(known - set(cells)) if NUMBER.fullmatch(commit)]
    for index, cell in enumerate(cells):
        if lost and cell not in known and NUMBER.fullmatch(cell):
            value, rounding = float(cell.replace(",", ".")), 0 if cell.isdigit() else 0.006
            if commit := next((c for c in lost if math.isclose(float(c), value, rel_tol=rounding)), None):
                lost.remove(commit)
                restored[index] = commit
    return restored


def encoding_of(data: bytes) -> str:
    """As editors and spreadsheets save a file."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16-le" if data.startswith(codecs.BOM_UTF16_LE) else "utf-16-be"
    try:
        data.decode()
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def decode(data: bytes) -> str:
    return data.decode(encoding_of(data), errors="replace").removeprefix("\ufeff")


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen: object = object()  # the file's stamp, when it lacked just `_missing` of the first `_verdicts` rows
        self._missing: list[Experiment] = []
        self._verdicts = 0

    def count(self, commits: Iterable[str]) -> Counter[str]:
        """How many rows name each of these commits."""
        return Counter(restore_commits(self._first_cells(), commits))

    def _first_cells(self) -> list[str]:
        return FIRST_CELL.findall(decode(self._bytes()).replace("\r", "\n"))

    def check_header(self, metric: str) -> None:
        """Rows under another metric's header would be read as that metric for ever after."""
        header = re.search(r"^commit\t([^\t]+)\tmemory_gb\t", decode(self._bytes()), flags=re.M)
        if header and header[1] != metric and any(map(COMMIT.fullmatch, self._first_cells())):
            fix = "Move it away, or name another file with `results:` in program.md"
            raise SetupError(f"{self.path.name} logs {header[1]}, and this task's metric is {metric}. {fix}.")

    def missing(self, history: History) -> list[Experiment]:
        """The file is searched only if someone else has touched it since the last time."""
        stamp = self._stamp()
        self._missing = (
            self._missing + history.judged[self._verdicts :] if stamp == self._seen else self._search(history)
        )
        self._seen, self._verdicts = stamp, len(history.judged)
        return list(self._missing)

    def _stamp(self) -> object:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_ino, status.st_size, status.st_ctime_ns)

    def _search(self, history: History) -> list[Experiment]:
        commits = [row_commit(experiment) for experiment in history.judged]
        rows, missing = self.count(commits), []
        rows[row_commit(history.baseline)] -= history.began.earlier_rows
        for index, commit in enumerate(commits):
            rows[commit] -= 1  # in a long session, two commits may begin alike
            if rows[commit] < 0:
                missing.append(history.judged[index])
        return missing

    def append(self, experiment: Experiment, history: History) -> None:
        is_untouched, data = self._stamp() == self._seen, self._bytes()
        if re.fullmatch(rb"commit\t[^\t]+\tmemory_gb\tstatus\tdescription\s*", data):
            data = b""  # the header alone, perhaps shipped for another metric
        columns = ["commit", history.task.metric, "memory_gb", "status", "description"]
        text, encoding = decode(data), encoding_of(data)
        line_end = "\r\n" if "\r\n" in text else "\n"
        text = text.replace("\r", "\n")
        lines = [] if data.strip() else ["\t".join(columns)]
        if header := re.search(r'^"?commit"?\t.*\bstatus\b.*', text, flags=re.M):  # a fork's own columns
            columns = [name.strip(' "') for name in header[0].split("\t")]
        if data and not text.endswith("\n"):
            lines.insert(0, "")
        added = "".join(line + line_end for line in [*lines, _row(experiment, columns)])
        self._write_after(len(data), added.encode(encoding, errors="replace"))
        if is_untouched and experiment in self._missing:
            self._missing.remove(experiment)
            self._seen = self._stamp()

    def _write_after(self, size: int, added: bytes) -> None:
        """All or nothing: half a row, left by a full disk, would pass for the row."""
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


def _row(experiment: Experiment, columns: list[str]) -> str:
    verdict = experiment.verdict
    assert verdict
    score = "nan" if experiment.score is None else wording.score(experiment.score)
    memory = max((run.figures.get("memory_gb", 0.0) for run in experiment.runs), default=0.0)
    if verdict.status == "crash":
        score, memory = "0.000000", 0.0
    description = experiment.description
    if description.startswith(("=", "+", "-", "@", '"')):  # a spreadsheet would run it, or read on to the next quote
        description = "'" + description
    cells = {name: f"{value:.15g}" for run in experiment.runs for name, value in run.metrics.items()}
    cells |= {"memory_gb": f"{memory:.1f}", "status": verdict.status, "description": description}
    return "\t".join([row_commit(experiment), score, *(cells.get(name, "") for name in columns[2:])])
