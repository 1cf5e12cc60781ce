"""Compiled kernels that last between runs, without becoming a place to hide weights.

Whatever changes in the cache after the clock starts is deleted, since only then has the trainer seen real text.
"""

import contextlib
import importlib.util
import os
import shutil
from pathlib import Path

from filelock import FileLock, Timeout

from autoresearch.process.places import cache_folder

LARGEST_BYTES = 8 * 2**30
LEAST_FREE_BYTES = 500 * 2**20


class CompileCache:
    def __init__(self, fallback: Path) -> None:
        """Takes the first cache that no other run holds, so that runs on several devices do not sweep each other."""
        self.folder = fallback
        with contextlib.suppress(OSError):  # confined, and `writable` does not name it
            self.folder = self._claim(cache_folder() / "compile")
        self.folder.mkdir(exist_ok=True)
        self._start_mark = self.folder.with_suffix(".started")  # beside the cache, out of the trainer's reach
        self.sweep()  # the last referee may have been killed before it could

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
        self._start_mark.touch()

    def sweep(self) -> None:
        if not self._start_mark.exists():
            return
        started, kept_bytes = self._start_mark.stat().st_ctime_ns, 0
        for parent, _, names in os.walk(self.folder):
            for path in (Path(parent, name) for name in names):
                status = path.lstat()
                if status.st_ctime_ns >= started:  # unlike mtime, a program cannot set it back
                    path.unlink()
                else:
                    kept_bytes += status.st_size
        if kept_bytes > LARGEST_BYTES or shutil.disk_usage(self.folder).free < LEAST_FREE_BYTES:
            shutil.rmtree(self.folder)
            self.folder.mkdir()
        self._start_mark.unlink()
