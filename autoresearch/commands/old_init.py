"""Make a workspace from a starter."""

from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.process import parts
from autoresearch.program.program import read
from autoresearch.record import untracked
from autoresearch.record.workspace import PROGRAM, Workspace

NEEDS = {NANOGPT: parts.NANOGPT, "tabular": parts.TABULAR}


def copy_starter(name: str, here: Path) -> Workspace:
    """Into this folder if it is empty, and otherwise into a new one under it."""
    files = starter(name)
    if name in NEEDS and (advice := parts.lack_of(NEEDS[name])):
        raise SetupError(advice)
    workspace = Workspace(here if untracked.is_empty(here) and here != Path.home() else here / name)
    if workspace.root != here and workspace.root.exists() and not untracked.is_empty(workspace.root):
        raise SetupError(f"{workspace.root} exists, and `init` overwrites nothing. Use an empty folder.")
    workspace.root.mkdir(exist_ok=True)
    if not (workspace.root / ".gitignore").exists():
        files[".gitignore"] = b"__pycache__/\n.venv/\n"
    untracked.ensure_repository(workspace)
    write_new(workspace.root, files)
    untracked.track(workspace, list(files))
    return workspace


def refuse_a_second_program(root: Path) -> None:
    if (root / PROGRAM).exists() and read(root / PROGRAM).keys is not None:
        raise SetupError(
            f"This folder has a {PROGRAM} already, and `init` overwrites nothing. Edit that, and test it with "
            "`autoresearch doctor`. For a second task, use another folder."
        )
