"""`report`: find the log, the workspace and the task that a report is about."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history.fold import History
from autoresearch.program.program import load
from autoresearch.program.settings import read_direction
from autoresearch.program.values import read_flag
from autoresearch.record.journal import Journal
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.report.sources import gather, gather_session
from autoresearch.report.summary import Summary


def gather_report(
    folder: Path,
    file: Path | None,
    tag: str | None,
    metric: str | None,
    direction: str | None,
    read: Callable[[Journal], History] = Journal.history,
) -> tuple[Workspace | None, Summary]:
    """Summarise the file, or else the log of the workspace that the folder is in."""
    if tag and (file or metric or direction):
        raise SetupError("--tag reads a session's journal, so it takes no file, --metric or --direction.")
    way = read_flag("direction", read_direction, direction) if direction else None
    workspace = None
    task = None
    with suppress(SetupError):  # a log can be read without a workspace, or with a broken program.md
        workspace = Workspace.find(file.resolve().parent if file else folder)
        task = load(workspace.root / PROGRAM).settings.task
    if tag:
        workspace = workspace or Workspace.find(folder)
        return workspace, gather_session(workspace, read(workspace.journal(workspace.session(tag).tag)), task)
    if not file and not workspace:
        file = folder / "results.tsv"
    return workspace, gather(file, workspace, task, metric, way, read)
