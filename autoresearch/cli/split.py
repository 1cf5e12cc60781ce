import json
import os
import shlex
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from autoresearch.cli import options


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
    print(f"\n{sum(part.earned for part in parts)} of {len(parts)} are offered as pull requests. Nothing was pushed.")
