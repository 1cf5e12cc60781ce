"""What a full compile cache adds to a run's untimed seconds.

Runs of the shipped file alternate between a cache that holds only its kernels and one that is filled to its bound.
Each has one small graph that is new, so in the full cache each has to drop old entries, which is the slowest case.
"""

import argparse
import os
import statistics
import uuid

from nanogpt import COMPILED_ON_CPU, Workbench, add_device_option, chosen_device, workbench

from autoresearch.harness.compile_cache import LARGEST_BYTES

ENTRY_BYTES = 65_000  # the mean of the shipped file's
START = "    optimisers = make_optimisers(model)\n"


def fill(bench: Workbench) -> int:
    """Returns the number of entries."""
    store = bench.space.base / "cache/compile"
    for _ in range(1 + (LARGEST_BYTES - int((store / "bytes").read_text())) // ENTRY_BYTES):
        entry = store / "inductor" / f"{uuid.uuid4().hex}.zip"
        entry.write_bytes(bytes(ENTRY_BYTES))
        os.utime(entry, (1, 1))
    entries = list(store.glob("*/*.zip"))
    (store / "bytes").write_text(str(sum(entry.stat().st_size for entry in entries)))
    os.sync()
    return len(entries)


def untimed_seconds(bench: Workbench, number: int) -> float:
    new_graph = f"    torch.compile(lambda x: x * {number}.5)(torch.ones(8, device=task.device))\n"
    return bench.train([*COMPILED_ON_CPU, (START, new_graph + START)], seconds=1)["untimed_seconds"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    add_device_option(parser)
    options = parser.parse_args()
    device = chosen_device(options)
    with workbench(device) as empty, workbench(device) as full:
        for bench in (empty, full):
            untimed_seconds(bench, 0)
        pairs = []
        for number in range(1, options.runs + 1):
            entries = fill(full)
            pairs.append((untimed_seconds(empty, number), untimed_seconds(full, number)))
            print(f"empty {pairs[-1][0]:.2f} s, and with {entries:,} entries {pairs[-1][1]:.2f} s", flush=True)
    print(f"A full cache adds {statistics.median(second - first for first, second in pairs):.2f} s.")
