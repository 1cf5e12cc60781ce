"""Causal attention on (rows, heads, context, head_size). A query sees the `window` latest keys, itself included."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention

from .hardware import HOPPER, card_obstacle, while_tracing

CUDNN_OBSTACLE = ""
try:
    import cudnn

    if tuple(map(int, cudnn.__version__.split(".")[:2])) < (1, 35):
        raise ImportError(f"found {cudnn.__version__}")
    from cudnn import sdpa_torch  # registers the operator, which must happen before tracing
except Exception as error:  # it loads CUDA's libraries, which fails in many ways
    CUDNN_OBSTACLE = f"needs nvidia-cudnn-frontend 1.35 or newer ({error})"

# Not a dict: the compiler copies a dict when it first reads it, and would miss the mask of a second window.
BLOCK_MASKS = SimpleNamespace()


def visible(query: Tensor, key: Tensor, window: int) -> Tensor:
    return (key <= query) & (query - key < window)


@while_tracing
def store_block_mask(context: int, window: int, device: torch.device) -> str:
    """The mask's name in BLOCK_MASKS. This runs while tracing, so that no step pays for building a mask."""

    def mask(row: Any, head: Any, query: Tensor, key: Tensor) -> Tensor:
        return visible(query, key, window)

    name = f"{device.type}_{device.index}_{context}_{window}"
    if not hasattr(BLOCK_MASKS, name):
        with torch.inference_mode(False):  # an evaluation may come first, and backward saves the mask
            setattr(BLOCK_MASKS, name, create_block_mask(mask, None, None, context, context, device=device))
    return name


def block_mask(q: Tensor, window: int) -> BlockMask:
    # operator.index pins a size that the compiler has made symbolic.
    name = store_block_mask(operator.index(q.size(2)), operator.index(window), q.device)
    mask: BlockMask = getattr(BLOCK_MASKS, name)
    return mask


def dense(q: Tensor, k: Tensor, v: Tensor, window: int) -> Tensor:
    positions = torch.arange(q.size(2), device=q.device)
    return F.scaled_dot_product_attention(q, k, v, attn_mask=visible(positions[:, None], positions, window))


def full(q: Tensor, k: Tensor, v: Tensor, window: int) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def flex(q: Tensor, k: Tensor, v: Tensor, window: int) -> Tensor:
    return flex_attention(q, k, v, block_mask=block_mask(q, window))


def flex_tma(q: Tensor, k: Tensor, v: Tensor, window: int) -> Tensor:
    mask = block_mask(q, window)
    return flex_attention(q, k, v, block_mask=mask, kernel_options={"USE_TMA": True, "PRESCALE_QK": True})


def cudnn_window(q: Tensor, k: Tensor, v: Tensor, window: int) -> Tensor:
    # cuDNN's left bound counts the query itself. Backward needs the log-sum-exp.
    output: Tensor = sdpa_torch(q, k, v, is_causal=True, window_left=window, return_lse=True)[0]
    return output


def cudnn_full(q: Tensor, k: Tensor, v: Tensor, window: int) -> Tensor:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return full(q, k, v, window)


def flash(q: Tensor, k: Tensor, v: Tensor, window: int) -> Tensor:
    # Flash wants the context before the heads, and its left bound does not count the query.
    output: Tensor = torch.ops.aten._flash_attention_forward(
        q.transpose(1, 2),
        k.transpose(1, 2),
        v.transpose(1, 2),
        cum_seq_q=None,
        cum_seq_k=None,
        max_q=q.size(2),
        max_k=k.size(2),
        dropout_p=0.0,
        is_causal=True,
        return_debug_mask=False,
        window_size_left=window - 1,
        window_size_right=0,
    )[0]
    return output.transpose(1, 2)


def no_obstacle(q: Tensor) -> str:
    return ""


def fused_obstacle(q: Tensor) -> str:
    if q.size(3) % 8 or not 16 <= q.size(3) <= 128:
        return "needs a head size from 16 to 128 that 8 divides"
    return card_obstacle(q.device, q.dtype)


def tma_obstacle(q: Tensor) -> str:
    return fused_obstacle(q) or card_obstacle(q.device, q.dtype, HOPPER)


def cudnn_obstacle(q: Tensor) -> str:
    return fused_obstacle(q) or CUDNN_OBSTACLE


@dataclass(frozen=True)
class Attention:
    kernel: Callable[[Tensor, Tensor, Tensor, int], Tensor]
    obstacle: Callable[[Tensor], str]  # of the queries
    plain: Callable[..., Tensor] = dense

    def __call__(self, q: Tensor, k: Tensor, v: Tensor, window: int) -> Tensor:
        if window < 1:  # the kernels would read this as no window at all
            raise ValueError("The window must hold at least the query itself.")
        attend = self.plain if self.obstacle(q) else self.kernel
        return attend(q, k, v, min(window, q.size(2)))


ATTENTION = {
    "dense": Attention(dense, no_obstacle),
    "flex": Attention(flex, fused_obstacle),  # both kinds of flex are fused only under torch.compile
    "flex_tma": Attention(flex_tma, tma_obstacle),
    "cudnn": Attention(cudnn_window, cudnn_obstacle),
    "cudnn_full": Attention(cudnn_full, fused_obstacle, plain=full),  # ignores the window: only a time to beat
    "flash": Attention(flash, fused_obstacle),
}
