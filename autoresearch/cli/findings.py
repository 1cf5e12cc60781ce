"""The findings of `doctor` and `init`, each shown as soon as it is made."""

from collections.abc import AsyncIterator, Callable

from rich.text import Text

from autoresearch.cli.view import watching
from autoresearch.commands.check_evaluator import Finding
from autoresearch.commands.signals import drive
from autoresearch.record.observer import Observer

STYLES = {"ok": "green", "warning": "yellow", "failed": "red"}


def show_findings(examine: Callable[[Observer], AsyncIterator[Finding]]) -> list[Finding]:
    """`examine` is given the means to say what it is doing meanwhile."""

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
