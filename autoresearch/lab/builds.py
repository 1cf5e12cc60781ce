"""Built copies, kept for their commit's further jobs.

Each stays at its path, which build tools write into their outputs, and is put back as the build left it after each job.
"""

import asyncio
import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from autoresearch.record.git import GitError
from autoresearch.record.inventory import Inventory, delete_folder, differing, remove, take_inventory
from autoresearch.record.scratch import Copy, Scratch

LARGEST_BACKUP_BYTES = 500 * 2**20  # of a larger build, a job that changes its files costs another build
NEWEST = 4  # that are kept even if they are not wanted yet


@dataclass(eq=False)
class Build:
    """A copy of one tree, with what `build` wrote in it."""

    tree: str
    copy: Copy
    inventory: Inventory
    products: set[str]  # the paths that the build made or changed

    @classmethod
    def of(cls, tree: str, copy: Copy, before: Inventory) -> "Build":
        inventory = take_inventory(copy.top)
        build = cls(tree, copy, inventory, {*differing(inventory, before), *differing(before, inventory)})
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
        """False if that cannot be done."""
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
    """With its time, so that `make` does not think it new."""
    place.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, place, follow_symlinks=False)


class Builds:
    """Those that no job is using. A tree is built again only for a second job at the same time."""

    def __init__(self, scratch: Scratch) -> None:
        self.wanted: Callable[[], Collection[str]] = tuple  # the commits and trees that may be run again
        self._scratch = scratch
        self._resting: list[tuple[Build, asyncio.Future[bool]]] = []  # oldest first
        self._trees: dict[str, str] = {}  # by the name under which a job asked
        self._needing_no_copy: set[str] = set()  # their builds only filled a cache elsewhere

    def tree_of(self, commit: str) -> str:
        if commit not in self._trees:
            self._trees[commit] = self._scratch.workspace.git("rev-parse", f"{commit}^{{tree}}")
        return self._trees[commit]

    def needs_no_copy(self, tree: str) -> bool:
        return tree in self._needing_no_copy

    async def take(self, tree: str) -> Build | None:
        for entry in self._resting:
            build, putting_back = entry
            if build.tree == tree:
                self._resting.remove(entry)
                if await asyncio.shield(putting_back) and build.copy.is_whole:
                    return build
                self._scratch.give_back(build.copy)
                return None
        return None

    def keep(self, build: Build) -> None:
        if not build.products:
            self._needing_no_copy.add(build.tree)
            self._scratch.give_back(build.copy)
            return
        self._resting.append((build, asyncio.get_running_loop().run_in_executor(None, build.put_back)))
        wanted = {self._trees.get(name, name) for name in self.wanted()}
        for entry in self._resting[:-NEWEST]:
            old, putting_back = entry
            if old.tree not in wanted and putting_back.done():
                self._resting.remove(entry)
                self._scratch.give_back(old.copy)

    async def close(self) -> None:
        await asyncio.gather(*(putting_back for _, putting_back in self._resting))
