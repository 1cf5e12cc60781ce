from pathlib import Path
from typing import Annotated

from typer import Argument

from autoresearch.cli import options


def show(
    number: Annotated[str, Argument(metavar="N", help="The experiment's number, or its commit.")],
    tag: options.Session = None,
) -> None:
    """Show one experiment: its hypothesis, diff, scores, verdict and logs."""
    from rich.console import Console

    from autoresearch.record.workspace import Workspace
    from autoresearch.report.experiment import render
    from autoresearch.report.sources import find_experiment

    workspace, console = Workspace.find(Path.cwd()), Console(highlight=False)
    for text in render(workspace, *find_experiment(workspace, number, tag)):
        console.print(text, soft_wrap=True)
