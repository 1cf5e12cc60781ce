"""How a command talks to whoever watches it."""

from typing import Protocol

from autoresearch.record.record import Record


class Observer(Protocol):
    """A terminal, or a log."""

    def note(self, text: str) -> None:
        """Something that the user should still see in the morning."""

    def doing(self, text: str) -> None:
        """A passing state, such as a line of the set-up's progress."""

    def attach(self, record: Record) -> None:
        """From here on, the record's events tell the rest."""


class Listening:
    """An observer that shows nothing, and only collects the notes."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        self.notes.append(text)

    def doing(self, text: str) -> None:
        pass

    def attach(self, record: Record) -> None:
        pass
