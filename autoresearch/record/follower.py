"""Follow a session from another terminal, by reading the journal while the runner writes it."""

import time
from collections.abc import Callable
from uuid import uuid4

from autoresearch.history import events
from autoresearch.history.fold import History
from autoresearch.record.journal import Reader
from autoresearch.record.record import Record
from autoresearch.record.workspace import Workspace

POLL_SECONDS = 0.1


class Follower:
    """A reader that keeps a record up to date with the journal, and can send requests to the runner."""

    def __init__(self, workspace: Workspace, tag: str) -> None:
        self._workspace = workspace
        self._reader = Reader(workspace.journal(tag))
        self._runner = workspace.runner
        self.record = Record(workspace, History.of([next(self._reader.news())]))
        self.catch_up()

    def catch_up(self) -> None:
        for event in self._reader.news():
            self.record.follow(event)

    @classmethod
    def of_runner(cls, workspace: Workspace, wait: bool = False) -> "Follower | None":
        """Return a follower of the running session, or None.

        With `wait`, wait for a runner that is still setting up.
        """
        while runner := workspace.runner:
            for journal in sorted(workspace.journals(), key=lambda journal: journal.path.stat().st_mtime)[-1:]:
                follower = cls(workspace, journal.tag)
                if follower.record.history.launch.process == runner:
                    return follower
            if not wait:
                break
            time.sleep(5 * POLL_SECONDS)
        return None

    def deliver(self, letter: events.Asked | events.StopAsked) -> bool:
        """Send a request to the runner.

        Return True once it is in the journal, or False if the runner does not take it.
        """
        if not self._runner or self.record.history.launch.purpose == "check":
            return False
        heard: list[events.Event] = []
        self.record.listeners.append(heard.append)
        self._workspace.inbox(self._runner).post(f"{time.time_ns()}-{uuid4().hex}", letter)
        return self.wait(lambda: any(event.model_copy(update={"at": 0, "elapsed": 0}) == letter for event in heard))

    def wait(self, is_done: Callable[[], bool] = lambda: False) -> bool:
        """Follow the journal until `is_done` returns true. Return False if the runner exits first."""
        while True:
            is_alive = self._runner and self._workspace.runner == self._runner
            self.catch_up()
            if is_done() or not is_alive:
                return is_done()
            time.sleep(POLL_SECONDS)
