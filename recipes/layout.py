"""What the recipes share: their arguments, and how a benchmark's task is written into a suite."""

import argparse
import glob
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

RUN = "$AUTORESEARCH_PYTHON run_task.py"
LARGEST_BYTES = 2**20  # beyond this a file is data, to be linked and not committed
SKELETON = "It is a skeleton so far. Until it is changed, it is not run and gets the benchmark's baseline score."


class LeftOutError(Exception):
    """This task cannot be made, and the others still can."""


@dataclass
class Task:
    """A benchmark's task. Its files are in its folder already."""

    description: str
    metric: str
    direction: str
    edit: list[str]
    solve: list[str]  # runs the agent's code; empty if the scorer imports it
    score: list[list[str]]  # the benchmark's own commands, which may read the labels
    published: dict[str, float] = field(default_factory=dict)  # its entry in suite.yaml
    is_skeleton: bool = False  # its first editable file does not run until it is filled in
    hidden: list[Path] = field(default_factory=list)  # besides the checkout
    keys: dict[str, Any] = field(default_factory=dict)  # further ones for program.md


def parser(description: str | None) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    found.add_argument("checkout", type=absolute, help="the benchmark's repository")
    found.add_argument("folder", type=absolute, help="the suite, which is made or added to")
    found.add_argument("tasks", nargs="*", default=[], help="by default, all")
    return found


def absolute(text: str) -> Path:
    return Path(text).resolve()


def inside(checkout: Path, name: str) -> Path:
    if not (checkout / name).exists():
        sys.exit(f"{checkout} has no {name}, so it is not a checkout of this benchmark.")
    return checkout / name


def read_yaml(path: Path) -> Any:
    return yaml.safe_load(path.read_bytes())


def copy(source: Path, target: Path, without: tuple[str, ...] = ()) -> None:
    """A file or a folder. Large files are not stored twice."""
    if not source.exists():
        raise LeftOutError(f"{source} is missing")
    if source.is_dir():
        ignore = shutil.ignore_patterns("__pycache__", *without)
        shutil.copytree(source, target, ignore=ignore, copy_function=_copy_file, dirs_exist_ok=True)
    else:
        _copy_file(str(source), str(target))


def _copy_file(source: str, target: str) -> None:
    status = Path(source).stat()
    if status.st_size > LARGEST_BYTES and status.st_dev == Path(target).parent.stat().st_dev:
        os.link(source, target)
    else:
        shutil.copy(source, target)


def call(command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise LeftOutError(f"`{shlex.join(command[:2])}` failed: {last_line}")


def make_suite(arguments: argparse.Namespace, names: list[str], make: Callable[[str, Path], Task]) -> None:
    """`make` puts the files of a task, by its name, into an empty folder."""
    folder: Path = arguments.folder
    if folder.is_relative_to(arguments.checkout):
        sys.exit("The checkout is hidden from the agent, so the suite has to be outside it.")
    if unknown := set(arguments.tasks) - set(names):
        sys.exit(f"There is no task {', '.join(sorted(unknown))}. Choose from: {', '.join(names)}.")
    for name in arguments.tasks or names:
        root = folder / name
        if root.exists():
            print(f"{name}: there already")
            continue
        root.mkdir(parents=True)
        try:
            _write(make(name, root), root, arguments.checkout)
            print(f"{name}: made")
        except LeftOutError as error:
            shutil.rmtree(root)
            print(f"{name}: left out, since {error}")
        except BaseException:
            shutil.rmtree(root)  # half a task would count as there already
            raise
    if not any(folder.glob("*/program.md")):
        sys.exit("No task could be made.")


def _write(task: Task, root: Path, checkout: Path) -> None:
    data = [path.name for path in sorted(root.iterdir()) if path.name not in task.edit and _is_data(path)]
    # The user's own cache of data sets holds test labels too.
    hidden = [*_all_but_this_python(checkout), *task.hidden, Path(os.getenv("HF_HOME", "~/.cache/huggingface"))]
    hidden = [path.expanduser() for path in hidden]
    steps: dict[str, Any] = {"solve": task.solve, "score": task.score, "hidden": list(map(str, hidden))}
    prose = [task.description.strip(), "# How it is run here", _how_it_is_run(task, data)]
    if task.is_skeleton:
        digest = hashlib.sha256((root / task.edit[0]).read_bytes()).hexdigest()
        line = f"{task.metric}: {task.published['baseline']}"
        steps["skeleton"] = {"file": task.edit[0], "sha256": digest, "score": line}
        prose.append(SKELETON)
    downloads = str(root.parent / ".downloads")
    keys = {
        "edit": task.edit,
        "run": RUN,
        "metric": task.metric,
        "direction": task.direction,
        "timeout": "1h",
        "trial": f"{RUN} --no-score" if task.solve else RUN,
        "link": data,
        "hidden": [glob.escape(str(path)) for path in hidden],
        "feedback": "text",  # the agent's code cannot read the labels, and so cannot print them
        "writable": [downloads],
        # A data set that is not held in memory writes a cache beside its files, which are read-only.
        "env": {"HF_HOME": downloads, "HF_DATASETS_IN_MEMORY_MAX_SIZE": "4e9"},
    }
    front_matter = yaml.safe_dump(keys | task.keys, sort_keys=False, default_flow_style=None, width=10**6)
    (root / "program.md").write_text(f"---\n{front_matter}---\n" + "\n\n".join(prose) + "\n", "utf-8")
    (root / "run_task.json").write_text(json.dumps(steps, indent=2) + "\n")
    shutil.copy(Path(__file__).with_name("run_task.py"), root)
    (root / ".venv").symlink_to(sys.prefix)  # the runner puts it on PATH
    (root / ".gitignore").write_text("".join(f"/{name}\n" for name in [".venv", *data]) + "__pycache__/\n", "utf-8")
    author = ["-c", "user.name=autoresearch", "-c", "user.email=autoresearch@localhost"]
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "--message", "Start"]):
        call(["git", *command], root)
    scores = root.parent / "suite.yaml"
    entries = read_yaml(scores) if scores.exists() else None
    entries = (entries or {}) | {root.name: task.published}
    scores.write_text(yaml.safe_dump(entries, sort_keys=False, default_flow_style=None))


def _is_data(path: Path) -> bool:
    return path.is_dir() or path.stat().st_size > LARGEST_BYTES


def _all_but_this_python(checkout: Path) -> list[Path]:
    """An environment is often made inside the checkout, and the agent needs it."""
    python = Path(sys.prefix).resolve()
    if not python.is_relative_to(checkout):
        return [checkout]
    return [path for path in sorted(checkout.iterdir()) if not python.is_relative_to(path)]


def _how_it_is_run(task: Task, data: list[str]) -> str:
    sentences = ["You submit nothing yourself."]
    if task.solve:
        sentences.append(
            f"After each edit the runner runs `{shlex.join(task.solve)}`, and then the benchmark's scorer."
        )
    else:
        sentences.append("After each edit the runner runs the benchmark's scorer.")
    if data:
        sentences.append(f"These are read-only: {', '.join(data)}.")
    sentences.append(f"Change only {', '.join(task.edit)}.")
    return " ".join(sentences)
