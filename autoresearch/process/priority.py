"""Keep work that overlaps with a run from slowing it, since a run's score may depend on its speed."""

import contextlib
import math
import os
import threading
from pathlib import Path

import psutil

LOWEST = 19
CONTROL_GROUPS = Path("/sys/fs/cgroup")
RETRY_SECONDS = 0.1


def set_priority(leader: int, is_low: bool) -> None:
    """Set the priority of a new process session: the lowest if `is_low`, and otherwise that of this process.

    That way a low priority reaches the children of children too.
    """
    niceness = LOWEST if is_low else os.getpriority(os.PRIO_PROCESS, 0)
    if niceness > 0:
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PGRP, leader, niceness)
        _weigh_session(leader, niceness)


def _weigh_session(leader: int, niceness: int) -> None:
    """Set the niceness of the session's autogroup.

    Linux may share the processor evenly between sessions, whatever the priority of their processes.
    """
    try:
        Path(f"/proc/{leader}/autogroup").write_text(str(niceness))
    except BlockingIOError:  # ordinary users get one such change in a tenth of a second, between them all
        retry = threading.Timer(RETRY_SECONDS, _weigh_session, (leader, niceness))
        retry.daemon = True
        retry.start()
    except OSError:
        pass


def usable_cores() -> float:
    """Return how many cores this process can use. A container sees all of its host's, but may have a smaller quota."""
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count()  # macOS has none
    return min(cores or 1, _quota())


def _quota() -> float:
    """Return the CPU quota in cores, from either version of Linux's control groups, or infinity if there is none."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):  # no limit is written as "max"
            allowed, period = map(int, " ".join((CONTROL_GROUPS / name).read_text() for name in names).split())
            if allowed > 0:
                return allowed / period
    return math.inf
