"""The terminal's side of `init` and `doctor`: questions, and findings that are shown as soon as they are made."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager
from typing import Any

import typer
from rich.text import Text

from autoresearch.cli.view import PlainView, watching
from autoresearch.commands.check_evaluator import Finding
from autoresearch.commands.signals import drive
from autoresearch.errors import SetupError
from autoresearch.record.observer import Observer

STYLES = {"ok": "green", "warning": "yellow", "failed": "red"}
USAGE = "autoresearch init --edit solver.py --run 'python3 bench.py' --metric seconds --direction minimize"


class Terminal:
    """The `Dialogue` of the command line."""

    @property
    def can_answer(self) -> bool:
        return sys.stdin.isatty()

    def say(self, *lines: str | None) -> None:
        for line in filter(None, lines):
            PlainView().note(line)

    def ask(self, flag: str, question: str, read: Callable[[str], Any], default: str = "") -> Any:
        if not self.can_answer:
            if not default:
                raise SetupError(f"Give --{flag}, as in:\n\n  {USAGE}\n\nOr see --example and --ask in `init --help`.")
            return read(default)
        while True:
            try:
                return read(typer.prompt(question, default or None, prompt_suffix=" "))
            except ValueError as error:
                self.say(str(error))

    def confirm(self, question: str) -> bool:
        return typer.confirm(question)

    def watching(self) -> AbstractContextManager[Observer]:
        return watching()

    def show_findings(self, examine: Callable[[Observer], AsyncIterator[Finding]]) -> list[Finding]:
        """Print each finding as it is made, and return them all. `examine` gets an observer to report progress to."""

        async def show() -> None:
            async for finding in examine(view):
                state = Text(f"{finding.state:<8}", STYLES[finding.state])
                subject = Text(f"{finding.subject:<12}", "bold")
                view.show(Text.assemble(state, subject, finding.text))
                findings.append(finding)

        findings: list[Finding] = []
        with watching() as view:
            drive(show())
        return findings
