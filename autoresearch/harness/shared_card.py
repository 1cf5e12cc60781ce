"""Inside a trainer: keep another process on the same card from changing what this one does.

A build works beside a run, and a trainer sets itself up while the one before it is scored.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from autoresearch.harness.compile_cache import SLOT_VARIABLE, unpack
from autoresearch.process.handover import Handover

SPARE_BYTES = 2**29  # for the larger messages that follow the first question
DRIFT_BYTES = 2**28  # of what others hold on the card, such as a desktop

assumed_bytes: list[int] = []  # the memory taken to be held by other processes, each time that it was not measured


def hide_neighbours(is_alone: Callable[[], bool]) -> None:
    """Patch `torch.cuda.mem_get_info` so that it hides our other processes on the card.

    train.py sizes its micro-batch by the free memory. While it shares the card, it is told what the last run that had
    the card to itself found.
    """
    ask_the_card = torch.cuda.mem_get_info
    card = hashlib.sha256(os.environ.get("CUDA_VISIBLE_DEVICES", "").encode()).hexdigest()
    record = Path(os.environ[SLOT_VARIABLE], "memory", card)

    def mem_get_info(device: Any = None) -> tuple[int, int]:
        was_alone = is_alone()
        free, total = ask_the_card(device)
        ours = torch.cuda.memory_reserved(device)
        if was_alone:
            record.parent.mkdir(exist_ok=True)
            record.write_text(str(total - free - ours))
            return free, total
        unpack(str(record))
        assumed_bytes.append(int(record.read_text()) if record.exists() else 0)
        return total - ours - assumed_bytes[-1], total

    torch.cuda.mem_get_info = mem_get_info


def before_timing(act: Callable[[], None]) -> None:
    """Call `act` whenever a CUDA timing event is about to be created.

    Torch and Triton choose kernels by these events and cache the choice, which another process on the card would spoil.
    """
    event: Any = torch.cuda.Event
    make = event.__new__

    def act_and_make(cls: type, enable_timing: bool = False, *arguments: Any, **options: Any) -> Any:
        if enable_timing:
            act()
        return make(cls, enable_timing, *arguments, **options)

    event.__new__ = staticmethod(act_and_make)


def may_have_adapted() -> bool:
    """Return whether sharing the card may have changed this trainer's set-up.

    It may have if the trainer ran out of memory, if cuDNN timed kernels, or if the trainer was told of less free memory
    than there is now.
    """
    if not torch.cuda.is_initialized():
        return False
    if torch.cuda.memory_stats()["num_ooms"] or torch.backends.cudnn.benchmark:
        return True
    handover = Handover.from_environment()
    if not assumed_bytes or not handover:
        return False
    handover.wait_for(handover.turn)
    free, total = torch.cuda.memory.mem_get_info()  # torch's own
    return max(assumed_bytes) > total - free - torch.cuda.memory_reserved() + DRIFT_BYTES


@contextlib.contextmanager
def keeping_only_what_this_needs(device: torch.device) -> Iterator[None]:
    """After the block, release the memory of training, but keep as much as the block needed, for the scoring."""
    if device.type != "cuda":
        yield
        return
    torch.cuda.reset_peak_memory_stats()
    yield
    needed = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    torch.cuda.empty_cache()
    with contextlib.suppress(torch.OutOfMemoryError):  # then no neighbour has room either
        torch.empty(needed + SPARE_BYTES, dtype=torch.uint8, device=device)  # torch's allocator holds on to it
    torch.cuda.reset_peak_memory_stats()  # that was not the model's
