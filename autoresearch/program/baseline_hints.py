"""Advice for the user when the baseline could not be scored, or was denied a path."""

import os
import re
from pathlib import Path

from autoresearch.history.cause import Cause
from autoresearch.history.values import Task
from autoresearch.lab.denials import allowing, denials_in
from autoresearch.lab.job import Result
from autoresearch.process.key_files import is_named_like_keys
from autoresearch.process.secrets import without_secrets
from autoresearch.program import upstream
from autoresearch.program.program import read
from autoresearch.program.writer import as_key
from autoresearch.record.checkout import submodules
from autoresearch.record.untracked import is_built, missed
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.scores.find_pattern import ways_to_read


def on_denials(workspace: Workspace, task: Task, output: str) -> str | None:
    denials = denials_in(output, workspace, task)
    if not denials:
        return None
    verbs = {"readable": "read", "writable": "write"}
    lines = [f"The baseline was not allowed to {verbs[denial.key]} {denial.path}." for denial in denials]
    lines.append(f"If the task needs that, add to the front matter of {PROGRAM}, which `autoresearch init` writes:")
    lines += [f"  {as_key(key, entries)}" for key, entries in allowing(denials, task).items()]
    if any(
        denial.key == "writable" and denial.path.name == Path(denial.entry).name and not denial.path.exists()
        for denial in denials
    ):
        lines.append("Only a file that exists can be granted, so run the command once by hand first.")
    return "\n".join(lines)


def advise(workspace: Workspace, task: Task, result: Result) -> str:
    tail = result.tail
    if advice := on_denials(workspace, task, tail):
        return advice
    if result.cause is Cause.EXIT_STATUS and task.metric in result.output.numbers:
        return (
            f"It printed {task.metric}, but a non-zero exit is a crash, whatever was printed. If it exits so because "
            "the score is not perfect, as test runners do, make it exit with 0, or end the command with `|| true`. "
            "Put what must always hold in `check` or `require`."
        )
    if result.cause is Cause.REQUIRE:
        return "The code must meet `require` as it is. Fix the code, or loosen that condition in program.md."
    is_unread = result.cause in (Cause.NO_SCORE, Cause.NOT_FINITE) and task.metric not in result.output.numbers
    if is_unread and (ways := ways_to_read(task.metric, result.output.text)):
        lines = [f"{as_key('pattern', way.pattern)}  # reads {way.found.text}" for way in ways]
        return "\n  ".join([f"{task.metric} does appear in its output. To read it, add to program.md:", *lines])
    if names := missed(workspace, task, tail):
        if is_built(workspace, names[0]):
            return f"A run needs {names[0]}, which is built from the code. Give `build` the command that makes it."
        fix = "Name" if is_named_like_keys(names[0]) else "`git add` it, or name"
        return f"A run sees only tracked files, and {names[0]} is not one. {fix} it under `link`."
    withheld = os.environ.keys() - without_secrets(os.environ).keys() - task.env.keys()
    if wanted := sorted(withheld.intersection(re.findall(r"\w+", tail))):
        return f"{wanted[0]} seems to be a secret, so runs do not get it. To pass it on, name it under `env`."
    for path in submodules(workspace.git):
        if not any((workspace.top / path).glob("*")):
            return f"The submodule {path} is empty. Fetch it with `git submodule update --init`."
    is_upstream = task.metric == upstream.METRIC and upstream.is_checkout(workspace.root)
    if is_upstream and read(workspace.root / PROGRAM).keys is None:
        if result.cause is Cause.NO_SCORE:
            return f"This fork seems to have a metric of its own. {upstream.POINTER}."
        if "FileNotFoundError" in tail:
            return f"If the data is not prepared yet, run `{task.run.replace('train.py', 'prepare.py')}` first."
    if re.search(r"\bpython: (command )?not found", tail):
        return "There is no `python` on PATH. Write `python3`, or make a .venv here."
    return f"Check `run` and `metric`, try `{task.run}` by hand, and run this again."
