"""Find a log, and the journals that belong to it."""

from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Direction, Task
from autoresearch.record.journal import Journal
from autoresearch.record.results import SHORT, restore_commits, row_commit
from autoresearch.record.workspace import Workspace
from autoresearch.report.caveats import caveats
from autoresearch.report.foreign.columns import read_log
from autoresearch.report.lineage import displaced_keeps, holds_its_change
from autoresearch.report.log import Entry, ResultLog, Row
from autoresearch.report.summary import Summary, summarise


def gather(
    file: Path | None,
    workspace: Workspace | None,
    task: Task | None,
    metric: str | None = None,
    direction: Direction | None = None,
    read: Callable[[Journal], History] = Journal.history,
) -> Summary:
    """Summarise the whole log, with what the journals add to its rows. `read` turns a journal into its history."""
    root = Path.cwd()
    journals = []
    if workspace:
        root = workspace.root
        journals = workspace.journals()
    name = task.results if task else "results.tsv"
    path = (file or root / name).resolve()
    histories = []
    warnings = []
    for journal in journals:
        try:
            history = read(journal)
        except SetupError as error:
            warnings.append(str(error))
            continue
        if (root / history.task.results).resolve() == path and history.judged:
            histories.append(history)
    if histories:
        task = _as_corrected(histories[-1].task, task)
    if task and not file and not (path.exists() and path.stat().st_size):
        log = _from_journals([history for history in histories if history.task.metric == task.metric], task)
    else:
        log = read_log(path, metric, direction, task)
        _join(log, [history for history in histories if history.task.metric == log.metric])
    log.warnings += warnings
    return _summarise(workspace, log)


def gather_session(workspace: Workspace, history: History, task: Task | None = None) -> Summary:
    """Summarise one session from its journal. `task` is what program.md says now."""
    return _summarise(workspace, _from_journals([history], _as_corrected(history.task, task)))


def _as_corrected(earlier: Task, present: Task | None) -> Task:
    if present and present.metric == earlier.metric:
        return earlier.model_copy(update={"direction": present.direction})
    return earlier


def _summarise(workspace: Workspace | None, log: ResultLog) -> Summary:
    for history in log.histories:
        if history.task.direction != log.direction:  # its verdicts, gains and check all point the wrong way
            log.warnings.append(
                f"session {history.tag} tried to {history.task.direction} {log.metric}, so its keeps made it worse, "
                "and they stay in the files until you revert them"
            )
    for row in log.rows:
        if row.source and row.source[0].task.direction != log.direction:
            row.source = None
            row.is_misdirected = True
    if workspace and log.histories:
        log.displaced = displaced_keeps(workspace, log.histories)
    log.warnings += caveats(workspace, log)

    def is_in_the_best(entry: Entry) -> bool:
        if not workspace or not entry.source:
            return False
        return holds_its_change(workspace.git, log.histories[-1].best.commit, *entry.source)

    return summarise(log, is_in_the_best)


def _from_journals(histories: list[History], task: Task) -> ResultLog:
    rows = [row_of(history, experiment) for history in histories for experiment in history.judged]
    return ResultLog(task.metric, task.direction, rows)


def row_of(history: History, experiment: Experiment) -> Row:
    status = experiment.verdict.status if experiment.verdict else None
    is_baseline = not experiment.proposal
    source = (history, experiment)
    return Row(row_commit(experiment), experiment.score, status, experiment.description, is_baseline, source)


def _join(log: ResultLog, histories: list[History]) -> None:
    """Match rows to experiments, from the end, since a baseline's commit may stand in earlier rows too."""
    by_commit: dict[str, deque[tuple[History, Experiment]]] = defaultdict(deque)
    for history in histories:
        for experiment in history.judged:
            by_commit[row_commit(experiment)].append((history, experiment))
    for row, commit in zip(log.rows, restore_commits([row.commit for row in log.rows], by_commit), strict=True):
        row.commit = commit
    for row in reversed(log.rows):
        if by_commit.get(row.commit):
            row.source = by_commit[row.commit].pop()
            experiment = row.source[1]
            row.is_baseline = not experiment.proposal
            if experiment.verdict and experiment.verdict.belies_its_score:  # the log's cell has the reason too
                row.description = experiment.description


def find_experiment(workspace: Workspace, name: str) -> tuple[History, Experiment]:
    """Find an experiment by its number in the latest session, as `TAG/N` in another, or by its commit in any."""
    tag, _, name = name.removeprefix("#").rpartition("/")
    name = name.removeprefix("#").lower()
    history = workspace.session(tag or None)
    if len(name) >= SHORT:
        for journal in workspace.journals():  # oldest first: a keep, before it is a baseline
            other = journal.history()
            for experiment in other.experiments:
                if experiment.commit.startswith(name) or (experiment.branch_commit or "").startswith(name):
                    return other, experiment
    elif name.isdecimal() and int(name) < len(history.experiments):
        return history, history.experiments[int(name)]
    raise SetupError(
        f"Session {history.tag} has no experiment {name!r}. Give a number from 0 to {len(history.experiments) - 1}, "
        "or a commit from the log. TAG/N is number N of another session."
    )
