"""The loop itself."""

import asyncio
import time
from dataclasses import dataclass

from autoresearch.history import events
from autoresearch.judge.closing import closing_runs, was_checked
from autoresearch.record.git import GitError
from autoresearch.session.budget import Budget
from autoresearch.session.observer import Changes, Observer
from autoresearch.session.queue import Queue
from autoresearch.session.slot import Slot


@dataclass(frozen=True)
class Loop:
    slot: Slot
    queue: Queue
    budget: Budget
    changes: Changes
    observer: Observer

    async def run(self) -> str:
        """Returns why the session ended."""
        async with asyncio.TaskGroup() as group:
            helpers = [group.create_task(self.queue.fill()), group.create_task(self._publish())]
            reason = await self._search()
            for helper in helpers:
                helper.cancel()
        self.publish_now()
        await self._closing_check()
        return reason

    async def _search(self) -> str:
        slot, history = self.slot, self.slot.record.history
        for unfinished in list(history.unjudged.values()):  # the baseline, or what a kill cut short
            await slot.conduct(unfinished)
        while not (reason := self.budget.limit_reached() or self.queue.dead_end()):
            if request := slot.judge.owed_run(history):
                await slot.measure(request)
            elif experiment := self.queue.take():
                await slot.conduct(experiment)
            elif self._expects_a_long_wait() and (request := slot.judge.spare_run(history)):
                await slot.measure(request)
            else:
                await self._wait()
        return reason

    def _expects_a_long_wait(self) -> bool:
        return self.queue.seconds_until_next > max(self.budget.run_seconds, 1.0)

    async def _wait(self) -> None:
        began, is_limited = time.monotonic(), self.queue.roster.available is None
        self.queue.device_is_idle = True
        self.changes.announce()
        await self.changes.wait(min(60.0, max(0.05, self.budget.search_seconds_left - self.budget.run_seconds)))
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
        if was_checked(history) or needed > 1.25 * max(0, self.budget.seconds_left):
            return
        for run in (await self.slot.closing_check())[:1]:
            self.observer.note(f"A run of the closing check failed: {run.error}")
