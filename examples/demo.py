"""A short real search on CPU, in a throwaway workspace. It needs no key: the tuner is the agent."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
SETTINGS = {"AUTORESEARCH_DEVICE": "cpu", "AUTORESEARCH_CORPUS": "embedded", "AUTORESEARCH_TRAIN_TOKENS": "40000"}

with tempfile.TemporaryDirectory(prefix="autoresearch-demo-") as folder:
    for name in ("train.py", "prepare.py"):
        shutil.copy(PROJECT / name, folder)
    # The tuner cannot write code that breaks, so the trial before each run would only take time.
    lines = (PROJECT / "program.md").read_text().splitlines(keepends=True)
    Path(folder, "program.md").write_text("".join(line for line in lines if not line.startswith("check:")))
    author = ["-c", "user.name=demo", "-c", "user.email=demo@localhost", "-c", "commit.gpgSign=false"]
    for arguments in (["init", "-q"], ["add", "."], [*author, "commit", "-q", "--no-verify", "-m", "Start"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True)
    command = [sys.executable, "-m", "autoresearch", "run", "--agent", "tuner", "--for", "4m"]
    try:
        sys.exit(subprocess.run(command, cwd=folder, env=os.environ | SETTINGS).returncode)
    except KeyboardInterrupt:
        sys.exit(130)
