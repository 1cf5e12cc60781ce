"""Say in one line why a command failed."""

import re

from autoresearch.history import wording
from autoresearch.history.values import Task
from autoresearch.lab.environment import is_confined
from autoresearch.process.child import Exit

TELLING_LINE = re.compile(r"^(Refused by|[\w.]*(Error|Exception)\b|error\b|fatal\b)", re.I)
VANISHED = "its scratch copy was deleted"
OF_THE_MACHINE = re.compile(
    rf"{VANISHED}|No space left|quota exceeded|Input/output error|Stale file handle|No CUDA GPUs|no CUDA-capable"
    r"|NVIDIA driver|busy or unavailable|ECC error|fallen off the bus|CUDA (unknown|initialization) error"
    r"|NVML|by SIG(TERM|HUP)",
    re.I,
)
OF_EITHER = re.compile(
    r"CUDA|cuDNN|cuBLAS|NCCL|out of memory|MemoryError|SIGKILL|No such file|not found|not prepared|No module named"
    r"|Connection|Read-only|Too many open files|temporarily unavailable",
    re.I,
)
DENIED = re.compile(r"Permission denied|EACCES|Invalid cross-device link")


def explain(exit: Exit, timeout: float | None, tail: str, task: Task) -> str:
    if exit.timed_out:
        return f"timed out after {wording.duration(timeout or 0)}"
    lines = tail.splitlines()
    telling = [line for line in lines if TELLING_LINE.match(line)] or lines
    reason = f"{wording.one_line(telling[-1], 300)} ({exit})" if telling else str(exit)
    if DENIED.search(tail) and is_confined(task) and exit.status != 126:  # 126: the program is not executable
        reason += ". A run writes only to its own copy and to the paths under `writable` in program.md"
    return reason


def is_the_machines(text: str) -> bool:
    return bool(OF_THE_MACHINE.search(text))


def may_be_the_machines(text: str) -> bool:
    return bool(OF_THE_MACHINE.search(text) or OF_EITHER.search(text))
