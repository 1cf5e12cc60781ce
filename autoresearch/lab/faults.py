"""Say in one line why a command failed, and whether the machine may be to blame."""

import re

from autoresearch.history import wording
from autoresearch.history.cause import Cause
from autoresearch.lab.executor import Outcome
from autoresearch.lab.job import Result
from autoresearch.process.error_text import DENIED, telling_line
from autoresearch.process.log import SHOWN_LINES, TAIL_LINES, Log

# When a command only exits with an error, its message is the only sign of a fault of the machine.
MAY_BE_THE_MACHINES = re.compile(
    r"No space left|quota exceeded|Input/output error|Stale file handle|Read-only|No such file"
    r"|CUDA|cuDNN|cuBLAS|NCCL|NVML|NVIDIA|\bHIP\b|\bMPS\b|\bGPU|busy or unavailable|ECC error|fallen off the bus"
    r"|out of memory|MemoryError|allocate memory|by SIG(TERM|HUP|KILL|BUS)|not found|not prepared|No module named"
    r"|Connection|Too many open files|temporarily unavailable",
    re.I,
)

Fault = tuple[Cause, str]  # the cause and its message
REPORT_BEGINS = re.compile(r".*\] (failed \(exitcode: -?\d+\) local_rank: \d+)")
OF_THE_LAUNCHER = re.compile(r"[WE]\d{4} [\d:.]+ \d+ \S*torch/distributed/elastic/")
RANK = re.compile(r"\[rank\d+\]: ?")


def of_the_command(outcome: Outcome, timeout: float | None, tail: str) -> Fault | None:
    exit = outcome.exit
    if outcome.has_vanished:  # without its copy, nothing shows that it left the frozen files alone
        return Cause.COPY_LOST, "its scratch copy was deleted"
    if exit.timed_out:
        return Cause.TIMEOUT, f"timed out after {wording.duration(timeout or 0)}"
    if exit.out_of_memory:
        return Cause.OUT_OF_MEMORY, "it was ended, because the machine ran out of memory"
    if exit.out_of_disk:
        return Cause.OUT_OF_DISK, "it was ended, because it filled the disk"
    if exit.ok:
        return None
    line = wording.one_line(telling_line(tail), 300)
    message = f"{line} ({exit})" if line else str(exit)
    if DENIED.search(tail) and outcome.was_confined and exit.status != 126:  # 126: the program is not executable
        message += ". A run writes only to its own copy and to the paths under `writable` in program.md"
        message += ", and reads no private file"
    return Cause.EXIT_STATUS, message


def may_be_the_machines(result: Result) -> bool:
    if result.cause is Cause.EXIT_STATUS:
        return bool(MAY_BE_THE_MACHINES.search(result.message))
    return result.cause in (Cause.COPY_LOST, Cause.OUT_OF_MEMORY, Cause.OUT_OF_DISK)


def tail_of(log: Log) -> str:
    """Return the last lines of a log. If torchrun failed, return those of the first rank to fail, not its report."""
    lines = log.tail(TAIL_LINES).splitlines()
    for index, line in enumerate(lines):
        if report := REPORT_BEGINS.match(line):
            own = [*_of_the_first_to_fail(lines[:index]), f"torchrun: {report[1]}"]
            return "\n".join(own[-SHOWN_LINES:])
    return log.tail()


def _of_the_first_to_fail(lines: list[str]) -> list[str]:
    """Return the output of the first rank to fail. The other ranks fail only because their peer is gone."""
    ranks = [rank[0] for line in lines if (rank := RANK.match(line)) and "Traceback" in line]
    first = ranks[0] if ranks else ""
    own = [line.removeprefix(first) for line in lines if line.startswith(first) or not RANK.match(line)]
    return [line for line in own if not OF_THE_LAUNCHER.match(line)]
