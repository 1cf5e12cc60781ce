from pathlib import Path
from typing import Annotated

from typer import Option

RECENT = 5


def status(watch: Annotated[bool, Option("--watch", help="Follow it until the runner ends.")] = False) -> None:
    """Show where the session stands."""
    from rich.console import Console
    from rich.text import Text

    from autoresearch.cli import lines
    from autoresearch.cli.panel import Panel
    from autoresearch.cli.report import print_report
    from autoresearch.cli.view import watching
    from autoresearch.record.follower import Follower
    from autoresearch.record.workspace import Workspace

    workspace = Workspace.find(Path.cwd())
    console = Console(highlight=False)
    follower = Follower.of_runner(workspace, wait=watch)
    if not follower and workspace.runner:
        print(f"A runner (process {workspace.runner}) is setting up, or doing work other than a session's.")
        return
    watched = follower or Follower(workspace, workspace.session().tag)
    record = watched.record
    history = record.history
    for experiment in history.judged[-RECENT:]:
        console.print(lines.verdict(experiment))
    if follower and not watch:
        console.print(Panel(record).render())
        return
    if follower:
        with watching() as view:
            view.attach(record)
            view.doing("Watching; Ctrl-C leaves the session running")
            follower.wait()
    if watch and history.stop and history.stop.final:
        print_report(workspace, history)
        return
    console.print(Text(Panel(record).standing(with_time_left=False)))
    console.print(Text(lines.at_rest(history), "bold"), soft_wrap=True)
