"""The shipped trainer on a GPU: speed, memory and untimed seconds, against the same model in eager mode.

It takes under ten minutes and needs no network. It trains on the embedded corpus, whose validation tokens it repeats
to the real task's size, so that the evaluation takes as long as it does at night. Without a GPU it runs the same
steps on the CPU profile, which shows only that the benchmark works.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT))
import prepare  # noqa: E402

UPSTREAM_TOKENS_PER_SECOND, UPSTREAM_MFU = 1.67e6, 39.8  # as published, on an H100
GOAL_TOKENS_PER_SECOND, GOAL_UNTIMED_SECONDS, GOAL_RUNS_AN_HOUR = 1.84e6, 15, 11.3  # there
DEVICE = (
    "import torch as t; print(t.cuda.get_device_name() if t.cuda.is_available() else 'cpu', t.__version__, sep='|')"
)
AGENT = """import re, pathlib
file = pathlib.Path("train.py")
file.write_text(re.sub(r"(?m)^BATCH_SCALE = ", "BATCH_SCALE = 0.5 * ", file.read_text()))
print("halve the batch")"""


def call(folder: Path, *command: str) -> str:
    done = subprocess.run(command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        sys.exit(f"{done.stdout[-4000:]}\n{shlex.join(command)} failed")
    return done.stdout


def train(folder: Path, label: str, seconds: float) -> dict[str, float]:
    began = time.monotonic()
    output = call(folder, sys.executable, "prepare.py", "run", "--seconds", str(seconds))
    run = {name: float(value) for name, value in re.findall(r"(?m)^(\w+): +(\S+)$", output)}
    untimed = time.monotonic() - began - run["training_seconds"]
    print(
        f"{label:<15}{run['training_seconds']:7.1f}{run['tokens_per_second']:11,.0f}{run['mfu_percent']:6.1f}"
        f"{run['peak_vram_mb'] / 1024:8.1f}{untimed:9.1f}{run['startup_seconds']:10.1f}{run['eval_seconds']:6.1f}"
        f"{run['probe_seconds']:8.1f}{run['val_bpb']:9.4f}",
        flush=True,
    )
    return run | {"untimed_seconds": untimed}


def show_goals(warm: dict[str, float]) -> None:
    speed, untimed = warm["tokens_per_second"], warm["untimed_seconds"]
    hourly = 3600 / (prepare.CUDA.seconds + untimed)
    print("Against the goals, which are for an H100:")
    for name, value, goal, is_met in [
        ("tokens/s", speed, GOAL_TOKENS_PER_SECOND, speed >= GOAL_TOKENS_PER_SECOND),
        ("untimed seconds", untimed, GOAL_UNTIMED_SECONDS, untimed <= GOAL_UNTIMED_SECONDS),
        ("runs an hour", hourly, GOAL_RUNS_AN_HOUR, hourly >= GOAL_RUNS_AN_HOUR),
    ]:
        print(f"  {name:<16}{value:12,.1f} against {goal:,.1f}: {'met' if is_met else 'missed'}")


def one_experiment(folder: Path) -> None:
    program = folder / "program.md"  # nothing is kept, which spares the closing check's six runs
    program.write_text(program.read_text().replace("---\n", "---\nrigor: fast\nmin_gain: 100\n", 1))
    call(folder, "git", "init", "-q")
    call(folder, "git", "add", "train.py", "prepare.py", "program.md")
    call(folder, "git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost", "commit", "-qm", "Start")
    cli, agent = (sys.executable, "-m", "autoresearch"), shlex.join([sys.executable, "-c", AGENT])
    print(call(folder, *cli, "run", "--agent-command", agent, "--max-experiments", "1"))
    report = json.loads(call(folder, *cli, "report", "--json"))
    if (report["rows"], report["crashed"]) != (2, 0) or "\tnan\t" in (folder / "results.tsv").read_text():
        sys.exit("The experiment got no score.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=40, help="of the warm run; the others take a fifth of that")
    seconds = parser.parse_args().seconds
    device, version = call(PROJECT, sys.executable, "-c", DEVICE).split("\n")[-2].split("|")
    profile = prepare.CPU if device == "cpu" else prepare.CUDA
    with tempfile.TemporaryDirectory() as temporary:
        folder, cache = Path(temporary, "workspace"), Path(temporary, "cache")
        folder.mkdir()
        for name in ("train.py", "prepare.py", "program.md"):
            shutil.copy(PROJECT / name, folder)
        os.environ.update(
            AUTORESEARCH_CACHE=str(cache), AUTORESEARCH_CORPUS="embedded", AUTORESEARCH_TRAIN_SECONDS=str(seconds / 5)
        )
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PROJECT), os.environ.get("PYTHONPATH")]))
        os.environ.pop("AUTORESEARCH_TRAIN_TOKENS", None)
        call(folder, sys.executable, "prepare.py")
        validation = next(cache.glob("corpora/*/val.bin"))
        tokens = validation.read_bytes()
        validation.write_bytes(tokens * (1 + 2 * profile.val_tokens // len(tokens)))

        print(
            f"{device}, torch {version}\n"
            f"{'':15}train s   tokens/s  MFU% peak GB  untimed  start-up  eval  probes  val_bpb"
        )
        train(folder, "shipped, cold", seconds / 5)
        warm = train(folder, "shipped, warm", seconds)
        shipped = (folder / "train.py").read_text()
        (folder / "train.py").write_text(shipped.replace("COMPILE = True", "COMPILE = False"))
        eager = train(folder, "eager", seconds / 5)
        (folder / "train.py").write_text(shipped)
        speed = warm["tokens_per_second"]
        print(f"\nShipped is {speed / eager['tokens_per_second']:.2f} times as fast as eager.")
        if device != "cpu":
            print(f"It has {speed / UPSTREAM_TOKENS_PER_SECOND:.2f} times upstream's H100 speed (MFU {UPSTREAM_MFU}%).")
            show_goals(warm)
        print("Probe readings:", {name: value for name, value in warm.items() if name.endswith("_nats")})
        print("\nOne experiment through the loop:", flush=True)
        one_experiment(folder)


if __name__ == "__main__":
    main()
