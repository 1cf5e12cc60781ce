"""`export`: put an experiment's code and artifacts in a folder of their own."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from autoresearch.commands.standalone_jobs import StandaloneJobs
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.lab.job import BUDGET_VARIABLE, Job, JobKind
from autoresearch.record.checkout import submodules
from autoresearch.record.observer import Observer
from autoresearch.record.workspace import Workspace
from autoresearch.report.claim import claim_lines
from autoresearch.session.start import set_up

EXPORTS = "autoresearch-export"


async def export_experiment(
    workspace: Workspace,
    history: History,
    experiment: Experiment,
    to: Path | None,
    seconds: float | None,
    observer: Observer,
) -> None:
    name = f"{history.tag}-{experiment.number}" + (f"-{wording.duration(seconds)}" if seconds else "")
    folder = (to or workspace.root / EXPORTS / name).absolute()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SetupError(f"{os.path.relpath(folder)} is in the way. Move it, or name another folder with --to.")
    if seconds and not history.task.artifacts:
        raise SetupError(
            "--budget would train and save nothing. Name the run's output under `artifacts` in program.md."
        )
    if not folder.is_relative_to(workspace.top):  # inside the repository it is private anyway
        workspace.note_an_export(folder)
    root = folder / workspace.prefix
    saved = workspace.journal(history.tag).artifacts(experiment.number)
    has_a_score = any(run.score is not None for run in experiment.runs)
    if saved.exists() and not seconds:
        shutil.copytree(saved, root, dirs_exist_ok=True)
    elif history.task.artifacts and has_a_score and workspace.runner and not seconds:
        observer.note("Its artifacts are not stored, and a runner has the device, so this is only the code.")
    elif history.task.artifacts and (has_a_score or seconds):
        with workspace.lock():
            await _make_artifacts(workspace, history, experiment, root, seconds, observer)
    made = sorted(path.name for path in root.glob("*"))
    with workspace.git.own_index() as git:
        git("read-tree", experiment.commit)
        absent = [path for path in git.paths("ls-files") if not os.path.lexists(folder / path)]
        git("checkout-index", f"--prefix={folder}/", "-z", "--stdin", stdin=os.fsencode("\0".join([*absent, ""])))
        if empty := submodules(git):
            observer.note(f"It holds none of the files of these submodules: {', '.join(empty)}.")
    if not to:
        (folder.parent / ".gitignore").write_text("*\n")
    contents = f"the code and {', '.join(made[:6])}" if made else "the code"
    observer.note(f"Exported #{experiment.number} of session {history.tag} to {os.path.relpath(folder)}: {contents}.")
    if experiment is history.best and history.kept:
        for line in claim_lines(history):
            observer.note(line)


async def _make_artifacts(
    workspace: Workspace,
    history: History,
    experiment: Experiment,
    root: Path,
    seconds: float | None,
    observer: Observer,
) -> None:
    """Run the experiment again to produce its artifacts, and copy them to `root`.

    The run is not journalled, since a longer run's score cannot be compared with the session's scores.
    """
    task = history.task
    staging = workspace.state / "export"
    await set_up(workspace, task, history, observer)
    why = f"for {wording.duration(seconds)}" if seconds else "once more, because its artifacts are not stored"
    observer.note(f"Running #{experiment.number} {why}.")
    shutil.rmtree(staging, ignore_errors=True)
    job = Job(JobKind.RUN, experiment.commit, workspace.state / "export.log", timeout=task.timeout)
    if seconds:
        job = replace(job, timeout=None, env={BUDGET_VARIABLE: f"{seconds:g}", "AUTORESEARCH_TRAIN_TOKENS": ""})
    run = await StandaloneJobs(workspace, task, experiment.commit, observer).execute(job.with_artifacts(staging, task))
    if run.has_crashed:
        raise AutoresearchError(f"{run.tail}\n\nThe run failed: {run.message}. Its output is in {job.log}.".strip())
    if task.metric in run.output.numbers:
        observer.note(f"{task.metric}: {wording.score(run.score)}")
    if seconds and run.seconds < seconds / 2:
        took = wording.duration(run.seconds)
        observer.note(f"It took only {took}. For --budget, the task must read {BUDGET_VARIABLE}.")
    if staging.exists():
        shutil.copytree(staging, root, dirs_exist_ok=True)
        shutil.rmtree(staging)
    else:
        observer.note(f"The run left nothing that `artifacts` names: {', '.join(task.artifacts)}.")
