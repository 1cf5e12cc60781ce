"""A GPT, its optimisers and its training loop. This is the file that the agent edits.

prepare.py owns the data, the clock and the score. It also gives a base size for the device, which the constants
here scale, so each of them matters on a laptop as on an H100. A range after `tune:` is searched by the tuner.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from prepare import connect

# Size, in multiples of the base. On an H100 the base has 8 layers,
DEPTH_SCALE = 1.0  # tune: 0.5..1.5
# a width of 512, in heads of 128,
WIDTH_SCALE = 1.0  # tune: 0.5..1.5
# and 524,288 tokens in a step.
BATCH_SCALE = 1.0  # tune: 0.125..2.0

# Model
MLP_RATIO = 4
WINDOW_SHARE = 0.5  # of the context, seen by a windowed layer  # tune: 0.125..1.0
FULL_EVERY = 4  # every fourth layer, and the last, sees the whole context
ROTARY_BASE = 10_000  # tune: 1000..500000
GATE_CHANNELS = 32
LOGIT_CAP = 15.0
MATRIX_INIT = 1.0  # tune: 0.4..1.5
FIRST_EMBEDDING_INIT = 0.1

# Muon, for the matrices
MATRIX_LR = 0.04  # tune: 0.01..0.1
MOMENTUM_START = 0.85
MOMENTUM_END = 0.95
MOMENTUM_RAMP = 0.3  # share of the run
VARIANCE_BETA = 0.95
WEIGHT_DECAY = 0.2  # falls to zero over the run  # tune: 0.0..0.4

# AdamW, for the rest
EMBEDDING_LR = 0.6  # tune: 0.1..1.5
HEAD_LR = 0.004  # tune: 0.001..0.02
FIRST_EMBEDDING_LR = 0.5
STREAM_LR = 0.005
ADAM_BETA1 = 0.8
ADAM_BETA2 = 0.95
ADAM_WEIGHT_DECAY = 0.0

# Schedule, in shares of the run
WARMUP_SHARE = 0.0
DECAY_SHARE = 0.5  # tune: 0.2..1.0
FINAL_LR_SHARE = 0.0

COMPILE = True  # on CUDA: torch.compile, and flex_attention for windows
COMPILE_ON_CPU = False  # it needs g++, and pays only where a spare core can compile the next edit ahead


# ------------------------------------------------------------------------------------------------------- the model

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]  # queries, keys and values, each (rows, heads, context, head size)

# On some cards a faster kernel stands in for `mlp` or `window_attention`, for as long as they and `visible` are
# unchanged. An edit to one of them takes effect everywhere, and gives up its kernel.


def mlp(x: Tensor, expand: Tensor, contract: Tensor) -> Tensor:
    hidden = F.relu(F.linear(x, expand))
    return F.linear(hidden * hidden, contract)


def visible(query: Tensor, key: Tensor, window: Tensor | int) -> Tensor:
    return (key <= query) & (query - key < window)


def window_attention(window: int, context: int, device: torch.device) -> Attend:
    """Skips the blocks of keys that lie outside the window. It works only when it is compiled for CUDA."""
    reach = torch.tensor(window, device=device)  # a Python number would be compiled into the kernel
    mask = create_block_mask(lambda row, head, q, k: visible(q, k, reach), None, None, context, context, device=device)
    return lambda q, k, v: flex_attention(q, k, v, block_mask=mask)


@dataclass(frozen=True)
class Config:
    vocab_size: int
    context: int
    depth: int
    width: int
    head_size: int
    device: torch.device
    dtype: torch.dtype  # of the activations; the weights stay in float32
    compiled: bool
    mlp: Callable[..., Tensor] = mlp
    window_attention: Callable[..., Attend] = window_attention

    def window(self, layer: int) -> int:
        is_full = (layer + 1) % FULL_EVERY == 0 or layer == self.depth - 1
        return self.context if is_full else min(self.context, max(1, round(WINDOW_SHARE * self.context)))


def fuse(function: Callable[..., Any], config: Config) -> Callable[..., Any]:
    return torch.compile(function, dynamic=False) if config.compiled else function


def fused(method: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Compiles one part of the model by itself. Like layers share kernels, and an edit recompiles only its part."""
    fuse_once = functools.cache(functools.partial(fuse, method))
    return lambda module, *inputs: fuse_once(module.config)(module, *inputs)


def norm(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=1e-6).type_as(x)


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    halves_swapped = x.unflatten(-1, (2, -1)).flip(-2).flatten(-2)  # compiles to a faster kernel than cat does
    return (x * cos + halves_swapped * sin).type_as(x)


def linear(inputs: int, outputs: int, deviation: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.uniform_(layer.weight, -math.sqrt(3) * deviation, math.sqrt(3) * deviation)
    return layer


def dense_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
    """Without a mask, each query sees all keys up to its own."""
    if q.is_cpu and q.dtype == torch.bfloat16:  # there, its backward pass is three times faster in float32
        with torch.autocast("cpu", enabled=False):
            return dense_attention(q.float(), k.float(), v.float(), mask)
    return F.scaled_dot_product_attention(q, k, v, attn_mask=mask, is_causal=mask is None)


@functools.cache
def attention_within(config: Config, window: int) -> Attend:
    if window == config.context:
        return dense_attention
    if config.compiled and config.device.type == "cuda":
        return config.window_attention(window, config.context, config.device)
    positions = torch.arange(config.context, device=config.device)
    mask = visible(positions[:, None], positions, window)  # far slower at a long context, but it works everywhere
    return lambda q, k, v: dense_attention(q, k, v, mask)


class Attention(nn.Module):
    def __init__(self, config: Config, layer: int) -> None:
        super().__init__()
        width, deviation = config.width, MATRIX_INIT * config.width**-0.5
        self.head_size = config.head_size
        self.attend = attention_within(config, config.window(layer))
        self.query = linear(width, width, deviation)
        self.key = linear(width, width, deviation)
        self.value = linear(width, width, deviation)
        self.output = linear(width, width, 0)
        self.value_embedding = None
        if (config.depth - 1 - layer) % 2 == 0:
            self.value_embedding = nn.Embedding(config.vocab_size, width)
            nn.init.uniform_(self.value_embedding.weight, -math.sqrt(3) * deviation, math.sqrt(3) * deviation)
            self.gate = linear(min(GATE_CHANNELS, width), width // config.head_size, 0)

    def forward(self, x: Tensor, tokens: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        by_head = (*tokens.shape, -1, self.head_size)
        q = norm(rotate(self.query(x).view(by_head), cos, sin))
        k = norm(rotate(self.key(x).view(by_head), cos, sin))
        v = self.value(x).view(by_head)
        if self.value_embedding is not None:
            gate = 2 * torch.sigmoid(self.gate(x[..., :GATE_CHANNELS]))
            v = v + gate[..., None] * self.value_embedding(tokens).type_as(v).view(by_head)
        q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
        y = self.attend(q, k, v).transpose(1, 2)
        return self.output(y.flatten(2))


class Block(nn.Module):
    def __init__(self, config: Config, layer: int) -> None:
        super().__init__()
        self.config = config
        hidden = round(MLP_RATIO * config.width)
        self.attention = Attention(config, layer)
        self.expand = linear(config.width, hidden, MATRIX_INIT * config.width**-0.5)
        self.contract = linear(hidden, config.width, 0)

    @fused
    def forward(self, x: Tensor, first: Tensor, mix: Tensor, tokens: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        """`mix` weighs the stream `x` and the first embedding."""
        x = mix[0] * x + mix[1] * first
        x = x + self.attention(norm(x), tokens, cos, sin)
        return x + self.config.mlp(norm(x), self.expand.weight, self.contract.weight)


class GPT(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocab_size, config.width)
        self.blocks = nn.ModuleList(Block(config, layer) for layer in range(config.depth))
        self.head = linear(config.width, config.vocab_size, 0.001)
        self.stream_weights = nn.Parameter(torch.ones(config.depth))
        self.first_weights = nn.Parameter(torch.full((config.depth,), FIRST_EMBEDDING_INIT))
        frequencies = ROTARY_BASE ** -(torch.arange(0, config.head_size, 2) / config.head_size)
        angles = torch.outer(torch.arange(config.context), frequencies)[:, None]
        self.cos = nn.Buffer(torch.cat([angles.cos(), angles.cos()], dim=-1), persistent=False)
        self.sin = nn.Buffer(torch.cat([angles.sin(), -angles.sin()], dim=-1), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        """Tokens (rows, context) to logits (rows, context, vocabulary)."""
        return self.logits(self.stream(tokens))

    def loss(self, inputs: Tensor, targets: Tensor) -> Tensor:
        return self.cross_entropy(self.stream(inputs), targets)

    def stream(self, tokens: Tensor) -> Tensor:
        """The residual stream after the last block."""
        dtype = self.config.dtype
        with torch.autocast(tokens.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            first = self.embed(tokens)
            x = first.clone()  # a block whose two inputs are one tensor would be compiled apart
            for block, *weights in zip(self.blocks, self.stream_weights, self.first_weights, strict=True):
                mix = torch.stack(weights)
                x = block(x, first, mix, tokens, self.cos, self.sin)

        return x

    @fused
    def embed(self, tokens: Tensor) -> Tensor:
        """The first embedding, which every block mixes into the stream."""
        x = self.embedding(tokens)
        x = x.to(self.config.dtype)
        return norm(x)

    @fused
    def logits(self, x: Tensor) -> Tensor:
        return self.capped_logits(x)

    @fused
    def cross_entropy(self, x: Tensor, targets: Tensor) -> Tensor:
        # Without the search for the largest logit: under the cap, exp cannot overflow.
        logits = self.capped_logits(x).flatten(0, 1)
        return logits.exp().sum(dim=-1).log().mean() + F.nll_loss(logits, targets.flatten())

    def capped_logits(self, x: Tensor) -> Tensor:
        logits = F.linear(norm(x), self.head.weight.type_as(x)).float()
        return 2 * LOGIT_CAP * torch.sigmoid(logits * (2 / LOGIT_CAP)) - LOGIT_CAP  # cap * tanh(x / cap), faster

    def tables(self) -> list[Tensor]:
        return [module.weight for module in self.modules() if isinstance(module, nn.Embedding)]

    def flops_per_token(self) -> int:
        weights = sum(p.numel() for p in self.parameters()) - sum(p.numel() for p in self.tables())
        return 6 * weights + sum(12 * self.config.width * self.config.window(i) for i in range(self.config.depth))


# -------------------------------------------------------------------------------------------------- the optimisers
# Each update is one function of tensors, which torch.compile fuses. Its settings come in as a tensor too: a changed
# Python number would compile the function again.

# Odd quintics (the Polar Express schedule) that in turn push every singular value towards one.
QUINTICS = [
    (8.1566, -22.4833, 15.8788),
    (4.0429, -2.8089, 0.5000),
    (3.8917, -2.7725, 0.5061),
    (3.2858, -2.3681, 0.4645),
    (2.3465, -1.7098, 0.4232),
]


def orthogonalise(x: Tensor) -> Tensor:
    is_tall = x.size(-2) > x.size(-1)
    x = x / (1.02 * x.norm(dim=(-2, -1), keepdim=True) + 1e-6)
    for a, b, c in QUINTICS:
        gram = x.mT @ x if is_tall else x @ x.mT
        polynomial = b * gram + c * (gram @ gram)
        x = a * x + (x @ polynomial if is_tall else polynomial @ x)
    return x


def muon_update(
    weights: Tensor, grad: Tensor, velocity: Tensor, variance: Tensor, settings: Tensor, dtype: torch.dtype
) -> None:
    """Updates a stack of matrices of one shape."""
    lr, momentum, decay, variance_beta = settings
    velocity.lerp_(grad, 1 - momentum)
    update = orthogonalise(grad.lerp(velocity, momentum).to(dtype)).float()
    # Even out the neurons' step sizes, keeping the size of the whole.
    energy = update.square().mean(dim=-1 if variance.size(-1) == 1 else -2, keepdim=True)
    variance.lerp_(energy, 1 - variance_beta)
    scale = variance.clamp_min(1e-10).rsqrt()
    before, after = energy.sum(dim=(-2, -1), keepdim=True), (energy * scale**2).sum(dim=(-2, -1), keepdim=True)
    update = update * scale * (before / after.clamp_min(1e-20)).sqrt()
    weights.sub_(lr * (update + decay * weights * (update * weights >= 0)))  # decay only where the update agrees


def adamw_update(weights: Tensor, grad: Tensor, mean: Tensor, variance: Tensor, settings: Tensor) -> None:
    lr, beta1, beta2, decay, mean_bias, variance_bias = settings
    mean.lerp_(grad, 1 - beta1)
    variance.lerp_(grad.square(), 1 - beta2)
    update = (mean / mean_bias) / ((variance / variance_bias).sqrt() + 1e-10)
    weights.sub_(lr * (update + decay * weights))


def on_device(config: Config, *values: float) -> Tensor:
    is_cuda = config.device.type == "cuda"
    return torch.tensor(values, pin_memory=is_cuda).to(config.device, non_blocking=is_cuda)


def gradient(weights: Tensor) -> Tensor:
    return torch.zeros_like(weights) if weights.grad is None else weights.grad


class Muon:
    def __init__(self, matrices: list[Tensor], config: Config) -> None:
        self.matrices, self.config, self.update = matrices, config, fuse(muon_update, config)
        rows, columns = matrices[0].shape
        self.lr = MATRIX_LR * math.sqrt(max(1, rows / columns))
        self.velocity = matrices[0].new_zeros(len(matrices), rows, columns)
        self.variance = matrices[0].new_zeros(len(matrices), *((rows, 1) if rows >= columns else (1, columns)))

    def step(self, lr_share: float, progress: float) -> None:
        momentum = MOMENTUM_START + (MOMENTUM_END - MOMENTUM_START) * min(1, progress / MOMENTUM_RAMP)
        settings = on_device(self.config, self.lr * lr_share, momentum, WEIGHT_DECAY * (1 - progress), VARIANCE_BETA)
        weights, grad = torch.stack(self.matrices), torch.stack([gradient(matrix) for matrix in self.matrices])
        self.update(weights, grad, self.velocity, self.variance, settings, self.config.dtype)
        torch._foreach_copy_(self.matrices, weights.unbind())


class AdamW:
    def __init__(self, weights: Tensor, lr: float, config: Config) -> None:
        self.weights, self.lr, self.config, self.update = weights, lr, config, fuse(adamw_update, config)
        self.mean, self.variance, self.steps = torch.zeros_like(weights), torch.zeros_like(weights), 0

    def step(self, lr_share: float, progress: float) -> None:
        self.steps += 1
        biases = (1 - ADAM_BETA1**self.steps, 1 - ADAM_BETA2**self.steps)
        settings = on_device(self.config, self.lr * lr_share, ADAM_BETA1, ADAM_BETA2, ADAM_WEIGHT_DECAY, *biases)
        self.update(self.weights, gradient(self.weights), self.mean, self.variance, settings)


Optimiser = Muon | AdamW


def make_optimisers(model: GPT) -> list[Optimiser]:
    """Muon takes every matrix that has no rate of its own here, and AdamW the rest."""
    config, width_factor = model.config, (model.config.width / 768) ** -0.5
    rates = dict.fromkeys(model.tables(), EMBEDDING_LR * width_factor)
    rates[model.head.weight] = HEAD_LR * width_factor
    rates[model.first_weights] = FIRST_EMBEDDING_LR
    optimisers: list[Optimiser] = []
    by_shape: dict[torch.Size, list[Tensor]] = {}
    for weights in model.parameters():
        if not weights.requires_grad:
            continue
        if weights.dim() == 2 and weights not in rates:
            by_shape.setdefault(weights.shape, []).append(weights)
        else:
            optimisers.append(AdamW(weights, rates.get(weights, STREAM_LR), config))
    return optimisers + [Muon(matrices, config) for matrices in by_shape.values()]


# -------------------------------------------------------------------------------------------------------- training


def lr_share(progress: float) -> float:
    if progress < WARMUP_SHARE:
        return progress / WARMUP_SHARE
    if progress > 1 - DECAY_SHARE:
        return FINAL_LR_SHARE + (1 - FINAL_LR_SHARE) * (1 - progress) / DECAY_SHARE
    return 1.0


def rows_that_fit(model: GPT, batch_rows: int) -> int:
    """The largest micro-batch."""
    config = model.config
    if config.device.type != "cuda":
        return min(batch_rows, max(1, 8192 // config.context))
    values_per_token = (14 + 2 * MLP_RATIO) * config.depth * config.width + 3 * config.vocab_size
    row_bytes = config.context * values_per_token * config.dtype.itemsize * (1 if config.compiled else 3)
    weight_bytes = sum(p.nbytes for p in model.parameters())
    update_bytes = 4 * sum(p.nbytes for p in model.parameters() if p.requires_grad)  # gradients and moments
    free_bytes, all_bytes = torch.cuda.mem_get_info()
    spare_bytes = min(0.8 * all_bytes - weight_bytes, 0.9 * free_bytes) - update_bytes
    fitting = max(1, min(spare_bytes / row_bytes, 2**17 / config.context))  # larger ones are no faster
    return min(batch_rows, 1 << int(math.log2(fitting)))


def computes_in_bf16(device: torch.device) -> bool:
    """Elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def main() -> None:
    task = connect()
    is_cpu = task.device.type == "cpu"
    has_bf16 = computes_in_bf16(task.device)
    config = Config(
        vocab_size=task.vocab_size,
        context=task.context,
        depth=max(1, round(DEPTH_SCALE * task.base_depth)),
        width=max(1, round(WIDTH_SCALE * task.base_width / task.base_head_size)) * task.base_head_size,
        head_size=task.base_head_size,
        device=task.device,
        dtype=torch.bfloat16 if has_bf16 else torch.float32,
        compiled=COMPILE_ON_CPU if is_cpu else COMPILE and has_bf16,  # older cards lack the kernels
        mlp=task.kernel_for(mlp),
        window_attention=task.kernel_for(window_attention),
    )
    if config.compiled:
        torch._dynamo.config.recompile_limit = 64  # an update is compiled once for each shape
        torch._functorch.config.force_non_lazy_backward_lowering = True  # so that `prepare.py build` compiles it too
    with task.device, task.seeding_by_name():  # so a new parameter leaves the others' first weights as they were
        model = GPT(config).to(task.device)
    batch_rows = max(1, round(BATCH_SCALE * task.base_batch_tokens / task.context))
    micro_rows = rows_that_fit(model, batch_rows)
    micro_batches = round(batch_rows / micro_rows)  # whole ones, since another shape would be compiled afresh

    def step(optimisers: list[Optimiser], lr_share: float, progress: float) -> Tensor:
        total = torch.zeros((), device=task.device)
        for _ in range(micro_batches):
            loss = model.loss(*task.batch(micro_rows)) / micro_batches
            loss.backward()
            total += loss.detach()
        with torch.no_grad():
            for optimiser in optimisers:
                optimiser.step(lr_share, progress)
        model.zero_grad()
        return total

    # Off the clock, on random tokens: a step at rate zero compiles everything and leaves the weights alone.
    step(make_optimisers(model), lr_share=0.0, progress=0.0)
    task.rehearse(model, compiled=config.compiled, whole=False)

    optimisers = make_optimisers(model)
    for progress in task.steps():
        task.log(step(optimisers, lr_share(progress), progress))
    task.submit(model, model.flops_per_token())


if __name__ == "__main__":
    main()
