"""The trainer's side of the referee: the frozen code that runs inside train.py's process."""

import os
import resource
import socket
import statistics
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from autoresearch.harness.channel import SOCKET_VARIABLE, Array, Channel
from autoresearch.harness.dataset import Tokens, as_rows
from autoresearch.harness.profile import Profile

PROGRESS_LINES = 50

Model = Callable[[Tensor], Tensor]  # tokens (rows, context) -> logits (rows, context, vocabulary)


class Task:
    """What train.py knows of the task, and all that it can do: take batches, train on the clock, and submit."""

    _order: Array  # the rows that are still to come in this pass over the data
    _tokens: int  # handed out so far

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
        self._load(np.random.default_rng(0).integers(self.vocab_size, size=64 * self.context + 1, dtype=np.uint16))
        self._steps = 0
        self._progress = 0.0
        self._losses = LossLog()
        self._measure = _measure

    def batch(self, rows: int) -> tuple[Tensor, Tensor]:
        """The next inputs and targets, each (rows, context). They are random tokens until the clock starts."""
        while len(self._order) < rows:
            self._order = np.concatenate([self._order, self._shuffler.permutation(len(self._rows))])
        chosen, self._order = self._rows[self._order[:rows]], self._order[rows:]
        self._tokens += rows * self.context
        return self._to_device(chosen[:, :-1]), self._to_device(chosen[:, 1:])

    def steps(self) -> Iterator[float]:
        """Start the clock. Yields the share of the budget that is spent, once for each step that still fits."""
        self._synchronize()
        self._channel.send("start")
        with os.fdopen(self._channel.receive_file(), "rb") as file:
            started = time.monotonic()
            self._load(np.memmap(file, np.uint16, "r"))
        durations: deque[float] = deque([0.0], maxlen=5)
        steps_to_drain = 2 if self.device.type == "cuda" else 1  # there, one step is still queued as the next begins
        while True:
            elapsed = time.monotonic() - started
            if self._profile.tokens:
                self._progress = ending = self._tokens / self._profile.tokens
            else:
                self._progress = elapsed / self._profile.seconds
                ending = (elapsed + steps_to_drain * statistics.median_high(durations)) / self._profile.seconds
            if ending >= 1:
                return
            yield self._progress
            self._steps += 1
            durations.append(time.monotonic() - started - elapsed)

    def log(self, loss: Tensor) -> None:
        """Report a step's loss, without making the device wait."""
        self._losses.add(self._progress, loss)

    def rehearse(self, model: Model, compiled: bool) -> None:
        """Try the evaluation before the clock starts, so that it compiles, or fails, early."""
        self._measure = torch.compile(_measure, dynamic=False) if compiled else _measure
        tokens = np.zeros((self._profile.eval_rows, self.context), np.uint16)
        self._answer(model, tokens, tokens, tokens[:, 0])

    def submit(self, model: Model, flops_per_token: float = 0.0) -> None:
        """Stop the clock, and let the referee score the model's logits."""
        self._synchronize()
        parameters = sum(p.numel() for p in model.parameters()) if isinstance(model, torch.nn.Module) else 0
        flops = float(flops_per_token) * self._tokens
        self._channel.send("submit", steps=self._steps, tokens=self._tokens, parameters=parameters, flops=flops)
        self._losses.flush()
        while (request := self._channel.receive())["kind"] != "finish":
            if request["kind"] == "save":
                if isinstance(model, torch.nn.Module):
                    torch.save(getattr(model, "_orig_mod", model).state_dict(), request["path"])
                self._channel.send("saved")
                continue
            losses, logits = self._answer(model, *request["arrays"])
            answer = [losses, logits] if request["kind"] == "audit" else [losses]
            self._channel.send("losses", *(tensor.cpu().numpy() for tensor in answer))
        self._channel.send("finished", peak_bytes=self._peak_bytes())

    def _answer(self, model: Model, *request: Array) -> tuple[Tensor, Tensor]:
        modules = list(model.modules()) if isinstance(model, torch.nn.Module) else []
        modes = [module.training for module in modules]
        if isinstance(model, torch.nn.Module):
            model.eval()
        batches = zip(*(self._to_device(array).split(self._profile.eval_rows) for array in request), strict=True)
        with torch.no_grad():
            # Copies, so that the model cannot reach other rows through a view's storage.
            answers = [self._measure(model, *(part.clone() for part in batch)) for batch in batches]
        for module, mode in zip(modules, modes, strict=True):
            module.training = mode
        losses, logits = zip(*answers, strict=True)
        return torch.cat(losses), torch.cat(logits)

    def _load(self, tokens: Tokens) -> None:
        self._rows = as_rows(tokens, self.context)
        self._shuffler = np.random.default_rng(self.seed)
        self._order = np.zeros(0, np.int64)
        self._tokens = 0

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


def _measure(model: Model, inputs: Tensor, targets: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
    """Each token's loss, and the raw logits at one position of each row."""
    logits = model(inputs)
    if not isinstance(logits, Tensor) or logits.shape[:-1] != inputs.shape:
        raise TypeError("The submitted model must map tokens (rows, context) to logits (rows, context, vocabulary).")
    logits = logits.float()
    losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
    return losses.view_as(targets), logits[torch.arange(len(inputs), device=inputs.device), positions]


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
