"""Where a command of the task runs."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from autoresearch.history.values import Task
from autoresearch.lab.confinement import confine_setting, is_confined, is_isolated
from autoresearch.lab.environment import locate_writable, task_environment, with_interpreter_quoted
from autoresearch.lab.job import Job
from autoresearch.lab.output import Source
from autoresearch.process.child import Command, Exit, execute, shell
from autoresearch.process.sandbox import CONFINE_VARIABLE, Sandbox
from autoresearch.record.artifacts import collect
from autoresearch.record.drafts import editable_files
from autoresearch.record.scratch import NO_GPU, Scratch
from autoresearch.record.workspace import Workspace

OutputListener = Callable[[str, Source], None]


@dataclass(frozen=True)
class Outcome:
    """How a command ended, and what it did to its copy."""

    exit: Exit
    rewritten: list[str]  # frozen files whose content the command changed
    has_vanished: bool = False  # someone deleted its copy
    was_confined: bool = False


class Executor(Protocol):
    """Somewhere that commands run."""

    async def execute(self, job: Job, on_line: OutputListener) -> Outcome: ...


class LocalExecutor:
    """Runs commands on this machine, each confined to a fresh copy."""

    def __init__(self, workspace: Workspace, task: Task, scratch: Scratch) -> None:
        self._workspace = workspace
        self._task = task
        self._scratch = scratch
        self._editable = editable_files(workspace.git, workspace, task)
        self._writable = locate_writable(task.writable, workspace.root)

    async def execute(self, job: Job, on_line: OutputListener) -> Outcome:
        workspace = self._workspace
        task = self._task
        async with self._scratch.copy(job.commit) as copy:
            for path in self._editable:  # the copy was made ahead; a shared build cache must not think these old
                with suppress(OSError):
                    os.utime(copy.top / path, follow_symlinks=False)
            env = task_environment(task, copy.root) | {"AUTORESEARCH_SEED": str(job.seed), **job.env}
            env[CONFINE_VARIABLE] = confine_setting(workspace, task)
            sandbox = None
            if is_confined(workspace, task):
                writable = [copy.top, copy.temporary, *self._writable]
                linked = [workspace.root / name for name in task.link]
                isolated = is_isolated(workspace, copy.root)
                sandbox = Sandbox(writable, hidden=workspace.private_paths, readable=linked, isolated=isolated)
            command = Command(
                shell(with_interpreter_quoted(job.kind.command(task) or "")),
                copy.root,
                copy.environment(env if job.kind.uses_the_gpu else env | NO_GPU),
                timeout=job.timeout,
                sandbox=sandbox,
                low_priority=job.low_priority,
            )
            exit = await execute(command, lambda line: on_line(line, "stdout"), lambda line: on_line(line, "stderr"))
            if not copy.is_whole:
                return Outcome(exit, [], has_vanished=True)
            rewritten = copy.git.paths("ls-files", "--modified", "--", *workspace.frozen(task))
            if job.artifacts and exit.ok:
                await asyncio.to_thread(collect, copy.root, task.artifacts, job.artifacts)
            return Outcome(exit, rewritten, was_confined=sandbox is not None)
