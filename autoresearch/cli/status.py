import json
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from autoresearch.cli import options
from autoresearch.errors import AutoresearchError, SetupError

if TYPE_CHECKING:
    from autoresearch.record.workspace import Workspace


def status(
    watch: Annotated[bool, Option("--watch", help="Follow it until the runner ends.")] = False,
    as_json: options.Json = False,
    web: Annotated[bool, Option("--web", help="Serve a live page, on this machine only.")] = False,
    port: Annotated[
        int | None, Option(metavar="N", min=0, max=65535, help="For --web. By default, any free one.")
    ] = None,
) -> None:
    """Show where the session stands."""
    from autoresearch.record.workspace import Workspace

    if sum([watch, as_json, web]) > 1 or (port and not web):
        raise SetupError("Choose one of --watch, --json and --web. --port goes with --web.")
    workspace = Workspace.find(Path.cwd())
    if web:
        _serve(workspace, port or 0)
    elif as_json:
        _print_json(workspace)
    else:
        _show(workspace, watch)


def _serve(workspace: "Workspace", port: int) -> None:
    import socket

    from autoresearch.commands.live_page import LivePage
    from autoresearch.commands.web import LOOPBACK, Server

    os.nice(19)  # the run comes first
    page = LivePage(workspace)
    with Server(page, port) as server, suppress(KeyboardInterrupt):
        with suppress(AutoresearchError, OSError):  # the page tells of a journal that cannot be read
            page.news()  # a long journal is read now, so that the page opens at once
        port = server.server_port
        login = "@".join(filter(None, [os.environ.get("USER"), socket.gethostname()]))
        print(f"{server.address}\n\nFrom another machine, run this there first:\n")
        print(f"  ssh -N -L {port}:{LOOPBACK}:{port} {login}\n\nCtrl-C ends the page, and not the session.", flush=True)
        server.serve_forever()


def _print_json(workspace: "Workspace") -> None:
    from dataclasses import asdict

    from autoresearch.commands.status import Progress, status_of
    from autoresearch.record.follower import Follower

    if workspace.runner and not workspace.journals():
        print(json.dumps({"state": "starting"}))
        return
    record = (Follower.of_runner(workspace) or Follower(workspace, workspace.session().tag)).record
    print(json.dumps(asdict(status_of(record, Progress(record))), indent=2))


def _show(workspace: "Workspace", watch: bool) -> None:
    from rich.console import Console
    from rich.text import Text

    from autoresearch.cli import lines
    from autoresearch.cli.panel import Panel
    from autoresearch.cli.report import print_report
    from autoresearch.cli.view import watching
    from autoresearch.commands.status import LATEST, at_rest, setting_up, standing
    from autoresearch.record.follower import Follower
    from autoresearch.report.claim import claim_lines

    console = Console(highlight=False)
    follower = Follower.of_runner(workspace, wait=watch)
    if not follower and (runner := workspace.runner):
        print(setting_up(runner))
        return
    watched = follower or Follower(workspace, workspace.session().tag)
    record = watched.record
    history = record.history
    for experiment in history.judged[-LATEST:]:
        console.print(lines.verdict(experiment, history))
    if follower and not watch:
        console.print(Panel(record).render())
        return
    if follower:
        with watching() as view:
            view.attach(record)
            view.doing("Watching; Ctrl-C leaves the session running")
            follower.wait()
    if watch and history.has_ended:
        print_report(workspace, history)
        return
    console.print(Text(standing(history, None)))
    for line in claim_lines(history, is_sealed=not history.has_ended):
        console.print(Text(line), soft_wrap=True)
    console.print(Text(at_rest(history), "bold"), soft_wrap=True)
