"""Compiled kernels that last between runs, without becoming a place to hide weights.

The cache is listed when the clock starts, since only then does the trainer see real text. After the run, whatever
differs from that list is deleted.
"""

import contextlib
import hashlib
import importlib.util
import json
import os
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


class CompileCache:
    """One run's hold on a folder of compiled kernels."""

    def __init__(self, fallback: Path) -> None:
        """Takes the first cache that no other run holds, so that runs on several devices do not sweep each other."""
        self.folder = fallback
        with contextlib.suppress(OSError):  # confined, and `writable` does not name it
            self.folder = self._claim(cache_folder() / "compile")
        self.folder.mkdir(exist_ok=True)
        self._start_mark = self.folder.with_suffix(".started")  # beside the cache, out of the trainer's reach
        self.sweep()  # the last referee may have been killed before it could
        self._claimed_ns = _now_on_the_disk(self.folder)

    def _claim(self, root: Path, slot: int = 0) -> Path:
        root.mkdir(parents=True, exist_ok=True)
        try:
            self._lock = FileLock(root / f"{slot}.lock")
            self._lock.acquire(blocking=False)
        except Timeout:
            return self._claim(root, slot + 1)
        return root / str(slot)

    def environment(self) -> dict[str, str]:
        names = {"TORCHINDUCTOR_CACHE_DIR": "inductor", "TRITON_CACHE_DIR": "triton", "CUDA_CACHE_PATH": "cuda"}
        torch = importlib.util.find_spec("torch")
        assert torch and torch.origin
        if not Path(torch.origin).with_name("__pycache__").exists():
            # Installed without bytecode, as uv does. A confined trainer would compile torch's sources in every run.
            names["PYTHONPYCACHEPREFIX"] = "bytecode"
        return {"PYTHONDONTWRITEBYTECODE": ""} | {variable: str(self.folder / name) for variable, name in names.items()}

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
