"""Say in one line why a command failed, and whether the machine may be to blame."""

import re

from autoresearch.history import wording
from autoresearch.lab.executor import Outcome

TELLING_LINE = re.compile(r"^(Refused by|[\w.]*(Error|Exception)\b|error\b|fatal\b)", re.I)
VANISHED = "its scratch copy was deleted"
MAY_BE_THE_MACHINES = re.compile(
    rf"{VANISHED}|No space left|quota exceeded|Input/output error|Stale file handle|Read-only|No such file"
    r"|CUDA|cuDNN|cuBLAS|NCCL|NVML|NVIDIA|\bHIP\b|\bMPS\b|\bGPU|busy or unavailable|ECC error|fallen off the bus"
    r"|out of memory|MemoryError|allocate memory|by SIG(TERM|HUP|KILL|BUS)|not found|not prepared|No module named"
    r"|Connection|Too many open files|temporarily unavailable",
    re.I,
)
DENIED = re.compile(r"Permission denied|EACCES|Invalid cross-device link")


def explain(outcome: Outcome, timeout: float | None, tail: str) -> str:
    exit = outcome.exit
    if outcome.has_vanished:
        return VANISHED
    if exit.timed_out:
        return f"timed out after {wording.duration(timeout or 0)}"
    if exit.out_of_memory:
        return "it was ended, because the machine ran out of memory"
    lines = tail.splitlines()
    telling = [line for line in lines if TELLING_LINE.match(line)] or lines
    reason = f"{wording.one_line(telling[-1], 300)} ({exit})" if telling else str(exit)
    if DENIED.search(tail) and outcome.was_confined and exit.status != 126:  # 126: the program is not executable
        reason += ". A run writes only to its own copy and to the paths under `writable` in program.md"
    return reason


def may_be_the_machines(text: str) -> bool:
    return bool(MAY_BE_THE_MACHINES.search(text))
