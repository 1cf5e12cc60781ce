"""Run blocking work, such as git's, off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from typing import ParamSpec, TypeVar
from weakref import WeakKeyDictionary

THREADS = 4  # more would only starve the loop of the interpreter's lock

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_pools: WeakKeyDictionary[asyncio.AbstractEventLoop, Executor] = WeakKeyDictionary()


async def in_thread(work: Callable[Arguments, Value], *arguments: Arguments.args, **options: Arguments.kwargs) -> Value:
    """Run brief blocking work in a thread. The work is finished even if the caller is cancelled."""
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        _pools[loop] = ThreadPoolExecutor(THREADS)
    return await seen_through(loop.run_in_executor(_pools[loop], lambda: work(*arguments, **options)))


async def seen_through(future: "asyncio.Future[Value]") -> Value:
    """Await a thread's future, and delay any cancellation until it is done.

    A thread cannot be stopped, and the caller would otherwise clean up while it still runs.
    """
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        while not future.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        if not future.cancelled():
            future.exception()  # nobody is left to hear it
        raise
