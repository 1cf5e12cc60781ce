"""Start a child process, pass on its output, enforce its limits, and end it."""

import asyncio
import functools
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import psutil

from autoresearch.process import limits
from autoresearch.process.limits import Disks
from autoresearch.process.priority import set_priority
from autoresearch.process.sandbox import Sandbox
from autoresearch.process.streams import Listener, Relay, Stream
from autoresearch.process.threads import in_thread, seen_through
from autoresearch.process.tree import GRACE_SECONDS, MARK_VARIABLE, end_tree, members_of, tell_warden

WATCH_SECONDS = 0.2


@dataclass(frozen=True)
class Command:
    """What to start, and under which limits."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    stdin: str = ""
    timeout: float | None = None
    sandbox: Sandbox | None = None
    pass_fds: Sequence[int] = ()
    low_priority: bool = False
    writes_to: Sequence[Path] = ()  # it is ended before it fills one of their disks


@dataclass(frozen=True)
class Exit:
    """How a child ended."""

    status: int
    timed_out: bool = False
    out_of_memory: bool = False
    cpu_seconds: float = 0.0  # its own, and of the children that it waited for
    seconds: float = 0.0  # from its start to its own end
    out_of_disk: bool = False

    @property
    def ok(self) -> bool:
        return self.status == 0 and not (self.timed_out or self.out_of_memory or self.out_of_disk)

    def __str__(self) -> str:
        if self.timed_out:
            return "timed out"
        if self.out_of_memory:
            return "out of memory"
        if self.out_of_disk:
            return "it filled the disk"
        number = -self.status if self.status < 0 else self.status - 128  # a shell reports signal N as 128 + N
        if number in set(signal.Signals):
            return f"ended by {signal.Signals(number).name}"
        return f"exit status {self.status}"


def shell(line: str) -> list[str]:
    return ["/bin/sh", "-c", line]


def python_module(name: str) -> list[str]:
    """Return the command that runs a module of this installation, whatever folder and variables it is started with."""
    root = str(Path(__file__).parents[2])
    code = f"import runpy, sys; sys.path.insert(0, {root!r}); runpy.run_module({name!r}, run_name='__main__')"
    return [sys.executable, "-P", "-c", code]


class Child:
    """A running command, with all that it starts.

    Its errors go to `on_output` too, unless they have a listener of their own.
    A listener that raises ends the child, and `wait` raises the same.
    """

    def __init__(self, command: Command, on_output: Listener, on_errors: Listener | None = None) -> None:
        self._mark = uuid.uuid4().hex
        self._elders = set(psutil.pids())
        self._disks = Disks(command.writes_to)
        self._ended = False
        self._ending = threading.Lock()
        self._listener_error: Exception | None = None
        tell_warden(self._mark, "starting")
        # Landlock binds the calling thread for good, so the child is started from a thread that then ends.
        with ThreadPoolExecutor(1) as starter, tempfile.TemporaryFile() as stdin:
            stdin.write(command.stdin.encode(errors="replace"))
            stdin.seek(0)
            self._process = starter.submit(self._start, command, stdin, on_errors is not None).result()
        tell_warden(self._mark, self._process.pid)
        set_priority(self._process.pid, command.low_priority)
        pipes = [(self._process.stdout, on_output), (self._process.stderr, on_errors)]
        streams = [Stream(pipe, listener) for pipe, listener in pipes if pipe and listener]
        with self._ending:  # a listener may fail at once
            self._relay = Relay(streams, self._on_listener_error)

    def _start(self, command: Command, stdin: IO[bytes], errors_apart: bool) -> "subprocess.Popen[bytes]":
        argv = command.sandbox.confine(command.argv) if command.sandbox else command.argv
        marks = f"{os.environ.get(MARK_VARIABLE, '')} {self._mark}".strip()
        self._began = time.perf_counter()
        return subprocess.Popen(
            argv,
            cwd=command.cwd,
            env={**command.env, MARK_VARIABLE: marks, "PWD": str(command.cwd)},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if errors_apart else subprocess.STDOUT,
            pass_fds=command.pass_fds,
            start_new_session=True,
        )

    def _on_listener_error(self, error: Exception) -> None:
        self._listener_error = error
        threading.Thread(target=self.end, daemon=True).start()

    @property
    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def wait(self, timeout: float | None = None) -> Exit:
        """Wait for the child, then end whatever it left running."""
        has_exited = threading.Event()
        with ThreadPoolExecutor(1) as watcher:
            cut_short = watcher.submit(self._watch, math.inf if timeout is None else timeout, has_exited)
            try:
                cpu_seconds = self._reap()
                seconds = time.perf_counter() - self._began
            finally:
                has_exited.set()
        self.end()
        if self._listener_error:
            raise self._listener_error
        cause = cut_short.result()
        status = self._process.wait()
        out_of_disk = cause == "disk" or (status != 0 and not cause and self._disks.room < 0)
        return Exit(status, cause == "time", cause == "memory", cpu_seconds, seconds, out_of_disk)

    def _reap(self) -> float:
        """Wait for the child and return its CPU time, which `Popen.wait` would throw away."""
        try:
            _, status, usage = os.wait4(self._process.pid, 0)
        except ChildProcessError:  # it has been waited for already
            return 0.0
        self._process.returncode = os.waitstatus_to_exitcode(status)
        return usage.ru_utime + usage.ru_stime

    def _watch(self, timeout: float, has_exited: threading.Event) -> Literal["time", "memory", "disk"] | None:
        """End the child if time, memory or disk space runs out, and return which it was."""
        deadline = time.monotonic() + timeout
        is_offered = False
        members = functools.partial(members_of, self._process.pid, self._mark, self._elders)
        while not has_exited.wait(min(WATCH_SECONDS, deadline - time.monotonic(), self._disks.seconds_until_full)):
            if time.monotonic() >= deadline:
                self.end()
                return "time"
            if self._disks.room < 0:
                self.end()
                return "disk"
            if not is_offered:  # only now, so that it reaches what the shell started at once
                limits.offer_to_the_kernel(members())
                is_offered = True
            if limits.is_short() and limits.largest_process() in members():
                self.end()
                return "memory"
        return None

    def end(self) -> None:
        """End the whole process tree, and pass its last lines to the listeners."""
        with self._ending:
            if not self._ended:
                end_tree(self._process.pid, self._mark, self._elders)
                tell_warden(self._mark, "ended")
                self._relay.finish(GRACE_SECONDS)
                self._ended = True


async def start(command: Command, on_output: Listener, on_errors: Listener | None = None) -> Child:
    """Start a command and return its child. The listeners are called from another thread."""
    started: list[Child] = []
    try:
        await in_thread(lambda: started.append(Child(command, on_output, on_errors)))
    except asyncio.CancelledError:
        for child in started:
            await end(child)
        raise
    return started[0]


async def finish(child: Child, timeout: float | None) -> Exit:
    """Wait for a child and return how it ended. Cancelling this ends the child."""
    try:
        return await asyncio.to_thread(child.wait, timeout)
    except asyncio.CancelledError:
        await end(child)
        raise


async def end(child: Child) -> None:
    await seen_through(asyncio.get_running_loop().run_in_executor(None, child.end))


async def execute(command: Command, on_output: Listener, on_errors: Listener | None = None) -> Exit:
    """Run a command to its end."""
    return await finish(await start(command, on_output, on_errors), command.timeout)
