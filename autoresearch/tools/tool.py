"""The `Tool` protocol, and what a tool knows about the turn that it serves."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol

from pydantic import BaseModel

from autoresearch.agents.feedback import Feedback
from autoresearch.lab.devices import Device
from autoresearch.record.record import Record
from autoresearch.record.scratch import Copy
from autoresearch.tools.scripts import Scripts


class ToolError(Exception):
    """An error that ends one tool call. Its message is the answer that the agent gets."""


class Tool(Protocol):
    """One thing that an agent can ask the runner for."""

    name: ClassVar[str]
    description: ClassVar[str]
    arguments: ClassVar[type[BaseModel]]

    async def call(self, arguments: Any) -> str: ...


@dataclass(eq=False)
class Loan:
    """A tool's request for a device. The scheduler grants it between two jobs."""

    granted: "asyncio.Future[Device]" = field(default_factory=asyncio.Future)
    returned: asyncio.Event = field(default_factory=asyncio.Event)

    async def serve(self, device: Device) -> None:
        if not self.granted.done():
            self.granted.set_result(device)
        await self.returned.wait()


@dataclass
class Workplace:
    """What a tool works with during one turn: the turn's copy, and a way to borrow one of the session's devices."""

    turn: int
    copy: Copy
    record: Record
    feedback: Feedback
    loans: list[Loan]  # the requests that the scheduler has yet to grant, shared by all turns
    clock: asyncio.Timeout  # the turn's time limit
    scripts: Scripts | None = None  # if the turn may use them
    device_seconds: float = 0.0  # how long the current call has had the device
    waited_seconds: float = 0.0  # how long the current call waited for the device

    @property
    def writable(self) -> list[Path]:
        """The folders that the agent and its shell may write."""
        return [self.copy.top, self.copy.temporary, *([self.scripts.folder] if self.scripts else [])]

    @asynccontextmanager
    async def device(self) -> AsyncIterator[Device]:
        """Borrow a device from the scheduler for the duration of the block.

        The agent's `timeout` is paused meanwhile, since the wait for a whole run to end is not its fault.
        """
        loop = asyncio.get_running_loop()
        time_left = (self.clock.when() or 0.0) - loop.time()
        self.clock.reschedule(None)
        loan = Loan()
        self.loans.append(loan)
        asked = time.monotonic()
        try:
            device = await loan.granted
            began = time.monotonic()
            self.waited_seconds += began - asked
            try:
                yield device
            finally:
                self.device_seconds += time.monotonic() - began
        finally:
            loan.returned.set()
            if loan in self.loans:
                self.loans.remove(loan)
            self.clock.reschedule(loop.time() + time_left)
