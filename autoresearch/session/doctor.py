"""Check everything that a night needs, and give the fix for whatever is missing."""

import platform
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path

from autoresearch.agents.agent import Agent
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history.values import Task
from autoresearch.lab import machine
from autoresearch.lab.environment import unprotected
from autoresearch.process.sandbox import landlock_version
from autoresearch.process.secrets import redact
from autoresearch.program.program import Flags, load
from autoresearch.record.checkout import working_tree
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.session.bench import Bench, edit_alone
from autoresearch.session.checks import Checks
from autoresearch.session.evaluator import Finding, try_evaluator

TRIAL_FILE, TRIAL_TEXT = "trial.py", "ANSWER = 41  # tune: 1..99\n"
TRIAL_PROMPT = f"The file {TRIAL_FILE} holds this line:\n\n{TRIAL_TEXT}\nChange 41 to 42 in it, and stop.\n"


async def examine(
    folder: Path, flags: Flags, doing: Callable[[str], None], *, edit: bool, quick: bool, full: bool
) -> AsyncIterator[Finding]:
    try:
        workspace = Workspace.find(folder)
        program = load(workspace.root / PROGRAM, flags)
    except SetupError as error:
        yield Finding("program", "failed", str(error))
        return
    settings, task = program.settings, program.settings.task
    checks = Checks(workspace, settings, task)
    yield Finding("program", "ok", f"{task.direction} {task.metric}, and log it in {task.results}")
    yield (git := await _check("git", checks.git))
    if git.state == "failed":
        return
    yield (disk := await _check("disk", checks.disk))
    yield _device()
    yield (confinement := _confinement(task))
    with workspace.lock():
        yield (data := await _check("data", lambda: _data(workspace, task, doing)))
        yield (agent := await _check("agent", lambda: checks.roster.names))
        if agent.state == "ok":
            yield await _check("search", lambda: " ".join(checks.search(program)) or f"system {settings.system.name}")
            for member in checks.roster.members if edit else ():
                yield await _check("edit", partial(_tiny_edit, workspace, task, member.agent))
        if not quick and "failed" not in (disk.state, data.state, confinement.state):
            bench = Bench(workspace, task, working_tree(workspace, task), doing)
            async for finding in try_evaluator(bench, settings, full=full):
                yield finding


async def _check(subject: str, test: Callable[[], str | Awaitable[str]]) -> Finding:
    try:
        text = test()
        return Finding(subject, "ok", text if isinstance(text, str) else await text)
    except (AutoresearchError, OSError) as error:
        return Finding(subject, "failed", redact(str(error)))


def _device() -> Finding:
    if cards := machine.gpus():
        return Finding("device", "ok", "; ".join(card.rpartition(",")[0] for card in cards))
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return Finding("device", "ok", "Apple silicon")
    return Finding("device", "warning", "no NVIDIA GPU found, so runs use the CPU. If you have one, mend `nvidia-smi`.")


def _confinement(task: Task) -> Finding:
    try:
        gap = unprotected(task)
    except SetupError as error:
        return Finding("confinement", "failed", str(error))
    return Finding("confinement", "warning" if gap else "ok", gap or f"Landlock, version {landlock_version()}")


async def _data(workspace: Workspace, task: Task, doing: Callable[[str], None]) -> str:
    if not machine.setup_command(workspace, task):
        return "program.md has no `setup`"
    return await machine.run_setup(workspace, task, workspace.state / "setup.log", doing) or "`setup` passed"


async def _tiny_edit(workspace: Workspace, task: Task, agent: Agent) -> str:
    reply, text = await edit_alone(workspace, task, agent, TRIAL_FILE, TRIAL_TEXT, TRIAL_PROMPT)
    if reply.failure or text in (TRIAL_TEXT, ""):
        cause = reply.failure.message if reply.failure else f"its output is in {workspace.state / 'agent.log'}"
        raise SetupError(f"{agent.options.label} made no edit: {cause}")
    cost = "its cost is unknown" if reply.usage.cost is None else f"it cost ${reply.usage.cost:.4f}"
    return f"{agent.options.label} edited a trial file; {cost}"
