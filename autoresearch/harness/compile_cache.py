"""Compiled kernels that last between runs, without becoming a place to hide weights.

A trainer compiles in a private folder, its slot, which starts empty and is deleted with it. Whatever torch looks for
there is unpacked from the cache at that moment, so a run pays only for what it uses, however large the cache is. Only
the referee writes to the cache, and it takes a slot's new entries before the trainer has been given any text.

An entry is a file or a folder that torch or Triton has named by a hash. Each is stored as one zip file.
"""

import builtins
import contextlib
import functools
import hashlib
import json
import os
import re
import shutil
import stat
import uuid
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock

from autoresearch.process.places import cache_folder

LARGEST_BYTES = 10**9
SHARE_AFTER_TRIMMING = 0.8  # so that the cache is listed only once for every few new shapes
LEAST_FREE_BYTES = 500 * 2**20
# Inductor pickles absolute paths, and a path in a pickle can only be replaced by one of the same length.
SLOT_PATH_BYTES = 160
SLOT_VARIABLE = "AUTORESEARCH_COMPILE_SLOT"
# The driver reads CUDA's own cache, and we cannot intercept its reads, so that cache is a single entry.
ENTRY = re.compile(r"cuda(?=/|$)|(inductor|triton|memory)/([^/]+/)*?[^/]{32,}")
UNFINISHED = re.compile(r"\.tmp$|\.lock$|(^|/)tmp\.")
UNPACKED = 0  # the modification time of every unpacked file, which tells it from a newly compiled one


def store_folder() -> Path:
    return cache_folder() / "compile"


def has_kernels() -> bool:
    """Return whether any run on this machine has compiled something."""
    return (store_folder() / "inductor").is_dir()


def make_slot(temporary: Path) -> Path:
    slot = temporary / "kernels".ljust(SLOT_PATH_BYTES - len(bytes(temporary)) - 1, "_")
    slot.mkdir()
    return slot


def environment(slot: Path) -> dict[str, str]:
    return {
        SLOT_VARIABLE: str(slot),
        "TORCHINDUCTOR_CACHE_DIR": str(slot / "inductor"),
        "TRITON_CACHE_DIR": str(slot / "triton"),
        "TRITON_CACHE_MANAGER": "autoresearch.harness.triton_cache:UnpackingCache",
        "TRITON_STORE_BINARY_ONLY": "1",
        "CUDA_CACHE_PATH": str(slot / "cuda"),
        "CUDA_CACHE_MAXSIZE": str(LARGEST_BYTES // 10),
    }


def _archive(entry: str) -> Path:
    return store_folder() / entry.partition("/")[0] / f"{hashlib.sha256(os.fsencode(entry)).hexdigest()[:32]}.zip"


# The trainer's side


@functools.cache
def unpack_on_demand() -> None:
    """Patch the functions with which torch looks for a file, so that they first unpack it from the cache.

    Torch has no public way to put a second cache behind its own.
    """

    def unpacking_first(look: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(look)
        def unpack_and_look(*arguments: Any, **options: Any) -> Any:
            if arguments and isinstance(arguments[0], str | Path):
                unpack(str(arguments[0]))
            return look(*arguments, **options)

        return unpack_and_look

    for module, names in ((os.path, ["exists", "isfile", "isdir"]), (os, ["listdir", "scandir"]), (builtins, ["open"])):
        for name in names:
            setattr(module, name, unpacking_first(getattr(module, name)))
    unpack(f"{_own_slot()}/cuda")


def unpack(path: str) -> None:
    """Unpack the entry that holds this path, if the path lies in this process's slot and the cache has the entry."""
    slot = _own_slot()
    if path.startswith(slot) and (entry := ENTRY.match(path, len(slot) + 1)) and not UNFINISHED.search(entry[0]):
        _unpack_entry(entry[0], slot)


@functools.cache
def _own_slot() -> str:
    return os.environ[SLOT_VARIABLE]


@functools.cache
def _unpack_entry(entry: str, slot: str) -> None:
    """Unpack one entry into the slot. A missing or damaged entry is skipped, and is simply compiled again."""
    with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(_archive(entry)) as archive:
        origin = os.fsdecode(archive.comment)
        if len(archive.comment) != len(os.fsencode(slot)):
            return
        for name, data in {name: archive.read(name) for name in archive.namelist()}.items():
            place = Path(slot, name)
            if os.path.lexists(place):
                continue
            for spell in {_in_json, os.fsencode}:
                data = data.replace(spell(origin), spell(slot))
            with _whole_or_absent(place) as partial:
                partial.write_bytes(data)
                os.utime(partial, (UNPACKED, UNPACKED))


def _in_json(path: str) -> bytes:
    return json.dumps(path)[1:-1].encode()


# The referee's side


def keep(slot: Path, was_cut_short: bool = False) -> None:
    """Store the slot's new entries, and mark the others as used. A cache that cannot be written only costs time."""
    added_bytes = 0
    for entry, files in _entries_in(slot).items():
        if was_cut_short and entry.endswith(".so"):  # unlike torch, a linker leaves half a file behind
            continue
        with contextlib.suppress(OSError, ValueError):
            size = sum(status.st_size for status in files.values())
            if all(status.st_mtime == UNPACKED for status in files.values()):
                os.utime(_archive(entry))
            elif added_bytes + size <= SHARE_AFTER_TRIMMING * LARGEST_BYTES:
                added_bytes += _pack(entry, list(files), slot)
    if added_bytes:
        with contextlib.suppress(OSError):
            _count(added_bytes)


def _entries_in(slot: Path) -> dict[str, dict[str, os.stat_result]]:
    entries: dict[str, dict[str, os.stat_result]] = {}
    for path, status in _files_in(slot):
        name = path[len(str(slot)) + 1 :]
        if stat.S_ISREG(status.st_mode) and (entry := ENTRY.match(name)) and not UNFINISHED.search(name):
            entries.setdefault(entry[0], {})[name] = status
    return entries


def _pack(entry: str, names: list[str], slot: Path) -> int:
    """Store an entry's files in the cache as one zip file, and return the size of that file."""
    with _whole_or_absent(_archive(entry)) as partial:
        with zipfile.ZipFile(partial, "w") as archive:
            archive.comment = bytes(slot)
            for name in names:
                archive.writestr(name, _read_without_links(slot, name))
        return partial.stat().st_size


def _read_without_links(slot: Path, name: str) -> bytes:
    """Read a file of the slot without following any symbolic link.

    The trainer is still running, and could put a link anywhere in the path to make the referee copy the data.
    """
    with contextlib.ExitStack() as stack:
        descriptor = None
        for step in (str(slot), *name.split("/")):
            descriptor = os.open(step, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
            stack.callback(os.close, descriptor)
        assert descriptor is not None
        return os.read(descriptor, min(os.fstat(descriptor).st_size, LARGEST_BYTES))


def _count(added_bytes: int) -> None:
    """Add to the running total of the cache's size, which saves listing the cache until it is full."""
    with FileLock(store_folder() / "lock"):
        (store_folder() / "bytes").write_text(str(_total() + added_bytes))


def _total() -> int:
    try:
        return int((store_folder() / "bytes").read_text())
    except (FileNotFoundError, ValueError):  # report it as full, so that `trim` counts it afresh
        return LARGEST_BYTES


def trim() -> None:
    """Delete the least recently used entries if the cache is full.

    That takes a second, so call it while the referee has nothing to do but wait.
    """
    folder = store_folder()
    with contextlib.suppress(OSError), FileLock(folder / "lock"):
        room = min(LARGEST_BYTES, _total() + shutil.disk_usage(folder).free - LEAST_FREE_BYTES)
        if _total() >= room:
            (folder / "bytes").write_text(str(_drop_the_oldest(folder, SHARE_AFTER_TRIMMING * room)))


def _drop_the_oldest(folder: Path, most_bytes: float) -> int:
    """Delete the least recently used files until at most `most_bytes` are left, and return the bytes left."""
    files = [file for inner in folder.iterdir() for file in _files_in(inner)]
    total = sum(status.st_size for _, status in files)
    for path, status in sorted(files, key=lambda file: file[1].st_mtime_ns):
        if total <= most_bytes:
            break
        Path(path).unlink(missing_ok=True)
        total -= status.st_size
    return total


def _files_in(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):  # a compiler is still at work there
                yield f"{parent}/{name}", os.lstat(f"{parent}/{name}")


@contextlib.contextmanager
def _whole_or_absent(place: Path) -> Iterator[Path]:
    place.parent.mkdir(parents=True, exist_ok=True)
    partial = place.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        yield partial
        partial.rename(place)
    finally:
        partial.unlink(missing_ok=True)
