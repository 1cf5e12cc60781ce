"""Starts train.py, in one of three ways.

`now` runs it at once.
`standby` imports torch and warms its compiler, and reads train.py only once the referee says so.
`dry` runs train.py on tensors that have shapes and no data. That compiles its kernels into the cache, and runs none.
"""

import contextlib
import functools
import importlib
import os
import runpy
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from autoresearch.harness import shared_card
from autoresearch.harness.channel import SOCKET_VARIABLE
from autoresearch.harness.compile_cache import unpack_on_demand
from autoresearch.process.handover import Handover

SLOW_IMPORTS = (
    "autoresearch.harness.task",
    "torch._dynamo",
    "torch._inductor.compile_fx",
    "torch._inductor.codegen.triton",
    "torch.nn.attention.flex_attention",
)
BUILD_WOULD_TIME = "It times kernels on the card, which a build may not do beside a run."

# Torch has no public way to step between its tracing and its compiling.
inductor: Any = torch._TorchCompileInductorWrapper


def run_now(script: str) -> None:
    shared_card.hide_neighbours(is_alone=lambda: True)
    _run(script)


def stand_by(script: str) -> None:
    warm_up()
    if handover := Handover.from_environment():
        shared_card.hide_neighbours(is_alone=handover.turn.exists)
        shared_card.before_timing(lambda: handover.wait_for(handover.turn))
    referee = int(os.environ[SOCKET_VARIABLE])
    os.write(referee, b"!")
    if os.read(referee, 1):
        _run(script)


def warm_up() -> None:
    """Do what torch's compiler does once in a process, without touching the card."""
    for module in SLOW_IMPORTS:
        importlib.import_module(module)
    with contextlib.suppress(Exception):  # whatever fails here is done on the run's time instead
        importlib.import_module("torch._inductor.codecache").torch_key()
        importlib.import_module("torch._inductor.runtime.triton_compat").triton_key()
    torch.compile(lambda x: x.sin(), backend="eager")(torch.zeros(2))


def run_dry(script: str) -> None:
    """Run the script on fake tensors, which compiles its kernels without running them.

    If a new version of torch breaks this, the build says so, and the real run compiles its own kernels.
    """
    from torch._subclasses.fake_tensor import FakeTensorMode

    compile_graph = inductor.__call__

    def compile_only(self: Any, graph: Any, inputs: Any, **options: Any) -> Any:
        for node, value in zip(graph.graph.find_nodes(op="placeholder"), inputs, strict=True):
            if isinstance(value, torch.Tensor):  # the key of AOTAutograd's cache holds the classes that a run will have
                node.type = torch.nn.Parameter if isinstance(value, torch.nn.Parameter) else torch.Tensor
        graph.recompile()
        compile_graph(self, graph, inputs, **options)
        return graph.forward

    shared_card.hide_neighbours(is_alone=lambda: False)
    shared_card.before_timing(lambda: sys.exit(BUILD_WOULD_TIME))
    with (
        patch.object(inductor, "__call__", compile_only),
        patch.object(torch.utils, "swap_tensors", _swap),
        patch.object(torch.Tensor, "pin_memory", lambda tensor: tensor),  # a fake tensor refuses that
        FakeTensorMode(allow_non_fake_inputs=True),
    ):
        _run(script)


def _swap(one: torch.Tensor, other: torch.Tensor) -> None:
    """Swap two tensors, for `Module.to`. Torch's own swap refuses fake tensors, since they have weak references."""
    one.__dict__, other.__dict__ = other.__dict__, one.__dict__
    torch._C._swap_tensor_impl(one, other)


def _adjust_the_compiler_on_first_use() -> None:
    """Adjust the compiler when it is first called. Importing it takes seconds, and many runs compile nothing."""
    compile_graph = inductor.__call__

    def adjust_and_compile(*arguments: Any, **options: Any) -> Any:
        _adjust_the_compiler()
        return compile_graph(*arguments, **options)

    inductor.__call__ = adjust_and_compile


@functools.cache
def _adjust_the_compiler() -> None:
    from torch._dynamo.utils import counters
    from torch._inductor import codecache, config

    # Otherwise it times each misaligned product on the card, with and without padding, even in a build.
    config.force_shape_pad = True

    precompile = codecache._precompile_header

    def precompile_if_needed(*arguments: Any, **options: Any) -> str | None:
        """Precompile the header of CPU kernels only after a cache miss. Torch would spend seconds on it anyway."""
        return precompile(*arguments, **options) if counters["inductor"]["fxgraph_cache_miss"] else None

    codecache._precompile_header = precompile_if_needed  # type: ignore[assignment]


def _run(script: str) -> None:
    sys.argv = [script]
    sys.path.insert(0, str(Path(script).parent))
    importlib.invalidate_caches()
    unpack_on_demand()
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    _adjust_the_compiler_on_first_use()
    {"now": run_now, "standby": stand_by, "dry": run_dry}[sys.argv[1]](sys.argv[2])
