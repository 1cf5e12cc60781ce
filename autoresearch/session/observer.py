"""How a session talks to whoever watches it, and how its parts wake each other."""

import asyncio
from contextlib import suppress
from typing import Protocol

from autoresearch.history import events
from autoresearch.record.record import Record


class Observer(Protocol):
    def note(self, text: str) -> None:
        """Something that the user should still see in the morning."""

    def doing(self, text: str) -> None:
        """A passing state, such as a line of the set-up's progress."""

    def attach(self, record: Record) -> None:
        """From here on, the record's events tell the rest."""


class Changes:
    """Each part of the loop looks at the history, acts if it can, and otherwise waits here."""

    def __init__(self) -> None:
        self._changed = asyncio.Event()

    def announce(self, _: object = None) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def on_event(self, event: events.Event) -> None:
        """With many devices idle, waking them all for what cannot give them work would take the runner's time."""
        if not isinstance(event, events.TurnBegan | events.RunBegan | events.Opened | events.Landed | events.Waited):
            self.announce()

    async def wait(self, longest: float) -> None:
        changed = self._changed
        with suppress(TimeoutError):
            async with asyncio.timeout(longest):
                await changed.wait()
