"""End a child together with everything that it started.

A process group is not enough, since a daemon leaves it. So every child also carries a mark in its environment,
which its descendants inherit.

Run as a program, this file is the warden. It outlives a parent that is killed outright, and ends that parent's
children, so that none is left holding the GPU.
"""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Container
from typing import IO, Literal

import psutil

MARK_VARIABLE = "AUTORESEARCH_MARKS"
GRACE_SECONDS = 2.0

_starting_the_warden = threading.Lock()


def end_tree(leader: int | None, mark: str, elders: Container[int] = ()) -> None:
    """Ask the leader's group, its descendants and all who carry the mark to stop, and then make them.

    `elders` are the processes from before the leader. Passing over them keeps this quick on a crowded machine.
    """
    for signal_number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        members = members_of(leader, mark, elders)
        if leader:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(leader, signal_number)
        if not members:
            return
        for member in members:
            with contextlib.suppress(psutil.Error):
                member.send_signal(signal_number)
        deadline = time.monotonic() + GRACE_SECONDS
        while any(map(_is_alive, members)) and time.monotonic() < deadline:
            time.sleep(0.01)


def members_of(leader: int | None, mark: str, elders: Container[int]) -> set[psutil.Process]:
    members = set()
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            in_session = os.getsid(pid) == leader
            if in_session or (pid not in elders and mark in psutil.Process(pid).environ().get(MARK_VARIABLE, "")):
                process = psutil.Process(pid)
                members |= {process, *process.children(recursive=True)}
    return set(filter(_is_alive, members))


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A dying process shows as a zombie while its other threads still hold the GPU's memory.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.Error:
        return False


@functools.cache
def _warden() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        bufsize=0,
        start_new_session=True,
    )


def tell_warden(mark: str, news: int | Literal["starting", "ended"]) -> None:
    """Tell the warden about a process tree that it must end if this process dies.

    A number is the pid of the tree's leader. Until that is known, the warden finds the tree by its mark.
    """
    with _starting_the_warden:
        pipe = _warden().stdin
    assert pipe
    with contextlib.suppress(BrokenPipeError):
        pipe.write(f"{mark} {news}\n".encode())


def _keep_watch(messages: IO[str]) -> None:
    leaders: dict[str, int | None] = {}
    for mark, news in map(str.split, messages):
        if news == "starting":
            leaders[mark] = None
        elif news == "ended":
            leaders.pop(mark, None)
        else:
            leaders[mark] = int(news)
    if None in leaders.values():
        time.sleep(0.1)  # a child shows its mark only once its program is loaded
    for mark, leader in leaders.items():
        end_tree(leader, mark)


if __name__ == "__main__":
    _keep_watch(sys.stdin)
