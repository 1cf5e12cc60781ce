"""What the kernels ask of the card."""

from collections.abc import Callable
from typing import TypeVar

import torch

AMPERE = 8  # the first with bfloat16
HOPPER = 9

Function = TypeVar("Function", bound=Callable[..., str])


def while_tracing(function: Function) -> Function:
    """The compiler calls the function for real, and takes its result as a constant."""
    marked: Function = torch.compiler.assume_constant_result(function)
    return marked


@while_tracing
def card_obstacle(device: torch.device, dtype: torch.dtype, generation: int = AMPERE) -> str:
    if device.type != "cuda" or torch.version.hip:
        return "needs an NVIDIA GPU"
    if torch.cuda.get_device_capability(device)[0] < generation:
        return f"needs compute capability {generation}.0"
    if dtype != torch.bfloat16:
        return "needs bfloat16"
    return ""
