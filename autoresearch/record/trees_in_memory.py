"""Merge git trees in memory. Grouping a session's keeps takes thousands of merges, of five git calls each."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from autoresearch.record.git import ABSENT, SUBMODULE, Entry, Git

Changes = dict[str, Entry]  # against the base, by path
SCRATCH_REF = "refs/autoresearch-importing/commits"


class TreesInMemory:
    """A stand-in for `Git` that knows the commits that it is given, and the trees that are made from those."""

    def __init__(self, git: Git, base: str, commits: Iterable[str]) -> None:
        self._git = git
        self._base = base
        self._original: dict[str, Entry] = {}
        self._trees: dict[str, Changes] = {base: {}}
        self._numbers = itertools.count()
        for commit, pairs in _differences_from(git, base, set(commits) - {base}).items():
            self._original |= {old.path: old for old, _ in pairs}
            self._trees[commit] = {new.path: new for _, new in pairs}
        entries = [*self._original.values(), *(entry for tree in self._trees.values() for entry in tree.values())]
        self._blobs = _contents(git, {entry.blob for entry in entries if entry.mode not in (ABSENT, SUBMODULE)})

    def differences(self, old: str, new: str) -> list[tuple[Entry, Entry]]:
        before, after = self._trees[old], self._trees[new]
        pairs = [(before.get(path, own), after.get(path, own)) for path, own in sorted(self._original.items())]
        return [(one, other) for one, other in pairs if one != other]

    def read(self, entry: Entry) -> bytes:
        return self._blobs.get(entry.blob, b"")

    def store(self, content: bytes) -> str:
        """Store a blob under the name that git would give it, so that equal files compare equal."""
        algorithm = "sha1" if len(self._base) == 40 else "sha256"
        name = hashlib.new(algorithm, b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()
        self._blobs[name] = content
        return name

    def tree_with(self, base: str, entries: Sequence[Entry]) -> str:
        name = f"tree {next(self._numbers)}"
        self._trees[name] = self._trees[base] | {entry.path: entry for entry in entries}
        return name

    def written(self, tree: str) -> str:
        """Write an in-memory tree to the repository, and return its hash."""
        entries = [new for _, new in self.differences(self._base, tree)]
        stored = [replace(each, blob=self._git.store(self.read(each))) if each.is_file else each for each in entries]
        return self._git.tree_with(self._base, stored)

    def committed(self, parent: str, steps: Sequence[tuple[str, str]]) -> str:
        """Make one commit for each tree and message, in one `git fast-import`. Return the last commit."""
        author, committer = map(os.fsencode, self._git.identities)
        stream = [b"reset %s\nfrom %s\n" % (SCRATCH_REF.encode(), parent.encode())]
        for before, (tree, message) in zip([parent, *(tree for tree, _ in steps)], steps, strict=False):
            stream.append(b"commit %s\nmark :1\nauthor %s\ncommitter %s\n" % (SCRATCH_REF.encode(), author, committer))
            stream.append(_data(message.encode()))
            stream += [self._command(new) for _, new in self.differences(before, tree)]
        stream.append(b"get-mark :1\nreset %s\nfrom %s\n" % (SCRATCH_REF.encode(), b"0" * len(parent)))
        return self._git("fast-import", "--quiet", "--force", stdin=b"".join(stream))

    def _command(self, entry: Entry) -> bytes:
        path = b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(entry.path))
        if not entry.exists:
            return b"D %s\n" % path
        if entry.mode == SUBMODULE:
            return b"M %s %s %s\n" % (entry.mode.encode(), entry.blob.encode(), path)
        return b"M %s inline %s\n%s" % (entry.mode.encode(), path, _data(self.read(entry)))


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _differences_from(git: Git, base: str, commits: set[str]) -> dict[str, list[tuple[Entry, Entry]]]:
    listed = "".join(f"{commit} {base}\n" for commit in commits).encode()
    fields = iter(git("diff-tree", "-z", "-r", "--no-renames", "--stdin", stdin=listed).split("\0")[:-1])
    found: dict[str, list[tuple[Entry, Entry]]] = {commit: [] for commit in commits}
    commit = base
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, old_blob, new_blob, _ = field[1:].split()
            path = next(fields)
            found[commit].append((Entry(path, old_mode, old_blob), Entry(path, new_mode, new_blob)))
        else:
            commit = field
    return found


def _contents(git: Git, blobs: set[str]) -> dict[str, bytes]:
    output = git.raw("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in blobs).encode())
    contents = {}
    position = 0
    while header := re.compile(rb"(\w+) blob (\d+)\n").match(output, position):
        position = header.end() + int(header[2]) + 1
        contents[header[1].decode()] = output[header.end() : position - 1]
    return contents
