"""How a runner hears other terminals, and how a stop cuts its work short."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from typing import Any

from autoresearch.history.events import StopAsked
from autoresearch.history.fold import History
from autoresearch.record.record import Record

STOPPED = "you stopped it"
LISTEN_SECONDS = 0.2


async def listen(record: Record) -> None:
    inbox = record.workspace.inbox(os.getpid())
    while True:
        for event in inbox.take():
            record.add(event)
        await asyncio.sleep(LISTEN_SECONDS)


async def unless_stopped(history: History, work: Coroutine[Any, Any, None], cuts: Callable[[StopAsked], bool]) -> None:
    """Do the work, until the user asks for a stop that cuts it short."""
    task = asyncio.ensure_future(work)
    try:
        while not (history.stop_asked and cuts(history.stop_asked)):
            if (await asyncio.wait([task], timeout=LISTEN_SECONDS))[0]:
                return task.result()
    finally:
        task.cancel()
        await asyncio.wait([task])
    return None
