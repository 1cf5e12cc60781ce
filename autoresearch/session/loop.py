"""The loop itself."""

import asyncio
import os
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from autoresearch.history import events
from autoresearch.judge.closing import closing_runs, was_checked
from autoresearch.record.git import GitError
from autoresearch.session.budget import Budget
from autoresearch.session.observer import Changes, Observer
from autoresearch.session.queue import Queue
from autoresearch.session.slot import Slot

STOPPED = "you stopped it"
LISTEN_SECONDS = 0.2

Result = TypeVar("Result")


@dataclass(frozen=True)
class Loop:
    slot: Slot
    queue: Queue
    budget: Budget
    changes: Changes
    observer: Observer

    async def run(self) -> str:
        """Returns why the session ended."""
        history, reason = self.slot.record.history, STOPPED
        async with asyncio.TaskGroup() as group:
            listener = group.create_task(self._listen())
            with suppress(InterruptedError):
                reason = await self._unless(self._work(), lambda stop: stop.now)
            self.publish_now()
            if history.launch.purpose == "search" and (not history.stop_asked or history.stop_asked.check):
                with suppress(InterruptedError):
                    await self._unless(self._closing_check(), lambda stop: not stop.check)
            listener.cancel()
        return reason

    async def _work(self) -> str:
        async with asyncio.TaskGroup() as group:
            helpers = [group.create_task(self.queue.fill()), group.create_task(self._publish())]
            reason = await self._search()
            for helper in helpers:
                helper.cancel()
        return reason

    async def _search(self) -> str:
        slot, history = self.slot, self.slot.record.history
        for unfinished in list(history.unjudged.values()):  # the baseline, or what a kill cut short
            await slot.conduct(unfinished)
        while not (reason := self._reason_to_end()):
            if request := slot.judge.owed_run(history):
                await slot.measure(request)
            elif experiment := self.queue.take():
                await slot.conduct(experiment)
            elif self._expects_a_long_wait() and (request := slot.judge.spare_run(history)):
                await slot.measure(request)
            else:
                await self._wait()
        return reason

    def _reason_to_end(self) -> str | None:
        history = self.slot.record.history
        if history.stop_asked:
            return STOPPED
        return None if history.owes_the_user else self.budget.limit_reached() or self.queue.dead_end()

    async def _listen(self) -> None:
        record = self.slot.record
        inbox = record.workspace.inbox(os.getpid())
        while True:
            for event in inbox.take():
                record.add(event)
            await asyncio.sleep(LISTEN_SECONDS)

    async def _unless(self, work: Coroutine[Any, Any, Result], cuts: Callable[[events.StopAsked], bool]) -> Result:
        """Raises InterruptedError if the user asks for a stop that cuts this work short."""
        history, task = self.slot.record.history, asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=LISTEN_SECONDS))[0]:
                if history.stop_asked and cuts(history.stop_asked):
                    raise InterruptedError
            return task.result()
        finally:
            task.cancel()
            await asyncio.wait([task])

    def _expects_a_long_wait(self) -> bool:
        return self.budget.has_room_for(1) and self.queue.seconds_until_next > max(self.budget.run_seconds, 1.0)

    async def _wait(self) -> None:
        began, is_limited = time.monotonic(), self.queue.roster.available is None
        self.queue.device_is_idle = True
        self.changes.announce()
        await self.changes.wait(min(60.0, max(0.2, self.budget.search_seconds_left - self.budget.run_seconds)))
        self.queue.device_is_idle = False
        seconds = round(time.monotonic() - began, 4)
        self.slot.record.add(events.Waited(cause="limit" if is_limited else "agent", seconds=seconds))

    async def _publish(self) -> None:
        """Apart from the search, so that the next run starts before git and the log are brought up to date."""
        history, published = self.slot.record.history, -1
        while True:
            if published != len(history.judged):
                published = len(history.judged)
                try:
                    self.publish_now()
                except (GitError, OSError) as error:
                    self.observer.note(f"The branch and the log will catch up after the next verdict: {error}")
            await self.changes.wait(60)

    def publish_now(self) -> None:
        for note in self.slot.record.publish():
            self.observer.note(note)

    async def _closing_check(self) -> None:
        history = self.slot.record.history
        needed = len(closing_runs(history)) * self.budget.run_seconds
        if was_checked(history) or (needed > 1.25 * max(0, self.budget.seconds_left) and not history.stop_asked):
            return
        for run in (await self.slot.closing_check())[:1]:
            self.observer.note(f"A run of the closing check failed: {run.error}")
