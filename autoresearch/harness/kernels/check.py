"""Measure how far a kernel's output and gradients are from those of the plain code."""

import sys
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

TOLERANCE = 0.02  # of a tensor's norm; rounding to bfloat16 alone gives about 0.005

Function = Callable[..., Tensor]


def hold_to_the_plain_code(error: float) -> None:
    torch.cuda.empty_cache()  # or the trainer would find less memory free than it does without the check
    if not error <= TOLERANCE:
        sys.exit(f"its results differ from the plain code's by {error:.1%}, and {TOLERANCE:.0%} is allowed.")


def compare(kernel: Function, plain: Function, inputs: Sequence[Tensor], upstream: Tensor) -> float:
    """Return the largest relative error in the kernel's output and gradients.

    The kernel is compiled as in training, and the plain code runs eagerly in float32.
    """
    with torch.autocast(upstream.device.type, torch.bfloat16):
        compiled = torch.compile(kernel, fullgraph=True, dynamic=False) if upstream.is_cuda else kernel
        found = _both_passes(compiled, inputs, upstream)
    wanted = _both_passes(plain, [x.float() for x in inputs], upstream.float())
    errors = [(ours.float() - theirs).norm() / theirs.norm() for ours, theirs in zip(found, wanted, strict=True)]
    return torch.stack(errors).max().item()


def _both_passes(function: Function, inputs: Sequence[Tensor], upstream: Tensor) -> list[Tensor]:
    leaves = [x.detach().requires_grad_() for x in inputs]
    output = function(*leaves)
    return [output.detach(), *torch.autograd.grad(output, leaves, upstream)]
