"""Cover the checkout's tracked files with a few paths that hold nothing untracked, for a sandbox to grant."""

import os
from collections import defaultdict
from collections.abc import Container

from autoresearch.record.git import Git

MOST_PATHS = 1000  # each takes a Landlock rule, and the device waits while they are added
BYTECODE = "__pycache__"  # ignored, or no folder of a Python project would count as wholly tracked


class TrackedFiles:
    """The files in the index when this was created. Links are left out, since a grant would follow them."""

    def __init__(self, git: Git, without: Container[str]) -> None:
        self._top = str(git.cwd)
        self._names: dict[str, set[str]] = defaultdict(set)  # of the tracked entries of each folder
        self._files: dict[str, list[str]] = defaultdict(list)
        self._folders: dict[str, list[str]] = defaultdict(list)
        self._looks: dict[str, tuple[int, bool]] = {}  # when a folder last changed, and whether it was all tracked
        for line in git.paths("ls-files", "--stage"):
            name = line.partition("\t")[2]
            if name in without:
                continue
            path = f"{self._top}/{name}"
            if line.startswith("100"):
                self._files[path.rpartition("/")[0]].append(path)
            self._note(path)

    def _note(self, path: str) -> None:
        folder, _, name = path.rpartition("/")
        if folder not in self._names and folder != self._top:
            self._folders[folder.rpartition("/")[0]].append(folder)
            self._note(folder)
        self._names[folder].add(name)

    def cover(self) -> list[str]:
        """Return files and whole folders that cover the tracked files.

        If there are too many, the deepest are dropped.
        """
        return sorted(self._cover(self._top), key=lambda path: path.count("/"))[:MOST_PATHS]

    def _cover(self, folder: str) -> list[str]:
        inner = [path for each in self._folders[folder] for path in self._cover(each)]
        if inner == self._folders[folder] and folder != self._top and self._is_all_tracked(folder):
            return [folder]
        return [*self._files[folder], *inner]

    def _is_all_tracked(self, folder: str) -> bool:
        try:
            changed = os.lstat(folder).st_ctime_ns
            if self._looks.get(folder, (0, False))[0] != changed:
                self._looks[folder] = (changed, set(os.listdir(folder)) - {BYTECODE} <= self._names[folder])  # noqa: PTH208
        except OSError:
            return False
        return self._looks[folder][1]
