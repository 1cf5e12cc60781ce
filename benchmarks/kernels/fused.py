"""The MLP and the loss, fused by hand. Weights may be float32: they are cast as autocast would cast them."""

# torch has no types for Function.apply.
# mypy: allow-untyped-calls

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .hardware import card_obstacle

TRITON_OBSTACLE = ""
try:
    from . import triton_kernels
except ImportError as error:
    TRITON_OBSTACLE = f"needs Triton ({error})"

LARGEST_VOCABULARY = 2**15  # one program holds a whole row


def compute_dtype(x: Tensor) -> torch.dtype:
    return torch.get_autocast_dtype(x.device.type) if torch.is_autocast_enabled(x.device.type) else x.dtype


def triton_obstacle(device: torch.device, dtype: torch.dtype) -> str:
    if TRITON_OBSTACLE:
        return TRITON_OBSTACLE
    if triton_kernels.INTERPRETED:  # by NumPy, which has no bfloat16
        return "" if dtype in (torch.float16, torch.float32) else "the interpreter needs float16 or float32"
    return card_obstacle(device, dtype)


# --------------------------------------------------------------------------------------------------------- the MLP


@torch.library.custom_op("kernels::relu2_forward", mutates_args=())
def relu2_forward(x: Tensor, expand_weight: Tensor) -> Tensor:
    return triton_kernels.launch_relu2(x, expand_weight, None)


@relu2_forward.register_fake
def relu2_forward_shape(x: Tensor, expand_weight: Tensor) -> Tensor:
    return x.new_empty(x.size(0), expand_weight.size(0))


@torch.library.custom_op("kernels::relu2_backward", mutates_args=())
def relu2_backward(grad: Tensor, contract_weight: Tensor, hidden: Tensor) -> Tensor:
    return triton_kernels.launch_relu2(grad, contract_weight, hidden)


@relu2_backward.register_fake
def relu2_backward_shape(grad: Tensor, contract_weight: Tensor, hidden: Tensor) -> Tensor:
    return grad.new_empty(hidden.shape)


class Relu2MLP(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, expand_weight: Tensor, contract_weight: Tensor) -> Tensor:
        hidden: Tensor = relu2_forward(x, expand_weight)
        ctx.save_for_backward(x, expand_weight, contract_weight, hidden)
        return hidden @ contract_weight.T

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, expand_weight, contract_weight, hidden = ctx.saved_tensors
        expanded_grad = relu2_backward(grad, contract_weight, hidden)
        return expanded_grad @ expand_weight, expanded_grad.T @ x, grad.T @ hidden


def plain_relu2_mlp(x: Tensor, expand_weight: Tensor, contract_weight: Tensor) -> Tensor:
    dtype = compute_dtype(x)
    hidden = F.relu(F.linear(x.to(dtype), expand_weight.to(dtype)))
    return F.linear(hidden * hidden, contract_weight.to(dtype))


def relu2_obstacle(x: Tensor, expand_weight: Tensor, contract_weight: Tensor) -> str:
    if x.size(-1) != expand_weight.size(1) or contract_weight.size(1) != expand_weight.size(0):
        return "the shapes do not match"  # torch has the better message
    if x.numel() == 0:
        return "needs a token"
    return triton_obstacle(x.device, compute_dtype(x))


def relu2_mlp(x: Tensor, expand_weight: Tensor, contract_weight: Tensor) -> Tensor:
    """contract(relu(expand(x))**2), with weights laid out as in nn.Linear."""
    if relu2_obstacle(x, expand_weight, contract_weight):
        return plain_relu2_mlp(x, expand_weight, contract_weight)
    dtype = compute_dtype(x)
    tokens = x.reshape(-1, x.size(-1)).to(dtype)
    output: Tensor = Relu2MLP.apply(tokens, expand_weight.to(dtype), contract_weight.to(dtype))
    return output.view(*x.shape[:-1], -1)


# -------------------------------------------------------------------------------------------------------- the loss


@torch.library.custom_op("kernels::row_losses", mutates_args=())
def row_losses(logits: Tensor, targets: Tensor, cap: float) -> tuple[Tensor, Tensor]:
    """Each row's loss, and the gradient of that loss."""
    return triton_kernels.launch_loss(logits, targets, cap)


@row_losses.register_fake
def row_losses_shape(logits: Tensor, targets: Tensor, cap: float) -> tuple[Tensor, Tensor]:
    return logits.new_empty(logits.size(0), dtype=torch.float32), logits.new_empty(logits.shape)


class CappedCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor, cap: float) -> Tensor:
        losses, gradient = row_losses(logits, targets, cap)
        ctx.save_for_backward(gradient)
        return torch.mean(losses)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        (gradient,) = ctx.saved_tensors
        return gradient * (grad / gradient.size(0)), None, None


class CappedHeadLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, head_weight: Tensor, targets: Tensor, cap: float) -> Tensor:
        losses, gradient = row_losses(x @ head_weight.T, targets, cap)
        ctx.save_for_backward(x, head_weight, gradient)
        return torch.mean(losses)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        x, head_weight, gradient = ctx.saved_tensors
        scale = grad / gradient.size(0)
        return (gradient @ head_weight) * scale, (gradient.T @ x) * scale, None, None


def plain_cross_entropy(logits: Tensor, targets: Tensor, cap: float) -> Tensor:
    capped = cap * torch.tanh(logits.float() / cap)
    return F.cross_entropy(capped.flatten(0, -2), targets.flatten())


def loss_obstacle(device: torch.device, dtype: torch.dtype, vocabulary: int) -> str:
    """For both forms of the loss. `dtype` is that of the logits."""
    if vocabulary > LARGEST_VOCABULARY:
        return f"needs a vocabulary of at most {LARGEST_VOCABULARY}"
    return triton_obstacle(device, dtype)


def flat_targets(targets: Tensor, rows: Tensor) -> Tensor:
    if targets.numel() * rows.size(-1) != rows.numel():  # the kernel would read past their end
        raise ValueError("Each row of logits needs one target.")
    return targets.flatten()


def capped_cross_entropy(logits: Tensor, targets: Tensor, cap: float) -> Tensor:
    """The mean cross-entropy of cap * tanh(logits / cap). Every target must be a token, or the kernel gives NaN."""
    if loss_obstacle(logits.device, logits.dtype, logits.size(-1)):
        return plain_cross_entropy(logits, targets, cap)
    loss: Tensor = CappedCrossEntropy.apply(logits.flatten(0, -2), flat_targets(targets, logits), cap)
    return loss


def capped_head_loss(x: Tensor, head_weight: Tensor, targets: Tensor, cap: float) -> Tensor:
    """capped_cross_entropy of the head's logits, by the same kernel.

    On its own, that function needs a second pass over the logits' gradient, to scale it by the gradient of the loss.
    This one scales the head's two gradients instead, which are far smaller.
    """
    dtype = compute_dtype(x)
    x = x.to(dtype)
    head_weight = head_weight.to(dtype)
    if loss_obstacle(x.device, dtype, head_weight.size(0)):
        return plain_cross_entropy(F.linear(x, head_weight), targets, cap)
    loss: Tensor = CappedHeadLoss.apply(x.flatten(0, -2), head_weight, flat_targets(targets, x), cap)
    return loss
