"""Candidate kernels for the trainer. None becomes a default before it has been measured on a GPU.

Each works inside torch.compile(fullgraph=True) and falls back to plain torch. Each has an obstacle function, which
says why the fallback would be taken, and is empty when the kernel itself runs.
"""

from .attention import ATTENTION
from .fused import capped_cross_entropy, capped_head_loss, loss_obstacle, relu2_mlp, relu2_obstacle
from .timing import Result, time_attention, time_loss, time_relu2

__all__ = [
    "ATTENTION",
    "Result",
    "capped_cross_entropy",
    "capped_head_loss",
    "loss_obstacle",
    "relu2_mlp",
    "relu2_obstacle",
    "time_attention",
    "time_loss",
    "time_relu2",
]
