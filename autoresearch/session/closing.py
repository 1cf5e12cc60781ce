"""The runs of the closing check. They stay on one node, since scores are compared only within one."""

import asyncio
import math

from autoresearch.history.values import Run
from autoresearch.judge.closing import closing_runs, was_checked
from autoresearch.lab.devices import LostError
from autoresearch.session.budget import Budget
from autoresearch.session.observer import Observer
from autoresearch.session.slot import Slot

OVERTIME = 1.25  # times what is left of a time limit


async def closing_check(slots: list[Slot]) -> list[Run]:
    """On the first slot's node. Returns the runs that failed."""
    failed, pending = [], iter(closing_runs(slots[0].record.history, slots[0].device.node))

    async def work(slot: Slot) -> None:
        for request in pending:
            if (run := await slot.measure(request)) and run.fault:
                failed.append(run)

    async with asyncio.TaskGroup() as group:
        for slot in _on_the_first_node(slots):
            group.create_task(work(slot))
    return failed


async def check_if_it_fits(slots: list[Slot], observer: Observer) -> None:
    """At a session's end. If the node is lost, the next one takes over."""
    history, budget, team = slots[0].record.history, Budget(slots[0].record), _on_the_first_node(slots)
    needed = math.ceil(len(closing_runs(history, team[0].device.node)) / len(team)) * budget.run_seconds
    if was_checked(history) or (needed > OVERTIME * max(0, budget.seconds_left) and not history.stop_asked):
        return
    others = []
    try:
        failures = [run.error for run in await closing_check(team)]
    except* LostError as lost:
        failures, others = [str(error) for error in lost.exceptions], [slot for slot in slots if slot not in team]
    if failures:
        observer.note(f"A run of the closing check failed: {failures[0]}")
    if others:
        await check_if_it_fits(others, observer)


def _on_the_first_node(slots: list[Slot]) -> list[Slot]:
    return [slot for slot in slots if slot.device.node == slots[0].device.node]
