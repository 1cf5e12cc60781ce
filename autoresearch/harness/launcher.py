"""Starts train.py ahead of its turn, in one of two ways.

`standby` imports torch and its compiler, and reads train.py only once the referee says so.
`dry` runs train.py on tensors that have shapes and no data. That compiles its kernels into the cache, and runs none.
"""

import importlib
import os
import runpy
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from autoresearch.harness.channel import SOCKET_VARIABLE

SLOW_IMPORTS = (
    "autoresearch.harness.task",
    "torch._dynamo",
    "torch._inductor.compile_fx",
    "torch.nn.attention.flex_attention",
)


def stand_by(script: str) -> None:
    for module in SLOW_IMPORTS:
        importlib.import_module(module)
    if os.read(int(os.environ[SOCKET_VARIABLE]), 1):
        _run(script)


def run_dry(script: str) -> None:
    """Torch has no public way to do this. If it stops working, the build says so, and the run compiles as ever."""
    from torch._subclasses.fake_tensor import FakeTensorMode

    inductor: Any = torch._TorchCompileInductorWrapper
    compile_graph = inductor.__call__
    memory = torch.cuda.mem_get_info

    def compile_only(self: Any, graph: Any, inputs: Any, **options: Any) -> Any:
        compile_graph(self, graph, inputs, **options)
        return graph.forward

    def all_is_free(*device: Any) -> tuple[int, int]:  # as the run will find it, which sizes its micro-batch by that
        _, total = memory(*device)
        return total, total

    with (
        patch.object(inductor, "__call__", compile_only),
        patch.object(torch.cuda, "mem_get_info", all_is_free),
        patch.object(torch.utils, "swap_tensors", _swap),
        FakeTensorMode(allow_non_fake_inputs=True),
    ):
        _run(script)


def _swap(one: torch.Tensor, other: torch.Tensor) -> None:
    """For `Module.to`. Torch's own refuses a tensor with a weak reference, which every fake one has."""
    one.__dict__, other.__dict__ = other.__dict__, one.__dict__
    torch._C._swap_tensor_impl(one, other)


def _run(script: str) -> None:
    sys.argv = [script]
    sys.path.insert(0, str(Path(script).parent))
    importlib.invalidate_caches()
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    {"standby": stand_by, "dry": run_dry}[sys.argv[1]](sys.argv[2])
