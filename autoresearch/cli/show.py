from pathlib import Path
from typing import Annotated

from typer import Argument


def show(
    number: Annotated[str, Argument(metavar="N", help="Its number, TAG/N in an earlier session, or its commit.")],
) -> None:
    """Show one experiment: its hypothesis, diff, scores, verdict and logs."""
    from rich.console import Console

    from autoresearch.record.workspace import Workspace
    from autoresearch.report.experiment import render
    from autoresearch.report.sources import find_experiment

    workspace = Workspace.find(Path.cwd())
    console = Console(highlight=False)
    for text in render(workspace, *find_experiment(workspace, number)):
        console.print(text, soft_wrap=True)
