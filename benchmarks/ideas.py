"""Each patch in ideas/ by itself, and the stack of all but the last. Run it as `python benchmarks/ideas.py PART`.

referee  five seeds through the real referee, at a tiny size on CPU. None may be refused
speed    tokens/s, memory and graph breaks, on this machine's card or on the stand-in
"""

import argparse
import sys
from collections.abc import Iterator

from kit import PATCHES, STACK, START, Space, apply, before, make_corpus, metrics, stand_in_gpu, throwaway
from nanogpt import Workbench, add_device_option, chosen_device, workbench

SEEDS = range(5)
CARDS = {"H100": stand_in_gpu.H100, "4090": stand_in_gpu.RTX_4090, "3060": stand_in_gpu.RTX_3060}
COLUMNS = ("tokens_per_second", "peak_vram_mb", "startup_seconds", "graph_breaks")
COUNT_BREAKS = before(
    START, "from torch._dynamo.utils import counters", "print('graph_breaks:', sum(counters['graph_break'].values()))"
)


def each_applied(space: Space, only: list[str]) -> Iterator[str]:
    """Yields the name of what train.py holds until the next."""
    shipped = space.read("train.py")
    for name, patches in {"none": [], **{patch.stem: [patch] for patch in PATCHES}, "stack": STACK}.items():
        if name.startswith(tuple(only)):
            space.write("train.py", shipped)
            apply(space, patches)
            yield name


def referee(only: list[str]) -> bool:
    failures = 0
    with throwaway() as space:
        (space.base / "corpus").mkdir()
        space.with_tiny_gpt(make_corpus(space.base / "corpus")).prepare()
        for name in each_applied(space, only):
            runs = [metrics(space.prepare("run", "--seed", seed, status=None)) for seed in SEEDS]
            refused = sum("val_bpb" not in run for run in runs)
            leak = max(run.get("probe_leak_nats", 0) for run in runs)
            print(f"{name:<20} refused {refused} of {len(SEEDS)}, largest leak {leak:.6f} nats", flush=True)
            failures += refused
    return not failures


def speed(device: str, card: stand_in_gpu.Card, seconds: float, only: list[str]) -> bool:
    is_sound = True
    print(f"{'':<20}" + "".join(f"{column:>20}" for column in COLUMNS))
    with workbench(device, card=card) as bench:
        for name in each_applied(bench.space, only):
            run = Workbench(bench.space, bench.space.read("train.py")).train([COUNT_BREAKS], seconds)
            print(f"{name:<20}" + "".join(f"{run[column]:>20,.0f}" for column in COLUMNS if run), flush=True)
            is_sound &= run.get("graph_breaks") == 0
    return is_sound


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("part", choices=["referee", "speed"])
parser.add_argument("--only", nargs="+", default=[""], help="numbers of patches, `none` or `stack`")
parser.add_argument("--seconds", type=float, default=10, help="of each training, for `speed`")
parser.add_argument("--card", choices=CARDS, default="H100", help="that the stand-in plays")
add_device_option(parser)
options = parser.parse_args()
if options.part == "referee":
    sys.exit(not referee(options.only))
sys.exit(not speed(chosen_device(options), CARDS[options.card], options.seconds, options.only))
