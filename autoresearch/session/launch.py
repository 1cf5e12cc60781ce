"""Put a session's parts together, and take them apart again however it ends."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history import events, wording
from autoresearch.history.fold import History
from autoresearch.history.values import Task, Wish
from autoresearch.lab import machine
from autoresearch.lab.cluster import cluster_devices
from autoresearch.lab.confinement import unprotected
from autoresearch.lab.devices import local_devices
from autoresearch.lab.executor import LocalExecutor
from autoresearch.lab.lab import Lab
from autoresearch.lab.setup import run_setup
from autoresearch.process.places import cache_folder
from autoresearch.process.secrets import redact
from autoresearch.program.program import Flags, Program, load
from autoresearch.program.settings import Settings
from autoresearch.record.checkout import working_tree
from autoresearch.record.record import Record
from autoresearch.record.scratch import Scratch
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.report.writeup import write_up
from autoresearch.session import memory, opening
from autoresearch.session.checks import Checks
from autoresearch.session.closing import closing_check
from autoresearch.session.driver import first_error
from autoresearch.session.feeder import Feeder
from autoresearch.session.login import try_logins
from autoresearch.session.loop import Loop
from autoresearch.session.observer import Changes, Observer
from autoresearch.session.proposals import Proposals
from autoresearch.session.queue import Queue
from autoresearch.session.roles import Roles
from autoresearch.session.slot import Slot
from autoresearch.session.steering import Steering
from autoresearch.session.stopping import STOPPED
from autoresearch.session.turns import Turns

SPARE_COPIES = 2
DEVICE_FLAGS = ("workers", "ray")


@dataclass(frozen=True)
class Match:
    """What `compare` holds equal between sessions."""

    seed_offset: int = 0
    runs: int | None = None


async def run_session(
    workspace: Workspace, given: Flags, tag: str | None, new: bool, observer: Observer, match: Match | None = None
) -> History:
    match, earlier = match or Match(), opening.open_session(workspace, None if new else tag)
    resumed = None if new else earlier
    if tag and not resumed and not new:
        opening.refuse_a_second_session(workspace, tag)
    flags = opening.resumed_flags(resumed, given) if resumed else given
    program = load(workspace.root / PROGRAM, flags)
    settings = program.settings
    task = resumed.task if resumed else settings.task
    warnings = opening.check_resume(workspace, resumed, settings) if resumed else opening.lost_journal(workspace)
    checks = Checks(workspace, settings, task)
    checks.git()
    checks.disk()
    tag = resumed.tag if resumed else opening.choose_tag(workspace, tag)
    notes = [f"Agent: {checks.roster.names}.", *checks.payers, *checks.search(program), *warnings]
    for note in filter(None, [*notes, unprotected(workspace, task)]):
        observer.note(note)
    if resumed and opening.has_the_same_agent(resumed, flags):
        checks.roster.remember(resumed)

    before_download = partial(try_logins, workspace, task, checks.roster, observer)
    setup = await set_up(workspace, task, resumed, observer, before_download)
    if earlier and not resumed:
        Record(workspace, earlier).end("a new session replaced it")
    if resumed:
        record = Record(workspace, resumed)
    else:
        tree = working_tree(workspace, task)
        if edits := opening.uncommitted_edits(workspace, task, tree):
            observer.note(edits)
        record = Record.begin(workspace, tag, task, tree, match.seed_offset)
    launch = launched(record, *setup).model_copy(
        update={
            "flags": {name: redact(value) for name, value in flags.items()},
            "limits": opening.limits(settings, resumed, given).model_copy(update={"runs": match.runs}),
            "system": settings.system.name,
        }
    )
    try:
        record.end(await search(record, launch, checks, program, flags, observer))
    except BaseException as error:
        cause = first_error(error)
        with suppress(AutoresearchError, OSError):  # the first error is the one to tell
            reason = "paused" if isinstance(cause, asyncio.CancelledError) else redact(str(cause))
            record.add(events.Stopped(reason=wording.one_line(reason.rpartition("\n\n")[2], 300), final=False))
            for note in record.publish():
                observer.note(note)
        raise
    history = record.journal.history()  # with nothing packed, since a report reads all of it
    if writers := [name for name, role in settings.system.roles.items() if role.gives == "write-up"]:
        observer.note(f"The write-up is in {os.path.relpath(write_up(workspace, history, writers))}.")
    return history


async def try_alone(
    workspace: Workspace, history: History | None, wish: Wish, given: Flags, observer: Observer
) -> History:
    """With no runner at work: take the session up for this one trial, or begin one if there is none."""
    flags = _device_flags(history) if wish.tree else opening.resumed_flags(history, given) if history else given
    program = load(workspace.root / PROGRAM, flags)
    task = history.task if history else program.settings.task
    checks = Checks(workspace, program.settings.model_copy(update={"agent": []} if wish.tree else {}), task)
    checks.git()
    checks.disk()
    if agents := checks.roster.names:
        observer.note(" ".join([f"Agent: {agents}.", *checks.payers]))
    setup = await set_up(workspace, task, history, observer)
    if history:
        record = Record(workspace, history)
    else:
        record = Record.begin(
            workspace, opening.choose_tag(workspace, None), task, wish.base or working_tree(workspace, task)
        )
        record.add(events.Stopped(reason="it was begun by `try`", final=True))
    record.add(events.Asked(wish=wish))
    await search(record, launched(record, *setup, purpose="trial"), checks, program, flags, observer)
    if record.history.stop_asked:
        record.end(STOPPED)
    elif record.history.has_ended:
        record.branch.commit_log(task)
    return record.history


async def verify_session(workspace: Workspace, observer: Observer) -> History:
    """The closing check of the latest session that kept something. Done again, it adds three more seeds."""
    history = next((h for journal in reversed(workspace.journals()) if (h := journal.history()).kept), None)
    if not history:
        raise SetupError(
            "No session here has kept a change, so there is nothing to verify. `autoresearch run` starts one."
        )
    opening.check_commits(workspace, history)
    settings = load(workspace.root / PROGRAM, _device_flags(history)).settings
    record = Record(workspace, history)
    launch = launched(record, *await set_up(workspace, history.task, history, observer), purpose="check")
    async with laboratory(record, launch, settings, observer, spares=0) as (_, slots):
        failed = await closing_check(slots)
    if failed:
        raise AutoresearchError(f"{failed[0].tail}\n\nA run of the closing check failed: {failed[0].error}".strip())
    return history


async def search(
    record: Record, launch: events.Launched, checks: Checks, program: Program, flags: Flags, observer: Observer
) -> str:
    """Returns why it ended."""
    settings, history, roster = program.settings, record.history, checks.roster
    overlap = settings.overlap if settings.overlap is not None else not any(m.agent.is_local for m in roster.members)
    async with laboratory(record, launch, settings, observer, SPARE_COPIES if overlap else 0) as (scratch, slots):
        lab, changes = slots[0].lab, slots[0].changes
        lessons = memory.lessons(record.workspace, checks.memory, history.task, launch.fingerprint, history)
        steering = Steering(record, checks, program, flags, lessons, observer)
        roles, queue = Roles(record, scratch, steering, roster, observer), Queue(record, lab, lessons, changes, overlap)
        feeder = Feeder(
            queue, Turns(record, scratch, steering, roles, Proposals(record, steering)), roster, observer.note
        )
        if history.task.check or history.task.screen:
            observer.doing("Trying the gates on the baseline")
        await lab.try_gates(slots[0].device)
        if not history.baseline.runs:
            opening.reuse_measurements(record)
        return await Loop(slots, queue, feeder, roles, steering, observer).run()


async def set_up(
    workspace: Workspace,
    task: Task,
    history: History | None,
    observer: Observer,
    before_download: Callable[[], Awaitable[None]] | None = None,
) -> tuple[str, str]:
    """Once for each session and machine. Returns the machine, and the line that `setup` printed."""
    here = f"{machine.identify_machine()}-{workspace.identity}"
    mark = cache_folder() / "set-up" / workspace.identity  # whoever clears the cache may take the task's data with it
    if history and history.launch.machine == here and mark.exists():
        return here, history.launch.setup_line
    if task.setup:
        observer.doing(f"Setting up: {task.setup}")
    line = await run_setup(workspace, task, observer.doing, observer.note, before_download)
    mark.mkdir(parents=True, exist_ok=True)
    if line:
        observer.note(f"Set up: {line}")
    return here, line


def launched(record: Record, here: str, setup_line: str, purpose: events.Purpose = "search") -> events.Launched:
    history = record.history
    details = {
        "version": events.FORMAT_VERSION,
        "purpose": purpose,
        "process": os.getpid(),
        "fingerprint": machine.fingerprint(record.workspace, history.task, history.baseline.commit, here, setup_line),
        "machine": here,
        "setup_line": setup_line,
        "unprotected": unprotected(record.workspace, history.task),
    }
    return history.launch.model_copy(update=details)


@asynccontextmanager
async def laboratory(
    record: Record, launch: events.Launched, settings: Settings, observer: Observer, spares: int
) -> AsyncIterator[tuple[Scratch, list[Slot]]]:
    workspace, task, start = record.workspace, record.history.task, record.history.baseline.commit
    async with AsyncExitStack() as stack:
        scratch = Scratch(workspace, task, start, spares)
        stack.push_async_callback(scratch.close)
        executor, changes = LocalExecutor(workspace, task, scratch), Changes()
        if settings.ray:
            observer.doing("Setting up the nodes")
            cluster = cluster_devices(settings.ray, settings.workers, workspace, task, start, observer.note)
            devices = await stack.enter_async_context(cluster)
        else:
            devices = local_devices(executor, settings.workers or 1)
        observer.attach(record)
        record.listeners.append(changes.on_event)
        record.add(launch.model_copy(update={"workers": len(devices)}))
        lab = Lab(record, executor)
        yield scratch, [Slot(record, lab, replace(settings.judge, node=d.node), d, changes) for d in devices]


def _device_flags(history: History | None) -> Flags:
    return {name: value for name, value in history.launch.flags.items() if name in DEVICE_FLAGS} if history else {}
