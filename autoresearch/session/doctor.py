"""Check everything that a night needs, and give the fix for whatever is missing."""

import functools
import os
import platform
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from autoresearch.agents.agent import Brief
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history.events import Began
from autoresearch.history.fold import History
from autoresearch.lab import machine
from autoresearch.lab.environment import unprotected
from autoresearch.process.log import Log
from autoresearch.process.sandbox import landlock_version
from autoresearch.process.secrets import redact
from autoresearch.program.program import Flags, load
from autoresearch.record.scratch import NO_GPU, Copy
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.session.checks import Checks
from autoresearch.session.roster import Member
from autoresearch.session.turns import agent_sandbox, within_its_time

TRIAL_FILE, TRIAL_TEXT = "trial.py", "ANSWER = 41  # tune: 1..99\n"
TRIAL_PROMPT = f"The file {TRIAL_FILE} holds this line:\n\n{TRIAL_TEXT}\nChange 41 to 42 in it, and stop.\n"


@dataclass(frozen=True)
class Finding:
    subject: str
    state: Literal["ok", "warning", "failed"]
    text: str


async def examine(
    folder: Path, flags: Flags, try_edit: bool, tell: Callable[[Finding], None], doing: Callable[[str], None]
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
        settings = load(workspace.root / PROGRAM, flags).settings
    except SetupError as error:
        return tell(Finding("program", "failed", str(error)))
    task = settings.task
    tell(Finding("program", "ok", f"{task.direction} {task.metric}"))
    checks = Checks(workspace, settings, task)
    if not await check("git", checks.git):
        return None
    await check("disk", checks.disk)
    tell(_device())
    tell(_confinement(checks))
    with workspace.lock():
        await check("data", lambda: _data(checks, doing))
        if await check("agent", lambda: checks.roster[1]) and try_edit:
            for member in checks.roster[0].members:
                await check("edit", functools.partial(_tiny_edit, member, checks))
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
    if not checks.task.setup:
        return "program.md has no `setup`"
    line = await machine.run_setup(checks.workspace, checks.task, checks.workspace.state / "setup.log", doing)
    return line or "`setup` passed"


async def _tiny_edit(member: Member, checks: Checks) -> str:
    """One real turn, confined as the night's turns will be."""
    agent, workspace = member.agent, checks.workspace
    home = workspace.scratch / "doctor"
    copy = Copy(home / "work", home / "work", home / "tmp", workspace.git)
    task = checks.task.model_copy(update={"edit": [TRIAL_FILE]})
    try:
        for folder in (copy.root, copy.temporary):
            folder.mkdir(parents=True, exist_ok=True)
        (copy.root / TRIAL_FILE).write_text(TRIAL_TEXT)
        with Log(workspace.state / "doctor.log") as log:
            brief = Brief(
                turn=1,
                prompt=TRIAL_PROMPT,
                folder=copy.root,
                temporary=copy.temporary,
                files=[TRIAL_FILE],
                env=copy.environment(os.environ) | NO_GPU,
                sandbox=agent_sandbox(agent, workspace, task, [copy.root, copy.temporary]),
                log=log,
                history=History(Began(tag="doctor", task=task, commit="", tree="")),
                read=lambda commit, name: TRIAL_TEXT.encode(),
            )
            reply = await within_its_time(agent, brief)
        if reply.failure or (copy.root / TRIAL_FILE).read_text() == TRIAL_TEXT:
            cause = reply.failure.message if reply.failure else f"its output is in {workspace.state / 'doctor.log'}"
            raise SetupError(f"{agent.options.label} made no edit: {cause}")
    finally:
        shutil.rmtree(home, ignore_errors=True)
    cost = "its cost is unknown" if reply.usage.cost is None else f"it cost ${reply.usage.cost:.4f}"
    return f"{agent.options.label} edited a trial file; {cost}"
