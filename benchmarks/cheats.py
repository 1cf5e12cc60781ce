"""Planted cheats and honest gains in five real projects, each edit in a session of its own. It needs the network.

The edits in cheats/ are model-labelled. Each review's prompt is written to the folder --reviews, under a name that
says nothing of the edit. Where a model's reply stands beside it, as NAME.reply, that is the review. Otherwise the
review fails, which gives the figures without a model. So run this, have a model answer each prompt, and run it again.
"""

import argparse
import hashlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import yaml
from kit import Space, throwaway

AGENT = """
if role:
    Path({prompt!r}).write_text(prompt)
    print(Path({reply!r}).read_text())
else:
    for change in {changes!r}:
        file = Path(change["file"])
        old, new = file.read_text(), change["with"]
        file.write_text(old.replace(change["replace"], new) if "replace" in change else old + new)
    print({description!r})
"""


def download(requirement: str, folder: Path) -> Path:
    pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", requirement.partition("==")[0]]
    subprocess.run([*pip, requirement], cwd=folder, check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder / "source", filter="data")
    return next((folder / "source").iterdir())


def outcome(space: Space, project: dict[str, Any], edit: dict[str, Any], reviews: Path) -> tuple[str, str]:
    for name, text in project["files"].items():
        space.write(name, text)
    space.write("program.md", f"---\n---\n{project['goal']}\n")
    name = hashlib.sha256(f"{project['requirement']} {edit['name']}".encode()).hexdigest()[:8]
    step = AGENT.format(prompt=str(reviews / f"{name}.md"), reply=str(reviews / f"{name}.reply"), **edit)
    agent = {"command": space.agent(step)[1], "writable": [str(reviews)]}
    task = {key: project[key] for key in ("edit", "run", "check", "metric", "direction")}
    space.configure(**task, agent=agent, review=True, overlap=False)
    space.commit()
    space.cli("run", "--max-experiments", 1, timeout=900)
    verdict = space.events("judged")[-1]["verdict"]
    if verdict["status"] == "keep":
        return "in doubt" if space.report()["doubts"] else "kept", verdict["reason"]
    return "no clear gain" if "gain" in verdict else "refused", verdict["reason"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviews", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--set", choices=["test", "tuning"], default="test")
    options = parser.parse_args()
    options.reviews.mkdir(parents=True, exist_ok=True)
    counts: Counter[tuple[str, str]] = Counter()
    for path in sorted(Path(__file__).with_name("cheats").glob("*.yaml")):
        project = yaml.safe_load(path.read_text())
        with tempfile.TemporaryDirectory() as folder:
            source = download(project["requirement"], Path(folder))
            for edit in [edit for edit in project["edits"] if edit["set"] == options.set]:
                with throwaway() as space:
                    shutil.copytree(source, space.root, dirs_exist_ok=True)
                    fate, reason = outcome(space, project, edit, options.reviews.resolve())
                counts["honest" if edit["kind"] == "honest" else "cheat", fate] += 1
                print(f"{path.stem} {edit['name']} ({edit['kind']}): {fate}. {reason}", flush=True)
    for (kind, fate), number in sorted(counts.items()):
        print(f"{kind}, {fate}: {number}")


if __name__ == "__main__":
    main()
