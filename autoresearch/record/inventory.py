"""Take stock of a folder, so that the files that a program adds or changes can be found without reading them."""

import os
import shutil
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

Inventory = dict[str, int]  # a stamp for each path from the top, with every folder before its contents


def take_inventory(top: Path) -> Inventory:
    inventory = {}
    folders = [""]
    for folder in folders:
        with os.scandir(top / folder) as entries:
            for entry in entries:
                name = folder + entry.name
                status = entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    folders.append(f"{name}/")
                    inventory[name] = hash((status.st_mode, *_attributes(entry.path)))
                else:  # unlike mtime, a program cannot set ctime back
                    inventory[name] = hash((status.st_ino, status.st_size, status.st_ctime_ns))
    return inventory


def _attributes(folder: str) -> list[str]:
    if sys.platform == "linux":
        with suppress(OSError):  # this file system has none
            return os.listxattr(folder)
    return []


def differing(inventory: Inventory, other: Inventory) -> list[str]:
    """Return the paths of `inventory` that `other` lacks, or has in another state."""
    return [name for name, stamp in inventory.items() if other.get(name) != stamp]


def remove(top: Path, names: Iterable[str]) -> None:
    for name in names:
        path = top / name
        if path.is_dir() and not path.is_symlink():
            delete_folder(path)
        else:
            path.unlink(missing_ok=True)


def delete_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # a program left folders that cannot be written, as Go's module cache does
        with suppress(OSError):
            folder.chmod(0o700)
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                with suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
