from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def export(
    number: Annotated[str | None, Argument(metavar="[N]", help="As for `show`. By default, the best.")] = None,
    to: Annotated[Path | None, Option(metavar="FOLDER", help="A new or empty folder.")] = None,
    budget: Annotated[str | None, Option(metavar="TIME", help="Train it for this long first, such as 1h.")] = None,
) -> None:
    """Put the best's code and artifacts in a folder."""
    from autoresearch.cli.view import watching
    from autoresearch.commands.export import export_experiment
    from autoresearch.commands.signals import drive
    from autoresearch.program.values import duration, read_flag
    from autoresearch.record.workspace import Workspace
    from autoresearch.report.sources import find_experiment

    seconds = None
    if budget is not None:
        seconds = read_flag("budget", duration, budget)
    workspace = Workspace.find(Path.cwd())
    if number:
        history, experiment = find_experiment(workspace, number)
    else:
        history = workspace.session()
        experiment = history.best
    with watching() as view:
        drive(export_experiment(workspace, history, experiment, to, seconds, view))
