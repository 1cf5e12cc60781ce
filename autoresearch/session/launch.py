"""Put a session's parts together, and take them apart again however it ends."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history import events, wording
from autoresearch.history.fold import History
from autoresearch.history.values import Task, Wish
from autoresearch.lab import machine
from autoresearch.lab.environment import unprotected
from autoresearch.lab.executor import LocalExecutor
from autoresearch.lab.lab import Lab
from autoresearch.process.secrets import redact
from autoresearch.program.program import Flags, Program, load
from autoresearch.record.checkout import working_tree
from autoresearch.record.record import Record
from autoresearch.record.scratch import Scratch
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.search.greedy import Greedy
from autoresearch.session import opening
from autoresearch.session.budget import Budget
from autoresearch.session.checks import Checks
from autoresearch.session.loop import STOPPED, Loop
from autoresearch.session.observer import Changes, Observer
from autoresearch.session.queue import Queue
from autoresearch.session.roster import Roster
from autoresearch.session.slot import Slot
from autoresearch.session.turns import Turns

SPARE_COPIES = 2
THREADS = 32  # each child in flight holds one

Result = TypeVar("Result")


class PausedError(AutoresearchError):
    def __init__(self, cause: signal.Signals) -> None:
        super().__init__(f"Paused by {'Ctrl-C' if cause == signal.SIGINT else cause.name}. The same command resumes.")
        self.exit_status = 128 + cause


def drive(work: Coroutine[Any, Any, Result]) -> Result:
    """Run to the end, or until a signal pauses it. Whatever part fails, its own error comes out."""
    received: list[signal.Signals] = []

    async def main() -> Result:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)

        def pause(cause: signal.Signals) -> None:
            if not received:  # a second Ctrl-C must not cut the tidying short
                received.append(cause)
                task.cancel()

        loop.set_default_executor(ThreadPoolExecutor(THREADS))
        for cause in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if cause != signal.SIGHUP or signal.getsignal(cause) != signal.SIG_IGN:  # nohup
                loop.add_signal_handler(cause, pause, cause)
        return await task

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise PausedError(received[0]) from None
    except ExceptionGroup as group:
        raise _first(group) from None


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def run_session(workspace: Workspace, given: Flags, tag: str | None, new: bool, observer: Observer) -> History:
    earlier = opening.open_session(workspace, None if new else tag)
    resumed = None if new else earlier
    flags = opening.resumed_flags(resumed, given) if resumed else given
    program = load(workspace.root / PROGRAM, flags)
    settings = program.settings
    task = resumed.task if resumed else settings.task
    warnings = [*(opening.check_resume(workspace, resumed, settings) if resumed else []), unprotected(task)]
    checks = Checks(workspace, settings, task)
    checks.git()
    checks.disk()
    tag = resumed.tag if resumed else opening.choose_tag(workspace, tag)
    roster, agents = checks.roster
    for note in filter(None, [f"Agent: {agents}.", *warnings]):
        observer.note(note)

    setup = await set_up(workspace, task, resumed, observer)
    if earlier and not resumed:
        Record(workspace, earlier).end("a new session replaced it")
    record = (
        Record(workspace, resumed) if resumed else Record.begin(workspace, tag, task, working_tree(workspace, task))
    )
    stored_flags = {name: redact(value) for name, value in flags.items()}
    details = {"flags": stored_flags, "limits": opening.limits(settings, resumed, given)}
    observer.attach(record)
    record.add(launched(record, *setup).model_copy(update=details))
    try:
        record.end(await search(record, program, roster, observer))
    except BaseException as error:
        cause = _first(error)
        with suppress(AutoresearchError, OSError):  # the first error is the one to tell
            reason = "paused" if isinstance(cause, asyncio.CancelledError) else redact(str(cause))
            record.add(events.Stopped(reason=wording.one_line(reason.rpartition("\n\n")[2], 300), final=False))
            for note in record.publish():
                observer.note(note)
        raise
    return record.history


async def try_alone(
    workspace: Workspace, history: History | None, wish: Wish, given: Flags, observer: Observer
) -> History:
    """With no runner at work: take the session up for this one trial, or begin one if there is none."""
    flags = opening.resumed_flags(history, given) if history and not wish.tree else given
    program = load(workspace.root / PROGRAM, flags)
    task = history.task if history else program.settings.task
    checks = Checks(workspace, program.settings, task)
    checks.git()
    checks.disk()
    roster = Roster([])
    if not wish.tree:
        roster, agents = checks.roster
        observer.note(f"Agent: {agents}.")
    setup = await set_up(workspace, task, history, observer)
    if history:
        record = Record(workspace, history)
    else:
        start = wish.base or working_tree(workspace, task)
        record = Record.begin(workspace, opening.choose_tag(workspace, None), task, start)
        record.add(events.Stopped(reason="it was begun by `try`", final=True))
    observer.attach(record)
    record.add(launched(record, *setup, purpose="trial"))
    record.add(events.Asked(wish=wish))
    await search(record, program, roster, observer)
    if record.history.stop_asked:
        record.end(STOPPED)
    elif record.history.has_ended:
        record.branch.commit_log(task)
    return record.history


async def search(record: Record, program: Program, roster: Roster, observer: Observer) -> str:
    """Returns why it ended."""
    settings, history = program.settings, record.history
    overlap = settings.overlap if settings.overlap is not None else not any(m.agent.is_local for m in roster.members)
    async with laboratory(record, spares=SPARE_COPIES if overlap else 0) as (scratch, lab):
        changes = Changes()
        record.listeners.append(changes.announce)
        turns = Turns(record, scratch, Greedy(), _prose_reader(record.workspace, program, observer))
        queue = Queue(turns, roster, lab, changes, overlap)
        if history.task.check or history.task.screen:
            observer.doing("Trying the gates on the baseline")
        await lab.try_gates()
        if not history.baseline.runs:
            opening.reuse_measurements(record)
        return await Loop(Slot(record, lab, settings.judge), queue, Budget(record), changes, observer).run()


async def verify_session(workspace: Workspace, observer: Observer) -> History:
    """The closing check of the latest session that kept something. Done again, it adds three more seeds."""
    history = next((h for journal in reversed(workspace.journals()) if (h := journal.history()).kept), None)
    if not history:
        raise SetupError(
            "No session here has kept a change, so there is nothing to verify. `autoresearch run` starts one."
        )
    setup = await set_up(workspace, history.task, history, observer)
    record = Record(workspace, history)
    observer.attach(record)
    async with laboratory(record, spares=0) as (_, lab):
        record.add(launched(record, *setup, purpose="check"))
        failed = await Slot(record, lab, load(workspace.root / PROGRAM).settings.judge).closing_check()
    if failed:
        raise AutoresearchError(f"{failed[0].tail}\n\nA run of the closing check failed: {failed[0].error}".strip())
    return history


async def set_up(workspace: Workspace, task: Task, history: History | None, observer: Observer) -> tuple[str, str]:
    """Once for each session and machine. Returns the machine, and the line that `setup` printed."""
    here = f"{machine.identify_machine()}-{workspace.identity}"
    if history and history.launch.machine == here:
        return here, history.launch.setup_line
    if task.setup:
        observer.doing(f"Setting up: {task.setup}")
    line = await machine.run_setup(workspace, task, workspace.state / "setup.log", observer.doing)
    if line:
        observer.note(f"Set up: {line}")
    return here, line


def launched(record: Record, here: str, setup_line: str, purpose: events.Purpose = "search") -> events.Launched:
    history = record.history
    return events.Launched(
        purpose=purpose,
        process=os.getpid(),
        flags=history.launch.flags,
        limits=history.launch.limits,
        fingerprint=machine.fingerprint(record.workspace, history.task, history.baseline.commit, here, setup_line),
        machine=here,
        setup_line=setup_line,
        unprotected=unprotected(history.task),
    )


@asynccontextmanager
async def laboratory(record: Record, spares: int) -> AsyncIterator[tuple[Scratch, Lab]]:
    history = record.history
    scratch = Scratch(record.workspace, history.task, history.baseline.commit, spares)
    try:
        yield scratch, Lab(record, LocalExecutor(record.workspace, history.task, scratch))
    finally:
        await scratch.close()


def _prose_reader(workspace: Workspace, program: Program, observer: Observer) -> Callable[[], str]:
    """The user steers by saving program.md. A broken save keeps the last good version."""
    prose, complaint = program.prose, ""

    def read() -> str:
        nonlocal prose, complaint
        try:
            saved = load(workspace.root / PROGRAM)
            if saved.has_front_matter != program.has_front_matter:
                raise SetupError("its front matter came or went")
            prose, complaint = saved.prose, ""
        except (SetupError, OSError) as error:
            if complaint != str(error):
                complaint = str(error)
                observer.note(f"The last good program.md stays in use: {wording.one_line(complaint)}")
        return prose

    return read
