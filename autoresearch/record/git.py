"""Call git's plumbing commands, which run no hooks, sign nothing and touch only what they are told to."""

import errno
import functools
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.text import decode

SETTINGS = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.quotePath=false",
    "core.safecrlf=false",
]
ABSENT = "000000"
SUBMODULE = "160000"
LOCKED = re.compile(r"Unable to create '(.*\.lock)': File exists")
LOCK_PAUSES = (0, 0.1, 0.5, 2)  # before each attempt; an editor's `git status` holds the index for a moment
NO_ROOM = re.compile(r"Out of diskspace|unable to write (file|new.index)")  # where git leaves out the system's words
FAULTS_OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS)


class GitError(AutoresearchError):
    """Git refused a command. A fault of the machine is an OSError instead, so it is never taken for git's answer."""


@dataclass(frozen=True)
class Entry:
    """A file in a tree. Its path is from the top of the repository."""

    path: str
    mode: str
    blob: str

    @property
    def exists(self) -> bool:
        return self.mode != ABSENT

    @property
    def is_file(self) -> bool:
        """Whether this is a regular file, and not a link or a submodule."""
        return self.mode.startswith("100")


class Trees(Protocol):
    """The operations of git that a merge needs."""

    def differences(self, old: str, new: str, /) -> list[tuple[Entry, Entry]]: ...

    def read(self, entry: Entry) -> bytes: ...

    def store(self, content: bytes) -> str: ...

    def tree_with(self, base: str, entries: Sequence[Entry]) -> str: ...


@dataclass(frozen=True)
class Git:
    """The git command, for one folder and with variables of its own."""

    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, *arguments: str, stdin: bytes | None = None) -> str:
        return os.fsdecode(self.raw(*arguments, stdin=stdin)).rstrip("\n")

    def raw(self, *arguments: str, stdin: bytes | None = None) -> bytes:
        for pause in LOCK_PAUSES:
            time.sleep(pause)
            status, output, errors = self._execute(arguments, stdin)
            if not status:
                return output
            lock = LOCKED.search(errors)
            if not lock:
                raise self._failure(arguments[0], status, errors)
        raise OSError(f"git is locked by {lock and lock[1]}. If no git command is at work, delete that file.")

    def _failure(self, command: str, status: int, errors: str) -> Exception:
        for number in FAULTS_OF_THE_DISK:
            if os.strerror(number) in errors or (number == errno.ENOSPC and NO_ROOM.search(errors)):
                return OSError(number, os.strerror(number), str(self.cwd))
        if status < 0:
            return OSError(f"git {command} was ended by signal {-status}.")
        return GitError(f"git {command} failed: {errors.strip()}")

    def _execute(self, arguments: Sequence[str], stdin: bytes | None) -> tuple[int, bytes, str]:
        program = shutil.which("git")
        if not program:
            raise SetupError("git is not installed, or not on PATH. Install it, and run this again.")
        import git

        command = [program, *(part for setting in SETTINGS for part in ("-c", setting)), *arguments]
        with tempfile.TemporaryFile() as source:
            source.write(stdin or b"")
            source.seek(0)
            status, output, errors = git.Git(self.cwd).execute(
                command,
                istream=source,
                env=self.env,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
                start_new_session=True,  # so that Ctrl-C reaches the runner alone, never half-way through a step
            )
        return status, bytes(output), errors

    def attempt(self, *arguments: str) -> str | None:
        try:
            return self(*arguments)
        except GitError:
            return None

    def paths(self, command: str, *arguments: str) -> list[str]:
        return self(command, "-z", *arguments).split("\0")[:-1]

    def resolve(self, name: str) -> str | None:
        return self.attempt("rev-parse", "--verify", "--quiet", name)

    def has(self, name: str) -> bool:
        """Return whether the object exists. `resolve` cannot tell, since it accepts any full hash."""
        return self.attempt("cat-file", "-e", name) is not None

    def lacks(self, commits: Iterable[str]) -> set[str]:
        """Return those of the commits that the repository does not have, in one call of git."""
        answers = self("cat-file", "--batch-check", stdin="".join(f"{commit}\n" for commit in commits).encode())
        return {line.split()[0] for line in answers.splitlines() if line.endswith(" missing")}

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", older, newer) is not None

    def differences(self, old: str, new: str, pathspec: Sequence[str] = ()) -> list[tuple[Entry, Entry]]:
        fields = self.paths("diff-tree", "-r", "--no-renames", old, new, "--", *pathspec)
        pairs = []
        for summary, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = summary.lstrip(":").split()
            pairs.append((Entry(path, old_mode, old_blob), Entry(path, new_mode, new_blob)))
        return pairs

    def entries(self, tree: str, pathspec: Sequence[str] = ()) -> list[Entry]:
        return [entry for _, entry in self.differences(self.empty_tree, tree, pathspec)]

    def store(self, content: bytes) -> str:
        return self("hash-object", "-w", "--stdin", stdin=content)

    def read(self, entry: Entry) -> bytes:
        if entry.mode in (ABSENT, SUBMODULE):
            return b""
        return self.raw("cat-file", "blob", entry.blob)

    def read_if_present(self, name: str) -> bytes:
        return self.raw("cat-file", "blob", name) if self.has(name) else b""

    def stage(self, entries: Sequence[Entry]) -> None:
        lines = "".join(f"{entry.mode} {entry.blob}\t{entry.path}\0" for entry in entries)
        self("update-index", "-z", "--index-info", stdin=os.fsencode(lines))

    def add(self, paths: Sequence[str]) -> None:
        """Stage these working files as they are, or their deletion if they are gone. A nested repository is skipped."""
        listed = "".join(f"{path}\0" for path in paths if not path.endswith("/"))
        self("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=os.fsencode(listed))

    def tree_with(self, base: str, entries: Sequence[Entry]) -> str:
        with self.own_index() as git:
            git("read-tree", base)
            git.stage(entries)
            return git("write-tree")

    def commit(self, tree: str, parent: str | None, message: str) -> str:
        author = replace(self, env={**self.env, **self._identity})
        parents = ["-p", parent] if parent else []
        return author("commit-tree", "--no-gpg-sign", *parents, tree, stdin=message.encode())

    def recommit(self, commit: str, tree: str, parent: str) -> str:
        """Remake a commit with another tree and parent.

        Its message, author and dates stay, so that doing it again gives the same commit.
        """
        names = [f"GIT_{role}_{part}" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL", "DATE")]
        fields = "%x00".join(["%an", "%ae", "%aI", "%cn", "%ce", "%cI", "%B"])
        *values, message = self("log", "-1", "--no-show-signature", f"--format={fields}", commit).split("\0")
        author = replace(self, env={**self.env, **dict(zip(names, values, strict=True))})
        return author("commit-tree", "--no-gpg-sign", "-p", parent, tree, stdin=os.fsencode(f"{message}\n"))

    @property
    def identities(self) -> list[str]:
        """The author and the committer of a new commit, each with the time."""
        known = replace(self, env={**self.env, **self._identity})
        return [known("var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER")]

    @functools.cached_property
    def empty_tree(self) -> str:
        return self("hash-object", "-w", "-t", "tree", "--stdin")

    @contextmanager
    def own_index(self) -> Iterator["Git"]:
        with tempfile.TemporaryDirectory() as folder:
            yield replace(self, env={**self.env, "GIT_INDEX_FILE": f"{folder}/index"})

    @functools.cached_property
    def _identity(self) -> dict[str, str]:
        """The variables for a stand-in identity where git does not know the user, as on a freshly rented machine."""
        stand_in = {"NAME": "autoresearch", "EMAIL": "autoresearch@localhost"}
        unknown = [role for role in ("AUTHOR", "COMMITTER") if not self.attempt("var", f"GIT_{role}_IDENT")]
        return {f"GIT_{role}_{part}": value for role in unknown for part, value in stand_in.items()}


def diff(git: Git, old: str, new: str, context: int = 3) -> str:
    return decode(git.raw("diff-tree", "-r", "-p", f"-U{context}", "--no-renames", old, new))


def diffs_of(git: Git, commits: Sequence[str], pathspec: Sequence[str]) -> dict[str, str]:
    """Return each commit's diff against its parent, all in one batch. Commits that git has lost are left out."""
    lost = git.lacks(commits)
    listed = "".join(f"{commit}\n" for commit in commits if commit not in lost).encode()
    output = git.raw("diff-tree", "--stdin", "-r", "-p", "--no-renames", "--", *pathspec, stdin=listed)
    _, *parts = re.split(rb"(?m)^([0-9a-f]{40,64})\n", output)
    return {commit.decode(): decode(text) for commit, text in zip(parts[::2], parts[1::2], strict=True)}


def line_counts(git: Git, old: str, new: str, pathspec: Sequence[str] = ()) -> dict[str, tuple[int, int]]:
    """Return the numbers of added and removed lines for each changed file."""
    counts = {}
    for row in git.paths("diff-tree", "-r", "--numstat", "--no-renames", old, new, "--", *pathspec):
        added, removed, path = row.split("\t", 2)
        counts[path] = (0, 0) if added == "-" else (int(added), int(removed))  # a binary file has no counts
    return counts
