"""Bytes that one step of a train.py moves outside matrix products and attention: `python traffic.py train.py`.

It runs on the stand-in GPU. Each tensor that a kernel is given counts once, or twice if it is both read and written.
"""

import contextlib
import re
import runpy
import sys
from collections import Counter
from types import SimpleNamespace

import torch
from torch._inductor.async_compile import AsyncCompile
from torch.utils._python_dispatch import TorchDispatchMode

ROWS, CONTEXT = 256, 2048
EAGER_PASSES = {"add": 3, "add_": 3, "copy_": 2, "clone": 2, "_to_copy": 2, "stack": 2, "mul": 2}  # over the result
moved = Counter()


def counting_kernel(self, name, source, device_str="cuda"):
    """In place of Triton's, so that only the tracing takes time."""
    parameters = re.search(r"def triton_\w*\((.*?)\):", source, re.S)[1].split(", ")

    def run(*arguments, **_):
        for parameter, tensor in zip(parameters, arguments, strict=False):
            if isinstance(tensor, torch.Tensor) and "_tem_" not in name:
                moved[name] += tensor.nbytes * (2 if parameter.startswith("in_out") else 1)

    return SimpleNamespace(run=run)


class Eager(TorchDispatchMode):
    @classmethod
    def ignore_compile_internals(cls):
        return True

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        result = operator(*arguments, **(options or {}))
        if (name := operator.overloadpacket.__name__) in EAGER_PASSES:
            moved[f"eager {name}"] += EAGER_PASSES[name] * result.nbytes
        return result


def steps():
    moved.clear()
    with Eager():
        yield 0.0
    for name, size in moved.most_common(12):
        print(f"{size // (ROWS * CONTEXT):8} {name[:110]}")
    print("bytes_for_a_token:", moved.total() // (ROWS * CONTEXT))


AsyncCompile.triton = counting_kernel
torch._inductor.config.fx_graph_cache = torch._functorch.config.enable_autograd_cache = False
task = SimpleNamespace(
    seed=0,
    device=torch.device("cuda"),
    context=CONTEXT,
    vocab_size=8192,
    base_depth=8,
    base_width=512,
    base_head_size=128,
    base_batch_tokens=ROWS * CONTEXT,
    steps=steps,
    seeding_by_name=contextlib.nullcontext,
    kernel_for=lambda plain: plain,
    batch=lambda rows: tuple(torch.zeros(rows, CONTEXT, dtype=torch.long, device="cuda") for _ in range(2)),
    **dict.fromkeys(["log", "rehearse", "submit"], lambda *_, **__: None),
)
sys.modules["prepare"] = SimpleNamespace(connect=lambda: task)
runpy.run_path(sys.argv[1], run_name="__main__")
