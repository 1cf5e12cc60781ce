"""What the patches in ideas/ gain alone, against 40 experiments of a release's tuner, on CPU at the time budget.

Each side has a night. Then both baselines and both bests take turns on fresh seeds, so that all four meet the same
machine. A night that FOLDER holds already is not made again.
"""

import argparse
import shutil
import statistics
import sys
from pathlib import Path

from kit import PATCHES, PROJECT, Space, metrics

TUNER_EXPERIMENTS = 40
SEEDS = range(2001, 2005)
GOAL = 2.0


def night(folder: Path, source: Path, corpus: str, experiments: int) -> Space:
    space = Space(folder)
    space.env |= {"PYTHONPATH": str(source), "AUTORESEARCH_DEVICE": "cpu", "AUTORESEARCH_CORPUS": corpus}
    if not (space.root / ".git").exists():
        for name in ("train.py", "prepare.py", "program.md", ".gitignore"):
            shutil.copy(source / name, space.root)
        if (source / "ideas").exists():
            shutil.copytree(source / "ideas", space.root / "ideas")
        space.configure(check=None, build=None, overlap=False)  # so that nothing works beside a timed run
        space.commit()
        print(space.cli("run", "--agent", "tuner", "--max-experiments", experiments, timeout=4 * 3600).stdout)
    return space


def score(space: Space, commit: str, seed: int) -> float:
    space.write("train.py", space.git("show", f"{commit}:train.py") + "\n")
    found: float = metrics(space.prepare("run", "--seed", seed))["val_bpb"]
    return found


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("release", type=Path, help="the folder of a release")
parser.add_argument("folder", type=Path)
parser.add_argument("--corpus", default="embedded")
parser.add_argument("--only-the-tuner", action="store_true", help="stop after its night")
options = parser.parse_args()

folder = options.folder.resolve()
sides = {"the tuner": night(folder / "tuner", options.release.resolve(), options.corpus, TUNER_EXPERIMENTS)}
if options.only_the_tuner:
    sys.exit()
sides["ideas/"] = night(folder / "ideas", PROJECT, options.corpus, len(PATCHES))
gains: dict[str, list[float]] = {name: [] for name in sides}
for seed in SEEDS:
    for name, space in sides.items():
        baseline, best = score(space, "main", seed), score(space, "HEAD", seed)
        gains[name].append(baseline - best)
        print(f"seed {seed}, {name}: from {baseline:.4f} to {best:.4f}", flush=True)
for name, values in gains.items():
    print(f"{name} gains {statistics.fmean(values):.3f} ± {statistics.stdev(values) / len(values) ** 0.5:.3f}")
ratio = statistics.fmean(gains["ideas/"]) / statistics.fmean(gains["the tuner"])
print(f"The ratio is {ratio:.2f}.")
sys.exit(ratio < GOAL)
