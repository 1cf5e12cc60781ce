"""The commands that take results out of a workspace: `export`, `split` and `sync`."""

import json
import os
import shlex
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from autoresearch.cli import options
from autoresearch.errors import SetupError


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


def split(
    tag: Annotated[str | None, Option(metavar="NAME", help="By default, the latest session with a keep.")] = None,
    pairs: Annotated[
        int | None, Option(metavar="N", min=2, max=100, help="Runs of each branch: 3, or 8 if short, or 1 if exact.")
    ] = None,
    with_uncommitted: options.WithUncommitted = False,
    as_json: options.Json = False,
) -> None:
    """Put each kept change on a branch of its own, measure it alone, and describe it for a pull request."""
    from autoresearch.cli.view import watching
    from autoresearch.commands.signals import drive
    from autoresearch.commands.split import split_session
    from autoresearch.history.wording import printable
    from autoresearch.record.workspace import Workspace
    from autoresearch.report.claim import claim_lines, doubt_line
    from autoresearch.report.pull_request import finding

    workspace = Workspace.find(Path.cwd())
    with workspace.lock(), redirect_stdout(sys.stderr) if as_json else nullcontext(), watching() as view:
        history, parts = drive(split_session(workspace, tag, pairs, with_uncommitted, view))
    if as_json:
        print(json.dumps({"parts": [part.as_json() for part in parts]}, indent=2))
        return
    print(printable(f"\nSession {history.tag} as a whole: {claim_lines(history)[0]}"))
    for part in sorted(parts, key=lambda part: not part.earned):
        lines = [f"{', '.join(f'#{number}' for number in part.experiments)} {part.title}", finding(part, history)]
        lines += map(doubt_line, part.claim.doubts)
        if not part.branch:
            lines.append(
                "It has no branch: it changes lines that you had not committed. --with-uncommitted includes them."
            )
        elif part.earned:
            body = os.path.relpath(part.description_file)
            request = ["gh", "pr", "create", "--head", part.branch, f"--title={part.title}", "--body-file", body]
            if part.claim.doubts:
                request.append("--draft")
            lines += [shlex.join(["git", "push", "origin", part.branch]), shlex.join(request)]
        else:
            lines.append(part.branch)
        print(printable("\n" + "\n    ".join(lines)))
    print(f"\nOffered as pull requests: {sum(part.earned for part in parts)} of {len(parts)}. Nothing was pushed.")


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
