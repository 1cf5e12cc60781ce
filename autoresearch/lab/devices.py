"""The places where a run can go: this machine as it is, or each of its GPUs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.lab import machine
from autoresearch.lab.executor import Executor


class LostError(AutoresearchError):
    """A device cannot go on. Its experiment is not to blame."""


@dataclass(frozen=True, eq=False)
class Device:
    executor: Executor
    node: str = ""  # the same for devices whose scores can be compared
    env: Mapping[str, str] = field(default_factory=dict)


def visible_gpus() -> list[tuple[dict[str, str], str]]:
    """For each, the variables that give a run that card alone, and its model."""
    cards = [line.split(", ") for line in machine.gpus()]
    models = {key: card[0] for index, card in enumerate(cards) for key in (str(index), card[-1])}
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        order = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}  # as nvidia-smi counts them
        return [({"CUDA_VISIBLE_DEVICES": str(index), **order}, card[0]) for index, card in enumerate(cards)]
    names = [name for text in chosen.split(",") if (name := text.strip()) and not name.startswith("-")]
    return [({"CUDA_VISIBLE_DEVICES": name}, models.get(name, "")) for name in names]


def check_workers(workers: int) -> None:
    if workers > 1 and 0 < len(gpus := visible_gpus()) < workers:
        raise SetupError(
            f"--workers {workers} needs a GPU for each, and {len(gpus)} can be seen. Lower it, or check "
            "CUDA_VISIBLE_DEVICES; set that to nothing if the task needs no GPU."
        )


def local_devices(executor: Executor, workers: int) -> list[Device]:
    if workers == 1 or not (gpus := visible_gpus()[:workers]):
        return [Device(executor) for _ in range(workers)]
    are_alike = len({model for _, model in gpus}) == 1
    return [Device(executor, "" if are_alike else model, env) for env, model in gpus]
