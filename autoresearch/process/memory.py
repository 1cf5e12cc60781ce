"""Keep a child that eats all memory from taking the runner or the machine with it.

A limit on address space would break CUDA, which reserves far more than it uses. So the machine is watched instead.
"""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import psutil

RESERVE_SHARE = 0.02
LARGEST_RESERVE_BYTES = 500 * 2**20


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
    """Where Linux has to end something first, as at a container's limit, it takes one of these or their children."""
    for process in processes:
        with contextlib.suppress(OSError):
            Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")
