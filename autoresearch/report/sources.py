"""Find a log, and the journals that belong to it."""

from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history.fold import History
from autoresearch.history.values import Task
from autoresearch.record.results import row_commit
from autoresearch.record.workspace import Workspace
from autoresearch.report.caveats import caveats
from autoresearch.report.log import Log, read_log
from autoresearch.report.summary import Summary, summarise


def gather(file: Path | None, workspace: Workspace | None, task: Task | None, last: History | None = None) -> Summary:
    """`last` is the session to describe, if not the latest."""
    root = workspace.root if workspace else Path.cwd()
    path = (file or root / (task.results if task else "results.tsv")).resolve()
    log = Log(task.metric) if task and not file and not path.exists() else read_log(path)
    commits, histories, warnings = {row.commit for row in log.rows}, [], []
    for journal in workspace.journals() if workspace else []:
        try:
            history = journal.history()
        except SetupError as error:
            warnings.append(str(error))
            continue
        if (
            (root / history.task.results).resolve() == path
            and history.judged
            and row_commit(history.baseline) in commits
        ):
            histories.append(history)
        if last and history.tag == last.tag:
            break
    if workspace and histories:
        task, warnings = histories[-1].task, warnings + caveats(workspace, histories[-1])
    direction = task.direction if task and task.metric.lower() == log.metric.lower() else None
    return summarise(log, histories, direction, warnings)
