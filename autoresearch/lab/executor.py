"""Where a command of the task runs."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol, Self

from autoresearch.history.values import Task
from autoresearch.lab import score_file
from autoresearch.lab.builds import Build, Builds
from autoresearch.lab.confinement import confine_setting, is_confined, is_isolated
from autoresearch.lab.environment import locate_writable, task_environment, with_interpreter_quoted
from autoresearch.lab.job import Job, JobKind
from autoresearch.lab.output import OutputListener
from autoresearch.lab.standby import Standby, can_stand_by
from autoresearch.process import child
from autoresearch.process.child import Child, Command, Exit, shell
from autoresearch.process.sandbox import CONFINE_VARIABLE, Sandbox
from autoresearch.process.threads import aside
from autoresearch.record.artifacts import collect
from autoresearch.record.drafts import editable_files
from autoresearch.record.inventory import take_inventory
from autoresearch.record.scratch import NO_GPU, Copy, Scratch
from autoresearch.record.workspace import Workspace

USUAL_BUILD_TIMEOUT = 600.0
SLOWEST_BUILD = 5  # times the first, whose cache may have been warm


@dataclass(frozen=True)
class Outcome:
    """How a command ended, and what it did to its copy."""

    exit: Exit
    rewritten: list[str]  # frozen files whose content the command changed
    has_vanished: bool = False  # someone deleted its copy
    was_confined: bool = False
    timeout: float | None = None  # if it was not the job's own
    is_of_the_build: bool = False  # which failed, so that the job's own command never ran
    build_seconds: float = 0.0


class Executor(Protocol):
    """Somewhere that commands run."""

    async def execute(self, job: Job, on_output: OutputListener) -> Outcome: ...


class LocalExecutor:
    """Runs commands on this machine, each confined to a copy that is fresh but for its build."""

    def __init__(self, workspace: Workspace, task: Task, scratch: Scratch) -> None:
        self.builds = Builds(scratch)
        self._workspace = workspace
        self._task = task
        self._scratch = scratch
        self._editable = editable_files(workspace.git, workspace, task)
        self._writable = locate_writable(task.writable, workspace.root)
        self._build_timeout: float | None = None  # the first has none
        self._standbys: list[Standby] = []
        self._can_stand_by = can_stand_by(task, workspace.root, self._editable)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for standby in self._standbys:
            await child.end(standby.child)
        await self.builds.close()

    async def execute(self, job: Job, on_output: OutputListener) -> Outcome:
        if not self._task.build:
            return await self._in_a_fresh_copy(job, on_output)
        began = time.monotonic()
        tree = await aside(self.builds.tree_of, job.commit)
        if self.builds.needs_no_copy(tree):
            return await self._in_a_fresh_copy(job, on_output)
        build = await self.builds.take(tree) or await self._build(job, tree, on_output)
        if isinstance(build, Outcome):
            return build
        build_seconds = time.monotonic() - began
        try:
            if job.kind is JobKind.BUILD:
                return Outcome(Exit(0), [])
            return replace(await self._in(build.copy, job, on_output), build_seconds=build_seconds)
        finally:
            self.builds.keep(build)

    async def _build(self, job: Job, tree: str, on_output: OutputListener) -> Build | Outcome:
        """The outcome, if it fails."""
        copy = await self._scratch.take()
        build = None
        try:
            await self._check_out(copy, tree)
            before = await aside(take_inventory, copy.top)
            began = time.monotonic()
            timeout = self._build_timeout
            step = replace(job, kind=JobKind.BUILD, seed=1, timeout=timeout, env={}, artifacts=None)
            outcome = await self._in(copy, step, lambda text, _: on_output(text, "build"))
            if not outcome.exit.ok or outcome.has_vanished:
                return replace(outcome, timeout=timeout, is_of_the_build=True)
            least = self._task.timeout or USUAL_BUILD_TIMEOUT
            self._build_timeout = timeout or max(least, SLOWEST_BUILD * (time.monotonic() - began))
            build = await aside(Build.of, tree, copy, before)
            return build
        finally:
            if not build:
                self._scratch.give_back(copy)

    async def _in_a_fresh_copy(self, job: Job, on_output: OutputListener) -> Outcome:
        if job.kind is JobKind.BUILD:
            return Outcome(Exit(0), [])
        standby = await self._take_standby(job)
        copy = standby.copy if standby else await self._scratch.take()
        try:
            await self._check_out(copy, job.commit)
            if not standby:
                return await self._in(copy, job, on_output)
            standby.release(_variables(job), on_output)
            return await self._see_out(standby.child, copy, job)
        finally:
            if standby:
                await child.end(standby.child)
            self._scratch.give_back(copy)

    async def _check_out(self, copy: Copy, commit: str) -> None:
        def touch() -> None:  # the copy was made ahead, and a shared build cache must not think these old
            for path in self._editable:
                with suppress(OSError):
                    os.utime(copy.top / path, follow_symlinks=False)

        await self._scratch.check_out(copy, commit)
        await aside(touch)

    async def _in(self, copy: Copy, job: Job, on_output: OutputListener) -> Outcome:
        variables = _variables(job) if job.kind.sees_the_gpu else _variables(job) | NO_GPU
        name = self._task.score_file if job.kind.is_scored or job.kind is JobKind.TRIAL else None
        if name:
            score_file.clear(copy, name)
        running = await self._start(job.kind.command(self._task) or "", copy, variables, job.low_priority, on_output)
        outcome = await self._see_out(running, copy, job)
        if name and (text := await aside(score_file.read, copy, name)) is not None:
            await aside(on_output, text, "file")
        own = str(self._workspace.prefix / (self._task.score_file or ""))
        return replace(outcome, rewritten=[path for path in outcome.rewritten if path != own])

    async def _start(
        self, line: str, copy: Copy, variables: Mapping[str, str], low_priority: bool, on_output: OutputListener
    ) -> Child:
        workspace = self._workspace
        task = self._task
        env = task_environment(task, copy.root) | {**variables, CONFINE_VARIABLE: confine_setting(workspace, task)}
        sandbox = None
        if is_confined(workspace, task):
            writable = [copy.top, copy.temporary, *self._writable]
            linked = [workspace.root / name for name in task.link]
            isolated = is_isolated(workspace, copy.root)
            sandbox = Sandbox(writable, hidden=workspace.private_paths, readable=linked, isolated=isolated)
        argv = shell(with_interpreter_quoted(line))
        command = Command(argv, copy.root, copy.environment(env), sandbox=sandbox, low_priority=low_priority)
        return await child.start(
            command, lambda text: on_output(text, "stdout"), lambda text: on_output(text, "stderr")
        )

    async def _see_out(self, running: Child, copy: Copy, job: Job) -> Outcome:
        workspace = self._workspace
        try:
            self._scratch.restock()
            if job.kind is JobKind.RUN and job.may_start_the_next and self._can_stand_by:
                await self._add_standby(job.device_env)
        except BaseException:
            await child.end(running)
            raise
        exit = await child.finish(running, job.timeout)
        if not copy.is_whole:
            return Outcome(exit, [], has_vanished=True)
        rewritten = await aside(copy.git.paths, "ls-files", "--modified", "--", *workspace.frozen(self._task))
        if job.artifacts and exit.ok:
            await aside(collect, copy.root, self._task.artifacts, job.artifacts)
        return Outcome(exit, rewritten, was_confined=is_confined(workspace, self._task))

    async def _add_standby(self, device_env: Mapping[str, str]) -> None:
        if any(standby.device_env == device_env for standby in self._standbys):
            return
        standby = Standby(await self._scratch.take(), device_env)
        standby.child = await self._start(standby.command(self._task), standby.copy, device_env, False, standby.hear)
        self._standbys.append(standby)

    async def _take_standby(self, job: Job) -> Standby | None:
        fitting = [standby for standby in self._standbys if standby.device_env == job.device_env]
        if job.kind is not JobKind.RUN or not fitting:
            return None
        standby = fitting[0]
        self._standbys.remove(standby)
        is_ready = False
        try:
            is_ready = await standby.is_ready()
        finally:
            if not is_ready:
                await child.end(standby.child)
                self._scratch.give_back(standby.copy)
        self._can_stand_by = is_ready
        return standby if is_ready else None


def _variables(job: Job) -> dict[str, str]:
    return {"AUTORESEARCH_SEED": str(job.seed), **job.device_env, **job.env}
