"""Drive a command's asynchronous work, and pause it at a signal."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from autoresearch.errors import AutoresearchError, first_error

THREADS = 8192  # at most; each child in flight holds one
WAKE_SECONDS = 0.1  # Python handles a signal only when the main thread wakes

Result = TypeVar("Result")


class PausedError(AutoresearchError):
    """A signal paused the command, which can be resumed."""

    def __init__(self, cause: signal.Signals) -> None:
        name = "Ctrl-C" if cause == signal.SIGINT else cause.name
        super().__init__(f"Paused by {name}. The same command resumes.")
        self.cause = cause
        self.exit_status = 128 + cause


def drive(work: Coroutine[Any, Any, Result]) -> Result:
    """Run the work to its end, or until a signal pauses it. If a part fails, raise its error and not a group.

    The work has a thread of its own, since the caller's may already run an event loop, as a notebook's does.
    """
    received: list[signal.Signals] = []
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(THREADS))
    task = loop.create_task(work)

    def pause(number: int, frame: object) -> None:
        if not received:  # a second Ctrl-C must not cut the tidying short
            received.append(signal.Signals(number))
            with suppress(RuntimeError):  # the work has just ended
                loop.call_soon_threadsafe(task.cancel)

    async def finish() -> Result:
        return await task

    def run_the_loop() -> Result:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(finish())

    with _handling_signals(pause), ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(run_the_loop)
        while not outcome.done():
            wait([outcome], WAKE_SECONDS)
    try:
        return outcome.result()
    except asyncio.CancelledError:
        raise PausedError(received[0]) from None
    except ExceptionGroup as group:
        raise first_error(group) from None


@contextmanager
def _handling_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    """Handle the signals that pause a command, and then restore the caller's handlers.

    Only the main thread can set handlers, so in any other this does nothing.
    """
    causes = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        causes.append(signal.SIGHUP)
    is_main = threading.current_thread() is threading.main_thread()
    earlier = {cause: signal.signal(cause, handler) for cause in causes if is_main}
    try:
        yield
    finally:
        for cause, theirs in earlier.items():
            signal.signal(cause, theirs or signal.SIG_DFL)
