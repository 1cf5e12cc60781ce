"""Show a running session: as plain lines in a pipe, and in a terminal with a live panel under those lines."""

import math
import os
import select
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text

from autoresearch.cli import lines
from autoresearch.cli.panel import Panel, clipped
from autoresearch.commands.status import BETWEEN_RUNS, activity
from autoresearch.history import events, wording
from autoresearch.history.fold import History
from autoresearch.process.secrets import redact
from autoresearch.record.record import Record

SECONDS_BETWEEN_PASSING_LINES = 5


class PlainView:
    """Prints a line for each event that matters, for a pipe or a log."""

    def __init__(self) -> None:
        self._last_passing_line = -math.inf

    def show(self, text: Text) -> None:
        with suppress(OSError):  # a closed pipe is no reason to lose the night
            print(wording.printable(text.plain), flush=True)

    def note(self, text: str) -> None:
        self.show(Text(redact(text)))

    def doing(self, text: str) -> None:
        if time.monotonic() - self._last_passing_line > SECONDS_BETWEEN_PASSING_LINES:
            self._last_passing_line = time.monotonic()
            self.note(text)

    def attach(self, record: Record) -> None:
        history = record.history
        was_safe = history.is_safe_to_leave

        def listen(event: events.Event) -> None:
            nonlocal was_safe
            self.on_event(event, history)
            is_safe = history.is_safe_to_leave
            if is_safe and not was_safe and history.launch.purpose == "search":
                self.show(Text(lines.safe_to_leave(history), "bold green"))
            was_safe = is_safe

        record.listeners.append(listen)

    def on_event(self, event: events.Event, history: History) -> None:
        text = lines.describe(event, history)
        if text:
            self.show(text)
        elif isinstance(event, events.RunBegan):
            self.note(activity(event.request, history))


class LiveView(PlainView):
    """A panel that is redrawn in a terminal. Verdicts scroll above it, so they stay in the terminal's history."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._panel: Panel | None = None
        self._passing = "Checking"

    def show(self, text: Text) -> None:
        with suppress(OSError):
            self._console.print(text)

    def doing(self, text: str) -> None:
        self._passing = wording.one_line(text)

    def attach(self, record: Record) -> None:
        super().attach(record)
        self._panel = Panel(record)

    def on_event(self, event: events.Event, history: History) -> None:
        text = lines.describe(event, history)
        if text:
            self.show(text)
        if isinstance(event, events.RunBegan | events.TurnBegan):
            self._passing = BETWEEN_RUNS

    def __rich__(self) -> RenderableType:
        if self._panel:
            return self._panel.render(self._passing)
        return clipped(self._passing, "dim")


@contextmanager
def watching() -> Iterator[PlainView]:
    console = Console(highlight=False)
    view = PlainView()
    live = None
    if sys.stdout.isatty() and not console.is_dumb_terminal:
        view = LiveView(console)
        live = Live(view, console=console, transient=True, refresh_per_second=2)
        live.start()
    try:
        yield view
    finally:
        _discard_unread_output()
        if live:
            with suppress(OSError):
                live.stop()


def _discard_unread_output() -> None:
    """Point stdout or stderr at /dev/null if its terminal or pipe has closed, so that a last print cannot fail."""
    streams = select.poll()
    for descriptor in (1, 2):
        streams.register(descriptor, 0)
    for descriptor, state in streams.poll(0):
        if state & (select.POLLHUP | select.POLLERR):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
