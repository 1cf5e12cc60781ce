"""The MLP with its squared ReLU inside the matrix products, so that the hidden values cross memory less often."""

# mypy: allow-untyped-decorators

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from autoresearch.harness.kernels.check import Function, compare
from autoresearch.harness.profile import Profile

CHECKED_TOKENS = 2**16  # the tile is chosen on the check's tensors, so they have to fill the card

# Small tiles let one program's epilogue overlap another's product; large ones load less.
TILES = [
    triton.Config({"TILE_ROWS": rows, "TILE_COLUMNS": columns, "TILE_INNER": inner}, num_warps=warps, num_stages=stages)
    for rows, columns, inner, warps, stages in [
        (128, 128, 32, 4, 4),
        (128, 128, 64, 4, 3),
        (128, 128, 64, 8, 3),
        (128, 256, 64, 8, 3),
    ]
]


# No size is compiled in or tuned for: a build could not do that ahead, so each new width would keep the card waiting.
@triton.autotune(TILES[:1] if triton.knobs.runtime.interpret else TILES, key=["BACKWARD"], cache_results=True)
@triton.jit
def relu2_kernel(
    left: tl.tensor,
    right: tl.tensor,
    hidden: tl.tensor,
    output: tl.tensor,
    rows: int,
    columns: int,
    inner: int,
    BACKWARD: tl.constexpr,
    TILE_ROWS: tl.constexpr,
    TILE_COLUMNS: tl.constexpr,
    TILE_INNER: tl.constexpr,
) -> None:
    """Compute one tile of `relu(left @ right.T)**2`, or of its backward pass.

    The backward pass is `left @ right` times the slope of the squared ReLU at the point where it gave `hidden`.
    """
    # Neighbouring programs share their rows of `left`, and `right` is small enough to stay in the cache.
    tiles_across = tl.cdiv(columns, TILE_COLUMNS)
    first_row = (tl.program_id(0) // tiles_across) * TILE_ROWS
    row = tl.arange(0, TILE_ROWS)[:, None]
    column = (tl.program_id(0) % tiles_across) * TILE_COLUMNS + tl.arange(0, TILE_COLUMNS)[None, :]
    row_exists = first_row + row < rows
    column_exists = column < columns
    left += first_row.to(tl.int64) * inner  # only the offset of the tile can pass 2**31

    product = tl.zeros((TILE_ROWS, TILE_COLUMNS), tl.float32)
    for start in range(0, inner, TILE_INNER):
        across = start + tl.arange(0, TILE_INNER)[None, :]
        down = start + tl.arange(0, TILE_INNER)[:, None]
        right_offsets = down * columns + column if BACKWARD else column * inner + down
        left_tile = tl.load(left + row * inner + across, mask=row_exists & (across < inner), other=0.0)
        right_tile = tl.load(right + right_offsets, mask=column_exists & (down < inner), other=0.0)
        product = tl.dot(left_tile, right_tile, product)

    tile = first_row.to(tl.int64) * columns
    offsets = row * columns + column
    exists = row_exists & column_exists
    if BACKWARD:
        squared = tl.load(hidden + tile + offsets, mask=exists, other=0.0).to(tl.float32)
        result = product * 2 * tl.sqrt(squared)
    else:
        result = tl.where(product < 0, 0.0, product * product)  # unlike a maximum, this keeps a NaN
    tl.store(output + tile + offsets, result.to(output.dtype.element_ty), mask=exists)


def _launch(left: Tensor, right: Tensor, hidden: Tensor | None) -> Tensor:
    """Run the kernel: its backward pass if `hidden` is given, and otherwise its forward pass."""
    rows, inner = left.shape
    columns = right.size(0 if hidden is None else 1)
    output = left.new_empty(rows, columns)
    saved = output if hidden is None else hidden.contiguous()

    def grid(tile: dict[str, int]) -> tuple[int]:
        return (triton.cdiv(rows, tile["TILE_ROWS"]) * triton.cdiv(columns, tile["TILE_COLUMNS"]),)

    relu2_kernel[grid](left.contiguous(), right.contiguous(), saved, output, rows, columns, inner, hidden is not None)
    return output


# These are custom operators, since torch does not cache a graph that holds an autograd.Function.


@torch.library.custom_op("autoresearch::relu2_mlp", mutates_args=())
def relu2_mlp(x: Tensor, expand: Tensor, contract: Tensor) -> tuple[Tensor, Tensor]:
    """Return the MLP's output, and the hidden values that the backward pass needs."""
    hidden = _launch(x, expand, None)
    return hidden @ contract.T, hidden


@relu2_mlp.register_fake
def _shapes_of_the_mlp(x: Tensor, expand: Tensor, contract: Tensor) -> tuple[Tensor, Tensor]:
    hidden = x.new_empty((x @ expand.T).shape)  # the product refuses shapes that the kernel would read past
    return hidden @ contract.T, hidden


@torch.library.custom_op("autoresearch::relu2_slope", mutates_args=())
def relu2_slope(grad: Tensor, contract: Tensor, hidden: Tensor) -> Tensor:
    """Return the gradient with respect to `x @ expand.T`, the input of the squared ReLU."""
    return _launch(grad, contract, hidden)


@relu2_slope.register_fake
def _shape_of_the_slope(grad: Tensor, contract: Tensor, hidden: Tensor) -> Tensor:
    return grad.new_empty(hidden.shape)


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs, output[1])


def _backward(ctx: Any, grad: Tensor, _: None) -> tuple[Tensor, Tensor, Tensor]:
    x, expand, contract, hidden = ctx.saved_tensors
    expanded_grad = relu2_slope(grad, contract, hidden)
    return expanded_grad @ expand, expanded_grad.T @ x, grad.T @ hidden


relu2_mlp.register_autograd(_backward, setup_context=_save)


def stand_in(plain: Function) -> Function:
    def mlp(x: Tensor, expand: Tensor, contract: Tensor) -> Tensor:
        dtype = torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled("cuda") else x.dtype
        if not x.is_cuda or dtype != torch.bfloat16 or not x.numel() or x.size(-1) != expand.size(-1):
            return plain(x, expand, contract)
        output: Tensor = relu2_mlp(x.reshape(-1, x.size(-1)).to(dtype), expand.to(dtype), contract.to(dtype))[0]
        return output.view(*x.shape[:-1], -1)

    return mlp


def largest_error(plain: Function, profile: Profile) -> float:
    def random(rows: int, columns: int, scale: float = 1.0) -> Tensor:
        return scale * torch.randn(rows, columns, device=profile.device, dtype=torch.bfloat16)

    tokens, width = min(CHECKED_TOKENS, profile.batch_tokens), profile.width
    inputs = [random(tokens, width), random(4 * width, width, width**-0.5), random(width, 4 * width, width**-0.5)]
    return compare(stand_in(plain), plain, inputs, random(tokens, width))
