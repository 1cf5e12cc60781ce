"""The loop itself."""

import asyncio
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from autoresearch.errors import AutoresearchError
from autoresearch.history import events
from autoresearch.history.fold import Experiment
from autoresearch.judge.closing import closing_runs, was_checked
from autoresearch.lab.devices import LostError
from autoresearch.record.git import GitError
from autoresearch.session.budget import Budget
from autoresearch.session.observer import Changes, Observer
from autoresearch.session.queue import Queue
from autoresearch.session.roles import Roles
from autoresearch.session.slot import Slot, closing_check

STOPPED = "you stopped it"
LISTEN_SECONDS = 0.2


class Loop:
    def __init__(self, slots: list[Slot], queue: Queue, roles: Roles, changes: Changes, observer: Observer) -> None:
        self._slots, self._queue, self._roles, self._changes, self._observer = slots, queue, roles, changes, observer
        self._record, self._history, self._budget = slots[0].record, slots[0].record.history, Budget(slots[0].record)
        self._conducted: set[Experiment] = set()
        self._idle_seconds: dict[Literal["agent", "limit"], float] = defaultdict(float)  # not yet in the journal
        self._reason = STOPPED

    async def run(self) -> str:
        """Returns why the session ended."""
        async with asyncio.TaskGroup() as group:
            listener = group.create_task(self._listen())
            await self._unless(self._search(), lambda stop: stop.now)
            self._publish_now()
            if self._history.launch.purpose == "search":
                writing = group.create_task(self._unless(self._roles.call_last(), lambda stop: stop.now))
                await self._unless(self._closing_check(), lambda stop: not stop.check)
                await writing
            listener.cancel()
        return self._reason

    async def _search(self) -> None:
        async with asyncio.TaskGroup() as group:
            helpers = [group.create_task(self._queue.fill()), group.create_task(self._publish())]
            await asyncio.wait([group.create_task(self._serve(slot)) for slot in self._slots])
            for helper in helpers:
                helper.cancel()

    async def _serve(self, slot: Slot) -> None:
        history = self._history
        with self._unless_lost(slot):
            while not (is_over := self._is_over()) or history.unjudged:
                if experiment := self._unattended():  # the baseline, or what a kill or a lost node cut short
                    await self._conduct(slot, experiment)
                elif request := slot.judge.owed_run(history):
                    await slot.measure(request)
                elif not is_over and (experiment := self._queue.take()):
                    await self._conduct(slot, experiment)
                elif not is_over and self._expects_a_long_wait() and (request := slot.judge.spare_run(history)):
                    await slot.measure(request)
                else:
                    await self._wait()

    def _unattended(self) -> Experiment | None:
        unjudged = self._history.unjudged
        if len(unjudged) == len(self._conducted) or self._history.baseline in self._conducted:
            return None
        return next(experiment for experiment in unjudged.values() if experiment not in self._conducted)

    async def _conduct(self, slot: Slot, experiment: Experiment) -> None:
        self._conducted.add(experiment)
        try:
            await slot.conduct(experiment)
        finally:
            self._conducted.remove(experiment)
        if experiment is self._history.baseline:
            self._queue.steering.check_baseline()

    @contextmanager
    def _unless_lost(self, slot: Slot) -> Iterator[None]:
        try:
            yield
        except LostError as error:
            self._slots.remove(slot)
            where = f"Node {slot.device.node}" if slot.device.node else "A device"
            if not self._slots:
                raise AutoresearchError(f"The machine has failed: {error}. Mend that, and `run` resumes.") from error
            self._observer.note(f"{where} is given up, and another takes over its work: {error}")
            self._changes.announce()

    def _is_over(self) -> bool:
        history = self._history
        if history.stop_asked:
            self._reason = STOPPED
            return True
        reason = None if history.owes_the_user else self._budget.limit_reached() or self._queue.dead_end()
        self._reason = reason or STOPPED
        return bool(reason)

    def _expects_a_long_wait(self) -> bool:
        budget = self._budget
        has_room = budget.has_room_for(1) and budget.limits.runs is None
        return has_room and self._queue.seconds_until_next > max(budget.run_seconds, 1.0)

    async def _wait(self) -> None:
        began, is_limited, queue = time.monotonic(), self._queue.roster.available is None, self._queue
        with queue.idle_device():
            await self._changes.wait(min(60.0, max(0.2, self._budget.search_seconds_left - self._budget.run_seconds)))
        self._idle_seconds["limit" if is_limited else "agent"] += time.monotonic() - began

    async def _listen(self) -> None:
        inbox = self._record.workspace.inbox(os.getpid())
        while True:
            for event in inbox.take():
                self._record.add(event)
            await asyncio.sleep(LISTEN_SECONDS)

    async def _unless(self, work: Coroutine[Any, Any, None], cuts: Callable[[events.StopAsked], bool]) -> None:
        """Do the work, until the user asks for a stop that cuts it short."""
        history, task = self._history, asyncio.ensure_future(work)
        try:
            while not (history.stop_asked and cuts(history.stop_asked)):
                if (await asyncio.wait([task], timeout=LISTEN_SECONDS))[0]:
                    return task.result()
        finally:
            task.cancel()
            await asyncio.wait([task])
        return None

    async def _publish(self) -> None:
        """Apart from the search, so that the next run starts before git and the log are brought up to date."""
        published = -1
        while True:
            if published != len(self._history.judged):
                published = len(self._history.judged)
                try:
                    self._publish_now()
                except (GitError, OSError) as error:
                    self._observer.note(f"The branch and the log will catch up after the next verdict: {error}")
            await self._changes.wait(60)

    def _publish_now(self) -> None:
        for cause, seconds in self._idle_seconds.items():
            self._record.add(events.Waited(cause=cause, seconds=round(seconds, 4)))
        self._idle_seconds.clear()
        for note in self._record.publish():
            self._observer.note(note)

    async def _closing_check(self) -> None:
        history, node = self._history, self._slots[0].device.node
        slots, requests = [slot for slot in self._slots if slot.device.node == node], closing_runs(history, node)
        needed = math.ceil(len(requests) / len(slots)) * self._budget.run_seconds
        if was_checked(history) or (needed > 1.25 * max(0, self._budget.seconds_left) and not history.stop_asked):
            return
        try:
            failures = [run.error for run in await closing_check(slots, requests)]
        except* LostError as lost:
            failures = [str(error) for error in lost.exceptions]
            self._slots = [slot for slot in self._slots if slot not in slots]
        for failure in failures[:1]:
            self._observer.note(f"A run of the closing check failed: {failure}")
        if self._slots and slots[0] not in self._slots:
            await self._closing_check()
