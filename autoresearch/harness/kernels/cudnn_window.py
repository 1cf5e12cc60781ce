"""Windowed attention by cuDNN, in place of flex_attention."""

# mypy: allow-untyped-decorators

import functools
import warnings
from collections.abc import Callable

import torch
from cudnn import sdpa_torch
from torch import Tensor

from autoresearch.harness.kernels.check import Function, compare
from autoresearch.harness.profile import Profile

MakeAttention = Callable[[int, int, torch.device], Function]  # of a window, a context and a device


def stand_in(plain: MakeAttention) -> MakeAttention:
    def window_attention(window: int, context: int, device: torch.device) -> Function:
        by_flex = plain(window, context, device)

        def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            if torch.is_autocast_enabled(q.device.type):  # flex_attention follows autocast, and cuDNN's call does not
                q, k, v = (x.to(torch.get_autocast_dtype(q.device.type)) for x in (q, k, v))
            are_bf16 = q.dtype == k.dtype == v.dtype == torch.bfloat16
            if not _suits(q.size(-1), are_bf16 and q.shape == k.shape == v.shape and q.size(-2) == context):
                return by_flex(q, k, v)
            # cuDNN's left bound counts the query itself, as our window does. Its backward pass needs the log-sum-exp.
            output: Tensor = sdpa_torch(q, k, v, is_causal=True, window_left=window, return_lse=True)[0]
            return output

        return attend

    return window_attention


@torch.compiler.assume_constant_result
def _suits(head_size: int, are_as_usual: bool) -> bool:
    """Return whether cuDNN can take these inputs. The compiler calls this while it traces, so no step pays for it."""
    if are_as_usual and head_size % 8 == 0 and 16 <= head_size <= 128:
        return True
    _tell_once()
    return False


@functools.cache
def _tell_once() -> None:
    print(
        "feedback: Windows used flex_attention, which is slower here than cuDNN. "
        "That needs q, k and v of one shape in bfloat16, with a head size up to 128 that 8 divides."
    )


def largest_error(plain: MakeAttention, profile: Profile) -> float:
    device = torch.device(profile.device)
    shape = (2, profile.context, profile.width // profile.head_size, profile.head_size)
    q, k, v, upstream = (torch.randn(shape, device=device, dtype=torch.bfloat16).transpose(1, 2) for _ in range(4))
    errors = []
    # In the short window, one key too many or too few gives an error far above that of rounding.
    for window in (profile.context // 2, 8):
        kernel, by_flex = (make(window, profile.context, device) for make in (stand_in(plain), plain))
        with warnings.catch_warnings(action="ignore"):  # torch warns that flex_attention is slow uncompiled
            errors.append(compare(kernel, by_flex, [2 * q, k, v], upstream))
    return torch.tensor(errors).max().item()  # unlike Python's max, this keeps a NaN
