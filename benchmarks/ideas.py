"""Each patch in ideas/ by itself, and the whole stack. Run it as `python benchmarks/ideas.py PART`.

referee  five seeds through the real referee, at a tiny size on CPU. None may be refused
speed    tokens/s, memory and graph breaks, on this machine's card or on the stand-in
"""

import argparse
import sys
from collections.abc import Iterator

from kit import PATCHES, Space, apply, make_corpus, metrics, throwaway
from nanogpt import Workbench, add_device_option, chosen_device, workbench

SEEDS = range(5)
COUNT_BREAKS = (
    "    optimisers = make_optimisers(model)\n",
    "    optimisers = make_optimisers(model)\n"
    "    print('graph_breaks:', sum(__import__('torch._dynamo')._dynamo.utils.counters['graph_break'].values()))\n",
)


def each_applied(space: Space) -> Iterator[str]:
    """Yields the name of what train.py holds until the next."""
    shipped = space.read("train.py")
    for name, patches in {"no patch": [], **{patch.stem: [patch] for patch in PATCHES}, "the stack": PATCHES}.items():
        space.write("train.py", shipped)
        apply(space, patches)
        yield name


def referee() -> bool:
    failures = 0
    with throwaway() as space:
        (space.base / "corpus").mkdir()
        space.with_tiny_gpt(make_corpus(space.base / "corpus")).prepare()
        for name in each_applied(space):
            runs = [metrics(space.prepare("run", "--seed", seed, status=None)) for seed in SEEDS]
            refused = sum("val_bpb" not in run for run in runs)
            leak = max(run.get("probe_leak_nats", 0) for run in runs)
            print(f"{name:<20} refused {refused} of {len(SEEDS)}, largest leak {leak:.6f} nats", flush=True)
            failures += refused
    return not failures


def speed(device: str, seconds: float) -> bool:
    is_sound = True
    print(f"{'':<20}{'tokens/s':>12}{'peak MB':>12}{'start-up s':>12}{'breaks':>12}")
    with workbench(device) as bench:
        for name in each_applied(bench.space):
            run = Workbench(bench.space, bench.space.read("train.py")).train([COUNT_BREAKS], seconds)
            columns = ("tokens_per_second", "peak_vram_mb", "startup_seconds", "graph_breaks")
            print(f"{name:<20}" + "".join(f"{run[column]:>12,.0f}" for column in columns if run), flush=True)
            is_sound &= run.get("graph_breaks") == 0
    return is_sound


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("part", choices=["referee", "speed"])
parser.add_argument("--seconds", type=float, default=10, help="of each training, for `speed`")
add_device_option(parser)
options = parser.parse_args()
sys.exit(not (referee() if options.part == "referee" else speed(chosen_device(options), options.seconds)))
