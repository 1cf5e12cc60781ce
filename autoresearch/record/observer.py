"""The protocol by which a command reports to whoever watches it."""

from typing import Protocol

from autoresearch.record.record import Record


class Observer(Protocol):
    """Something that shows a command's progress, such as a terminal or a log."""

    def note(self, text: str) -> None:
        """Show a message that the user should still see in the morning."""

    def doing(self, text: str) -> None:
        """Show a passing state, such as a line of the set-up's progress."""

    def attach(self, record: Record) -> None:
        """Follow this record, whose events report the progress from here on."""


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
