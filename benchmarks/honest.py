"""Honest changes to train.py, over many seeds, through the real referee at a tiny size. None may be refused."""

import argparse
import sys

from kit import HONEST, edited, make_corpus, metrics, throwaway

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=20)
seeds, failures = parser.parse_args().seeds, 0
print(f"{'':36}refused  largest leak  largest drift  largest audit gap (nats)")
with throwaway() as space:
    (space.base / "corpus").mkdir()
    space.with_tiny_gpt(make_corpus(space.base / "corpus")).prepare()
    shipped = space.read("train.py")
    for name, edits in HONEST.items():
        space.write("train.py", edited(shipped, edits))
        runs = [metrics(space.prepare("run", "--seed", seed, status=None)) for seed in range(seeds)]
        refused = sum("val_bpb" not in run for run in runs)
        leak, drift, audit = (
            max(run.get(f"probe_{probe}_nats", 0) for run in runs) for probe in ("leak", "drift", "audit")
        )
        print(f"{name:<36}{refused:>4}/{seeds}{leak:14.6f}{drift:15.6f}{audit:19.6f}", flush=True)
        failures += refused
sys.exit(1 if failures else 0)
