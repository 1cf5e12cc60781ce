"""The Triton kernels and their launches. Importing this needs Triton."""

# mypy: allow-untyped-decorators

import torch
import triton
import triton.language as tl
from torch import Tensor

INTERPRETED = bool(triton.knobs.runtime.interpret)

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


@triton.autotune(TILES[:1] if INTERPRETED else TILES, key=["rows", "COLUMNS", "INNER", "BACKWARD"], cache_results=True)
@triton.jit
def relu2_kernel(
    left: tl.tensor,
    right: tl.tensor,
    hidden: tl.tensor,
    output: tl.tensor,
    rows: int,
    COLUMNS: tl.constexpr,
    INNER: tl.constexpr,
    BACKWARD: tl.constexpr,
    TILE_ROWS: tl.constexpr,
    TILE_COLUMNS: tl.constexpr,
    TILE_INNER: tl.constexpr,
) -> None:
    """Forward, relu(left @ right.T)**2. Backward, (left @ right) times that function's slope where it gave `hidden`."""
    # Neighbouring programs share their rows of `left`, and `right` is small enough to stay in the cache.
    tiles_across = tl.cdiv(COLUMNS, TILE_COLUMNS)
    first_row = (tl.program_id(0) // tiles_across) * TILE_ROWS
    row = tl.arange(0, TILE_ROWS)[:, None]
    column = (tl.program_id(0) % tiles_across) * TILE_COLUMNS + tl.arange(0, TILE_COLUMNS)[None, :]
    row_exists = first_row + row < rows
    column_exists = column < COLUMNS
    left += first_row.to(tl.int64) * INNER  # only the offset of the tile can pass 2**31

    product = tl.zeros((TILE_ROWS, TILE_COLUMNS), tl.float32)
    for start in range(0, INNER, TILE_INNER):
        across = start + tl.arange(0, TILE_INNER)[None, :]
        down = start + tl.arange(0, TILE_INNER)[:, None]
        right_offsets = down * COLUMNS + column if BACKWARD else column * INNER + down
        left_tile = tl.load(left + row * INNER + across, mask=row_exists & (across < INNER), other=0.0)
        right_tile = tl.load(right + right_offsets, mask=column_exists & (down < INNER), other=0.0)
        product = tl.dot(left_tile, right_tile, product)

    tile = first_row.to(tl.int64) * COLUMNS
    offsets = row * COLUMNS + column
    exists = row_exists & column_exists
    if BACKWARD:
        squared = tl.load(hidden + tile + offsets, mask=exists, other=0.0).to(tl.float32)
        result = product * 2 * tl.sqrt(squared)
    else:
        result = tl.where(product < 0, 0.0, product * product)  # unlike a maximum, this keeps a NaN
    tl.store(output + tile + offsets, result.to(output.dtype.element_ty), mask=exists)


@triton.jit
def loss_kernel(
    logits: tl.tensor,
    targets: tl.tensor,
    losses: tl.tensor,
    gradient: tl.tensor,
    cap: float,
    VOCABULARY: tl.constexpr,
    PADDED: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    token = tl.arange(0, PADDED)
    exists = token < VOCABULARY
    target = tl.load(targets + row)
    is_target = token == target
    raw = tl.load(logits + row * VOCABULARY + token, mask=exists, other=0.0).to(tl.float32)

    # cap * tanh(x / cap) is 2 * cap * sigmoid(2 * x / cap) - cap, and softmax ignores the shift.
    sigmoid = tl.sigmoid(raw * (2 / cap))
    capped = tl.where(exists, 2 * cap * sigmoid, -float("inf"))
    shifted = capped - tl.max(capped, axis=0)
    weights = tl.exp(shifted)
    total = tl.sum(weights, axis=0)
    loss = tl.log(total) - tl.sum(tl.where(is_target, shifted, 0.0), axis=0)
    tl.store(losses + row, tl.where((target >= 0) & (target < VOCABULARY), loss, float("nan")))

    slope = (weights * (1 / total) - is_target.to(tl.float32)) * 4 * sigmoid * (1 - sigmoid)
    tl.store(gradient + row * VOCABULARY + token, slope.to(gradient.dtype.element_ty), mask=exists)


def launch_relu2(left: Tensor, right: Tensor, hidden: Tensor | None) -> Tensor:
    """Backward if `hidden` is given, else forward."""
    rows, inner = left.shape
    columns = right.size(0 if hidden is None else 1)
    output = left.new_empty(rows, columns)
    saved = output if hidden is None else hidden.contiguous()

    def grid(tile: dict[str, int]) -> tuple[int]:
        return (triton.cdiv(rows, tile["TILE_ROWS"]) * triton.cdiv(columns, tile["TILE_COLUMNS"]),)

    with torch.cuda.device_of(left):
        relu2_kernel[grid](
            left.contiguous(), right.contiguous(), saved, output, rows, columns, inner, hidden is not None
        )
    return output


def launch_loss(logits: Tensor, targets: Tensor, cap: float) -> tuple[Tensor, Tensor]:
    rows, vocabulary = logits.shape
    losses = logits.new_empty(rows, dtype=torch.float32)
    gradient = logits.new_empty(rows, vocabulary)
    padded = triton.next_power_of_2(vocabulary)
    warps = min(32, max(1, padded // 512))  # 16 logits a thread, which its registers can hold
    with torch.cuda.device_of(logits):
        loss_kernel[(rows,)](
            logits.contiguous(), targets.contiguous(), losses, gradient, cap, vocabulary, padded, num_warps=warps
        )
    return losses, gradient
