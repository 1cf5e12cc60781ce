"""Reasons to doubt a session's scores."""

import re

from autoresearch.history.fold import History
from autoresearch.history.wording import count
from autoresearch.judge.closing import failed_checks
from autoresearch.judge.noise import measure_noise
from autoresearch.record.drafts import editable_names
from autoresearch.record.git import GitError
from autoresearch.record.results import row_commit
from autoresearch.record.workspace import Workspace


def caveats(workspace: Workspace, history: History) -> list[str]:
    found = [
        f"#{kept.number} gained far more than anything before it, by {kept.proposal.changes}. "
        f"Read its diff: git show {row_commit(kept)}"
        for kept in history.kept
        if kept.proposal and kept.verdict and kept.verdict.suspicious
    ]
    if failed := failed_checks(history):
        run = failed[-1]
        found.append(
            f"{count(len(failed), 'run')} of the closing check failed, such as #{run.experiment}'s: {run.error}"
        )
    if scorer := _editable_scorer(workspace, history):
        found.append(f"the score is printed by {scorer}, which the agent can edit. Move the scoring to a frozen file")
    if len({run.node for experiment in history.judged for run in experiment.runs}) > 1:
        found.append(
            "the runs were on several nodes, whose scores differ; each gain is against the best on its own node"
        )
    noise = measure_noise(history)
    if history.kept and not noise.freedom:
        found.append("the seed was not varied (rigor is `fast`), so small gains may be luck")
    elif noise.freedom and not noise.deviation:
        found.append(
            "the seed was not varied in effect: every repeat gave the same score. "
            "If the task has randomness, seed it from AUTORESEARCH_SEED"
        )
    return found + ([history.launch.unprotected] if history.launch.unprotected else [])


def _editable_scorer(workspace: Workspace, history: History) -> str | None:
    """An editable file that the command starts, or that names the metric where it prints."""
    task = history.task
    try:
        names = editable_names(workspace.git, workspace, task)
    except GitError:
        return None
    first_word = r"(?:^|[;&|]\s*)(?:\S*(?:python|PYTHON|sh|node|uv run)[\w.\"}]*\s+(?:-\w\s+|python\s+)*)?(?:\./)?"
    printing = re.compile(rf"(print|echo|write|log).*[\"' ]{re.escape(task.metric.rpartition('.')[2])}[\"']? ?[:=]")
    for name in names[:200]:
        path = workspace.root / name
        is_started_last = re.search(rf"{first_word}{re.escape(name)}\b[^;&|]*$", task.run)
        if is_started_last or printing.search(path.read_text("utf-8", errors="replace")[:200_000]):
            return name
    return None
