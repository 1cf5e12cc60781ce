"""Performs what the scheduler decides, and tells the state how each piece of work ended."""

import asyncio
import os
import time
from asyncio import run_coroutine_threadsafe
from collections import defaultdict
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any, assert_never

from autoresearch.agents.pool import ERRORS, MOST_WASTED_TURNS
from autoresearch.errors import AutoresearchError, DeadEndError
from autoresearch.history import events
from autoresearch.history.events import IdleCause
from autoresearch.history.turns import PROVIDER_FAILURES
from autoresearch.history.values import Failure
from autoresearch.lab.devices import LostError
from autoresearch.process.threads import in_thread
from autoresearch.record.git import GitError
from autoresearch.record.observer import Observer
from autoresearch.record.record import Record
from autoresearch.session.edit_turns import EditTurns
from autoresearch.session.follow_ups import FollowUps
from autoresearch.session.jobs import Jobs
from autoresearch.session.scheduler import MOST_REFUSALS, idle_devices, last_failed_turn, schedule
from autoresearch.session.state import (
    AcceptFit,
    Action,
    AssignDevice,
    CallLastRoles,
    Cancel,
    CheckProposal,
    Combine,
    CompileAhead,
    DeviceWork,
    DropProposal,
    EndSearch,
    Finish,
    GiveUp,
    Lend,
    NoteDrift,
    OpenExperiment,
    PlanClosingCheck,
    ProposeForSweep,
    ProposeForUser,
    ProposePatch,
    Publish,
    RecordVerdict,
    ReviewKeep,
    Revise,
    Stack,
    StartRun,
    StartScreen,
    StartTurn,
    State,
    WakeAt,
    Work,
    WorkResult,
)

INBOX_SECONDS = 0.2  # how often to look for requests from other terminals
BUSY_SECONDS = 0.02  # how long the loop may decide and record before it yields to the work in flight


@dataclass
class Runner:
    """The loop: ask the scheduler, do what it says, and wait for something to end."""

    state: State
    record: Record
    jobs: Jobs
    edit_turns: EditTurns | None  # `verify` makes no proposals
    observer: Observer
    _tasks: dict[Work, asyncio.Task[WorkResult]] = field(default_factory=dict)
    _idle_seconds: dict[IdleCause, float] = field(default_factory=lambda: defaultdict(float))  # not yet in the journal
    _busy_since: float = field(default_factory=time.monotonic)

    async def run(self) -> None:
        try:
            while True:
                for action in schedule(self.state, self.record.now):
                    if isinstance(action, Finish):
                        return
                    if isinstance(action, WakeAt):
                        await self._wait(action.elapsed)
                    else:
                        self._perform(action)
                    if isinstance(action, StartTurn):  # or the turns of many workers would all begin in one step
                        await asyncio.sleep(0)
                if time.monotonic() - self._busy_since > BUSY_SECONDS:
                    await self._wait(0.0)
        finally:
            for work, task in self._tasks.items():
                if work not in self.state.cancelled:  # cancelling twice would interrupt its cleanup
                    task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    @property
    def _edit_turns(self) -> EditTurns:
        assert self.edit_turns, "only a search asks for proposals"
        return self.edit_turns

    @property
    def _follow_ups(self) -> FollowUps:
        return FollowUps(self.record, self._edit_turns.proposals)

    def _perform(self, action: Action) -> None:
        record = self.record
        self.state.begin(action, record.now)
        match action:
            case StartTurn():
                self._start(action, self._edit_turns.ask(action.agent, action.request))
            case CheckProposal():
                self._start(action, self.jobs.check(action))
            case CompileAhead():
                self._start(action, self.jobs.compile_ahead(action))
            case StartScreen():
                self._start(action, self.jobs.screen(action.experiment, action.device))
            case StartRun():
                record.add(events.RunBegan(request=action.request))  # at once, so that no other device is given it
                self._start(action, self.jobs.measure(action.request, action.device))
            case ReviewKeep():
                self._start(action, self._edit_turns.keep_review.review(action.experiment))
            case Lend():
                self._start(action, action.loan.serve(action.device))
            case Publish():
                self._start(action, self._publish())
            case CallLastRoles():
                self._start(action, self._edit_turns.roles.call_last())
            case ProposeForUser():
                self._start(action, self._edit_turns.proposals.of_the_user(action.request))
            case Combine():
                self._start(action, self._follow_ups.combine(action.number, action.rival))
            case ProposePatch():
                self._start(action, self._edit_turns.try_first.propose(action.patch, action.may_wait))
            case Stack():
                self._start(action, self._follow_ups.stack(action.misses, action.bar))
            case ProposeForSweep():
                self._start(action, self._edit_turns.proposals.sweep(action.first))
            case Revise():
                self._start(action, self._follow_ups.revise(action.experiment, action.estimate))
            case NoteDrift():
                record.add(events.Drifted(node=action.node, gain=action.gain))
            case DropProposal():
                record.add(events.Dropped(turn=action.proposal.turn))
            case OpenExperiment(proposal, parent, candidate):
                record.open(proposal, parent, candidate.tree, candidate.shape, candidate.refusal)
            case RecordVerdict():
                record.close(action.experiment, action.verdict)
                if action.experiment is record.history.baseline:
                    self._edit_turns.watcher.check_baseline()
            case Cancel():
                self._tasks[action.work].cancel()
            case EndSearch():
                self._write_down_the_waits()
            case GiveUp():
                raise _dead_end(action, record)
            case AssignDevice() | AcceptFit() | PlanClosingCheck() | WakeAt() | Finish():
                pass  # they change only the state, or are the loop's own
            case _:
                assert_never(action)

    def _start(self, work: Work, coroutine: Coroutine[Any, Any, WorkResult]) -> None:
        self._tasks[work] = asyncio.create_task(coroutine)

    async def _wait(self, until: float) -> None:
        """Wait until the elapsed time `until`, until some work ends, or until it is time to read the inbox.

        Then collect the work that has ended, and record what other terminals have asked for.
        """
        state = self.state
        record = self.record
        began = record.now
        idle = len(idle_devices(state)) if state.end_reason is None else 0
        cause: IdleCause = "agent" if state.pool.free(began) else "limit"
        if record.history.waiting and state.checks:
            cause = "gates"
        timeout = min(max(0.0, until - began.elapsed), INBOX_SECONDS)
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        else:
            await asyncio.sleep(timeout)
        self._busy_since = time.monotonic()
        if idle:
            self._idle_seconds[cause] += idle * (record.elapsed - began.elapsed)
        for work in [work for work, task in self._tasks.items() if task.done()]:
            self._collect(work)
        for event in record.workspace.inbox(os.getpid()).take():
            record.add(event)

    def _collect(self, work: Work) -> None:
        task = self._tasks.pop(work)
        if task.cancelled():
            self.state.abandon(work, self.record.now)
        elif isinstance(work, DeviceWork) and isinstance(error := task.exception(), LostError):
            self._lose_device(work, error)
        elif isinstance(work, StartTurn):
            self._end_turn(work, task.result())
        else:
            self.state.end(work, task.result(), self.record.now)

    def _end_turn(self, turn: StartTurn, result: WorkResult) -> None:
        was_given_up = turn.agent.is_given_up
        self.state.end(turn, result, self.record.now)
        is_broken = isinstance(result, Failure) and result.kind in ERRORS
        if is_broken and turn.agent.is_given_up and not was_given_up and self.state.pool.in_play:
            self.observer.note(f"{turn.agent.agent.options.label} has not worked tonight, so it is left out.")

    def _lose_device(self, job: DeviceWork, error: LostError) -> None:
        state = self.state
        state.lose(job, self.record.now)
        if state.devices:
            where = f"Node {job.device.node}" if job.device.node else "A device"
            self.observer.note(f"{where} is given up, and another takes over its work: {error}")
        elif state.end_reason is None:
            raise AutoresearchError(f"The machine has failed: {error}. Fix that, and `run` resumes.") from error
        elif state.history.launch.purpose == "check":
            raise error
        else:
            self.observer.note(f"A run of the closing check failed: {error}")

    async def _publish(self) -> None:
        loop = asyncio.get_running_loop()

        async def add(event: events.Event) -> None:
            self.record.add(event)

        try:
            self._write_down_the_waits()
            notes = await in_thread(
                self.record.publish, lambda event: run_coroutine_threadsafe(add(event), loop).result()
            )
        except (GitError, OSError) as error:
            notes = [f"The branch and the log will catch up after the next verdict: {error}"]
        for note in notes:
            self.observer.note(note)

    def _write_down_the_waits(self) -> None:
        for cause, seconds in self._idle_seconds.items():
            self.record.add(events.Waited(cause=cause, seconds=round(seconds, 4)))
        self._idle_seconds.clear()


def _dead_end(action: GiveUp, record: Record) -> AutoresearchError:
    fix = "Fix the agent or program.md, and run again to resume."
    if action.cause == "refusals":
        verdict = record.history.judged[-1].verdict
        assert verdict
        return DeadEndError(f"The gates refused {MOST_REFUSALS} edits in a row. The last was {verdict.reason}.\n{fix}")
    turn = last_failed_turn(record.history)
    assert turn.failure
    message = turn.failure.message.rstrip(".")
    if turn.failure.kind in PROVIDER_FAILURES:
        return AutoresearchError(f"{turn.agent} cannot work: {message}.")
    folder = record.journal.turn_folder(turn.began.turn)
    saved = folder / "reply.md"
    reply = saved.read_text("utf-8")[-1500:].strip() if saved.exists() else ""
    return DeadEndError(
        f"{turn.agent} gave no new edit in {MOST_WASTED_TURNS} turns in a row. In the last one, {message}.\n"
        f"Its reply: {reply or '(nothing)'}\n"
        f"The prompt and the output are in {folder}. {fix}"
    )
