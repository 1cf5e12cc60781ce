from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from autoresearch.cli import options
from autoresearch.errors import SetupError


def sync(
    remote: Annotated[str | None, Argument(help="A git remote's name or address. By default, origin.")] = None,
    with_uncommitted: options.WithUncommitted = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be sent and taken.")] = False,
) -> None:
    """Carry the sessions to and from a git remote: branches, experiments and journals."""
    from autoresearch.cli.view import PlainView
    from autoresearch.record.sync import Sync
    from autoresearch.record.workspace import Workspace

    try:
        workspace = Workspace.find(Path.cwd())
    except SetupError:  # a fresh clone may have no program.md until it has a session's branch
        workspace = Workspace(Path.cwd().resolve())
    if not Sync(workspace, remote, dry_run, with_uncommitted, PlainView()).run():
        raise typer.Exit(1)
