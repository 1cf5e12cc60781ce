"""Sets a session up, puts its parts together, and takes them apart again however it ends."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from autoresearch.agents.pool import AgentPool
from autoresearch.history import events
from autoresearch.history.fold import History
from autoresearch.history.values import Task
from autoresearch.judge.claim import should_be_withdrawn
from autoresearch.lab import machine
from autoresearch.lab.cluster import join_cluster
from autoresearch.lab.confinement import unprotected
from autoresearch.lab.devices import Device, local_devices
from autoresearch.lab.executor import LocalExecutor
from autoresearch.lab.job import JobKind
from autoresearch.lab.prestart import NextRun
from autoresearch.lab.setup import run_setup
from autoresearch.process.priority import usable_cores
from autoresearch.program.program import Flags, Program
from autoresearch.program.settings import Settings
from autoresearch.record.edits import parsers
from autoresearch.record.observer import Observer
from autoresearch.record.record import Record
from autoresearch.record.scratch import Scratch
from autoresearch.record.workspace import Workspace
from autoresearch.report.lessons import gather_lessons
from autoresearch.session.edit_turns import EditTurns
from autoresearch.session.jobs import Jobs
from autoresearch.session.preflight import Preflight
from autoresearch.session.program_watcher import ProgramWatcher
from autoresearch.session.proposals import Proposals
from autoresearch.session.review import KeepReview
from autoresearch.session.roles import Roles
from autoresearch.session.runner import Runner
from autoresearch.session.scheduler import likely_next_tree
from autoresearch.session.state import State
from autoresearch.session.try_first import TryFirst
from autoresearch.session.turn import SessionTurns
from autoresearch.tools.toolbox import ToolStore

SPARE_COPIES = 2


async def search(
    record: Record,
    launch: events.Launched,
    preflight: Preflight,
    program: Program,
    flags: Flags,
    observer: Observer,
    before_patches: Callable[[], Awaitable[None]] | None = None,
) -> str:
    """Run the search and its closing check, and return why the search ended."""
    history = record.history
    settings = program.settings
    pool = preflight.pool
    overlap = settings.overlap
    if overlap is None:
        overlap = not any(member.agent.is_local for member in pool.members)
    spares = SPARE_COPIES if overlap else 0
    async with _take_up(record, launch, settings, observer, spares) as (scratch, executor, devices):
        shows_text = settings.shows_text(history.task)
        lessons = gather_lessons(
            record.workspace, preflight.memory, history.task, history.launch.fingerprint, history, shows_text
        )
        watcher = ProgramWatcher(record, preflight, program, flags, lessons, observer)
        tools = ToolStore(
            record, preflight.tools[0], shows_text, bool(preflight.memory), known_outcomes=preflight.known_outcomes
        )
        tools.take_over_the_notebook()
        turns = SessionTurns(record, scratch, tools)
        proposals = Proposals(record, watcher)
        try_first = TryFirst(record, proposals, preflight.patches, pool.can_read)
        roles = Roles(turns, watcher, pool, observer)
        keep_review = KeepReview(record, roles, watcher, preflight.reviewers)
        edit_turns = EditTurns(record, turns, watcher, roles, proposals, try_first, keep_review)
        jobs = Jobs(record, Device(executor), observer, lessons, may_work_ahead=lambda: state.may_build_ahead)
        await jobs.try_gates(devices[0])
        if not history.baseline.runs:
            _reuse_measurements(record)
        state: State = State(
            history,
            pool,
            settings.judge,
            devices,
            overlap,
            cores=None if settings.overlap else usable_cores(),
            compiles_ahead=jobs.compiles_ahead,
            has_roles=bool(watcher.system.roles),
            reviews_keeps=bool(preflight.reviewers.members),
            check_seconds=sum(jobs.gate_seconds.get(kind, 0.0) for kind in (JobKind.BUILD, JobKind.CHECK)),
            loans=tools.loans,
            patches=try_first.due(launch.machine, bool(preflight.memory)) if launch.purpose == "search" else [],
        )
        if state.patches:
            observer.note(f"Patches to try first, from {history.task.try_first}/: {len(state.patches)}.")
            if before_patches:
                await before_patches()
        executor.plan_for(
            code_in_use=state.code_in_use,
            trusted_code=lambda: [history.best.commit],
            # With several devices there is no telling which one gets which experiment.
            next_run=(lambda: _likely_next_run(state)) if len(devices) == 1 else None,
        )
        await Runner(state, record, jobs, edit_turns, observer).run()
    assert state.end_reason
    return state.end_reason


def _likely_next_run(state: State) -> NextRun | None:
    tree = likely_next_tree(state)
    return NextRun(tree, seed=1 + state.history.began.seed_offset) if tree else None


async def closing_check(record: Record, launch: events.Launched, settings: Settings, observer: Observer) -> None:
    """Run the closing check alone, with no search before it."""
    async with _take_up(record, launch, settings, observer, spares=0) as (_, executor, devices):
        state = State(record.history, AgentPool([]), settings.judge, devices, end_reason="it only checks")
        await Runner(state, record, Jobs(record, Device(executor), observer), None, observer).run()


def end_session(record: Record, reason: str) -> None:
    """Record the session's end, and withdraw the best if the closing check went against it."""
    record.end(reason, withdraws_the_best=should_be_withdrawn(record.history))


async def set_up(
    workspace: Workspace,
    task: Task,
    history: History | None,
    observer: Observer,
    before_download: Callable[[], Awaitable[None]] | None = None,
) -> tuple[str, str]:
    """Run the task's `setup`, once for each session and machine. Return the machine's id and `setup`'s line."""
    here = f"{machine.identify_machine()}-{workspace.identity}"
    if history and history.launch.machine == here and workspace.set_up_mark.exists():
        return here, history.launch.setup_line
    if task.setup:
        observer.doing(f"Setting up: {task.setup}")
    line = await run_setup(workspace, task, observer, before_download)
    workspace.set_up_mark.mkdir(parents=True, exist_ok=True)
    if line:
        observer.note(f"Set up: {line}")
    return here, line


def launched(record: Record, here: str, setup_line: str, purpose: events.Purpose = "search") -> events.Launched:
    history = record.history
    current = history.launch.parsers if purpose == "check" else parsers()  # a closing check compares no shapes
    details = {
        "version": events.FORMAT_VERSION,
        "purpose": purpose,
        "budget": None,
        "process": os.getpid(),
        "fingerprint": machine.fingerprint(record.workspace, history.task, history.baseline.commit, here, setup_line),
        "machine": here,
        "setup_line": setup_line,
        "nodes_setup_line": "",
        "parsers": current,
        "shapes": {} if history.launch.parsers == current else _shapes_anew(record),
        "unprotected": unprotected(record.workspace, history.task),
    }
    return history.launch.model_copy(update=details)


def _shapes_anew(record: Record) -> dict[str, int]:
    history = record.history
    tried = [history.experiments[number] for number in sorted(set(history.shapes.values()) - {0})]
    return {record.edits.shape(each.commit): each.number for each in tried if record.git.has(each.commit)}


@asynccontextmanager
async def _take_up(
    record: Record, launch: events.Launched, settings: Settings, observer: Observer, spares: int
) -> AsyncIterator[tuple[Scratch, LocalExecutor, list[Device]]]:
    """Record the launch, and yield the scratch copies, the local executor and the devices for the runs.

    The local executor also serves the jobs that need no GPU.
    """
    workspace = record.workspace
    task = record.history.task
    start = record.history.baseline.commit
    async with AsyncExitStack() as stack:
        scratch = await stack.enter_async_context(Scratch(workspace, task, start, spares))
        executor = await stack.enter_async_context(LocalExecutor(workspace, task, scratch, launch.setup_line))
        if settings.ray:
            observer.doing("Setting up the nodes")
            joining = join_cluster(settings.ray, settings.workers, workspace, task, start, observer)
            cluster = await stack.enter_async_context(joining)
            devices = cluster.devices
            fingerprint = machine.fingerprint(workspace, task, start, launch.machine, cluster.setup_line)
            launch = launch.model_copy(update={"fingerprint": fingerprint, "nodes_setup_line": cluster.setup_line})
            hardware = ""  # the runs are made elsewhere
        else:
            devices = local_devices(executor, settings.workers or 1)
            hardware = machine.describe_hardware()
            for note in await executor.try_the_cards([device.env for device in devices]):
                observer.note(note)
        if not record.is_watched:  # it already is after a recovery
            observer.attach(record)
            record.is_watched = True
        record.add(launch.model_copy(update={"workers": len(devices), "hardware": hardware}))
        yield scratch, executor, devices


def _reuse_measurements(record: Record) -> None:
    """Reuse the last session's runs for the baseline, if it measured this very code under the same fingerprint."""
    history = record.history
    journals = [journal for journal in record.workspace.journals() if journal.tag != history.tag]
    if not journals or history.task.is_a_suite:  # a suite's scores are ratios to its own session's baseline
        return
    earlier = journals[-1].history_to_read()
    editable = record.workspace.editable(history.task)
    for experiment in (earlier.best, earlier.baseline):
        runs = [run for run in history.current_runs(experiment) if not run.fault]
        if not runs or not record.git.has(experiment.commit):
            continue
        if not record.git.differences(experiment.commit, history.baseline.commit, editable):
            for run in runs:
                record.add(events.RunEnded(run=run.model_copy(update={"experiment": 0, "reused": True})))
            return
