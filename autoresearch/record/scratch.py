"""Make fresh copies of a commit for agents and runs, outside the checkout and with no path to .git."""

import asyncio
import itertools
import os
import shutil
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from autoresearch.history.values import Task
from autoresearch.process.places import cache_folder
from autoresearch.process.threads import in_thread
from autoresearch.record.git import SUBMODULE, Git
from autoresearch.record.inventory import Inventory, delete_folder, differing, remove, take_inventory
from autoresearch.record.workspace import Workspace

NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1"}
ALIASES = Path("/tmp")
LARGE_FILES = 1000  # from here on, recycling a copy is quicker than making one


@dataclass(frozen=True)
class Copy:
    """The files of one commit, for one agent or one command."""

    top: Path
    root: Path  # the workspace's folder inside it
    temporary: Path
    git: Git  # with this copy as its working tree, and an index of its own
    alias: Path  # a short way to `temporary`, since the path of a Unix socket may have only 103 characters
    inventory: Inventory = field(default_factory=dict)  # as it was made, if it is to be recycled

    @property
    def name(self) -> str:
        return self.top.parent.name.partition("-")[2]

    @property
    def is_whole(self) -> bool:
        """Whether the copy still exists. It does not once someone has begun to clear the cache."""
        return all(path.exists() for path in (self.top, self.alias, Path(self.git.env["GIT_INDEX_FILE"])))

    def emptied(self) -> "Copy":
        """Return a copy whose folder is empty, and is deleted together with this copy."""
        folder = self.temporary / "work"
        folder.mkdir(exist_ok=True)
        return replace(self, top=folder, root=folder)

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Return the environment for a program in this copy, in which git finds no repository above the copy."""
        outside = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "OLDPWD")
        own = {"TMPDIR": str(self.alias), "GIT_CEILING_DIRECTORIES": str(self.top.parent)}
        return {name: value for name, value in inherited.items() if name not in outside} | own


class Scratch:
    """The supply of scratch copies, each as good as new.

    They are made ahead and deleted in the background, so that the device does not wait.
    """

    def __init__(self, workspace: Workspace, task: Task, start: str, spares: int = 0) -> None:
        self.workspace = workspace
        self._task = task
        self.start = start
        self._spare_count = spares
        entries = workspace.git.paths("ls-tree", "-r", start)
        self._submodules = [entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE)]
        self._is_large = len(entries) > LARGE_FILES
        self._numbers = itertools.count(1)
        self._spares: list[asyncio.Future[Copy]] = []
        self._deletions: set[asyncio.Future[None]] = set()
        self._clear()  # what a killed runner left

    @asynccontextmanager
    async def copy(self, commit: str, name: str | None = None) -> AsyncIterator[Copy]:
        """Yield a copy of a commit.

        Copies with the same name get the same path, which an agent's conversation needs.
        """
        copy = await self.take()
        try:
            await self.check_out(copy, commit)
            if name:
                copy = self.move(copy, name)
            self.restock()
            yield copy
        finally:
            if name:
                with suppress(OSError):  # the cache has been cleared
                    copy = self.move(copy)
            self.give_back(copy)

    async def take(self) -> Copy:
        """Return a fresh copy of the session's first commit."""
        self._stock(1)
        future = next((spare for spare in self._spares if spare.done()), self._spares[0])
        self._spares.remove(future)
        try:
            spare = await asyncio.shield(future)
        except asyncio.CancelledError:
            self._spares.append(future)
            raise
        except Exception:  # making it again tells the cause, if there still is one
            spare = None
        return spare if spare and spare.is_whole else await in_thread(self._make)

    async def check_out(self, copy: Copy, commit: str) -> None:
        """Check a commit out into a copy that has just come from `take`."""
        if commit != self.start:
            await in_thread(copy.git, "read-tree", "--reset", "-u", commit)

    def give_back(self, copy: Copy) -> None:
        loop = asyncio.get_running_loop()
        if self._is_large:
            self._spares.append(loop.run_in_executor(None, self._recycle, copy))
        else:
            deletion = loop.run_in_executor(None, _discard, copy)
            self._deletions.add(deletion)
            deletion.add_done_callback(self._deletions.discard)

    def restock(self) -> None:
        """Start making spare copies. Call this once a copy's user has started its work, so as not to delay that."""
        self._stock(self._spare_count)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*self._spares, *self._deletions, return_exceptions=True)
        self._clear()

    def _clear(self) -> None:
        delete_folder(self.workspace.scratch)
        for alias in ALIASES.glob(f"{_alias_prefix(self.workspace)}*"):
            with suppress(OSError):  # another user's
                if alias.is_symlink() and not alias.exists():
                    alias.unlink()

    def _stock(self, count: int) -> None:
        while len(self._spares) < count:
            self._spares.append(asyncio.get_running_loop().run_in_executor(None, self._make))

    def _make(self) -> Copy:
        return self._fill(self._new_home())

    def _recycle(self, used: Copy) -> Copy:
        """Make a fresh copy from a used one.

        Its untouched files move to a new folder, out of the reach of anything that its user left running.
        """
        try:
            remove(used.top, differing(take_inventory(used.top), used.inventory))
            copy = self._new_home()
            for entry in used.top.iterdir():
                entry.rename(copy.top / entry.name)
            Path(used.git.env["GIT_INDEX_FILE"]).rename(copy.git.env["GIT_INDEX_FILE"])
        finally:
            _discard(used)
        return self._fill(copy)

    def _home(self, name: str | None = None) -> Path:
        """Return the path of a copy's folder.

        It includes our pid, since a dead runner's git may still write in its own.
        """
        return self.workspace.scratch / f"{os.getpid()}-{name or next(self._numbers)}"

    def _new_home(self) -> Copy:
        copy = self._copy_in(self._home())
        copy.top.mkdir(parents=True)
        copy.temporary.mkdir()
        return copy

    def _fill(self, copy: Copy) -> Copy:
        workspace = self.workspace
        copy.git("read-tree", "--reset", "-u", self.start)
        copy.root.mkdir(parents=True, exist_ok=True)
        for path in linked_paths(workspace, self._task, self._submodules):
            link(workspace.top / path, copy.top / path)
        if self._is_large:
            return replace(copy, inventory=take_inventory(copy.top))
        return copy

    def _copy_in(self, home: Path) -> Copy:
        workspace = self.workspace
        top = home / "work"
        env = {"GIT_DIR": workspace.git_folder, "GIT_WORK_TREE": top, "GIT_INDEX_FILE": home / "index"}
        git = Git(top, {name: str(path) for name, path in env.items()})
        return Copy(top, top / workspace.prefix, home / "tmp", git, _alias(home / "tmp", workspace))

    def duplicate(self, original: Copy, commit: str) -> Copy:
        """Duplicate a copy and check out a commit in it. Untracked files stay, and unchanged files keep their times."""
        copy = self._new_home()
        shutil.copytree(original.top, copy.top, symlinks=True, dirs_exist_ok=True, ignore=_special_files)
        shutil.copy2(original.git.env["GIT_INDEX_FILE"], copy.git.env["GIT_INDEX_FILE"])
        copy.git.attempt("update-index", "-q", "--refresh")  # or git would write every file anew
        copy.git("read-tree", "--reset", "-u", commit)
        return copy

    def move(self, copy: Copy, name: str | None = None) -> Copy:
        """Move a copy to the folder of that name, or else to a new one, and return the moved copy."""
        home = self._home(name)
        delete_folder(home)
        copy.top.parent.rename(home)
        _remove_alias(copy)
        return replace(self._copy_in(home), inventory=copy.inventory)


def _special_files(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name).is_socket() or Path(folder, name).is_fifo()]


def up_to_the_top(root: Path) -> list[Path]:
    """Return the workspace's folder and its parents, up to the top of the checkout or the copy that it is in."""
    folders = [root, *root.parents]
    copies = cache_folder() / "scratch"
    tops = (n for n, folder in enumerate(folders) if (folder / ".git").exists() or copies in folder.parents[2:3])
    return folders[: next(tops, 0) + 1]


def linked_paths(workspace: Workspace, task: Task, submodules: list[str]) -> list[Path]:
    """Return the paths that a copy needs and git does not provide, from the repository's top."""
    venvs = [folder / ".venv" for folder in [workspace.prefix, *workspace.prefix.parents]]
    return [*venvs, *_hoisted(workspace), *(workspace.prefix / name for name in task.link), *map(Path, submodules)]


def _hoisted(workspace: Workspace) -> list[Path]:
    """Return what a package in an npm workspace needs: the packages installed above it, and its siblings' builds."""
    if not workspace.prefix.parents or not (workspace.root / "package.json").is_file():
        return []
    folders = [folder / "node_modules" for folder in workspace.prefix.parents]
    installed = [entry for folder in folders for name in ("*", "@*/*") for entry in (workspace.top / folder).glob(name)]
    packages = {entry.resolve() for entry in installed if entry.is_symlink()} - {workspace.root}
    siblings = [path for path in packages if path.is_relative_to(workspace.top) and "node_modules" not in path.parts]
    built = [path / name for path in sorted(siblings) for name in ("node_modules", "dist", "lib", "build", "types")]
    return [*folders, *(path.relative_to(workspace.top) for path in built if not workspace.root.is_relative_to(path))]


def link(source: Path, place: Path) -> None:
    """Link `source` into a copy. If the copy has that folder already, for a tracked file, link the other entries."""
    if source.name == "node_modules" and source.is_dir() and not os.path.lexists(place):
        _link_packages(source, place)
    elif source.exists() and not os.path.lexists(place) and source.name != ".git":
        place.parent.mkdir(parents=True, exist_ok=True)
        place.symlink_to(source)
    elif source.is_dir() and place.is_dir() and not place.is_symlink():
        for entry in source.iterdir():
            link(entry, place / entry.name)


def _link_packages(source: Path, place: Path) -> None:
    """Link the packages of node_modules one by one.

    Tools keep caches beside them, and links to the project's own packages must point into the copy.
    """
    place.mkdir(parents=True)
    for entry in source.iterdir():
        if entry.is_symlink():
            (place / entry.name).symlink_to(entry.readlink())
        elif entry.name.startswith("@") and entry.is_dir():
            _link_packages(entry, place / entry.name)
        elif not entry.name.startswith((".cache", ".vite", ".tmp")):
            (place / entry.name).symlink_to(entry)


def _alias_prefix(workspace: Workspace) -> str:
    """Return the prefix of this workspace's aliases in /tmp.

    A workspace clears only its own, since a link into another container looks dead from here.
    """
    return f"autoresearch-{workspace.scratch.name}-"


def _alias(folder: Path, workspace: Workspace) -> Path:
    alias = ALIASES / f"{_alias_prefix(workspace)}{uuid.uuid4().hex[:8]}"
    try:
        alias.symlink_to(folder)
    except OSError:  # /tmp is read-only, and most tasks open no socket
        return folder
    return alias


def _remove_alias(copy: Copy) -> None:
    if copy.alias.is_symlink():
        copy.alias.unlink(missing_ok=True)


def _discard(copy: Copy) -> None:
    _remove_alias(copy)
    delete_folder(copy.top.parent)
