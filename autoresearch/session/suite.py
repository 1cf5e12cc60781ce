"""The examples as workspaces for `compare --suite`."""

from pathlib import Path

from autoresearch.program.starters import starter, write_new
from autoresearch.record.git import Git
from autoresearch.record.workspace import Workspace

FOLDER = "autoresearch-suite"
EXAMPLES = ("circles", "tabular", "speed", "prompt")
BEST_KNOWN = {"circles": 2.635983}


def example_workspace(here: Path, name: str) -> Workspace:
    """A repository of its own, also inside the user's. It is made once, so that the comparison resumes."""
    root, files = here / FOLDER / name, starter(name)
    git = Git(root)
    if not (root / ".git").exists():
        write_new(root, files)
        (root.parent / ".gitignore").write_text("*\n")
        git("init", "--quiet")
    if not git.resolve("HEAD"):
        git.add(list(files))
        git("update-ref", "HEAD", git.commit(git("write-tree"), None, "Start\n"))
    return Workspace(root)
