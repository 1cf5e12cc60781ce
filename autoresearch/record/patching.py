"""Apply a unified diff to a tree, with `git apply`."""

import os
import re

from autoresearch.record.git import Git, GitError
from autoresearch.record.workspace import Workspace

END_OF_A_HUNKS_LINE = re.compile(r"^(?!--- |\+\+\+ )([-+ ].*)\n(?!\\)", re.M)


def patched(workspace: Workspace, commit: str, diff: str) -> str | None:
    """Return the commit's tree with the diff applied, or None if it does not apply.

    If the commit has the change already, its own tree is returned. Other changes may have come close, so one line of
    context on each side is enough, unless that leaves it unclear whether the change is there.
    """
    for context in ([], ["-C1"]):
        forward = _apply(workspace, commit, diff, context)
        is_there = _apply(workspace, commit, diff, [*context, "--reverse"]) is not None
        if forward and not (is_there and context):
            return forward
        if is_there and not forward:
            return workspace.git("rev-parse", f"{commit}^{{tree}}")
    return None


def _apply(workspace: Workspace, commit: str, diff: str, options: list[str]) -> str | None:
    """Return the tree with the diff applied, or None if `git apply` refuses it.

    The diff's paths may be from the folder of program.md or from the top, and the files may have either line end.
    """
    places = [[f"--directory={workspace.prefix}"], []] if workspace.prefix.parts else [[]]
    with workspace.git.own_index() as git:
        git("read-tree", commit)
        for text in (diff, END_OF_A_HUNKS_LINE.sub(r"\1\r\n", diff)):
            if any(_applies(git, text, [*options, *place]) for place in places):
                return git("write-tree")
    return None


def _applies(git: Git, diff: str, options: list[str]) -> bool:
    try:
        git("apply", "--cached", "--whitespace=nowarn", "--no-ignore-whitespace", *options, stdin=os.fsencode(diff))
    except GitError:
        return False
    return True
