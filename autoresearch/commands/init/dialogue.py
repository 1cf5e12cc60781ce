"""How `init` talks with the user."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from autoresearch.commands.check_evaluator import Finding
from autoresearch.record.observer import Observer


class Dialogue(Protocol):
    """A terminal that can be asked questions between the steps that it watches."""

    @property
    def can_answer(self) -> bool: ...

    def say(self, *lines: str | None) -> None: ...

    def ask(self, flag: str, question: str, read: Callable[[str], Any], default: str = "") -> Any:
        """If nobody can answer, a question without a default is an error that names the flag."""

    def confirm(self, question: str) -> bool: ...

    def watching(self) -> AbstractContextManager[Observer]: ...

    def show_findings(self, examine: Callable[[Observer], AsyncIterator[Finding]]) -> list[Finding]: ...
