"""Compiled kernels that last between runs, without becoming a place to hide weights.

Each run works in a slot of its own. That is listed when the clock starts, since only then does the trainer see real
text, and after the run whatever differs from the list is deleted. What is left and new goes to the common folder, from
which every run fills its slot. Compiling ahead writes there directly: it is given no text at all.
"""

import contextlib
import hashlib
import importlib.util
import json
import os
import re
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from autoresearch.process.places import cache_folder

LARGEST_BYTES = 8 * 2**30
LEAST_FREE_BYTES = 500 * 2**20
UNFINISHED = re.compile(r"\.tmp$|\.lock$|(^|/)tmp\.")


def common_folder() -> Path:
    return cache_folder() / "compile" / "common"


def has_kernels() -> bool:
    """Whether any run here has compiled something."""
    return (common_folder() / "inductor").is_dir()


def environment(folder: Path) -> dict[str, str]:
    names = {"TORCHINDUCTOR_CACHE_DIR": "inductor", "TRITON_CACHE_DIR": "triton", "CUDA_CACHE_PATH": "cuda"}
    torch = importlib.util.find_spec("torch")
    assert torch and torch.origin
    if not Path(torch.origin).with_name("__pycache__").exists():
        # Installed without bytecode, as uv does. A confined trainer would compile torch's sources in every run.
        names["PYTHONPYCACHEPREFIX"] = "bytecode"
    return {"PYTHONDONTWRITEBYTECODE": ""} | {variable: str(folder / name) for variable, name in names.items()}


class CompileCache:
    """One run's hold on a slot."""

    def __init__(self, fallback: Path) -> None:
        """Takes the first that no other run holds, so that runs on several devices do not sweep each other."""
        self.folder = fallback
        with contextlib.suppress(OSError):  # confined, and `writable` does not name it
            self.folder = self._claim(cache_folder() / "compile")
        self.folder.mkdir(exist_ok=True)
        self._start_mark = self.folder.with_suffix(".started")  # beside the cache, out of the trainer's reach
        self._claimed_ns = 0
        self.sweep()  # the last referee may have been killed before it could

    def fill(self) -> None:
        """Just before the trainer's turn, when all that was compiled ahead for it is there."""
        _copy_new_kernels(common_folder(), self.folder, since_ns=0)
        self._claimed_ns = _now_on_the_disk(self.folder)

    def release(self) -> None:
        """Once the trainer has ended."""
        if self._start_mark.exists():
            self.sweep()
            _copy_new_kernels(self.folder, common_folder(), self._claimed_ns)

    def _claim(self, root: Path, slot: int = 0) -> Path:
        root.mkdir(parents=True, exist_ok=True)
        try:
            self._lock = FileLock(root / f"{slot}.lock")
            self._lock.acquire(blocking=False)
        except Timeout:
            return self._claim(root, slot + 1)
        return root / str(slot)

    def mark_start(self) -> None:
        entries = {path: _signature(path, status, self._claimed_ns) for path, status in _walk(str(self.folder))}
        self._start_mark.write_text(json.dumps({"claimed_ns": self._claimed_ns, "entries": entries}))

    def sweep(self) -> None:
        if not self._start_mark.exists():
            return
        try:
            kept_bytes = self._delete_changes(**json.loads(self._start_mark.read_text()))
        except ValueError:  # the list was cut off, so nothing is known to be clean
            kept_bytes = self._delete_changes(0, {})
        if kept_bytes > LARGEST_BYTES or shutil.disk_usage(self.folder).free < LEAST_FREE_BYTES:
            self._delete_changes(0, {})
            shutil.rmtree(common_folder(), ignore_errors=True)
        self._start_mark.unlink()

    def _delete_changes(self, claimed_ns: int, entries: dict[str, str]) -> int:
        """Returns the bytes that are left."""
        kept_bytes = 0
        for path, status in _walk(str(self.folder)):
            is_folder = stat.S_ISDIR(status.st_mode)
            if entries.get(path) != _signature(path, status, claimed_ns):
                (os.rmdir if is_folder else os.unlink)(path)
            elif is_folder:
                _clear_attributes(path)
            else:
                kept_bytes += status.st_size
        _clear_attributes(str(self.folder))
        return kept_bytes


def _copy_new_kernels(source: Path, destination: Path, since_ns: int) -> None:
    """Each appears whole, and with nothing but its content. One that cannot be copied is only compiled again."""
    for kind in ("inductor", "triton"):
        with contextlib.suppress(OSError):
            for path, status in _walk(str(source / kind)):
                place = destination / os.path.relpath(path, source)
                is_kernel = stat.S_ISREG(status.st_mode) and not UNFINISHED.search(os.path.relpath(path, source))
                if is_kernel and status.st_ctime_ns >= since_ns and not os.path.lexists(place):
                    with contextlib.suppress(OSError):
                        _copy_whole(Path(path), place, source, destination)


def _copy_whole(path: Path, place: Path, source: Path, destination: Path) -> None:
    """A trainer may have left a link in either folder, to lead the referee to the data."""
    place.parent.mkdir(parents=True, exist_ok=True)
    if path.resolve() != path or place.parent.resolve() != place.parent:
        return
    data = path.read_bytes()
    if path.name.startswith("__grp__"):  # Triton lists a kernel's files there, by their whole paths
        data = data.replace(bytes(source), bytes(destination))
    partial = place.with_name(f"{uuid.uuid4().hex}.tmp")
    partial.write_bytes(data)
    partial.rename(place)


def _walk(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    """Each folder comes after its contents. Links are not followed."""
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):  # the trainer has locked it against the sweep
        Path(folder).chmod(0o700)
    with os.scandir(folder) as scan:
        entries = list(scan)
    for entry in entries:
        with contextlib.suppress(FileNotFoundError):  # a compiler may still be at work when the clock starts
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(entry.path)
            yield entry.path, entry.stat(follow_symlinks=False)


def _signature(path: str, status: os.stat_result, claimed_ns: int) -> str:
    if stat.S_ISDIR(status.st_mode):
        return "folder"
    signature = f"{status.st_ino} {status.st_ctime_ns}"  # unlike mtime, a program cannot set ctime back
    if stat.S_ISREG(status.st_mode) and status.st_ctime_ns >= claimed_ns:
        # Written in this run, it may still be mapped, and a write to memory changes no time.
        try:
            with Path(path).open("rb") as file:
                signature += hashlib.file_digest(file, "sha256").hexdigest()
        except PermissionError:
            return uuid.uuid4().hex  # equal to nothing
    return signature


def _clear_attributes(folder: str) -> None:
    os.utime(folder)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # this file system has none
            for name in os.listxattr(folder):
                with contextlib.suppress(OSError):  # it is the system's
                    os.removexattr(folder, name)


def _now_on_the_disk(folder: Path) -> int:
    """A file system's clock is coarser than ours, and may be another machine's."""
    os.utime(folder)
    return folder.stat().st_ctime_ns
