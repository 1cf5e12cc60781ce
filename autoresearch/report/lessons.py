"""Gather the lessons of earlier sessions: from the journals here, from logs, and from other workspaces."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history.fold import History
from autoresearch.history.values import LOST_PARENT, Task
from autoresearch.judge.claim import claim_of
from autoresearch.judge.estimator import measure_noise
from autoresearch.record.results import row_commit
from autoresearch.record.workspace import Workspace
from autoresearch.report.foreign.columns import read_log
from autoresearch.report.log import entries_of
from autoresearch.search.memory import Lesson, standing


def sources(workspace: Workspace, memory: bool | list[str]) -> list[Path]:
    """List the places to learn from, the oldest first and this workspace last."""
    if memory is False:
        return []
    if memory is True:
        return [workspace.root]
    imported = [workspace.root / Path(name).expanduser() for name in memory]
    for path in imported:
        if path.is_file():
            read_log(path)  # refuses a file that is no log
        elif not (path / "results.tsv").is_file() and not Workspace(path).journals():
            raise SetupError(f"`memory` in program.md names {path}, which is no log and no workspace with results.")
    return [*imported, workspace.root]


def gather_lessons(
    workspace: Workspace, paths: list[Path], task: Task, fingerprint: str, without: History | None, shows_text: bool
) -> list[Lesson]:
    """Gather all lessons but those of `without`, the session that asks, whose prompts hold its results already."""
    found: list[Lesson] = []
    for path in paths:
        is_own = path == workspace.root
        histories = []
        for journal in Workspace(path).journals():
            with suppress(SetupError):  # the report tells of a damaged one
                histories.append(
                    without if without and is_own and journal.tag == without.tag else journal.history_to_read()
                )
        logged = {row_commit(experiment) for history in histories for experiment in history.judged}
        logs = [path] if path.is_file() else [path / "results.tsv", path / task.results]
        for log in dict.fromkeys(logs):
            found += _from_log(log, logged, task if is_own else None)
        undone = {keep: undo.wish.reason for h in histories for keep, undo in h.undone.items() if undo.wish}
        for history in histories:
            has_same_metric = history.task.metric == task.metric
            is_asking = without is not None and without.tag == history.tag
            if is_own and (is_asking or not has_same_metric):
                continue
            lessons = _from_journal(history, fingerprint, undone, shows_text)
            if has_same_metric and history.task.direction != task.direction:
                lessons = map(Lesson.reversed, lessons)
            found += lessons
    return found


def _from_journal(
    history: History, fingerprint: str, undone: dict[tuple[str, int], str], shows_text: bool
) -> Iterator[Lesson]:
    noise = measure_noise(history).deviation
    claim = claim_of(history)
    doubts = {doubt.experiment: doubt.reason for doubt in reversed(claim.doubts)}
    for experiment in history.judged:
        proposal = experiment.proposal
        verdict = experiment.verdict
        if not proposal or not verdict or proposal.takes_back or verdict.gate == LOST_PARENT:
            continue
        if experiment.number in history.revised:  # its verdict proved wrong
            continue
        hypothesis = experiment.assignment.terms.hypothesis or proposal.hypothesis
        measured_under = experiment.runs[0].fingerprint if experiment.runs else history.launch.fingerprint
        is_withdrawn = experiment.is_kept and (claim.is_refuted or bool(history.withdrawn))
        is_unsettled = is_withdrawn or experiment.number in doubts
        yield Lesson(
            description=proposal.description,
            status=verdict.status,
            gain=verdict.gain,
            is_foreign=measured_under != fingerprint,
            reason=experiment.reason(shows_text),
            changes=proposal.changes,
            edit=proposal.edit,
            hypothesis=hypothesis,
            standing=("open" if is_unsettled else standing(experiment, noise)) if hypothesis else None,
            taken_back=undone.get((history.tag, experiment.number)),
            finding=claim.finding,
            is_withdrawn=is_withdrawn,
            doubt=doubts.get(experiment.number, ""),
            is_a_cheat=bool(experiment.review and experiment.review.ruling == "reject"),
        )


def _from_log(path: Path, logged: set[str], task: Task | None) -> list[Lesson]:
    """Read the rows of a log that no journal has. Nothing says where those were measured."""
    try:
        log = read_log(path, task=task)
    except SetupError:
        return []
    if task and (log.metric or "").lower() != task.metric.lower():
        return []
    entries = [entry for entry in entries_of(log) if entry.commit not in logged and not entry.is_baseline]
    return [Lesson(entry.description, entry.status, entry.gain, is_foreign=True) for entry in entries]
