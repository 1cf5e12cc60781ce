"""Drive a command's asynchronous work, and pause it at a signal."""

import asyncio
import signal
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from autoresearch.errors import AutoresearchError, first_error

THREADS = 8192  # at most; each child in flight holds one

Result = TypeVar("Result")


class PausedError(AutoresearchError):
    """A signal paused the command, which can be resumed."""

    def __init__(self, cause: signal.Signals) -> None:
        name = "Ctrl-C" if cause == signal.SIGINT else cause.name
        super().__init__(f"Paused by {name}. The same command resumes.")
        self.exit_status = 128 + cause


def drive(work: Coroutine[Any, Any, Result]) -> Result:
    """Run to the end, or until a signal pauses it. Whatever part fails, its own error comes out."""
    received: list[signal.Signals] = []

    async def main() -> Result:
        loop = asyncio.get_running_loop()
        task = asyncio.ensure_future(work)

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
        raise first_error(group) from None
