"""Copied beside a train.py, it prints what torch and the stand-in GPU have done, as metrics."""

import ctypes

from torch._dynamo.utils import counters

before = {}


def of_the_card(name):
    return ctypes.c_long.in_dll(ctypes.CDLL(None), f"null_gpu_{name}").value


def report(phase):
    """The counts since the last report."""
    inductor, autograd = counters["inductor"], counters["aot_autograd"]
    now = {
        "graphs": counters["stats"]["unique_graphs"],
        "breaks": sum(counters["graph_break"].values()),
        "autograd_hits": autograd["autograd_cache_hit"],
        "autograd_misses": autograd["autograd_cache_miss"] + autograd["autograd_cache_bypass"],
        "inductor_misses": inductor["fxgraph_cache_miss"] + inductor["fxgraph_cache_bypass"],
        **{name: of_the_card(name) for name in ("aten", "triton", "blas", "cudnn", "waits", "modules", "timings")},
    }
    for name, count in now.items():
        print(f"{phase}_{name}: {count - before.get(name, 0)}")
    print(f"{phase}_card_mebibytes: {of_the_card('peak') >> 20}")
    before.update(now)
