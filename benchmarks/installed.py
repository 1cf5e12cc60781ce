"""Install from a wheel, and then from this repository's git URL, outside the checkout. It needs the network.

Each time, `init`, `run` and `report` must work for nanoGPT and for every example. The git URL gives the last commit.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kit import PROJECT, Mock, throwaway

EDITS = {  # for the tasks in which the tuner has nothing to tune
    "speed": "p = Path('spelling.py'); p.write_text(p.read_text().replace('in dictionary)', "
    "'in dictionary if abs(len(word) - len(entry)) <= FURTHEST)'))",
    "prompt": "Path('prompt.txt').write_text('Reply with the name of the team alone.')",
}
SMALL_GPT = {"AUTORESEARCH_DEVICE": "cpu", "AUTORESEARCH_TRAIN_TOKENS": "20000"}


def try_task(program: str, name: str) -> None:
    with throwaway() as space, Mock() as mock:
        mock.script = lambda request: "billing" if "alone" in request.body["messages"][0]["content"] else "Hello!"
        space.env |= SMALL_GPT | {"OPENAI_BASE_URL": f"{mock.url}/v1", "PROMPT_MODEL": "mock"}
        began = time.monotonic()
        made = space.call(program, "init", *([] if name == "nanogpt" else ["--example", name]))
        assert "failed" not in made.text, made.text
        agent = space.agent(EDITS[name]) if name in EDITS else ["--agent", "tuner"]
        space.call(program, "run", *agent, "--max-experiments", "1", timeout=1800)
        assert "aseline" in space.call(program, "report").stdout
        assert len(space.rows()) == 2 and "crash" not in space.column("status")
        print(f"  {name}: {space.column('score')}, {space.column('status')[1]}, {time.monotonic() - began:.0f} s")


with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.executable, "-m", "venv", f"{folder}/venv"], check=True)
    pip = [f"{folder}/venv/bin/python", "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, str(PROJECT)], check=True)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=PROJECT, text=True).strip()
    for source in (str(next(Path(folder).glob("*.whl"))), f"git+{PROJECT.as_uri()}@{head}"):
        subprocess.run([*pip, "install", "-c", str(PROJECT / "constraints.txt"), source], cwd=folder, check=True)
        print(source, flush=True)
        for name in ("speed", "circles", "tabular", "prompt", "nanogpt"):
            try_task(f"{folder}/venv/bin/autoresearch", name)
        subprocess.run([*pip, "uninstall", "-y", "autoresearch"], check=True)
