"""Limit the files that a child can write and read, with Linux's Landlock.

Landlock needs no privileges and no installed program, works in Docker, and stacks: a confined child can confine
its own child further. It can only grant, so hiding a path means granting everything beside it.
"""

import contextlib
import functools
import json
import os
import signal
import stat
import struct
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from autoresearch.process import cuda
from autoresearch.process.isolation import (
    DROP_CAPABILITY,
    SHARED_MEMORY,
    SYS_ADMIN,
    call_libc,
    isolate,
    leave_the_network,
)

# System calls, the same on every architecture.
CREATE_RULESET = 444
ADD_RULE = 445
RESTRICT_SELF = 446

ASK_VERSION = 1
PATH_BENEATH = 1
SET_NO_NEW_PRIVILEGES = 38
PERFMON = 38

WRITE_FILE = 1 << 1
READ_FILE = 1 << 2
REFER = 1 << 13
TRUNCATE = 1 << 14
MAKE_AND_REMOVE = sum(1 << bit for bit in range(4, 13))
BIND_AND_CONNECT_TCP = 0b11
SCOPE_ABSTRACT_SOCKETS = 1 << 0
SCOPE_SIGNAL = 1 << 1
RIGHTS_OF_A_FILE = WRITE_FILE | READ_FILE | TRUNCATE
LONGEST_ARGUMENT = 100_000

CONFINE_VARIABLE = "AUTORESEARCH_CONFINE"  # auto, true or false, for a command that confines a child of its own
PYTHON = [Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1]]
FIRST_VERSION = "before Linux 5.19, Landlock forbids moving a file to another folder, as compilers do"
PROOF = """\
import os, sys
os.chdir(sys.argv[1])
os.makedirs("proof/inner")
open("proof/inner/file", "w").close()
os.rename("proof/inner/file", "proof/file")
for path in ["proof/file", *sys.argv[2:]]:
    open(path).close()
"""
LAUNCHER = (
    "import sys; sys.path.insert(0, sys.argv[1]); import autoresearch.process.sandbox as s; s.launch(*sys.argv[2:])"
)

Network = Literal["open", "own loopback", "no TCP"]


@dataclass(frozen=True)
class Sandbox:
    """A child's reach: everything can be read but `hidden` and `private`, and nothing written but `writable`.

    A path in `readable`, `granted` or `writable` can be read even if it lies inside those, and so can this Python.
    It may even be a private one. `private` and `granted` are many, so they are given as real paths already.
    An `isolated` child also has shared memory of its own, and cannot change other files' attributes.
    From Linux 6.12, one that `keeps_to_itself` can neither signal other processes nor reach their abstract sockets.
    """

    writable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    isolated: bool = False
    keeps_to_itself: bool = False
    private: frozenset[str] = frozenset()
    granted: frozenset[str] = frozenset()
    network: Network = "open"

    def confine(self, argv: Sequence[str]) -> list[str]:
        """Return the command to start in place of `argv`. This may confine the calling thread for good."""
        if not self.isolated and self.network != "own loopback":
            self.enter()
            return list(argv)
        order = json.dumps([asdict(self), argv], default=lambda v: str(v.absolute()) if isinstance(v, Path) else [*v])
        pieces = [order[start : start + LONGEST_ARGUMENT] for start in range(0, len(order), LONGEST_ARGUMENT)]
        return [sys.executable, "-I", "-c", LAUNCHER, str(Path(__file__).parents[2]), *pieces]

    def enter(self) -> None:
        """Confine the calling thread, and whatever it starts, for good. Without Landlock this does nothing."""
        version = landlock_version()
        if not version:
            return
        write = WRITE_FILE | MAKE_AND_REMOVE
        if version >= 2:
            write |= REFER
        if version >= 3:
            write |= TRUNCATE
        handled = struct.pack("Q", write | READ_FILE)
        if version >= 4:
            handled += struct.pack("Q", BIND_AND_CONNECT_TCP if self.network == "no TCP" else 0)
        if version >= 6 and self.keeps_to_itself:
            handled += struct.pack("Q", SCOPE_SIGNAL | SCOPE_ABSTRACT_SOCKETS)
        ruleset = call_libc("syscall", CREATE_RULESET, handled, len(handled), 0)
        try:
            for visible in _all_but(self._denied, self._roots):
                _grant(ruleset, visible, READ_FILE)
            for path in [*self.writable, SHARED_MEMORY]:  # multiprocessing keeps its locks there
                _grant(ruleset, path, write)
            for path in [Path("/dev"), Path("/proc")]:  # CUDA writes to devices, and names its threads
                _grant(ruleset, path, write & RIGHTS_OF_A_FILE)
            for capability in (SYS_ADMIN, PERFMON):  # with either, root passes Landlock's guard on /proc/PID/environ
                with contextlib.suppress(OSError):  # an ordinary user may not, and has neither
                    call_libc("prctl", DROP_CAPABILITY, capability, 0, 0, 0)
            call_libc("prctl", SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
            call_libc("syscall", RESTRICT_SELF, ruleset, 0)
        finally:
            os.close(ruleset)

    @functools.cached_property
    def _roots(self) -> set[str]:
        return {"/", *self.granted, *(os.path.realpath(path) for path in [*PYTHON, *self.readable, *self.writable])}

    @functools.cached_property
    def _denied(self) -> set[str]:
        return {os.path.realpath(path) for path in self.hidden} | (self.private - self._roots)

    def can_read(self, path: Path) -> bool:
        """Return whether the child can read a path. The rule on the path or on its nearest parent decides."""
        real = Path(os.path.realpath(path))
        steps = map(str, [real, *real.parents])
        return next(step for step in steps if step in self._denied or step in self._roots) not in self._denied

    def obstacle(self, folder: Path, files: Sequence[Path] = ()) -> str | None:
        """Return why an honest program could not work in this sandbox, or None if it could.

        The test program has to write in `folder`, and to read `files`.
        """
        if not landlock_version():
            return "this system has no Landlock"
        if self.isolated and Path(os.environ.get("CUDA_MPS_PIPE_DIRECTORY") or "/tmp/nvidia-mps", "control").exists():
            return "CUDA's Multi-Process Service needs the machine's shared memory"
        command = [sys.executable, "-I", "-c", PROOF, str(folder), *map(str, files)]

        def prove() -> "subprocess.CompletedProcess[str]":
            argv = self.confine(command)
            return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")

        try:
            with ThreadPoolExecutor(1) as thread:
                done = thread.submit(prove).result()
        except OSError as error:
            return f"a confined Python cannot start here ({error})"
        if done.returncode == 0:
            problem = self.isolated and cuda.confinement_obstacle(self.confine)
            return f"CUDA does not work under isolation ({problem})" if problem else None
        if landlock_version() == 1:
            return FIRST_VERSION
        last_line = done.stderr.strip().rpartition("\n")[2]
        return f"a confined Python fails here ({last_line})"


def launch(*pieces: str) -> None:
    """Isolate and confine this process, which has one thread as namespaces need, and then become the command."""
    fields, argv = json.loads("".join(pieces))
    fields |= {name: [Path(text) for text in fields[name]] for name in ("writable", "hidden", "readable")}
    fields |= {name: frozenset(fields[name]) for name in ("private", "granted")}
    sandbox = Sandbox(**fields)
    if sandbox.network == "own loopback":
        leave_the_network()
    if sandbox.isolated:
        isolate(sandbox.writable)
    sandbox.enter()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(argv[0], argv)


@functools.cache
def landlock_version() -> int:
    """Return Landlock's ABI version, or zero where there is no Landlock: macOS, gVisor, and Linux before 5.13."""
    if sys.platform != "linux":
        return 0
    try:
        return call_libc("syscall", CREATE_RULESET, None, 0, ASK_VERSION)
    except OSError:
        return 0


def _all_but(hidden: set[str], roots: set[str]) -> Iterator[str]:
    """Yield the fewest paths that cover the roots without the hidden paths.

    It works on strings for speed, since the device waits for this.
    """
    above = set()
    for path in hidden:
        while (path := path.rpartition("/")[0] or "/") not in above:
            above.add(path)
    paths = list(roots)
    seen = set(hidden)
    while paths:
        path = paths.pop()
        if path in seen:
            continue
        seen.add(path)
        if path in above:
            paths += _entries(path, hidden)
        else:
            yield path


def _entries(folder: str, hidden: set[str]) -> list[str]:
    """List a folder without its links, since a grant would follow a link, perhaps to something hidden."""
    try:
        with os.scandir(folder) as entries:
            return [entry.path for entry in entries if not entry.is_symlink()]
    except OSError:  # on shared clusters a folder can often be entered but not listed
        known = [*map(Path, hidden), *_paths_in_variables()]
        return [str(step) for path in known for step in [path, *path.parents] if str(step.parent) == folder]


def _paths_in_variables() -> list[Path]:
    """Return the absolute paths in environment variables, such as HOME, PATH, CUDA_HOME or a task's DATA_DIR."""
    texts = ":".join(os.environ.values()).split(":")
    return [Path(os.path.realpath(text)) for text in texts if text.startswith("/")]


def _grant(ruleset: int, path: Path | str, rights: int) -> None:
    with contextlib.suppress(OSError):  # a path that is gone or out of reach needs no rule
        descriptor = os.open(path, getattr(os, "O_PATH", 0) | os.O_CLOEXEC)
        try:
            if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
                rights &= RIGHTS_OF_A_FILE
            call_libc("syscall", ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
        finally:
            os.close(descriptor)
