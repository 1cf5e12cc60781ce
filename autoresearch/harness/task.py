"""The trainer's side of the referee: the frozen code that runs inside train.py's process."""

import contextlib
import functools
import os
import resource
import socket
import statistics
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from autoresearch.harness import shared_card
from autoresearch.harness.channel import SOCKET_VARIABLE, Array, Channel
from autoresearch.harness.dataset import Tokens
from autoresearch.harness.kernels import KERNELS, check
from autoresearch.harness.loader import Loader
from autoresearch.harness.profile import Profile
from autoresearch.harness.seeding import SeedingByName
from autoresearch.harness.snapshot import Snapshot

PROGRESS_LINES = 50

Model = Callable[[Tensor], Tensor]  # tokens (rows, context) -> logits (rows, context, vocabulary)
Function = TypeVar("Function", bound=Callable[..., Any])


class Task:
    """What train.py knows of the task, and all that it can do: take batches, train on the clock, and submit."""

    def __init__(self) -> None:
        self._channel = Channel(socket.socket(fileno=int(os.environ.pop(SOCKET_VARIABLE))))
        briefing = self._channel.receive()
        self._profile = profile = Profile(**briefing["profile"])
        self.seed: int = briefing["seed"]
        self.device = torch.device(profile.device)
        self.context = profile.context
        self.vocab_size = profile.vocab_size
        self.base_depth = profile.depth
        self.base_width = profile.width
        self.base_head_size = profile.head_size
        self.base_batch_tokens = profile.batch_tokens
        noise = np.random.default_rng(0).integers(self.vocab_size, size=64 * self.context + 1, dtype=np.uint16)
        self._take: Callable[[int], Tokens] = Loader(noise, self.context, self.seed).take
        self._taking = threading.Lock()  # a thread may fetch batches ahead
        self._tokens = 0  # taken so far
        self._steps = 0
        self._peak_of_training = 0
        self._progress = 0.0
        self._losses = LossLog()
        self._measure: Callable[..., tuple[Tensor, Tensor]] = _measure
        for kernel in KERNELS:
            if kernel.name in profile.given_up_kernels:
                print(
                    f"feedback: This run computed `{kernel.replaces}` by your code. The best may have the kernel "
                    f"{kernel.name} there, which is a few percent faster, and knows only the shipped function."
                )

    def kernel_for(self, plain: Function) -> Function:
        """Return a faster replacement for a function of the shipped train.py, or the function if this card has none."""
        for kernel in KERNELS:
            if kernel.name in self._profile.kernels and kernel.replaces == getattr(plain, "__name__", None):
                if kernel.name == self._profile.checked_kernel:
                    check.hold_to_the_plain_code(kernel.module.largest_error(plain, self._profile))
                print(f"The kernel {kernel.name} stands in for `{kernel.replaces}`.")
                return cast(Function, kernel.module.stand_in(plain))
        return plain

    def seeding_by_name(self) -> SeedingByName:
        """Return a context to build the model in, so that each parameter depends only on the seed and its own name."""
        return SeedingByName(self.seed)

    def batch(self, rows: int) -> tuple[Tensor, Tensor]:
        """Return the next inputs and targets, each (rows, context). They are random tokens until the clock starts."""
        with self._taking:
            chosen = self._take(int(rows))
            self._tokens += len(chosen) * self.context
        return self._to_device(chosen[:, :-1]), self._to_device(chosen[:, 1:])

    def steps(self) -> Iterator[float]:
        """Start the clock, and yield the share of the budget that is spent, once for each step that still fits."""
        self._synchronize()
        with self._taking:
            self._channel.send("start", may_have_adapted=shared_card.may_have_adapted())
            self._channel.receive()
            self._take = self._take_from_the_referee
            self._tokens = 0
        budget = self._profile.tokens
        for progress in self._steps_within_tokens(budget) if budget else self._steps_within_time():
            if progress >= self._profile.stop_at:
                return
            self._progress = progress
            yield progress
            self._steps += 1

    def _steps_within_tokens(self, budget: int) -> Iterator[float]:
        largest_step = 0
        while (taken := self._tokens) < budget and taken + largest_step <= self._profile.token_limit:
            yield taken / budget
            largest_step = max(largest_step, self._tokens - taken)

    def _steps_within_time(self) -> Iterator[float]:
        started = time.monotonic()
        durations: deque[float] = deque([0.0], maxlen=5)
        steps_to_drain = 2 if self.device.type == "cuda" else 1  # on CUDA, a step is still queued as the next begins
        while True:
            elapsed = time.monotonic() - started
            if elapsed + steps_to_drain * statistics.median_high(durations) >= self._profile.seconds:
                return
            yield elapsed / self._profile.seconds
            durations.append(time.monotonic() - started - elapsed)

    def log(self, loss: Tensor) -> None:
        """Report a step's loss, without making the device wait."""
        self._losses.add(self._progress, loss)

    def rehearse(self, model: Model, compiled: bool, whole: bool = True) -> None:
        """Try the evaluation before the clock starts, so that it compiles, or fails, early.

        A model that compiles its own parts passes `whole=False`, and is not traced again: only the loss is compiled.
        """
        self._measure = _measure
        if compiled and whole:
            self._measure = torch.compile(_measure, dynamic=False)
        elif compiled:
            self._measure = functools.partial(_measure, score=torch.compile(_score, dynamic=False))
        tokens = np.zeros((self._profile.eval_rows, self.context), np.uint16)
        with _eval_mode(model):
            self._answer(model, tokens, tokens[:, 0])

    def submit(self, model: Model, flops_per_token: float = 0.0) -> None:
        """Stop the clock, and let the referee score the model's logits."""
        self._synchronize()
        parameters = sum(p.numel() for p in model.parameters()) if isinstance(model, torch.nn.Module) else 0
        with self._taking:
            self._take = _take_after_the_clock
        self._channel.send("submit", steps=self._steps, parameters=parameters, flops_per_token=float(flops_per_token))
        self._losses.flush()
        with _eval_mode(model):
            submitted = Snapshot()
            self._peak_of_training = self._peak_bytes()
            with shared_card.keeping_only_what_this_needs(self.device):
                with _without_compiling():  # the first answer is due within the budget
                    self._reply(model, self._channel.receive())
                submitted.restore()  # so that the state probe sees what the first call has learnt
            while (request := self._channel.receive())["kind"] != "finish":
                self._reply(model, request)
        self._channel.send("finished")

    def _take_from_the_referee(self, rows: int) -> Tokens:
        self._channel.send("batch", rows=rows)
        tokens: Tokens = self._channel.receive()["arrays"][0]
        return tokens

    def _reply(self, model: Model, request: dict[str, Any]) -> None:
        if request["kind"] == "question":
            self._channel.send("answer", *(part.cpu().numpy() for part in self._answer(model, *request["arrays"])))
        elif request["kind"] == "memory":
            self._channel.send("memory", peak_bytes=max(self._peak_of_training, self._peak_bytes()))
        else:
            self._channel.send("saved", obstacle=_save(model, request["path"]))

    def _answer(self, model: Model, *question: Array) -> tuple[Tensor, Tensor]:
        batches = zip(*(self._to_device(array).split(self._profile.eval_rows) for array in question), strict=True)
        with torch.no_grad():
            # Copies, so that the model cannot reach other rows through a view's storage.
            answers = [self._measure(model, *(part.clone() for part in batch)) for batch in batches]
        losses, logits = zip(*answers, strict=True)
        return torch.cat(losses), torch.cat(logits)

    def _to_device(self, array: Array) -> Tensor:
        tensor = torch.from_numpy(array.astype(np.int64))
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def _synchronize(self) -> None:
        getattr(torch, self.device.type).synchronize()

    def _peak_bytes(self) -> int:
        if self.device.type == "cuda":
            return torch.cuda.max_memory_allocated()
        if self.device.type == "mps":
            return torch.mps.driver_allocated_memory()
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _save(model: Model, path: str) -> str | None:
    """Save the model's weights, and return the reason if that fails.

    It does not raise, because tables take gigabytes, and a full disk must not cost a run its score.
    """
    if not isinstance(model, torch.nn.Module):
        return "train.py did not submit a torch.nn.Module"
    try:
        with Path(path).open("wb") as file:
            torch.save(getattr(model, "_orig_mod", model).state_dict(), file)
    except (OSError, RuntimeError) as error:  # torch wraps the first in the second
        return f"they could not be written ({error.__context__ or error})"
    return None


def _take_after_the_clock(rows: int) -> Tokens:
    raise RuntimeError("There are no batches after task.submit(). The model may not train while it is scored.")


@contextlib.contextmanager
def _eval_mode(model: Model) -> Iterator[None]:
    modes = {}
    if isinstance(model, torch.nn.Module):
        modes = {module: module.training for module in model.modules()}
        model.eval()
    yield
    for module, mode in modes.items():
        module.training = mode


@contextlib.contextmanager
def _without_compiling() -> Iterator[None]:
    """Forbid new compilation: code that is already compiled runs where it fits, and the rest runs eagerly."""
    has_compiler = "torch._dynamo" in sys.modules  # if not, nothing is compiled, and to import it would take seconds
    with torch.compiler.set_stance("eager_on_recompile") if has_compiler else contextlib.nullcontext():
        yield


def _score(logits: Tensor, inputs: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
    """Return the loss of each next input, and the raw logits at one position of each row.

    The last loss of a row is only a filler, since its target is not among the inputs.
    """
    logits = logits.float()
    targets = inputs.roll(-1, dims=1)
    losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
    return losses.view_as(targets), logits[torch.arange(len(inputs), device=inputs.device), positions]


def _measure(model: Model, inputs: Tensor, positions: Tensor, score: Any = _score) -> tuple[Tensor, Tensor]:
    logits = model(inputs)
    if not isinstance(logits, Tensor) or logits.shape[:-1] != inputs.shape:
        raise TypeError("The submitted model must map tokens (rows, context) to logits (rows, context, vocabulary).")
    answer: tuple[Tensor, Tensor] = score(logits, inputs, positions)
    return answer


class LossLog:
    """Prints the mean loss now and then. It reads each loss one step late, so the device always has work queued."""

    def __init__(self) -> None:
        self._in_flight: deque[tuple[float, Tensor, Any]] = deque()
        self._unprinted: list[float] = []
        self._progress = self._next_line = 0.0

    def add(self, progress: float, loss: Tensor) -> None:
        copy, copied = loss.detach().to("cpu", non_blocking=loss.is_cuda), None
        if loss.is_cuda:
            copied = torch.cuda.current_stream().record_event()
        self._in_flight.append((progress, copy, copied))
        if len(self._in_flight) > 1:
            self._read()
        if self._progress >= self._next_line:
            self._print()

    def flush(self) -> None:
        while self._in_flight:
            self._read()
        self._print()

    def _read(self) -> None:
        self._progress, copy, copied = self._in_flight.popleft()
        if copied is not None:
            copied.synchronize()
        self._unprinted.append(copy.item())

    def _print(self) -> None:
        if self._unprinted:
            print(f"progress: {self._progress:.3f} loss: {sum(self._unprinted) / len(self._unprinted):.4f}", flush=True)
            self._unprinted.clear()
            self._next_line = self._progress + 1 / PROGRESS_LINES
