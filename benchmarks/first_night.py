"""A first night, whole: a fresh clone, `make run`, a download, two real agents on subscriptions, and their faults.

The hub, the model and the token services are loopback mocks. It needs `make test-agents` first, and takes half an hour.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import sysconfig
import threading
import time
from pathlib import Path
from typing import Any

from kit import PROJECT, throwaway

# isort: split
from hub_mock import NAMES, Hub, shard
from llm_mock import Edit
from subscriptions import Provider, log_in

SHARD_BYTES = 95 * 10**6
OUTAGE_SECONDS = 180
IDEAS = [
    Edit(
        "train.py", "BATCH_SCALE = 1.0  # tune: 0.125..2.0", "BATCH_SCALE = 0.5  # tune: 0.125..2.0", "half the batch"
    ),
    Edit("train.py", "WARMUP_SHARE = 0.0", "WARMUP_SHARE = 0.5", "a long warm-up"),
    Edit("train.py", "ADAM_BETA2 = 0.95", "ADAM_BETA2 = 0.99", "a longer memory for Adam"),
    Edit("train.py", "FINAL_LR_SHARE = 0.0", "FINAL_LR_SHARE = 0.05", "end above zero"),
    Edit("train.py", "MLP_RATIO = 4", "MLP_RATIO = 3", "a narrower MLP"),
]
TRIAL = Edit("trial.py", "ANSWER = 41  # tune: 1..99", "ANSWER = 42")


def shards() -> dict[str, bytes]:
    """Passages of Python's own sources. The first shard has the real size, and the others a hundredth of it."""
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    lines = [line for path in paths for line in path.read_text(errors="replace").splitlines(keepends=True)]
    chance = random.Random(0)

    def documents(count: int) -> list[str]:
        starts = [chance.choices(range(len(lines) - 8), k=10) for _ in range(count)]
        return ["".join(line for start in passage for line in lines[start : start + 8]) for passage in starts]

    count = SHARD_BYTES * 1000 // len(shard(documents(1000)))
    return {name: shard(documents(count if name == NAMES[0] else count // 100)) for name in NAMES}


class Model:
    """Hands out the ideas, and brings on each fault as an idea is finished."""

    def __init__(self, provider: Any) -> None:
        self.provider = provider
        self.turns = 0

    def __call__(self, request: Any) -> Any:
        if "trial.py" in json.dumps(request.body):
            return TRIAL
        if not request.is_follow_up:
            self.turns += 1
            if self.turns == 4:
                self.provider.is_down = True
                threading.Timer(OUTAGE_SECONDS, setattr, (self.provider, "is_down", False)).start()
        return IDEAS[(self.turns - 1) % len(IDEAS)]


def main() -> None:
    with throwaway() as space, Hub(shards()) as hub, Provider() as provider:
        print(f"The shards have {', '.join(f'{len(data) / 1e6:.0f}' for data in hub.shards.values())} MB.", flush=True)
        subprocess.run(["git", "clone", "--quiet", PROJECT, space.root], check=True)
        subprocess.run(["make", "install"], cwd=space.root, check=True, capture_output=True)  # it needs the network
        tools = Path(space.env["PATH"])
        for name in ("claude", "codex"):
            (tools / name).symlink_to(PROJECT / ".agents/node_modules/.bin" / name)
            log_in(space, name, provider)
        for name in ("node", "make"):
            (tools / name).symlink_to(shutil.which(name) or name)
        space.edit("program.md", "timeout:", "agent: [{name: claude, model: claude-sonnet-4-5}, codex]\ntimeout:")
        space.edit("program.md", "try_first: ideas\n", "")  # the agents are what is on trial
        space.env |= {"HF_ENDPOINT": hub.url, "AUTORESEARCH_CORPUS": "climbmix"}
        space.env |= {name: value for name, value in os.environ.items() if name.startswith("AUTORESEARCH_TRAIN")}
        provider.script = Model(provider)

        began = time.monotonic()
        command = ["make", "run", f"ARGS=--until {time.strftime('%H:%M', time.gmtime(time.time() + 3 * 3600))}"]
        command[-1] += " --max-experiments 5"
        with subprocess.Popen(command, cwd=space.root, env=space.env, stdout=subprocess.PIPE, text=True) as runner:
            assert runner.stdout
            for line in runner.stdout:
                print(f"{time.monotonic() - began:5.0f}s  {line}", end="", flush=True)
                if "safe to leave" in line:
                    provider.failing_turns = 1
                    provider.expire("claude")

        report = json.loads(space.call(".venv/bin/autoresearch", "report", "--json").stdout)
        editors = {space.events("turn_began")[e["turn"] - 1]["agent"] for e in space.events("opened")}
        facts = {
            "it ended by its limit": runner.returncode == 0 and report["rows"] == 6,
            "all shards were downloaded once": len(hub.downloads) == len(NAMES),
            "a renewal failed, and a later one worked": {("claude", 503), ("claude", 200)} <= set(provider.renewals),
            "both agents made edits": len(editors) == 2,
            "a gain is kept and checked": bool(report["checked"] and report["checked"]["low"] > 0),
        }
    for fact, holds in facts.items():
        print("ok    " if holds else "FAILED", fact)
    sys.exit(not all(facts.values()))


if __name__ == "__main__":
    main()
