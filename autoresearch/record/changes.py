"""Diffs as git shows and counts them."""

import re
from collections.abc import Sequence

from autoresearch.record.git import Git
from autoresearch.text import decode


def diff(git: Git, old: str, new: str, context: int = 3) -> str:
    return decode(git.raw("diff-tree", "-r", "-p", f"-U{context}", "--no-renames", old, new))


def diffs_of(git: Git, commits: Sequence[str], pathspec: Sequence[str]) -> dict[str, str]:
    """Each against its parent, in one call however many there are. Those that git has lost are left out."""
    lost = git.lacks(commits)
    listed = "".join(f"{commit}\n" for commit in commits if commit not in lost).encode()
    output = git.raw("diff-tree", "--stdin", "-r", "-p", "--no-renames", "--", *pathspec, stdin=listed)
    _, *parts = re.split(rb"(?m)^([0-9a-f]{40,64})\n", output)
    return {commit.decode(): decode(text) for commit, text in zip(parts[::2], parts[1::2], strict=True)}


def line_counts(git: Git, old: str, new: str, pathspec: Sequence[str] = ()) -> dict[str, tuple[int, int]]:
    """Added and removed, for each file."""
    counts = {}
    for row in git.paths("diff-tree", "-r", "--numstat", "--no-renames", old, new, "--", *pathspec):
        added, removed, path = row.split("\t", 2)
        counts[path] = (0, 0) if added == "-" else (int(added), int(removed))  # a binary file has no counts
    return counts
