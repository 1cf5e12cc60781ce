"""Keep the copies in which `build` has run, so that later jobs on the same commit need not build again.

Build tools write their path into their outputs, so each copy is used only in the folder where it was built. Between
jobs it is moved elsewhere, which frees that folder for an incremental build of the next edit. After each job, the copy
is restored to the state in which the build left it.
"""

import asyncio
import itertools
import os
import re
import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from autoresearch.process.threads import in_thread
from autoresearch.record.git import Git, GitError
from autoresearch.record.inventory import Inventory, delete_folder, differing, remove, take_inventory
from autoresearch.record.scratch import Copy, Scratch

LARGEST_BACKUP_BYTES = 500 * 2**20  # a larger build has no backup, so it is rebuilt if a job changes its files
NEWEST = 4  # this many of the latest builds are kept even if they are not wanted yet
C_FAMILY = (".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".S")
COMPILED = (*C_FAMILY, ".rs")


@dataclass(eq=False)
class Build:
    """A copy of one tree, with what `build` wrote in it."""

    tree: str
    copy: Copy
    inventory: Inventory
    products: set[str]  # the paths that the build made or changed
    has_new_products: bool  # whether it changed anything beyond the earlier build that it started from
    place: str  # the name of the folder in which it was built

    @classmethod
    def of(cls, tree: str, copy: Copy, before: Inventory, earlier_products: set[str]) -> "Build":
        inventory = take_inventory(copy.top)
        made = {*differing(inventory, before), *differing(before, inventory)}
        build = cls(tree, copy, inventory, made | earlier_products, bool(made), copy.name)
        files = [name for name in build.products if name in inventory and not _is_a_folder(copy.top / name)]
        if sum((copy.top / name).lstat().st_size for name in files) <= LARGEST_BACKUP_BYTES:
            for name in files:
                if (copy.top / name).is_symlink() or (copy.top / name).is_file():
                    _copy(copy.top / name, build._backup / name)
        build._empty_the_temporary_folder()
        return build

    @property
    def _backup(self) -> Path:
        return self.copy.top.parent / "backup"  # out of the jobs' reach

    def put_back(self) -> bool:
        """Restore the copy to the state in which the build left it. Return False if that cannot be done."""
        top = self.copy.top
        try:
            remove(top, differing(take_inventory(top), self.inventory))
            self._empty_the_temporary_folder()
            missing = differing(self.inventory, take_inventory(top))
            for name in missing:
                self._restore(name)
            if missing:
                self.inventory = take_inventory(top)
        except (OSError, GitError):
            return False
        return self.copy.is_whole

    def _restore(self, name: str) -> None:
        saved = self._backup / name
        if _is_a_folder(saved):
            (self.copy.top / name).mkdir()
        elif name in self.products:
            _copy(saved, self.copy.top / name)
        else:
            self.copy.git("checkout-index", "--force", "--", name)

    def _empty_the_temporary_folder(self) -> None:
        delete_folder(self.copy.temporary)
        self.copy.temporary.mkdir()


def _is_a_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _copy(source: Path, place: Path) -> None:
    """Copy a file with its modification time, so that `make` does not take it for new."""
    place.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, place, follow_symlinks=False)


class Builds:
    """The pool of builds that no job is using. A tree is built again only if two jobs need it at the same time."""

    def __init__(self, scratch: Scratch) -> None:
        self.wanted: Callable[[], Collection[str]] = tuple  # the commits and trees that may be run again
        self.trusted: Callable[[], Sequence[str]] = lambda: [scratch.start]  # bases for incremental builds, best first
        self._scratch = scratch
        self._places_in_use: set[str] = set()
        self._resting: list[tuple[Build, asyncio.Future[bool]]] = []  # oldest first
        self._trees: dict[str, str] = {}  # keyed by the commit or tree that a job named
        self._needing_no_copy: set[str] = set()  # their builds only filled a cache elsewhere

    def tree_of(self, commit: str) -> str:
        if commit not in self._trees:
            self._trees[commit] = self._scratch.workspace.git("rev-parse", f"{commit}^{{tree}}")
        return self._trees[commit]

    def needs_no_copy(self, tree: str) -> bool:
        return tree in self._needing_no_copy

    def trusted_trees(self) -> list[str]:
        return list(dict.fromkeys(map(self.tree_of, self.trusted())))

    async def take(self, tree: str) -> Build | None:
        for entry in self._resting:
            build, putting_back = entry
            if build.tree == tree and build.place not in self._places_in_use:
                self._resting.remove(entry)
                self._places_in_use.add(build.place)
                try:
                    if await asyncio.shield(putting_back) and build.copy.is_whole:
                        build.copy = self._scratch.move(build.copy, build.place)
                        return build
                except asyncio.CancelledError:
                    self._places_in_use.remove(build.place)
                    self._resting.append(entry)
                    raise
                self._places_in_use.remove(build.place)
                self._scratch.give_back(build.copy)
                return None
        return None

    def put_in_place(self, copy: Copy) -> Copy:
        """Move a copy to the first free build folder, for a clean build."""
        places = (f"build-{number}" for number in itertools.count())
        place = next(place for place in places if place not in self._places_in_use)
        copy = self._scratch.move(copy, place)
        self._places_in_use.add(place)
        return copy

    async def duplicate(self, earlier: Build, tree: str, paths: list[str]) -> Copy:
        """Return a copy of an earlier build with this tree's files, for an incremental build.

        The earlier build must have come from `take`. It goes back to the pool, and the copy takes over its folder.
        """
        earlier.copy = self._scratch.move(earlier.copy)
        try:
            copy = await in_thread(self._scratch.duplicate, earlier.copy, tree)
            for path in paths:
                os.utime(copy.top / path, follow_symlinks=False)
            return self._scratch.move(copy, earlier.place)
        except BaseException:
            self._places_in_use.remove(earlier.place)
            raise
        finally:
            self._rest(earlier)

    def discard(self, copy: Copy) -> None:
        self._scratch.give_back(self._vacate(copy))

    def _vacate(self, copy: Copy) -> Copy:
        self._places_in_use.discard(copy.name)
        with suppress(OSError):  # the cache has been cleared
            return self._scratch.move(copy)
        return copy

    def keep(self, build: Build) -> None:
        if not build.products:
            self._needing_no_copy.add(build.tree)
            self.discard(build.copy)
            return
        build.copy = self._vacate(build.copy)
        self._rest(build)

    def _rest(self, build: Build) -> None:
        self._resting.append((build, asyncio.get_running_loop().run_in_executor(None, build.put_back)))
        wanted = {self._trees.get(name, name) for name in [*self.wanted(), *self.trusted()]}
        for entry in self._resting[:-NEWEST]:
            old, putting_back = entry
            if old.tree not in wanted and putting_back.done():
                self._resting.remove(entry)
                self._scratch.give_back(old.copy)

    async def close(self) -> None:
        await asyncio.gather(*(putting_back for _, putting_back in self._resting))


def files_to_touch(git: Git, built: str, wanted: str) -> list[str] | None:
    """Return the files to mark as modified for an incremental build, or None if the edit needs a clean build.

    A Makefile usually does not notice a new flag or a deleted file.
    """
    changes = git.differences(built, wanted)
    if not changes or not all(
        old.is_file and old.mode == new.mode and new.path.endswith(COMPILED) for old, new in changes
    ):
        return None
    paths = {new.path for _, new in changes}
    latest = {path for path in paths if path.endswith(C_FAMILY)}
    while latest:  # many Makefiles do not know what includes what
        latest = set(_includers(git, wanted, latest)) - paths
        paths |= latest
    return sorted(paths)


def _includers(git: Git, tree: str, paths: set[str]) -> list[str]:
    names = "|".join(re.sub(r"[^\w-]", ".", PurePosixPath(path).name) for path in paths)
    pathspec = [f"*{suffix}" for suffix in C_FAMILY]
    found = git.attempt("grep", "-lzE", "-e", f'["</]({names})[">]', tree, "--", *pathspec) or ""
    return [name.removeprefix(f"{tree}:") for name in found.split("\0")[:-1]]
