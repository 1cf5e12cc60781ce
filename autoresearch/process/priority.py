"""Keep work that overlaps with a run from slowing it, since a run's score may depend on its speed."""

import contextlib
import os
import threading
from pathlib import Path

import psutil

LOWEST = 19
RETRY_SECONDS = 0.1


def set_priority(leader: int, is_low: bool) -> None:
    """Of a new session. Otherwise it gets ours, so that a low priority reaches the children of children too."""
    niceness = LOWEST if is_low else os.getpriority(os.PRIO_PROCESS, 0)
    if niceness > 0:
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PGRP, leader, niceness)
        _weigh_session(leader, niceness)


def _weigh_session(leader: int, niceness: int) -> None:
    """Linux may share the processor evenly between sessions, whatever the priority of what is in them."""
    try:
        Path(f"/proc/{leader}/autogroup").write_text(str(niceness))
    except BlockingIOError:  # ordinary users get one such change in a tenth of a second, between them all
        retry = threading.Timer(RETRY_SECONDS, _weigh_session, (leader, niceness))
        retry.daemon = True
        retry.start()
    except OSError:
        pass


def usable_cores() -> int:
    process = psutil.Process()
    if hasattr(process, "cpu_affinity"):  # macOS has none
        return len(process.cpu_affinity())
    return os.cpu_count() or 1
