"""List the devices that runs can use: this machine as a whole, or each of its GPUs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.lab.executor import Executor
from autoresearch.process.gpus import working_cards


class LostError(AutoresearchError):
    """A device can take no more runs, through no fault of the experiment that was using it."""


@dataclass(frozen=True, eq=False)
class Device:
    """A place for one run at a time."""

    executor: Executor
    node: str = ""  # the same for devices whose scores can be compared
    env: Mapping[str, str] = field(default_factory=dict)


def visible_gpus() -> list[tuple[dict[str, str], str]]:
    """Return, for each visible GPU, the variables that give a run that card alone, and the card's model."""
    cards = working_cards()
    is_amd = any(card.vendor == "AMD" for card in cards)
    variable = "HIP_VISIBLE_DEVICES" if is_amd else "CUDA_VISIBLE_DEVICES"
    chosen = os.environ.get(variable, os.environ.get("CUDA_VISIBLE_DEVICES"))
    if chosen is None:
        order = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}  # as nvidia-smi counts them
        return [({variable: str(index), **order}, card.name) for index, card in enumerate(cards)]
    models = {key: card.name for index, card in enumerate(cards) for key in (str(index), card.uuid)}
    names = [name for text in chosen.split(",") if (name := text.strip()) and not name.startswith("-")]
    return [({variable: name}, models.get(name, "")) for name in names]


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
