"""Count the instructions that a command executes, for `metric: instructions`. A busy machine hardly changes them."""

import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.process import per_command

PERF = ["perf", "stat", "--field-separator=,", "--no-scale", "--event=instructions:u"]
CACHEGRIND = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--trace-children=yes"]
COUNT = re.compile(rb"(?m)^(?:summary: *(\d+)$|(\d+),[^,\n]*,[^,\n]*instructions)")  # of Cachegrind, or of perf
PREFIX = "instructions."


@per_command.cached
def counter() -> str | None:
    """Return the name of the tool that can count instructions here, or None.

    `perf` needs a hardware counter, which most virtual machines lack. Cachegrind needs none, but slows a run about
    tenfold.
    """
    if shutil.which("perf"):
        with suppress(OSError, subprocess.TimeoutExpired):
            if COUNT.search(subprocess.run([*PERF, "true"], capture_output=True, timeout=10).stderr):
                return "perf"
    return "Cachegrind" if shutil.which("valgrind") else None


def counted(argv: list[str], folder: Path) -> list[str]:
    """Wrap a command so that it and all that it starts write their instruction counts to the folder."""
    if counter() == "perf":
        return [*PERF, f"--output={folder / PREFIX}all", "--", *argv]
    if not counter():
        raise SetupError(
            "The command prints no `instructions`, and the runner cannot count them: that takes Valgrind, or `perf` "
            "on a machine with hardware counters. Install one, as with `apt install valgrind`."
        )
    place = str(folder).replace("%", "%%")
    return [*CACHEGRIND, f"--cachegrind-out-file={place}/{PREFIX}%p", f"--log-file={place}/valgrind.%p", *argv]


def total(folder: Path) -> int | None:
    files = [path for path in folder.glob(f"{PREFIX}*") if path.is_file() and not path.is_symlink()]
    return sum(int(b"".join(groups)) for path in files for groups in COUNT.findall(path.read_bytes())) or None
