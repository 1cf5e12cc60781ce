"""A real timing task, beside a neighbour that loads every core on and off.

Planted edits gain 10%, lose 10% or do nothing. At least 80% of the gains must be in the final best, and no loss.
"""

import argparse
import multiprocessing
import os
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from kit import run_through, throwaway, toy_space

FACTORS = {"gains": 0.9, "losses": 1.1, "neutral": 1.0001}
EACH = 5
SPELL = (1, 8)  # seconds of load, or of quiet
TIMED = """\
import math, time
import params
steps = int(3_000_000 * math.prod(value for name, value in vars(params).items() if name.startswith("PART")))
start = time.perf_counter()
sum(step * step for step in range(steps))
print("loss:", time.perf_counter() - start)
"""


def load_on_and_off(seed: int, start: float) -> None:
    """Processes with the same seed keep in step."""
    chance = random.Random(seed)
    while True:
        start += chance.uniform(*SPELL)
        time.sleep(max(0, start - time.monotonic()))
        start += chance.uniform(*SPELL)
        while time.monotonic() < start:
            pass


@contextmanager
def neighbour(seed: int) -> Iterator[None]:
    arguments = (seed, time.monotonic())
    processes = [multiprocessing.Process(target=load_on_and_off, args=arguments) for _ in range(os.cpu_count() or 1)]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.join()


def night(seed: int, source: str | None) -> Counter[str]:
    """How many edits of each kind the final best holds."""
    kinds = [*FACTORS] * EACH
    random.Random(seed).shuffle(kinds)
    with throwaway(source) as space, neighbour(seed):
        toy_space(space).configure(rigor="balanced")
        space.write("score.py", TIMED)
        space.write("params.py", "".join(f"PART{index} = 1.0\n" for index in range(len(kinds))))
        space.commit()
        run_through(space, [(f"PART{index}", FACTORS[kind]) for index, kind in enumerate(kinds)])
        best = space.read("params.py").splitlines()
        held = Counter(kind for kind, line in zip(kinds, best, strict=True) if not line.endswith("= 1.0"))
        print(f"night {seed}: {len(space.runs())} runs;", *(f"{held[kind]} {kind}" for kind in FACTORS), flush=True)
        return held


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=6)
    parser.add_argument("--source", help="the folder of another version of autoresearch, to measure instead")
    options = parser.parse_args()
    held = sum((night(seed, options.source) for seed in range(options.nights)), Counter())
    planted = EACH * options.nights
    print("In the final best:", ", ".join(f"{held[kind]} of {planted} {kind}" for kind in FACTORS))
    sys.exit(held["gains"] < 0.8 * planted or held["losses"] > 0)


if __name__ == "__main__":
    main()
