"""Put a session's parts together, and take them apart again however it ends."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from autoresearch.history import events
from autoresearch.history.fold import History
from autoresearch.history.values import Task
from autoresearch.lab import machine
from autoresearch.lab.cluster import cluster_devices
from autoresearch.lab.confinement import unprotected
from autoresearch.lab.devices import local_devices
from autoresearch.lab.executor import LocalExecutor
from autoresearch.lab.lab import Lab
from autoresearch.lab.setup import run_setup
from autoresearch.process.places import cache_folder
from autoresearch.program.program import Flags, Program
from autoresearch.program.settings import Settings
from autoresearch.record.record import Record
from autoresearch.record.scratch import Scratch
from autoresearch.record.workspace import Workspace
from autoresearch.report.lessons import gather_lessons
from autoresearch.session.feeder import Feeder
from autoresearch.session.loop import Loop
from autoresearch.session.observer import Changes, Observer
from autoresearch.session.preflight import Preflight
from autoresearch.session.program_watcher import ProgramWatcher
from autoresearch.session.proposals import Proposals
from autoresearch.session.queue import Queue
from autoresearch.session.roles import Roles
from autoresearch.session.slot import Slot
from autoresearch.session.turns import Turns

SPARE_COPIES = 2


async def search(
    record: Record, launch: events.Launched, checks: Preflight, program: Program, flags: Flags, observer: Observer
) -> str:
    """Returns why it ended."""
    settings, history, pool = program.settings, record.history, checks.pool
    overlap = settings.overlap if settings.overlap is not None else not any(m.agent.is_local for m in pool.members)
    async with laboratory(record, launch, settings, observer, SPARE_COPIES if overlap else 0) as (scratch, slots):
        lab, changes = slots[0].lab, slots[0].changes
        lessons = gather_lessons(record.workspace, checks.memory, history.task, launch.fingerprint, history)
        steering = ProgramWatcher(record, checks, program, flags, lessons, observer)
        roles, queue = Roles(record, scratch, steering, pool, observer), Queue(record, lab, lessons, changes, overlap)
        feeder = Feeder(
            queue, Turns(record, scratch, steering, roles, Proposals(record, steering)), pool, observer.note
        )
        if history.task.check or history.task.screen:
            observer.doing("Trying the gates on the baseline")
        await lab.try_gates(slots[0].device)
        if not history.baseline.runs:
            reuse_measurements(record)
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


def reuse_measurements(record: Record) -> None:
    """If the last session measured this very code under the same fingerprint, its runs count for the baseline."""
    workspace, history = record.workspace, record.history
    journals = [journal for journal in workspace.journals() if journal.folder.name != history.tag]
    earlier = journals[-1].history() if journals else None
    for experiment in (earlier.best, earlier.baseline) if earlier else ():
        runs = [run for run in history.current_runs(experiment) if not run.fault]
        if (
            runs
            and record.git.has(experiment.commit)
            and not record.git.differences(experiment.commit, history.baseline.commit, workspace.editable(history.task))
        ):
            for run in runs:
                record.add(events.RunEnded(run=run.model_copy(update={"experiment": 0, "reused": True})))
            return
