"""Keep a child that uses up memory or disk space from taking the runner or the machine with it.

A limit on address space would break CUDA, which reserves far more than it uses. So the machine is watched instead.
"""

import contextlib
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

RESERVE_SHARE = 0.02
LARGEST_RESERVE_BYTES = 500 * 2**20
RESERVE_BYTES = 200 * 2**20
LEAST_BLAME_BYTES = 20 * 2**20  # on a disk that was as full before, a child may still write this much
FASTEST_BYTES_A_SECOND = 10 * 2**30
SHORTEST_WAIT = 0.01


def is_short() -> bool:
    machine = psutil.virtual_memory()
    return machine.available < min(RESERVE_SHARE * machine.total, LARGEST_RESERVE_BYTES)


def largest_process() -> psutil.Process | None:
    sizes = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            sizes[process] = process.memory_info().rss
    return max(sizes, key=sizes.__getitem__, default=None)


def offer_to_the_kernel(processes: Iterable[psutil.Process]) -> None:
    """Make these processes and their children the first that Linux ends when memory runs out, as in a container."""
    for process in processes:
        with contextlib.suppress(OSError):
            Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")


class Disks:
    """The free space on the disks that a child may write to, watched from the moment that it starts."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._floors = {folder: min(RESERVE_BYTES, free - LEAST_BLAME_BYTES) for folder, free in _free(folders).items()}

    @property
    def room(self) -> float:
        """The bytes that the child may still write, which are negative once it has written too many."""
        rooms = [free - self._floors[folder] for folder, free in _free(list(self._floors)).items()]
        return min(rooms, default=float("inf"))

    @property
    def seconds_until_full(self) -> float:
        return max(SHORTEST_WAIT, self.room / FASTEST_BYTES_A_SECOND)


def _free(folders: Sequence[Path]) -> dict[Path, int]:
    free = {}
    for folder in folders:
        with suppress(OSError):  # the cache has been cleared
            free[folder] = shutil.disk_usage(folder).free
    return free
