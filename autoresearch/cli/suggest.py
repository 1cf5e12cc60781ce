"""`report --suggest`: show the draft as a diff, and write it only if the user accepts."""

import difflib
import os
import shlex
import sys

import typer
from rich.text import Text

from autoresearch.cli.view import watching
from autoresearch.commands.signals import drive
from autoresearch.commands.suggest import draft
from autoresearch.errors import SetupError
from autoresearch.process.places import save
from autoresearch.program.program import Flags
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.text import decode_exactly

STYLES = {"+": "green", "-": "red", "@": "cyan"}


def offer_a_draft(workspace: Workspace, flags: Flags, suggestions: list[str]) -> None:
    path = workspace.root / PROGRAM
    saved = workspace.state / "suggested.md"
    with workspace.lock(), watching() as view:
        before = decode_exactly(path.read_bytes())  # so that the diff shows a stray byte that the draft replaces
        view.doing(f"Drafting the next {PROGRAM}")
        new = drive(draft(workspace, flags, suggestions, view))
        for line in difflib.unified_diff(before.splitlines(), new.splitlines(), PROGRAM, "suggested", lineterm=""):
            view.show(Text(line, STYLES.get(line[:1], "")))
    if new.split() == before.split():
        print(f"{PROGRAM} has all of the findings already.")
        return
    saved.write_text(new, "utf-8", newline="\r\n" if "\r\n" in before else "\n")
    command = shlex.join(["cp", os.path.relpath(saved), os.path.relpath(path)])
    if not _is_accepted():
        print(f"{PROGRAM} is unchanged. To accept the draft: {command}")
        return
    if decode_exactly(path.read_bytes()) != before:
        raise SetupError(
            f"You changed {PROGRAM} meanwhile, so it is left alone. The draft is {os.path.relpath(saved)}."
        )
    save(path, saved.read_bytes())
    print(f"Wrote {PROGRAM}.")


def _is_accepted() -> bool:
    try:
        return sys.stdin.isatty() and typer.confirm(f"Write this to {PROGRAM}?", err=True)
    except typer.Abort:  # Ctrl-C is a no, and the user should still hear where the draft is that they paid for
        print(file=sys.stderr)
        return False
