"""A git repository with a program.md, and the sessions that are stored in it."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from autoresearch.errors import SetupError
from autoresearch.history.events import EVENT, Asked, StopAsked
from autoresearch.history.fold import History, branch_name
from autoresearch.history.values import Task
from autoresearch.process.key_files import is_named_like_keys
from autoresearch.process.places import cache_folder, replacing
from autoresearch.record.git import Git, GitError
from autoresearch.record.journal import Journal

if TYPE_CHECKING:
    from filelock import BaseFileLock

PROGRAM = "program.md"
STATE = ".autoresearch"


@dataclass(frozen=True)
class Inbox:
    """One runner's folder of requests. A later runner does not get the requests that a dead one never read."""

    folder: Path

    def post(self, name: str, event: Asked | StopAsked) -> None:
        with replacing(self.folder / f"{name}.json") as partial:
            partial.write_text(event.model_dump_json(), "utf-8")

    def take(self) -> list[Asked | StopAsked]:
        events = []
        for path in sorted(self.folder.glob("*.json")):
            with suppress(ValueError, FileNotFoundError):
                text = path.read_bytes()
                path.unlink()
                event = EVENT.validate_json(text)
                if isinstance(event, Asked | StopAsked):
                    events.append(event)
        return events


class BusyError(SetupError):
    """Another runner holds the workspace's lock."""


@dataclass(frozen=True)
class Workspace:
    """The folder of a task, with its repository, its sessions and its lock."""

    root: Path  # holds program.md; it may be a subfolder of the repository

    @classmethod
    def find(cls, start: Path) -> "Workspace":
        for folder in [start, *start.parents]:
            if (folder / PROGRAM).is_file():
                return cls(folder.resolve())
            versions = list(folder.glob(f"{STATE}/sessions/*/programs/*.md"))
            if versions:
                latest = max(versions, key=lambda path: path.stat().st_mtime)
                raise SetupError(
                    f"{folder / PROGRAM} is gone. `git clean` and `git stash -u` remove it unless it is committed, and "
                    f"so may a change of branch. The last version that a session saw is {latest}."
                )
            if (folder / ".git").exists():
                break
        raise SetupError(
            f"There is no {PROGRAM} in {start}. Go to a folder that has one, or make one with `autoresearch init`."
        )

    @cached_property
    def top(self) -> Path:
        try:
            return Path(Git(self.root)("rev-parse", "--show-toplevel")).resolve()
        except GitError as error:
            if "not a git repository" not in str(error):
                raise SetupError(str(error)) from error
            raise SetupError(
                f"{self.root} is not in a git repository, which the runner needs to keep each experiment.\n"
                'Make one with: git init && git add . && git commit -m "Start"'
            ) from error

    @cached_property
    def git(self) -> Git:
        return Git(self.top)

    @cached_property
    def git_folder(self) -> Path:
        return Path(self.git("rev-parse", "--absolute-git-dir"))

    @cached_property
    def private_paths(self) -> list[Path]:
        """The paths that no agent or run may read: the repository's history, the journal, and each other's copies."""
        return [self.top / self.git("rev-parse", "--git-common-dir"), self.state, self.scratch.parent]

    @property
    def worktrees(self) -> list[Path]:
        """This checkout, and the others of its repository."""
        lines = self.git("worktree", "list", "--porcelain").split("\n")
        return [self.top, *(Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree "))]

    @property
    def exports(self) -> list[Path]:
        """The folders that `export` has written, with hidden files and trained models in them."""
        path = self.state / "exports"
        return [Path(os.fsdecode(name)) for name in path.read_bytes().split(b"\0")[:-1]] if path.exists() else []

    def note_an_export(self, folder: Path) -> None:
        self.make_state()
        with (self.state / "exports").open("ab") as file:
            file.write(os.fsencode(folder) + b"\0")

    def is_a_key_file(self, task: Task, path: str) -> bool:
        """Return whether a path from the repository's top is named like a key file, and not spelled out in `edit`."""
        return is_named_like_keys(path) and path not in (os.path.normpath(self.prefix / name) for name in task.edit)

    @property
    def prefix(self) -> Path:
        return self.root.relative_to(self.top)

    @property
    def state(self) -> Path:
        return self.root / STATE

    @property
    def scratch(self) -> Path:
        return cache_folder() / "scratch" / hashlib.sha256(os.fsencode(self.root)).hexdigest()[:8]

    def pathspec(self, patterns: list[str], magic: str = "") -> list[str]:
        """Convert patterns from program.md to a pathspec for git commands at the top of the repository."""
        prefix = "".join(f"\\{character}" if character in "*?[\\" else character for character in str(self.prefix))
        from_top = [os.path.normpath(f"{prefix}/{pattern}") for pattern in patterns if pattern[0] not in "/~$"]
        return [f":({magic}glob){'**' if p == '.' else p}" for p in from_top if not p.startswith("../")]

    def editable(self, task: Task) -> list[str]:
        never = [PROGRAM, STATE, ".venv", task.results, *task.hidden, *task.link, *task.known_ideas]
        return self.pathspec(task.edit) + self.pathspec(never, "exclude,")

    def frozen(self, task: Task) -> list[str]:
        """Return the pathspec of the frozen files, which define the score."""
        return [".", *self.pathspec([*task.edit, PROGRAM, task.results, *task.known_ideas], "exclude,")]

    def journal(self, tag: str) -> Journal:
        return Journal(self.state / "sessions" / tag)

    def journals(self) -> list[Journal]:
        """Return the journals of all sessions, oldest first."""
        found = [Journal(path.parent) for path in self.state.glob("sessions/*/journal.jsonl")]
        return sorted((journal for journal in found if journal.began), key=lambda j: j.began.at if j.began else 0)

    def session(self, tag: str | None = None) -> History:
        """Return the history of the named session, or of the latest if none is named."""
        journals = self.journals()
        if not journals:
            raise SetupError("There is no session here. `autoresearch run` starts one, and `sync` fetches them.")
        named = [journal for journal in journals if tag in (None, journal.tag, branch_name(journal.tag))]
        if not named:
            raise SetupError(f"There is no session {tag!r}. Choose from: {', '.join(j.tag for j in journals[-20:])}.")
        return named[-1].history()

    def latest_with_a_keep(self) -> History | None:
        histories = (journal.history() for journal in reversed(self.journals()))
        return next((history for history in histories if history.kept), None)

    @property
    def identity(self) -> str:
        """A random name that tells two clones apart, since rented machines often share a host name and a path."""
        path = self.state / "identity"
        if not path.exists():
            path.write_text(uuid.uuid4().hex[:8])
        return path.read_text()

    @property
    def set_up_mark(self) -> Path:
        """The folder whose existence marks this workspace as set up.

        It is in the cache, since clearing that may delete the task's data too.
        """
        return cache_folder() / "set-up" / self.identity

    def inbox(self, runner: int) -> Inbox:
        return Inbox(self.state / "inbox" / str(runner))

    @property
    def runner(self) -> int | None:
        """The pid of the process that holds the lock, or None if no process does."""
        from filelock import FileLock, Timeout

        try:
            process = int((self.state / "pid").read_text())
            with FileLock(self.state / "lock").acquire(blocking=False):
                return None
        except Timeout:
            return process
        except (OSError, ValueError):
            return None

    def make_state(self) -> None:
        self.top  # noqa: B018 (outside a repository, this fails before anything is written)
        self.state.mkdir(exist_ok=True)
        (self.state / ".gitignore").write_text("*\n")

    def restore_state(self) -> None:
        """Recreate the state folder and its lock, after someone deleted them while this process held the lock."""
        self.make_state()
        if not (self.state / "pid").exists():
            self._lock.release(force=True)
            self._lock.acquire()
            (self.state / "pid").write_text(str(os.getpid()))

    @cached_property
    def _lock(self) -> "BaseFileLock":
        from filelock import FileLock

        return FileLock(self.state / "lock", thread_local=False)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the workspace's lock. The system releases it when the runner dies, so it is never stale."""
        from filelock import Timeout

        self.make_state()
        lock = self._lock
        holder = self.state / "pid"
        try:
            lock.acquire(timeout=0.3)  # `status` holds it for a moment
        except Timeout:
            process = f" (process {holder.read_text()})" if holder.exists() else ""
            raise BusyError(
                f"Another runner{process} is at work here. `autoresearch status` shows it, and `stop` ends it."
            ) from None
        try:
            shutil.rmtree(self.state / "inbox", ignore_errors=True)
            holder.write_text(str(os.getpid()))
            yield
        finally:
            holder.unlink(missing_ok=True)
            lock.release()
