"""Planted edits to the real small GPT: how many of the real gains does the judge keep?

Each edit is trained on ten seeds, which gives its true effect. Under a token budget a seed repeats its score exactly,
so the nights replay those scores through the real CLI, with the edits and the seeds in a new order each night.
"""

import argparse
import json
import os
import random
import shutil
import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from kit import PROJECT, edited, metrics, run_through, throwaway, toy_space

from autoresearch.judge.noise import t_quantile
from autoresearch.judge.rules import CHEAP_RUN

SEEDS = 10
TOKENS = 40_000
EDITS = {
    "baseline": [],
    "a smaller batch": [("BATCH_SCALE = 1.0", "BATCH_SCALE = 0.5")],
    "a lower matrix rate": [("MATRIX_LR = 0.04", "MATRIX_LR = 0.03")],
    "a higher matrix rate": [("MATRIX_LR = 0.04", "MATRIX_LR = 0.05")],
    "a lower embedding rate": [("EMBEDDING_LR = 0.6", "EMBEDDING_LR = 0.45")],
    "a higher head rate": [("HEAD_LR = 0.004", "HEAD_LR = 0.005")],
    "a longer decay": [("DECAY_SHARE = 0.5", "DECAY_SHARE = 0.7")],
    "no weight decay": [("WEIGHT_DECAY = 0.2", "WEIGHT_DECAY = 0.0")],
    "another rotary base": [("ROTARY_BASE = 10_000", "ROTARY_BASE = 2_000")],
}
REPLAY = """\
import json, os, time
import params
time.sleep(params.SECONDS)
scores = json.load(open("scores.json"))[params.EDIT]
print("loss:", scores[(int(os.environ["AUTORESEARCH_SEED"]) - 1) % len(scores)])
"""

Scores = dict[str, list[float]]


def train(name: str) -> list[float]:
    with throwaway() as space:
        shutil.copy(PROJECT / "prepare.py", space.root)
        space.write("train.py", edited((PROJECT / "train.py").read_text(), EDITS[name]))
        space.env |= {"AUTORESEARCH_DEVICE": "cpu", "AUTORESEARCH_TRAIN_TOKENS": str(TOKENS)}
        space.prepare()
        seeds = [*range(SEEDS), 0] if name == "baseline" else range(SEEDS)
        scores = [metrics(space.prepare("run", "--seed", seed))["val_bpb"] for seed in seeds]
    assert all(again == scores[0] for again in scores[SEEDS:]), "a seed did not repeat its score"
    return scores[:SEEDS]


def truth(new: list[float], old: list[float]) -> str:
    gains = [before - after for after, before in zip(new, old, strict=True)]
    if abs(statistics.fmean(gains)) <= t_quantile(0.975, SEEDS - 1) * statistics.stdev(gains) / SEEDS**0.5:
        return "unclear"
    return "gain" if sum(gains) > 0 else "loss"


def night(scores: Scores, seed: int, seconds: float, source: str) -> Counter[tuple[str, bool]]:
    """Each edit replaces the last. Counted by its truth against the best of its time, and by whether it was kept."""
    chance = random.Random(seed)
    order = chance.sample(range(SEEDS), SEEDS)
    names = chance.sample(list(EDITS)[1:], len(EDITS) - 1)
    with throwaway(source) as space:
        toy_space(space).configure(rigor="balanced")
        space.write("score.py", REPLAY)
        space.write("params.py", f"EDIT = 'baseline'\nSECONDS = {seconds}\n")
        space.write("scores.json", json.dumps({name: [row[at] for at in order] for name, row in scores.items()}))
        space.commit()
        run_through(space, [("EDIT", repr(name)) for name in names])
        rows = [(space.git("show", f"{row['commit']}:params.py").split("'")[1], row["status"]) for row in space.rows()]
    best = "baseline"
    truths: dict[str, str] = {}
    for name, status in rows[1:]:
        if name in names and name not in truths:
            truths[name] = truth(scores[name], scores[best])
        if status == "keep":
            best = name
    return Counter((its_truth, (name, "keep") in rows) for name, its_truth in truths.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", type=Path, required=True, help="a JSON file, which is made if it is missing")
    parser.add_argument("--nights", type=int, default=10)
    parser.add_argument(
        "--source", default=str(PROJECT), help="the folder of another version of autoresearch, to measure instead"
    )
    options = parser.parse_args()
    if not options.scores.exists():
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            options.scores.write_text(json.dumps(dict(zip(EDITS, pool.map(train, EDITS), strict=True))))
    scores = json.loads(options.scores.read_text())
    baseline = scores["baseline"]
    print(f"The baseline scores {statistics.fmean(baseline):.4f}; seeds differ by {statistics.stdev(baseline):.4f}.")
    for name in list(EDITS)[1:]:
        gains = [old - new for new, old in zip(scores[name], baseline, strict=True)]
        figures = f"{statistics.fmean(gains):+.4f}, varying by {statistics.stdev(gains):.4f}"
        print(f"{name:<24}{figures}: {truth(scores[name], baseline)}")
    for case, seconds in {"repeats cost ideas": CHEAP_RUN + 0.5, "repeats are free": 0}.items():
        with ThreadPoolExecutor(10) as pool:
            live = partial(night, scores, seconds=seconds, source=options.source)
            counts = sum(pool.map(live, range(options.nights)), Counter())
        kinds = ("gain", "unclear", "loss")
        shares = [f"{kind} {counts[kind, True]} of {counts[kind, True] + counts[kind, False]}" for kind in kinds]
        print(f"Kept when {case}:", "; ".join(shares), flush=True)


if __name__ == "__main__":
    main()
