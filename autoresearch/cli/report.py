import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from autoresearch.errors import SetupError

if TYPE_CHECKING:
    from autoresearch.history.fold import History
    from autoresearch.record.workspace import Workspace


def report(
    file: Annotated[Path | None, Argument(help="A log of results. By default, this workspace's.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Summarise results.tsv: what was kept, how sure that is, and what it cost."""
    from rich.console import Console

    from autoresearch.program.program import load
    from autoresearch.record.workspace import PROGRAM, Workspace
    from autoresearch.report.sources import gather
    from autoresearch.report.terminal import render

    workspace = task = None
    with suppress(SetupError):  # a log can be read without a workspace, or with a broken program.md
        workspace = Workspace.find(file.resolve().parent if file else Path.cwd())
        task = load(workspace.root / PROGRAM).settings.task
    summary = gather(file, workspace, task)
    if as_json:
        print(json.dumps(summary.as_json(), indent=2))
    else:
        Console(highlight=False).print(render(summary))


def print_report(workspace: "Workspace", history: "History") -> None:
    from rich.console import Console

    from autoresearch.report.sources import gather
    from autoresearch.report.terminal import render

    Console(highlight=False).print("", render(gather(None, workspace, history.task, history)))
