"""Twenty experiments of the tuner on the real CPU task, with a token budget. The best must win on three new seeds."""

import shutil
import sys

from kit import PROJECT, throwaway

with throwaway() as space:
    for name in ("train.py", "prepare.py", "program.md"):
        shutil.copy(PROJECT / name, space.root)
    space.configure(check=None, try_first=None)
    space.commit()
    space.env |= {"AUTORESEARCH_DEVICE": "cpu", "AUTORESEARCH_TRAIN_TOKENS": "60000"}
    print(space.cli("run", "--agent", "tuner", "--max-experiments", 20, timeout=3600).stdout)
    checks = [event["run"] for event in space.events("run_ended") if event["run"]["purpose"] == "check"]
baselines = [run for run in checks if run["experiment"] == 0]
pairs = list(zip(baselines, [run for run in checks if run not in baselines], strict=True))
for baseline, best in pairs:
    print(f"seed {best['seed']}: baseline {baseline['score']:.4f}, best {best['score']:.4f}")
sys.exit(0 if len(pairs) == 3 and all(best["score"] < baseline["score"] for baseline, best in pairs) else 1)
