"""Make a repository with one tree of another and none of its history, for a cluster's node or an arm of `compare`."""

from collections.abc import Mapping
from pathlib import Path

from autoresearch.history.values import Task
from autoresearch.record.checkout import submodules
from autoresearch.record.git import Git
from autoresearch.record.scratch import link, linked_paths
from autoresearch.record.workspace import Workspace


def pack(git: Git, tree: str, *known: str) -> bytes:
    """Return a git pack of the tree's objects, without those of the `known` trees, which the other side has."""
    return git.raw("pack-objects", "--stdout", "-q", stdin=git.raw("rev-list", "--objects", tree, "--not", *known))


def untracked_needs(workspace: Workspace, task: Task) -> dict[str, Path]:
    """Return the paths that a copy needs and git does not provide, keyed by their names from the repository's top."""
    return {str(path): workspace.top / path for path in linked_paths(workspace, task, submodules(workspace.git))}


def replicate(top: Path, prefix: str, tree: str, objects: bytes, needs: Mapping[str, Path]) -> Workspace:
    """Create a workspace at `top` from a packed tree. Each of `needs` is linked into it if this machine has it."""
    (top / prefix).mkdir(parents=True, exist_ok=True)
    git = Git(top)
    git("init", "--quiet")
    git("unpack-objects", "-q", stdin=objects)
    git("read-tree", "--reset", "-u", tree)
    git("update-ref", "HEAD", git.commit(tree, None, "Start\n"))
    for name, source in needs.items():
        link(source, top / name)
    workspace = Workspace((top / prefix).resolve())
    workspace.make_state()
    return workspace
