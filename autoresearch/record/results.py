"""results.tsv, in upstream's five columns or in those that it has. It follows the journal, and is only appended to."""

import codecs
import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history import wording
from autoresearch.history.fold import Experiment, History

SHORT = 7


def row_commit(experiment: Experiment) -> str:
    return (experiment.branch_commit or experiment.commit)[:SHORT]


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


@dataclass(frozen=True)
class Results:
    path: Path

    def commits(self) -> Counter[str]:
        """How many rows name each commit."""
        return Counter(re.findall(rf'^\s*"?([0-9a-f]{{{SHORT}}})\b', decode(self._bytes()), flags=re.M))

    def check_header(self, metric: str) -> None:
        """Rows under another metric's header would be read as that metric for ever after."""
        header = re.search(r"^commit\t([^\t]+)\tmemory_gb\t", decode(self._bytes()), flags=re.M)
        if header and header[1] != metric and self.commits():
            fix = "Move it away, or name another file with `results:` in program.md"
            raise SetupError(f"{self.path.name} logs {header[1]}, and this task's metric is {metric}. {fix}.")

    def missing(self, history: History) -> list[Experiment]:
        present = self.commits()
        present[row_commit(history.baseline)] -= history.began.earlier_rows
        return [experiment for experiment in history.judged if present[row_commit(experiment)] <= 0]

    def append(self, experiment: Experiment, history: History) -> None:
        data = self._bytes()
        if re.fullmatch(rb"commit\t[^\t]+\tmemory_gb\tstatus\tdescription\s*", data):
            data = b""  # the header alone, perhaps shipped for another metric
        columns = ["commit", history.task.metric, "memory_gb", "status", "description"]
        lines = [] if data.strip() else ["\t".join(columns)]
        if header := re.search(r'^"?commit"?\t.*\bstatus\b.*', decode(data), flags=re.M):  # a fork's own columns
            columns = [name.strip(' "\r') for name in header[0].split("\t")]
        if data and not data.rstrip(b"\0").endswith(b"\n"):
            lines.insert(0, "")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab" if data else "wb") as file:
            text = "".join(f"{line}\n" for line in [*lines, _row(experiment, columns)])
            file.write(text.encode(encoding_of(data), errors="replace"))
            file.flush()
            os.fsync(file.fileno())

    def _bytes(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""


def _row(experiment: Experiment, columns: list[str]) -> str:
    verdict = experiment.verdict
    assert verdict
    score = "nan" if verdict.score is None else wording.score(verdict.score)
    memory = max((run.figures.get("memory_gb", 0.0) for run in experiment.runs), default=0.0)
    if verdict.status == "crash":
        score, memory = "0.000000", 0.0
    description = experiment.description
    if description.startswith(("=", "+", "-", "@", '"')):  # a spreadsheet would run it, or read on to the next quote
        description = "'" + description
    cells = {name: f"{value:g}" for run in experiment.runs for name, value in run.metrics.items()}
    cells |= {"memory_gb": f"{memory:.1f}", "status": verdict.status, "description": description}
    return "\t".join([row_commit(experiment), score, *(cells.get(name, "") for name in columns[2:])])
