"""Brings git and the log up to the journal apart from the search, so that the next run starts first."""

from collections import defaultdict
from typing import Literal

from autoresearch.history import events
from autoresearch.record.git import GitError
from autoresearch.record.record import Record
from autoresearch.session.observer import Changes, Observer


class Publisher:
    def __init__(self, record: Record, changes: Changes, observer: Observer) -> None:
        self._record, self._changes, self._observer = record, changes, observer
        self.idle_seconds: dict[Literal["agent", "limit"], float] = defaultdict(float)  # not yet in the journal

    async def keep_up(self) -> None:
        history, published = self._record.history, -1
        while True:
            if published != len(history.judged):
                published = len(history.judged)
                try:
                    self.publish()
                except (GitError, OSError) as error:
                    self._observer.note(f"The branch and the log will catch up after the next verdict: {error}")
            await self._changes.wait(60)

    def publish(self) -> None:
        for cause, seconds in self.idle_seconds.items():
            self._record.add(events.Waited(cause=cause, seconds=round(seconds, 4)))
        self.idle_seconds.clear()
        for note in self._record.publish():
            self._observer.note(note)
        self._record.history.pack()
