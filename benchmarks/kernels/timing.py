"""Checks each variant against plain float32 torch, then times its forward and backward pass."""

import functools
import math
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.profiler import DeviceType, ProfilerActivity, profile

from . import fused
from .attention import ATTENTION

CHECKED_ROWS = 2
CHECKED_TOKENS = 2048
TOLERANCE = 0.02  # of a tensor's norm; rounding to bfloat16 alone gives about 0.005
ROUNDS = 7
CALLS = 10  # in a round on CUDA, back to back, so that launches overlap kernels as they do in training
CAP = 15.0

Function = Callable[..., Tensor]
Batch = tuple[list[Tensor], Tensor]  # the inputs, and the gradient of the output


@dataclass(frozen=True)
class Variant:
    function: Function
    reference: Function
    obstacle: str = ""


@dataclass
class Result:
    problem: str = ""  # why there are no times
    error: float | None = None
    wall_ms: float | None = None
    kernel_ms: float | None = None


def both_passes(function: Function, inputs: Sequence[Tensor], upstream: Tensor) -> list[Tensor]:
    """The output, then the gradient of each floating-point input."""
    leaves = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
    output = function(*leaves)
    return [output.detach(), *torch.autograd.grad(output, [x for x in leaves if x.requires_grad], upstream)]


def largest_error(function: Function, reference: Function, batch: Batch) -> float:
    inputs, upstream = batch
    # The reference starts from the rounded weights, or it would put some ReLUs on the other side of zero.
    exact = [x.to(inputs[0].dtype).float() if x.is_floating_point() else x for x in inputs]
    found = both_passes(function, inputs, upstream)
    wanted = both_passes(reference, exact, upstream.float())
    floor = 1e-3 * max(gradient.norm().item() for gradient in wanted[1:])  # a window of one leaves gradients of zero
    errors = [(a.float() - b).norm() / b.norm().clamp_min(floor) for a, b in zip(found, wanted, strict=True)]
    return torch.stack(errors).max().item()


def wall_ms(function: Function, batch: Batch) -> float:
    device = batch[1].device
    calls = CALLS if device.type == "cuda" else 1
    wait_for(device)
    began = time.perf_counter()
    for _ in range(calls):
        both_passes(function, *batch)
    wait_for(device)
    return 1000 * (time.perf_counter() - began) / calls


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def kernel_ms(function: Function, batch: Batch) -> float | None:
    """None where the profiler may not trace the GPU."""
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        wall_ms(function, batch)
    kernels = [e for e in profiler.events() or [] if e.device_type == DeviceType.CUDA and not e.is_user_annotation]
    return sum(float(kernel.device_time_total) for kernel in kernels) / 1000 / CALLS or None


@contextmanager
def noting_failure(result: Result) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        result.problem = f"failed: {type(error).__name__}: {' '.join(str(error).split())[:400]}"


def show(title: str, results: dict[str, Result]) -> None:
    print(f"\n{title}\n{'':18}{'error':>10}{'wall ms':>10}{'kernel ms':>10}")
    for name, result in results.items():
        cells = [(result.error, ".1e"), (result.wall_ms, ".3f"), (result.kernel_ms, ".3f")]
        figures = "".join(f"{'-' if value is None else format(value, style):>10}" for value, style in cells)
        print(f"  {name:<16}{figures}  {result.problem}".rstrip(), flush=True)


def compare(title: str, variants: dict[str, Variant], small: Batch, large: Batch) -> dict[str, Result]:
    is_cuda = large[1].is_cuda
    results = {name: Result(each.obstacle and f"unavailable: {each.obstacle}") for name, each in variants.items()}
    functions = {
        name: torch.compile(each.function, fullgraph=True, dynamic=False) if is_cuda else each.function
        for name, each in variants.items()
    }
    readings: dict[str, list[float]] = {name: [] for name in variants}

    def working() -> list[str]:
        return [name for name, result in results.items() if not result.problem]

    with torch._dynamo.config.patch(recompile_limit=256):  # variants share code, and each has two shapes
        for name in working():
            with noting_failure(results[name]):
                error = largest_error(functions[name], variants[name].reference, small)
                results[name].error = error
                if error <= TOLERANCE:
                    wall_ms(functions[name], large)  # compiles and tunes
                else:
                    results[name].problem = "wrong: it differs from the plain version"
        for _ in range(ROUNDS):  # interleaved, so that a drifting clock slows all alike
            for name in working():
                with noting_failure(results[name]):
                    readings[name].append(wall_ms(functions[name], large))
        for name in working():  # the profiler comes last, as it slows later launches
            results[name].wall_ms = statistics.median(readings[name])
            with noting_failure(results[name]):
                results[name].kernel_ms = kernel_ms(functions[name], large) if is_cuda else None
    show(title, results)
    return results


def activations(device: torch.device, *shape: int) -> Tensor:
    has_bf16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.randn(shape, device=device, dtype=torch.bfloat16 if has_bf16 else torch.float32)


def weights(device: torch.device, outputs: int, inputs: int) -> Tensor:
    return torch.randn(outputs, inputs, device=device) / math.sqrt(inputs)


def time_attention(
    device: torch.device, rows: int, heads: int, context: int, head_size: int, windows: Iterable[int]
) -> dict[int, dict[str, Result]]:
    def batch(rows: int, sharpness: float) -> Batch:
        # Transposed, as they leave the trainer's linear layers.
        q, k, v, upstream = (activations(device, rows, context, heads, head_size).transpose(1, 2) for _ in range(4))
        return [sharpness * q, k, v], upstream

    # Sharp attention makes a single key too many or too few count for more than the rounding.
    small = batch(min(rows, CHECKED_ROWS), sharpness=2.0)
    large = batch(rows, sharpness=1.0)
    results = {}
    for window in windows:
        variants = {
            name: Variant(
                functools.partial(attend, window=window),
                functools.partial(attend.plain, window=window),
                attend.obstacle(large[0][0]),
            )
            for name, attend in ATTENTION.items()
        }
        title = f"Attention: {rows} rows, {heads} heads of {head_size}, context {context}, window {window}"
        results[window] = compare(title, variants, small, large)
    return results


def time_relu2(device: torch.device, tokens: int, width: int) -> dict[str, Result]:
    def batch(tokens: int) -> Batch:
        matrices = [weights(device, 4 * width, width), weights(device, width, 4 * width)]
        return [activations(device, tokens, width), *matrices], activations(device, tokens, width)

    large = batch(tokens)
    variants = {
        "plain": Variant(fused.plain_relu2_mlp, fused.plain_relu2_mlp),
        "triton": Variant(fused.relu2_mlp, fused.plain_relu2_mlp, fused.relu2_obstacle(*large[0])),
    }
    return compare(f"MLP: {tokens} tokens, width {width}", variants, batch(min(tokens, CHECKED_TOKENS)), large)


def time_loss(device: torch.device, tokens: int, vocabulary: int, width: int = 512) -> dict[str, Result]:
    """Every variant includes the head, since one of them fuses with it."""

    def batch(tokens: int) -> Batch:
        targets = torch.randint(vocabulary, (tokens,), device=device)
        head_weight = 4 * weights(device, vocabulary, width)  # large enough for the cap to matter
        return [activations(device, tokens, width), head_weight, targets], torch.tensor(0.25, device=device)

    def plain(x: Tensor, head_weight: Tensor, targets: Tensor) -> Tensor:
        return fused.plain_cross_entropy(F.linear(x, head_weight.type_as(x)), targets, CAP)

    def sigmoid(x: Tensor, head_weight: Tensor, targets: Tensor) -> Tensor:
        """The trainer's form, and so the one to beat: no tanh, and no search for the largest logit."""
        capped = 2 * CAP * torch.sigmoid(F.linear(x, head_weight.type_as(x)).float() * (2 / CAP)) - CAP
        return capped.exp().sum(dim=-1).log().mean() + F.nll_loss(capped, targets)

    def triton(x: Tensor, head_weight: Tensor, targets: Tensor) -> Tensor:
        return fused.capped_cross_entropy(F.linear(x, head_weight.type_as(x)), targets, CAP)

    large = batch(tokens)
    obstacle = fused.loss_obstacle(device, large[0][0].dtype, vocabulary)
    variants = {
        "plain": Variant(plain, plain),
        "sigmoid": Variant(sigmoid, plain),
        "triton": Variant(triton, plain, obstacle),
        "triton_head": Variant(functools.partial(fused.capped_head_loss, cap=CAP), plain, obstacle),
    }
    title = f"Head and loss: {tokens} tokens, width {width}, vocabulary {vocabulary}"
    return compare(title, variants, batch(min(tokens, CHECKED_TOKENS)), large)
