"""Does memory shorten a session? Real CPU training with the tuner, at a small size, over five seeds.

One session leaves the memory. `compare` then runs the program with it and without, from the same baseline and on
five sets of seeds that it never used. Each of those sessions is counted up to a given gain.
"""

import json
import shutil

from kit import PROJECT, throwaway

from autoresearch.record.workspace import Workspace

SMALL = "CPU = replace(CPU, context=64, vocab_size=512, val_tokens=4096, width=64, batch_tokens=1024)\nTRIAL ="
TARGET, EARLIER_EXPERIMENTS, RUNS = 0.05, 12, 6

with throwaway() as space:
    for name in ("train.py", "prepare.py", "program.md"):
        shutil.copy(PROJECT / name, space.root)
    space.edit("prepare.py", "TRIAL =", SMALL)
    space.configure(check=None, try_first=None, artifacts=None, strategy=None, rigor="fast", memory=False)
    space.commit()
    space.env |= {"AUTORESEARCH_DEVICE": "cpu", "AUTORESEARCH_TRAIN_TOKENS": "30000"}
    space.cli("run", "--agent", "tuner", "--max-experiments", EARLIER_EXPERIMENTS, timeout=3600)
    print("The earlier session's checked gain:", space.report()["checked"], flush=True)
    space.git("switch", "-q", "main")
    space.write("memory.md", space.read("program.md").replace("memory: false", f"memory: [{space.root}]"))
    flags = ["--agent", "tuner", "--runs", RUNS, "--repeats", 5, "--json"]
    result = json.loads(space.cli("compare", "program.md", "memory.md", *flags, timeout=7200).stdout)
    for number, arm in enumerate(result["arms"], 1):
        needed = []
        for folder in sorted(space.root.glob(f".autoresearch/compare/*/done/arm-{number}-*")):
            kept = Workspace(folder).session().kept
            needed.append(next((e.number for e in kept if (e.height or 0) >= TARGET), f"over {RUNS}"))
        print(f"{arm['name']}: experiments to a gain of {TARGET}: {needed}; checked gain {arm['gain']}")
    print(result["finding"], result["arms"][1]["difference"])
