"""Install from a wheel, and then from this repository's git URL, outside the checkout. It needs the network.

Each time, `init`, `run` and `report` must work for nanoGPT and for every example. The git URL gives the last commit.
"""

import argparse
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


def try_install(source: str, tasks: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        began = time.monotonic()
        install = [f"{folder}/bin/pip", "install", "-q", "-c", str(PROJECT / "constraints.txt"), source]
        subprocess.run(install, cwd=folder, check=True)
        size = sum(path.lstat().st_size for path in Path(folder).rglob("*"))
        print(f"{source}: {size / 1e6:,.0f} MB in {time.monotonic() - began:.0f} s", flush=True)
        for name in tasks:
            try_task(f"{folder}/bin/autoresearch", name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--light", action="store_true", help="the install without torch")
    is_light = parser.parse_args().light
    tasks = ["speed", "circles", "prompt"] if is_light else ["speed", "circles", "prompt", "tabular", "nanogpt"]
    with tempfile.TemporaryDirectory() as folder:
        project = PROJECT / "light" if is_light else PROJECT
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--wheel-dir", folder, str(project)], check=True
        )
        try_install(str(next(Path(folder).glob("*.whl"))), tasks)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=PROJECT, text=True).strip()
    try_install(f"git+{PROJECT.as_uri()}@{head}{'#subdirectory=light' if is_light else ''}", tasks)


if __name__ == "__main__":
    main()
