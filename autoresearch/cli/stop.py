"""The commands `stop`, which ends a session, and `verify`, which makes its closing check."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from autoresearch.errors import AutoresearchError


def stop(
    now: Annotated[bool, Option("--now", help="Do not wait for the experiment that is running.")] = False,
    check: Annotated[
        bool | None, Option("--check/--no-check", help="Run the closing check first. A terminal is asked.")
    ] = None,
) -> None:
    """End the session, after this experiment or now."""
    from autoresearch.commands.stop import Ending
    from autoresearch.history.wording import duration
    from autoresearch.record.workspace import Workspace

    ending = Ending(Workspace.find(Path.cwd()))
    if ending.ended:
        print(f"Nothing is running, and session {ending.ended} has already ended.")
        return
    if check is None and ending.check_runs and sys.stdin.isatty():
        cost = f"That takes {ending.check_runs} runs, about {duration(ending.check_seconds)}."
        try:
            check = typer.confirm(f"Check the gain first? {cost}", default=not now)
        except typer.Abort:
            raise AutoresearchError("\nThe session was not stopped.") from None
    print(ending.stop(now, bool(check)))
    if check and ending.check_runs and ending.is_at_rest:
        verify()


def verify(
    budget: Annotated[
        str | None,
        Option(metavar="TIME", help="Train both sides for this long, such as 1h, to see if the gain survives."),
    ] = None,
) -> None:
    """Check the gain: the baseline against the best, on three new seeds."""
    from autoresearch.cli.report import print_report
    from autoresearch.cli.view import watching
    from autoresearch.commands.signals import drive
    from autoresearch.commands.verify import verify_session
    from autoresearch.program import values
    from autoresearch.record.workspace import Workspace

    seconds = None if budget is None else values.read_flag("budget", values.length_of_a_session, budget)
    workspace = Workspace.find(Path.cwd())
    with workspace.lock(), watching() as view:
        history = drive(verify_session(workspace, view, seconds))
    print_report(workspace, history)
