from pathlib import Path
from typing import Annotated

from typer import Option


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
