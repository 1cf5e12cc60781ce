"""train.py as the referee sees it: a confined child that answers messages."""

import contextlib
import os
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import psutil

from autoresearch.harness.channel import SOCKET_VARIABLE, Array, Channel
from autoresearch.harness.compile_cache import CompileCache, common_folder, environment
from autoresearch.harness.corpus import ClimbMix
from autoresearch.harness.dataset import Tokens
from autoresearch.harness.orphans import adopt_orphans, end_orphans
from autoresearch.harness.profile import HarnessError
from autoresearch.process.child import Child, Command, python_module
from autoresearch.process.places import cache_folder
from autoresearch.process.sandbox import CONFINE_VARIABLE, Sandbox

MODEL_FOLDER = "model"
ANSWER_SECONDS = 600

Start = Literal["now", "standby", "dry"]  # see launcher.py


def confinement_obstacle(script: Path) -> str | None:
    """Why the trainer has to go unconfined, unless the user or the runner has settled that."""
    if os.environ.get(CONFINE_VARIABLE) in ("true", "false"):
        return None
    return _obstacle(script, isolated=False)


def isolation_obstacle(script: Path) -> str | None:
    """Why the trainer cannot be isolated from here. Inside a job it never can, and the runner has done that."""
    return _obstacle(script, isolated=True)


def _obstacle(script: Path, isolated: bool) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        return replace(_sandbox(script, [], [Path(folder)]), isolated=isolated).obstacle(Path(folder))


def _sandbox(script: Path, secret_paths: list[Path], writable: list[Path]) -> Sandbox:
    hub = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "huggingface")
    hidden = [*secret_paths, *ClimbMix().secret_paths, cache_folder(), Path(hub).expanduser()]
    # One of those may be a folder for everything, such as $SCRATCH, so whatever Python imports from is named.
    readable = [script.parent, *(Path(folder) for folder in sys.path if folder)]
    return Sandbox(writable, [*hidden, *secrets_beside(script)], readable)


def secrets_beside(script: Path) -> list[Path]:
    """To hide one, each other file there has to be granted by itself, and one that is replaced loses its grant."""
    return [path for path in (script.with_name(".autoresearch"), script.with_name(MODEL_FOLDER)) if path.exists()]


def _best_sandbox(script: Path, secret_paths: list[Path], writable: list[Path]) -> Sandbox | None:
    if os.environ.get(CONFINE_VARIABLE) == "false":
        return None
    if obstacle := confinement_obstacle(script):
        print(f"train.py is not confined, because {obstacle}.", flush=True)
        return None
    return replace(_sandbox(script, secret_paths, writable), isolated=not isolation_obstacle(script))


class Trainer:
    """A running train.py."""

    def __init__(self, script: Path, secret_paths: list[Path], temporary: Path, start: Start = "now") -> None:
        self.cache = None if start == "dry" else CompileCache(fallback=temporary / "compile")
        kernels = self.cache.folder if self.cache else common_folder()
        self.script = script
        self.launched = time.monotonic() - (time.time() - psutil.Process().create_time())
        self.own_folder = own = temporary / "trainer"
        own.mkdir()
        if self.cache and start == "now":
            self.cache.fill()
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours)
        env = {
            "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True",
            # On CPU, glibc would hand each step's activations back to the kernel, and fault them in again.
            "MALLOC_MMAP_THRESHOLD_": str(2**30),
            "MALLOC_TRIM_THRESHOLD_": str(2**31),
            "OMP_WAIT_POLICY": "PASSIVE",  # threads that spin collapse as soon as anything else wants a core
            "GOMP_SPINCOUNT": "1000",  # but a few microseconds of it spare a wake-up between two small operations
            **os.environ,
            **environment(kernels),
            "TMPDIR": str(own),
            "PYTHONUNBUFFERED": "1",
            SOCKET_VARIABLE: str(theirs.fileno()),
        }
        sandbox = _best_sandbox(script, secret_paths, [own, kernels])
        launcher = [sys.executable] if start == "now" else [*python_module("autoresearch.harness.launcher"), start]
        command = Command([*launcher, str(script)], script.parent, env, sandbox=sandbox, pass_fds=[theirs.fileno()])
        adopt_orphans()
        with theirs:
            # Its output passes through us, so nothing that it prints can follow the score.
            self.child = Child(command, lambda lines: print(lines, flush=True))
        self._own_children = psutil.Process().children()

    def release(self) -> None:
        """End its standby."""
        assert self.cache
        self.launched = time.monotonic()
        self.cache.fill()
        with self._still_running():
            self.channel.connection.sendall(b"!")

    def close(self) -> None:
        self.child.end()
        end_orphans(self._own_children)
        if self.cache:
            self.cache.release()

    def expect(self, *kinds: str, seconds: float | None = ANSWER_SECONDS) -> dict[str, Any]:
        """Raises TimeoutError if the message does not come in time."""
        self.channel.connection.settimeout(seconds)
        with self._still_running():
            message = self.channel.receive()
        self.channel.connection.settimeout(ANSWER_SECONDS)
        if message["kind"] not in kinds:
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
            raise HarnessError(f"train.py stopped before it was scored ({self.child.wait(10)}).") from None

    def answer(self, inputs: Tokens, positions: Array) -> tuple[Array, Array]:
        self.tell("question", inputs, positions)
        losses, logits = self.expect("answer")["arrays"]
        if losses.shape != inputs.shape:
            raise HarnessError(f"The evaluation gave losses of shape {losses.shape} for {inputs.shape} tokens.")
        return losses, logits
