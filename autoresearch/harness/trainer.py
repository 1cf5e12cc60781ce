"""train.py as the referee sees it: a confined child that answers messages."""

import contextlib
import os
import re
import select
import socket
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import psutil

from autoresearch.harness import bytecode, compile_cache
from autoresearch.harness.channel import SOCKET_VARIABLE, Array, Channel
from autoresearch.harness.corpus import ClimbMix
from autoresearch.harness.dataset import Tokens
from autoresearch.harness.orphans import adopt_orphans, end_orphans
from autoresearch.harness.profile import HarnessError
from autoresearch.process.child import Child, Command, Exit, python_module
from autoresearch.process.handover import POLL_SECONDS, Handover
from autoresearch.process.places import cache_folder
from autoresearch.process.sandbox import CONFINE_VARIABLE, Sandbox

MODEL_FOLDER = "model"
ANSWER_SECONDS = 600
BUILD_THREADS = 2  # under a container's quota of processor time, more would throttle the run, whatever their priority
REMEMBERED_LINES = 1000
ERROR_LINE = re.compile(r"[\w.]+(Error|Exception)\b")

Start = Literal["now", "standby", "dry"]  # see launcher.py


class TrainerError(HarnessError):
    """train.py ended before it was scored."""

    def __init__(self, exit: Exit, last_lines: list[str]) -> None:
        super().__init__(f"train.py stopped before it was scored ({exit}).")
        errors = [line for line in last_lines if ERROR_LINE.match(line)] or [line for line in last_lines if line]
        has_raised = exit.status == 1 or exit.timed_out  # at low priority, even Python's exit can take long
        self.cause = errors[-1][:300] if errors and has_raised else f"the trainer stopped ({exit})."


def cause_of(error: Exception) -> str:
    """Return the cause of an error in one line, for a reader who does not see the trainer's output."""
    return error.cause if isinstance(error, TrainerError) else str(error)


class CrowdedError(Exception):
    """A set-up that overlapped the previous run's scoring went wrong, perhaps only for that reason. It is redone."""


def confinement_obstacle(script: Path) -> str | None:
    """Return why the trainer cannot be confined. Return None if it can, or if the user or the runner has decided."""
    if os.environ.get(CONFINE_VARIABLE) in ("true", "false"):
        return None
    return _obstacle(script, isolated=False)


def isolation_obstacle(script: Path) -> str | None:
    """Return why the trainer cannot be isolated from here, or None if it can.

    Inside a job it never can, but there the runner has isolated the whole job.
    """
    return _obstacle(script, isolated=True)


def _obstacle(script: Path, isolated: bool) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        return replace(_sandbox(script, [], [Path(folder)]), isolated=isolated).obstacle(Path(folder))


def _sandbox(script: Path, secret_paths: list[Path], writable: list[Path]) -> Sandbox:
    hub = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "huggingface")
    hidden = [*secret_paths, *ClimbMix().secret_paths, cache_folder(), Path(hub).expanduser()]
    # A hidden folder may hold everything, as $SCRATCH does, so the folders that Python imports from are granted.
    readable = [script.parent, *(Path(folder) for folder in sys.path if folder)]
    readable += [compile_cache.store_folder(), bytecode.folder()]
    return Sandbox(writable, [*hidden, *secrets_beside(script)], readable, keeps_to_itself=True)


def secrets_beside(script: Path) -> list[Path]:
    """Return the folders beside the script that the trainer may not read.

    To hide one, every other file there has to be granted singly, and a file that is then replaced loses its grant.
    """
    return [path for path in (script.with_name(".autoresearch"), script.with_name(MODEL_FOLDER)) if path.exists()]


def _best_sandbox(script: Path, secret_paths: list[Path], writable: list[Path]) -> Sandbox | None:
    if os.environ.get(CONFINE_VARIABLE) == "false":
        return None
    if obstacle := confinement_obstacle(script):
        print(f"train.py is not confined, because {obstacle}.", flush=True)
        return None
    return replace(_sandbox(script, secret_paths, writable), isolated=not isolation_obstacle(script))


@contextlib.contextmanager
def start_trainer(
    script: Path, secret_paths: list[Path], start: Start = "now", is_quiet: bool = False
) -> Iterator["Trainer"]:
    # Kernels are loaded from there, which a hardened /tmp forbids.
    is_hardened = os.statvfs(tempfile.gettempdir()).f_flag & getattr(os, "ST_NOEXEC", 0)
    place = cache_folder() if is_hardened and os.access(cache_folder(), os.W_OK) else None
    with (
        tempfile.TemporaryDirectory(dir=place) as temporary,
        contextlib.closing(Trainer(script, secret_paths, Path(temporary), start, is_quiet)) as trainer,
    ):
        yield trainer


class Trainer:
    """A running train.py."""

    def __init__(self, script: Path, secret_paths: list[Path], temporary: Path, start: Start, is_quiet: bool) -> None:
        self.script = script
        self.launched = _as_monotonic(psutil.Process().create_time())  # when the device began to wait for it
        self.own_folder = own = temporary / "trainer"
        own.mkdir()
        self._slot: Path | None = compile_cache.make_slot(temporary)  # until its kernels are kept
        self._handover = Handover.from_environment()
        self._awaited_turn: Path | None = None  # of a standby that has been released
        self._is_early = False
        self._output = Output(is_held=is_quiet)
        with contextlib.suppress(OSError):  # Landlock can grant only what exists, and a build may yet fill this
            compile_cache.store_folder().mkdir(parents=True, exist_ok=True)
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours)
        env = {
            "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True",
            # On CPU, glibc would hand each step's activations back to the kernel, and fault them in again.
            "MALLOC_MMAP_THRESHOLD_": str(2**30),
            "MALLOC_TRIM_THRESHOLD_": str(2**31),
            "OMP_WAIT_POLICY": "PASSIVE",  # threads that spin collapse as soon as anything else wants a core
            "GOMP_SPINCOUNT": "1000",  # but a few microseconds of it spare a wake-up between two small operations
            **({"TORCHINDUCTOR_COMPILE_THREADS": str(BUILD_THREADS)} if start == "dry" else {}),
            **os.environ,
            **bytecode.environment(),
            **compile_cache.environment(self._slot),
            "TMPDIR": str(own),
            "PYTHONUNBUFFERED": "1",
            SOCKET_VARIABLE: str(theirs.fileno()),
        }
        sandbox = _best_sandbox(script, secret_paths, [own, self._slot])
        argv = [*python_module("autoresearch.harness.launcher"), start, str(script)]
        command = Command(argv, script.parent, env, sandbox=sandbox, pass_fds=[theirs.fileno()])
        adopt_orphans()
        with theirs:
            # Its output passes through us, so nothing that it prints can follow the score.
            self.child = Child(command, self._output.add)
        self._own_children = psutil.Process().children()
        self._trimming = threading.Thread(target=compile_cache.trim)  # while it imports torch
        self._trimming.start()

    def wait_until_warm(self) -> None:
        with self._still_running():
            if not self.channel.connection.recv(1):
                raise EOFError

    def release(self) -> None:
        """Let a trainer on standby begin its set-up.

        If it does not have the device yet, its output is held back, because it may have to start again.
        """
        assert self._handover
        self._awaited_turn = self._handover.turn
        self._is_early = not self._handover.turn.exists()
        if self._is_early:
            self._output.hold()
        with self._still_running():
            self.channel.connection.sendall(b"!")

    def finish_set_up(self, seconds: float) -> None:
        """Wait until the trainer has reached `task.steps()` and has the device to itself.

        The limit of `seconds` does not include the wait for the device.
        """
        turn = self._awaited_turn
        while turn and not turn.exists() and not select.select([self.channel.connection], [], [], POLL_SECONDS)[0]:
            pass
        try:
            message = self.expect("start", seconds=seconds)
        except TimeoutError:
            self._stop_being_early()
            raise
        self._keep_kernels()
        if self._is_early and message.get("may_have_adapted"):
            raise CrowdedError
        if turn and self._handover:
            self._handover.wait_for(turn)
            self.launched = _as_monotonic(turn.stat().st_mtime)
        self._stop_being_early()
        if self._handover:
            _tell_the_runner(self._handover.training)

    def _stop_being_early(self) -> None:
        if self._is_early:
            self._is_early = False
            self._output.let_through()

    def _keep_kernels(self, was_cut_short: bool = False) -> None:
        """Store the trainer's new kernels in the cache. This happens only once, before the trainer gets any text."""
        if slot := self._slot:
            self._slot = None
            self._trimming.join()
            compile_cache.keep(slot, was_cut_short)

    def peak_bytes(self) -> int:
        self.tell("memory")
        return int(self.expect("memory")["peak_bytes"])

    def finish(self) -> None:
        self.tell("finish")
        self.expect("finished")

    def make_way(self) -> None:
        """Tell the runner that nothing is timed from here on, so that the next trainer may set itself up."""
        if self._handover:
            _tell_the_runner(self._handover.scoring)

    def close(self) -> None:
        self.child.end()
        end_orphans(self._own_children)
        self._keep_kernels(was_cut_short=True)

    def expect(self, *kinds: str, seconds: float | None = ANSWER_SECONDS) -> dict[str, Any]:
        """Return the trainer's next message, which must be of one of these kinds. Raise TimeoutError if it is late."""
        self.channel.connection.settimeout(seconds)
        with self._still_running():
            message = self.channel.receive()
        self.channel.connection.settimeout(ANSWER_SECONDS)
        if message["kind"] not in kinds:
            self._stop_being_early()
            raise HarnessError("train.py must loop over task.steps() once, and then call task.submit(model).")
        return message

    def tell(self, kind: str, *arrays: Array, **fields: Any) -> None:
        with self._still_running():
            self.channel.send(kind, *arrays, **fields)

    @contextlib.contextmanager
    def _still_running(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, ConnectionError):
            exit = self.child.wait(10)
            raise (CrowdedError if self._is_early else TrainerError(exit, list(self._output.last_lines))) from None

    def answer(self, inputs: Tokens, positions: Array) -> tuple[Array, Array]:
        self.tell("question", inputs, positions)
        losses, logits = self.expect("answer")["arrays"]
        if losses.shape != inputs.shape:
            raise HarnessError(f"The evaluation gave losses of shape {losses.shape} for {inputs.shape} tokens.")
        return losses, logits


class Output:
    """What a trainer prints. It is passed on as it comes, unless it is held back."""

    def __init__(self, is_held: bool) -> None:
        self.last_lines: deque[str] = deque(maxlen=REMEMBERED_LINES)
        self._is_held = is_held
        self._lock = threading.Lock()

    def add(self, text: str) -> None:
        with self._lock:
            self.last_lines.extend(text.split("\n"))
            if not self._is_held:
                print(text, flush=True)

    def hold(self) -> None:
        with self._lock:
            self._is_held = True
            self.last_lines.clear()

    def let_through(self) -> None:
        with self._lock:
            self._is_held = False
            for line in self.last_lines:
                print(line, flush=True)


def _tell_the_runner(file: Path) -> None:
    with contextlib.suppress(OSError):  # its copy has been deleted, which the runner will find
        file.touch()


def _as_monotonic(unix_time: float) -> float:
    return time.monotonic() - (time.time() - unix_time)
