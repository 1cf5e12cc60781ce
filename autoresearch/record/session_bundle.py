"""Pack a session's journal, prompts, replies, logs and results into a git commit for a remote, and unpack them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from autoresearch.process.places import replacing
from autoresearch.record.git import Entry, Git
from autoresearch.record.journal import Journal
from autoresearch.record.workspace import PROGRAM, Workspace

LARGEST_BATCH = 2**26  # bytes that are held in memory


def whole_lines(data: bytes) -> bytes:
    return data[: data.rfind(b"\n") + 1]


def pack(workspace: Workspace, journal: Journal, results: str, parent: str | None) -> tuple[str, int]:
    """Commit a session's files. Return the commit, and the total size of the files in bytes."""
    git = workspace.git
    lines = whole_lines(journal.path.read_bytes())  # first, so that all it names is there, even while a runner writes
    paths = [path for part in ("turns", "logs", "programs") for path in sorted((journal.folder / part).rglob("*"))]
    paths = [path for path in [*paths, workspace.root / results, workspace.root / PROGRAM] if path.is_file()]
    names = [str(path.relative_to(workspace.top)) for path in [*paths, journal.path]]
    blobs = list(_stored(git, chain(map(Path.read_bytes, paths), [lines])))
    entries = [Entry(name, "100644", blob) for name, blob in zip(names, blobs, strict=True)]
    tree = git.tree_with(git.empty_tree, entries)
    commit = git.commit(tree, parent, f"Journal of session {journal.tag}\n")
    return commit, len(lines) + sum(path.stat().st_size for path in paths)


def _stored(git: Git, contents: Iterable[bytes]) -> Iterator[str]:
    """Store the contents as blobs, and yield their names. Thousands of loose objects would take seconds to write."""
    stream = bytearray()
    for content in contents:
        stream += b"blob\nmark :1\ndata %d\n%s\nget-mark :1\n" % (len(content), content)
        if len(stream) > LARGEST_BATCH:
            yield from git("fast-import", "--quiet", "--depth=0", stdin=bytes(stream)).split()
            stream.clear()
    yield from git("fast-import", "--quiet", "--depth=0", stdin=bytes(stream)).split()


@dataclass(frozen=True)
class SessionBundle:
    """A packed session, as a remote has it."""

    workspace: Workspace
    journal: Journal  # where it belongs
    commit: str

    @cached_property
    def _files(self) -> dict[Path, Entry]:
        entries = [entry for entry in self.workspace.git.entries(self.commit) if entry.mode == "100644"]
        return {Path(os.path.normpath(self.workspace.top / entry.path)): entry for entry in entries}

    def read(self, path: Path) -> bytes:
        if path not in self._files:
            return b""
        return self.workspace.git.read(self._files[path])

    def unpack(self) -> None:
        """Write the session's files. The journal comes last, so that an interrupted sync is simply done again."""
        for path in sorted(self._files, key=lambda path: path == self.journal.path):
            if path.is_relative_to(self.journal.folder):
                with replacing(path) as partial:
                    partial.write_bytes(self.read(path))

    def extend(self, path: Path) -> None:
        """Replace our file with the remote's, but only if the remote's begins with all of ours."""
        theirs = self.read(path)
        ours = path.read_bytes() if path.exists() else b""
        if theirs != ours and theirs.startswith(ours) and path.resolve().is_relative_to(self.workspace.root):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(theirs)
