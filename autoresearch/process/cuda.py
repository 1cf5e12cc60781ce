"""Try out NVIDIA's driver, in a process of its own and without torch.

Run as a program, this file is that process. It prints one line, and holds the card until its input ends.
"""

import contextlib
import ctypes
import functools
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

WORKS = "works"
ANSWER_SECONDS = 60

Confine = Callable[[Sequence[str]], list[str]]


@functools.cache
def start_driver() -> None:
    """Initialise CUDA once, unconfined.

    After a reboot, its first use loads a kernel module, which a confined process may not do.
    """
    with _holding_the_card("start", None):
        pass


def confinement_obstacle(confine: Confine) -> str | None:
    """Return why CUDA fails under `confine`, or None if it works there or also fails without confinement."""
    if _problem():
        return None
    return _problem(confine)


def sharing_obstacle(env: Mapping[str, str]) -> str | None:
    """Return why a second process cannot use the card, or None if it can or if even a first one cannot."""
    with _holding_the_card("work", env) as first:
        return None if first else _problem(env=env)


def _problem(confine: Confine = list, env: Mapping[str, str] | None = None) -> str | None:
    with _holding_the_card("work", env, confine) as problem:
        return problem


@contextlib.contextmanager
def _holding_the_card(mode: str, env: Mapping[str, str] | None, confine: Confine = list) -> Iterator[str | None]:
    """Keep a test process on the card for the length of the block, and yield what went wrong in it, or None."""

    def start() -> "subprocess.Popen[str]":
        argv = confine([sys.executable, "-I", "-S", __file__, mode])
        pipe = subprocess.PIPE
        return subprocess.Popen(argv, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)

    with ThreadPoolExecutor(1) as thread:  # confinement may bind the calling thread for good
        process = thread.submit(start).result()
    with process:
        assert process.stdout
        deadline = threading.Timer(ANSWER_SECONDS, process.kill)
        deadline.start()
        try:
            answer = process.stdout.readline().strip() or "it crashes or hangs"
        finally:
            deadline.cancel()
        yield None if answer == WORKS else answer


def _try_the_driver(mode: str) -> str:
    """Call the driver, and return WORKS or what failed.

    The mode `work` does what every trainer needs: a context, memory on the card, pinned host memory, a kernel and a
    copy.
    """
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "there is no NVIDIA driver"
    context, on_card, pinned = ctypes.c_void_p(), ctypes.c_uint64(), ctypes.c_void_p()
    size = ctypes.c_size_t(2**20)
    calls = [
        ("cuInit", 0),
        ("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0),
        ("cuCtxSetCurrent", context),
        ("cuMemAlloc_v2", ctypes.byref(on_card), size),
        ("cuMemHostAlloc", ctypes.byref(pinned), size, 0),
        ("cuMemsetD8_v2", on_card, 1, size),
        ("cuMemcpyDtoH_v2", pinned, on_card, size),
        ("cuCtxSynchronize",),
    ]
    for name, *arguments in calls if mode == "work" else calls[:1]:
        if error := getattr(driver, str(name))(*arguments):
            return f"{name} fails with CUDA's error {error}"
    return WORKS


if __name__ == "__main__":
    print(_try_the_driver(sys.argv[1]), flush=True)
    sys.stdin.read()
