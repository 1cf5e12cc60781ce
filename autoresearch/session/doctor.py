"""Check everything that a night needs, and give the fix for whatever is missing."""

import functools
import platform
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.lab import machine
from autoresearch.lab.environment import unprotected
from autoresearch.process.sandbox import landlock_version
from autoresearch.process.secrets import redact
from autoresearch.program.program import Flags, load
from autoresearch.record.checkout import working_tree
from autoresearch.record.git import Entry
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.session.bench import Bench, Finding
from autoresearch.session.checks import Checks
from autoresearch.session.evaluator import try_evaluator
from autoresearch.session.roster import Member

TRIAL_FILE, TRIAL_TEXT = "trial.py", "ANSWER = 41  # tune: 1..99\n"
TRIAL_PROMPT = f"The file {TRIAL_FILE} holds this line:\n\n{TRIAL_TEXT}\nChange 41 to 42 in it, and stop.\n"


async def examine(
    folder: Path,
    flags: Flags,
    try_edit: bool,
    depth: Literal["quick", "usual", "full"],
    tell: Callable[[Finding], None],
    doing: Callable[[str], None],
) -> None:
    async def check(subject: str, test: Callable[[], str | Awaitable[str]]) -> bool:
        try:
            text = test()
            tell(Finding(subject, "ok", text if isinstance(text, str) else await text))
        except (AutoresearchError, OSError) as error:
            tell(Finding(subject, "failed", redact(str(error))))
            return False
        return True

    try:
        workspace = Workspace.find(folder)
        program = load(workspace.root / PROGRAM, flags)
    except SetupError as error:
        return tell(Finding("program", "failed", str(error)))
    settings, task = program.settings, program.settings.task
    tell(Finding("program", "ok", f"{task.direction} {task.metric}, and log it in {task.results}"))
    checks = Checks(workspace, settings, task)
    if not await check("git", checks.git):
        return None
    has_room = await check("disk", checks.disk)
    tell(_device())
    tell(confinement := _confinement(checks))
    with workspace.lock():
        has_data = await check("data", lambda: _data(checks, doing))
        bench = Bench(workspace, task, working_tree(workspace, task), doing)
        if await check("agent", lambda: checks.roster[1]):
            await check("search", lambda: " ".join(checks.search(program)) or f"system {settings.system.name}")
            for member in checks.roster[0].members if try_edit else ():
                await check("edit", functools.partial(_tiny_edit, member, bench))
        if has_room and has_data and confinement.state != "failed" and depth != "quick":
            async for finding in try_evaluator(bench, settings, full=depth == "full"):
                tell(finding)
    return None


def _device() -> Finding:
    if cards := machine.gpus():
        return Finding("device", "ok", "; ".join(card.rpartition(",")[0] for card in cards))
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return Finding("device", "ok", "Apple silicon")
    return Finding("device", "warning", "no NVIDIA GPU found, so runs use the CPU. If you have one, mend `nvidia-smi`.")


def _confinement(checks: Checks) -> Finding:
    try:
        gap = unprotected(checks.task)
    except SetupError as error:
        return Finding("confinement", "failed", str(error))
    return Finding("confinement", "warning" if gap else "ok", gap or f"Landlock, version {landlock_version()}")


async def _data(checks: Checks, doing: Callable[[str], None]) -> str:
    if not machine.setup_command(checks.workspace, checks.task):
        return "program.md has no `setup`"
    line = await machine.run_setup(checks.workspace, checks.task, checks.workspace.state / "setup.log", doing)
    return line or "`setup` passed"


async def _tiny_edit(member: Member, bench: Bench) -> str:
    """One real turn, in a copy that holds only the trial file."""
    agent, workspace, git = member.agent, bench.workspace, bench.workspace.git
    blob = git("hash-object", "-w", "--stdin", stdin=TRIAL_TEXT.encode())
    tree = git.tree_with("--empty", [Entry(str(workspace.prefix / TRIAL_FILE), "100644", blob)])
    bench = replace(bench, tree=tree, task=bench.task.model_copy(update={"edit": [TRIAL_FILE]}))
    async with bench.copy() as copy:
        reply = await bench.turn(agent, copy, TRIAL_PROMPT, [TRIAL_FILE])
        if reply.failure or (copy.root / TRIAL_FILE).read_text() == TRIAL_TEXT:
            cause = reply.failure.message if reply.failure else f"its output is in {workspace.state / 'agent.log'}"
            raise SetupError(f"{agent.options.label} made no edit: {cause}")
    cost = "its cost is unknown" if reply.usage.cost is None else f"it cost ${reply.usage.cost:.4f}"
    return f"{agent.options.label} edited a trial file; {cost}"
