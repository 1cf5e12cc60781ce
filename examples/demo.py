"""A short real night on CPU, in a throwaway workspace. It needs no key: it tries the known ideas in ideas/."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

CLI = [sys.executable, "-m", "autoresearch"]
SETTINGS = {"AUTORESEARCH_DEVICE": "cpu", "AUTORESEARCH_CORPUS": "embedded", "AUTORESEARCH_TRAIN_TOKENS": "40000"}

with tempfile.TemporaryDirectory(prefix="autoresearch-demo-") as folder:
    subprocess.run([*CLI, "init"], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    # The patches are known to run, so the test before each would only take time.
    program = Path(folder, "program.md")
    program.write_text(re.sub(r"(?m)^check:.*\n", "", program.read_text("utf-8"), count=1), "utf-8")
    patches = len(list(Path(folder).glob("ideas/*.patch")))
    command = [*CLI, "run", "--agent", "tuner", "--max-experiments", str(patches)]
    try:
        sys.exit(subprocess.run(command, cwd=folder, env=os.environ | SETTINGS).returncode)
    except KeyboardInterrupt:
        sys.exit(130)
