"""The loop itself."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from autoresearch.errors import AutoresearchError
from autoresearch.history.experiment import Experiment
from autoresearch.lab.devices import LostError
from autoresearch.session.budget import Budget
from autoresearch.session.closing import check_if_it_fits
from autoresearch.session.feeder import Feeder
from autoresearch.session.observer import Observer
from autoresearch.session.program_watcher import ProgramWatcher
from autoresearch.session.publisher import Publisher
from autoresearch.session.queue import Queue
from autoresearch.session.roles import Roles
from autoresearch.session.slot import Slot
from autoresearch.session.stopping import STOPPED, listen, unless_stopped


class Loop:
    def __init__(
        self,
        slots: list[Slot],
        queue: Queue,
        feeder: Feeder,
        roles: Roles,
        steering: ProgramWatcher,
        observer: Observer,
    ) -> None:
        self._slots, self._queue, self._feeder, self._roles = slots, queue, feeder, roles
        self._steering, self._observer = steering, observer
        self._record, self._changes = slots[0].record, slots[0].changes
        self._history, self._budget = self._record.history, Budget(self._record)
        self._publisher = Publisher(self._record, self._changes, observer)
        self._conducted: set[Experiment] = set()
        self._reason = STOPPED

    async def run(self) -> str:
        """Returns why the session ended."""
        history = self._history
        async with asyncio.TaskGroup() as group:
            listener = group.create_task(listen(self._record))
            await unless_stopped(history, self._search(), lambda stop: stop.now)
            self._publisher.publish()
            if history.launch.purpose == "search":
                writing = group.create_task(unless_stopped(history, self._roles.call_last(), lambda stop: stop.now))
                await unless_stopped(
                    history, check_if_it_fits(self._slots, self._observer), lambda stop: not stop.check
                )
                await writing
            listener.cancel()
        return self._reason

    async def _search(self) -> None:
        async with asyncio.TaskGroup() as group:
            helpers = [group.create_task(self._feeder.feed()), group.create_task(self._publisher.keep_up())]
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

    def _is_over(self) -> bool:
        if self._history.stop_asked:
            self._reason = STOPPED
            return True
        reason = None if self._feeder.can_serve_the_user else self._budget.limit_reached() or self._feeder.dead_end()
        self._reason = reason or STOPPED
        return bool(reason)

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
            self._steering.check_baseline()

    def _expects_a_long_wait(self) -> bool:
        budget = self._budget
        has_room = budget.has_room_for(1) and budget.limits.runs is None
        return has_room and self._feeder.seconds_until_next > max(budget.run_seconds, 1.0)

    async def _wait(self) -> None:
        began, is_limited = time.monotonic(), self._feeder.pool.available is None
        with self._queue.idle_device():
            await self._changes.wait(min(60.0, max(0.2, self._budget.search_seconds_left - self._budget.run_seconds)))
        self._publisher.idle_seconds["limit" if is_limited else "agent"] += time.monotonic() - began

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
