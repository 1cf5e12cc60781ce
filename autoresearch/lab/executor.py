"""The `Executor` protocol, and the executor that builds and runs the task's commands on this machine."""

import asyncio
import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol, Self

from autoresearch.history.values import Task
from autoresearch.lab import builds, instructions, score_file
from autoresearch.lab.builds import Build, Builds
from autoresearch.lab.confinement import confine_setting, is_confined, is_isolated, unisolated
from autoresearch.lab.environment import (
    EXPERIMENT_VARIABLE,
    TAG_VARIABLE,
    WORKSPACE_VARIABLE,
    locate_writable,
    task_environment,
    tensorboard_folder,
    with_interpreter_quoted,
)
from autoresearch.lab.job import Job, JobKind
from autoresearch.lab.prestart import NextRun, Standbys
from autoresearch.lab.privacy import Privacy, without_logins
from autoresearch.lab.referee import only_compiles_ahead, why_no_early_start
from autoresearch.process import child, cuda
from autoresearch.process.child import Child, Command, Exit, shell
from autoresearch.process.handover import HANDOVER_VARIABLE, STANDBY_FLAG
from autoresearch.process.sandbox import CONFINE_VARIABLE
from autoresearch.process.setup_protocol import FINGERPRINT_VARIABLE
from autoresearch.process.threads import in_thread
from autoresearch.record.artifacts import collect, collect_events
from autoresearch.record.drafts import editable_files
from autoresearch.record.git import GitError
from autoresearch.record.inventory import delete_folder, take_inventory
from autoresearch.record.scratch import NO_GPU, Copy, Scratch
from autoresearch.record.workspace import Workspace
from autoresearch.scores.output import OutputListener

USUAL_BUILD_TIMEOUT = 600.0
SLOWEST_BUILD = 5  # a build may take this many times as long as the first, whose cache may have been warm


@dataclass(frozen=True)
class Outcome:
    """How a command ended, and what it did to its copy."""

    exit: Exit
    rewritten: list[str]  # frozen files whose content the command changed
    has_vanished: bool = False  # someone deleted its copy
    was_confined: bool = False
    timeout: float | None = None  # the timeout that applied, if it was not the job's own
    is_of_the_build: bool = False  # the build failed, so the job's own command never ran
    build_seconds: float = 0.0
    instructions: int | None = None


class Executor(Protocol):
    """Something that runs a job's command, on this machine or on another."""

    async def execute(self, job: Job, on_output: OutputListener) -> Outcome: ...


class LocalExecutor:
    """An executor for this machine. Each command is confined to a copy that is fresh except for its build."""

    def __init__(self, workspace: Workspace, task: Task, scratch: Scratch, setup_line: str = "") -> None:
        self.builds = Builds(scratch)
        self.standbys = Standbys(scratch, self._start_a_standby, self._check_out)
        self._workspace = workspace
        self._task = task
        self._scratch = scratch
        self._editable = editable_files(workspace.git, workspace, task)
        self._writable = locate_writable(task.writable, workspace.root)
        self._privacy = Privacy(workspace, task)
        self._build_timeout: float | None = None  # the first build has no timeout
        self._builds_go_on: bool | None = (
            None  # whether `build` works on top of an earlier one; None until that is known
        )
        self._can_stand_by = not why_no_early_start(task, self._editable)
        self._only_compiles_ahead = only_compiles_ahead(task)
        self._fingerprint = {FINGERPRINT_VARIABLE: setup_line} if setup_line else {}
        self._unshared: list[Mapping[str, str]] = []  # the variables of the cards that take one process at a time

    async def __aenter__(self) -> Self:
        await in_thread(cuda.start_driver)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.standbys.close()
        await self.builds.close()

    def plan_for(
        self,
        code_in_use: Callable[[], Collection[str]] = tuple,
        trusted_code: Callable[[], Sequence[str]] | None = None,
        next_run: Callable[[], NextRun | None] | None = None,
    ) -> None:
        """Set the callbacks that say which builds to keep, which may be built on, and which run may come next."""
        self.builds.wanted = code_in_use
        self.builds.trusted = trusted_code or self.builds.trusted
        self.standbys.guess = next_run

    async def try_the_cards(self, device_envs: list[Mapping[str, str]]) -> list[str]:
        """Test isolation and GPU sharing while the cards are still idle, and return notes on what does not work."""
        notes = [await in_thread(unisolated, self._workspace, self._task)]
        if self._can_stand_by or self._only_compiles_ahead:
            env = task_environment(self._task, self._workspace.root)
            obstacles = await asyncio.gather(
                *(in_thread(cuda.sharing_obstacle, env | dict(each)) for each in device_envs)
            )
            self._unshared = [each for each, obstacle in zip(device_envs, obstacles, strict=True) if obstacle]
            notes += [
                f"A second process cannot use the card ({obstacle}), as in exclusive mode. So nothing is compiled "
                "or set up ahead, and the card waits for both. `nvidia-smi -c DEFAULT` would allow it."
                for obstacle in set(filter(None, obstacles))
            ]
        return list(filter(None, notes))

    async def execute(self, job: Job, on_output: OutputListener) -> Outcome:
        if job.kind is JobKind.BUILD and self._only_compiles_ahead and job.device_env in self._unshared:
            return Outcome(Exit(0), [])
        if not self._task.build or self._only_compiles_ahead:
            return await self._in_a_fresh_copy(job, on_output)
        began = time.monotonic()
        tree = await in_thread(self.builds.tree_of, job.commit)
        if self.builds.needs_no_copy(tree):
            return Outcome(Exit(0), []) if job.kind is JobKind.BUILD else await self._in_a_fresh_copy(job, on_output)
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
        """Build a tree and return the build, or the command's outcome if it fails.

        Where possible it builds incrementally on the best's build, but never on a candidate's.
        """
        failure = None
        for trusted in await in_thread(self.builds.trusted_trees) if self._builds_go_on is not False else []:
            paths = await in_thread(builds.files_to_touch, self._workspace.git, trusted, tree)
            earlier = paths and (await self.builds.take(trusted) or await self._build_anew(job, trusted, on_output))
            if not paths or not isinstance(earlier, Build):
                continue
            copy = await self.builds.duplicate(earlier, tree, paths)
            build = await self._build_in(copy, job, tree, on_output, earlier.products)
            if isinstance(build, Build) and build.has_new_products:
                self._builds_go_on = True
                return build
            if isinstance(build, Build):  # the command has not noticed the edit
                self.builds.discard(build.copy)
            elif self._builds_go_on:
                return build
            else:
                failure = build
            break
        build = await self._build_anew(job, tree, on_output)
        if failure and isinstance(build, Build):  # as `mkdir build` fails the second time
            self._builds_go_on = False
        return build

    async def _build_anew(self, job: Job, tree: str, on_output: OutputListener) -> Build | Outcome:
        copy = await self._scratch.take()
        try:
            await self._check_out(copy, tree)
        except BaseException:
            self._scratch.give_back(copy)
            raise
        return await self._build_in(self.builds.put_in_place(copy), job, tree, on_output, set())

    async def _build_in(
        self, copy: Copy, job: Job, tree: str, on_output: OutputListener, earlier_products: set[str]
    ) -> Build | Outcome:
        build = None
        try:
            before = await in_thread(take_inventory, copy.top)
            began = time.monotonic()
            timeout = self._build_timeout
            step = replace(job, kind=JobKind.BUILD, seed=1, timeout=timeout, env={}, artifacts=None)
            step = replace(step, counts_instructions=False)
            outcome = await self._in(copy, step, lambda text, _: on_output(text, "build"))
            if not outcome.exit.ok or outcome.has_vanished:
                return replace(outcome, timeout=timeout, is_of_the_build=True)
            least = self._task.timeout or USUAL_BUILD_TIMEOUT
            self._build_timeout = timeout or max(least, SLOWEST_BUILD * (time.monotonic() - began))
            build = await in_thread(Build.of, tree, copy, before, earlier_products)
            return build
        finally:
            if not build:
                self.builds.discard(copy)

    async def _in_a_fresh_copy(self, job: Job, on_output: OutputListener) -> Outcome:
        standby = None
        if job.kind is JobKind.RUN and self._can_stand_by:
            standby = await self.standbys.take(job.device_env, NextRun(job.commit, job.seed))
        copy = standby.copy if standby else await self._scratch.take()
        try:
            if standby:
                standby.give_turn(self._variables(job), on_output)
                return await self._see_out(standby.child, copy, job)
            await self._check_out(copy, job.commit)
            return await self._in(copy, job, on_output)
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
        await in_thread(touch)

    async def _in(self, copy: Copy, job: Job, on_output: OutputListener) -> Outcome:
        variables = self._variables(job) if job.kind.sees_the_gpu else self._variables(job) | NO_GPU
        if job.kind.holds_a_device:
            await self.standbys.clear_the_device(job.device_env)
        if self._works_ahead_beside(job):
            variables[HANDOVER_VARIABLE] = str(copy.temporary)
        name = self._task.score_file if job.kind.is_scored or job.kind is JobKind.TRIAL else None
        if name:
            score_file.clear(copy, name)
        argv = shell(with_interpreter_quoted(job.kind.command(self._task) or ""))
        if job.counts_instructions:
            argv = await in_thread(instructions.counted, argv, copy.temporary)
            variables.setdefault("PYTHONHASHSEED", os.environ.get("PYTHONHASHSEED", str(job.seed % 2**32)))
        running = await self._start(argv, copy, variables, job.low_priority, on_output)
        outcome = await self._see_out(running, copy, job)
        if job.counts_instructions:
            outcome = replace(outcome, instructions=await in_thread(instructions.total, copy.temporary))
        if name and (text := await in_thread(score_file.read, copy, name)) is not None:
            await in_thread(on_output, text, "file")
        own = str(self._workspace.prefix / (self._task.score_file or ""))
        return replace(outcome, rewritten=[path for path in outcome.rewritten if path != own])

    async def _start(
        self, argv: list[str], copy: Copy, variables: Mapping[str, str], low_priority: bool, on_output: OutputListener
    ) -> Child:
        workspace = self._workspace
        task = self._task
        env = task_environment(task, copy.root, variables) | {**self._fingerprint, **variables}
        env[CONFINE_VARIABLE] = confine_setting(workspace, task)
        sandbox = None
        if is_confined(workspace, task):
            sandbox = self._privacy.for_a_job([copy.top, copy.temporary, *self._writable])
            if is_isolated(workspace, self._task):
                sandbox = replace(sandbox, isolated=True)
            env |= without_logins(sandbox)
        command = Command(
            argv,
            copy.root,
            copy.environment(env),
            sandbox=sandbox,
            low_priority=low_priority,
            writes_to=[copy.top, *self._writable],
        )
        return await child.start(
            command, lambda text: on_output(text, "stdout"), lambda text: on_output(text, "stderr")
        )

    async def _see_out(self, running: Child, copy: Copy, job: Job) -> Outcome:
        workspace = self._workspace
        exit = await self._finish(running, copy, job)
        if not copy.is_whole:
            return Outcome(exit, [], has_vanished=True)
        if exit.out_of_disk:  # at once, since the journal is written next
            await in_thread(delete_folder, copy.top.parent)
            return Outcome(exit, [])
        rewritten = await in_thread(copy.git.paths, "ls-files", "--modified", "--", *workspace.frozen(self._task))
        if job.kind.holds_a_device and (folder := tensorboard_folder(self._task, self._variables(job))):
            with suppress(OSError):  # the score is worth more than its curves
                await in_thread(collect_events, copy.top, folder)
        if job.artifacts and exit.ok:
            await in_thread(collect, copy.root, self._task.artifacts, job.artifacts)
        return Outcome(exit, rewritten, was_confined=is_confined(workspace, self._task))

    async def _finish(self, running: Child, copy: Copy, job: Job) -> Exit:
        has_ended = asyncio.Event()
        ahead = None
        if self._works_ahead_beside(job):
            may_share = job.device_env not in self._unshared
            ahead = asyncio.create_task(self.standbys.work_beside(copy, job.device_env, may_share, has_ended))
        try:
            self._scratch.restock()
            return await child.finish(running, job.timeout)
        except BaseException:
            await child.end(running)
            raise
        finally:
            has_ended.set()
            if ahead:
                with suppress(GitError, OSError):  # without a standby, the next run starts in the usual way
                    await ahead

    def _works_ahead_beside(self, job: Job) -> bool:
        return job.kind is JobKind.RUN and job.may_start_the_next and self._can_stand_by

    async def _start_a_standby(self, copy: Copy, variables: Mapping[str, str], on_output: OutputListener) -> Child:
        argv = shell(with_interpreter_quoted(f"{self._task.run} {STANDBY_FLAG}"))
        return await self._start(argv, copy, variables, False, on_output)

    def _variables(self, job: Job) -> dict[str, str]:
        names = {
            TAG_VARIABLE: job.tag,
            EXPERIMENT_VARIABLE: job.experiment,
            WORKSPACE_VARIABLE: str(self._workspace.root),
        }
        return {"AUTORESEARCH_SEED": str(job.seed), **names, **job.device_env, **job.env}
