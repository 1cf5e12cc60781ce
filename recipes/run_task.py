"""Run the agent's code where it cannot read the test labels, and then the benchmark's own scorer, which can.

A recipe copies this file into each task, beside a run_task.json with the commands. `--no-score` runs only the first.
"""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

from autoresearch.process.sandbox import CONFINE_VARIABLE, Sandbox


def solve(command: list[str], hidden: list[str]) -> None:
    # What may be written is left to the runner's own confinement, which holds around this one.
    sandbox = Sandbox(writable=[Path("/")], hidden=list(map(Path, hidden)))
    confine = None if os.environ.get(CONFINE_VARIABLE) == "false" else sandbox.enter
    # A score on stdout outranks whatever this prints on stderr.
    end_on_failure(subprocess.run(command, stdout=sys.stderr, preexec_fn=confine).returncode)
    if Path("submission.csv").is_symlink():
        sys.exit("Error: submission.csv is a symbolic link, which the scorer would follow. Write a file.")


def score(commands: list[list[str]]) -> None:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    for command in commands:
        end_on_failure(subprocess.run(command, env=env).returncode)


def end_on_failure(status: int) -> None:
    """A signal is passed on as a shell reports it, so that the runner can tell a lack of memory."""
    if status:
        sys.exit(status if status > 0 else 128 - status)


def main() -> None:
    steps = json.loads(Path("run_task.json").read_bytes())
    skeleton = steps.get("skeleton")
    if skeleton and hashlib.sha256(Path(skeleton["file"]).read_bytes()).hexdigest() == skeleton["sha256"]:
        print(f"feedback: {skeleton['file']} is still the skeleton, so this is the benchmark's baseline, not a result")
        print(skeleton["score"])
        return
    if steps["solve"]:
        solve(steps["solve"], steps["hidden"])
    if "--no-score" not in sys.argv:
        score(steps["score"])


if __name__ == "__main__":
    main()
