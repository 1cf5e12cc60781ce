"""Check everything that a night needs, and give the fix for whatever is missing."""

import platform
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path

from autoresearch.commands.check_evaluator import Finding, try_evaluator
from autoresearch.commands.login import Logins, tiny_edit
from autoresearch.commands.notify.sender import deliver
from autoresearch.commands.speed import measure_speed
from autoresearch.commands.standalone_jobs import StandaloneJobs
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history.values import Task
from autoresearch.lab.confinement import unisolated, unprotected
from autoresearch.lab.setup import run_setup, setup_command
from autoresearch.process import gpus
from autoresearch.process.sandbox import landlock_version
from autoresearch.process.secrets import redact
from autoresearch.program.program import Flags, load
from autoresearch.record.observer import Observer
from autoresearch.record.uncommitted import working_tree
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.session.preflight import Preflight


async def examine(
    folder: Path, flags: Flags, observer: Observer, *, edit: bool, quick: bool, full: bool
) -> AsyncIterator[Finding]:
    try:
        workspace = Workspace.find(folder)
        program = load(workspace.root / PROGRAM, flags)
    except SetupError as error:
        yield Finding("program", "failed", str(error))
        return
    settings = program.settings
    task = settings.task
    checks = Preflight(workspace, settings, task)
    yield Finding("program", "ok", f"{task.direction} {task.metric}, and log it in {task.results}")
    git = await _check("git", checks.git)
    yield git
    if git.state == "failed":
        return
    disk = await _check("disk", checks.disk)
    yield disk
    yield _device()
    if task.try_first:
        yield await _check("patches", lambda: f"{len(checks.patches)} in {task.try_first}/")
    confinement = _confinement(workspace, task)
    yield confinement
    if settings.notify:
        yield _notify(workspace, settings.notify)
    with workspace.lock():
        findings = [await _check("agent", lambda: " ".join([f"{checks.pool.names}.", *checks.payers]))]
        yield findings[0]
        if findings[0].state == "ok":
            yield await _check("search", lambda: " ".join(checks.search(program)) or f"system {settings.system.name}")
            if edit:
                for member in checks.pool.members:
                    findings.append(await _check("edit", partial(tiny_edit, workspace, task, member.agent)))
                    yield findings[-1]
        if "failed" in (disk.state, confinement.state):
            return

        async def before_download() -> None:
            if any(finding.state != "ok" for finding in findings):
                raise SetupError("it is not downloaded until the agent works")
            if not edit:
                await Logins(workspace, task, checks.pool, observer).before_download()

        data = await _check("data", lambda: _data(workspace, task, observer, before_download))
        yield data
        if not quick and data.state != "failed":
            jobs = StandaloneJobs(workspace, task, working_tree(workspace, task), observer)
            async for finding in try_evaluator(jobs, settings, full=full):
                yield finding


async def examine_speed(folder: Path, observer: Observer) -> AsyncIterator[Finding]:
    """Measure the speed of the nanoGPT task on this machine, and yield the findings. This needs no agent."""
    workspace = Workspace.find(folder)
    settings = load(workspace.root / PROGRAM, {}).settings
    task = settings.task
    if not task.has_referee:
        raise SetupError("--speed measures the nanoGPT task, and this is another. `autoresearch doctor` times any run.")
    git = await _check("git", Preflight(workspace, settings, task).git)
    if git.state == "failed":
        yield git
        return
    yield _device()
    with workspace.lock():
        data = await _check("data", lambda: _data(workspace, task, observer, None))
        yield data
        if data.state != "failed":
            jobs = StandaloneJobs(workspace, task, working_tree(workspace, task), observer)
            async for finding in measure_speed(jobs, data.text, settings.overlap):
                yield finding


async def _check(subject: str, test: Callable[[], str | Awaitable[str]]) -> Finding:
    try:
        text = test()
        return Finding(subject, "ok", text if isinstance(text, str) else await text)
    except (AutoresearchError, OSError) as error:
        return Finding(subject, "failed", redact(str(error)))


def _device() -> Finding:
    """Report which device this machine has.

    Only `setup` can say whether the task can use it, since the runner does not know what the task needs.
    """
    try:
        cards = gpus.list_cards()
    except gpus.DriverError as error:
        return Finding("device", "warning", f"{error}. If there is a card, reboot, or install the driver again.")
    if cards:
        return Finding("device", "ok", f"the driver lists {'; '.join(map(str, cards))}")
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return Finding("device", "ok", "Apple silicon")
    return Finding("device", "warning", "no GPU found, so runs use the CPU. If you have one, install its driver.")


def _confinement(workspace: Workspace, task: Task) -> Finding:
    try:
        gap = unprotected(workspace, task) or unisolated(workspace, task)
    except SetupError as error:
        return Finding("confinement", "failed", str(error))
    return Finding("confinement", "warning" if gap else "ok", gap or f"Landlock, version {landlock_version()}")


def _notify(workspace: Workspace, targets: list[str]) -> Finding:
    message = f"{workspace.root.name}: this is a test, from `autoresearch doctor`."
    troubles = [trouble for target in targets if (trouble := deliver(target, message, workspace.root))]
    return Finding("notify", "warning" if troubles else "ok", redact("; ".join(troubles)) or "a test was sent")


async def _data(
    workspace: Workspace, task: Task, observer: Observer, before_download: Callable[[], Awaitable[None]] | None
) -> str:
    if not setup_command(workspace, task):
        return "program.md has no `setup`"
    line = await run_setup(workspace, task, observer, before_download)
    return line or "`setup` passed"
