"""Get this machine ready for the task, and say what its scores can be compared with."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history.values import Task
from autoresearch.lab.environment import find_venv, task_environment, with_interpreter_quoted
from autoresearch.process.child import Command, execute, shell
from autoresearch.process.log import Log
from autoresearch.process.secrets import redact, without_secrets
from autoresearch.record.drafts import files_in
from autoresearch.record.scratch import up_to_the_top
from autoresearch.record.workspace import Workspace

NOT_OF_THE_TASK = ("AUTORESEARCH_AGENT", "AUTORESEARCH_MARKS")
SCORE_KEYS = {"edit", "run", "metric", "direction", "timeout", "setup", "env", "check", "screen", "require", "holdout"}


def gpus() -> list[str]:
    """Name, memory and id of each NVIDIA card. The runner never imports torch."""
    if shutil.which("nvidia-smi"):
        with suppress(OSError, subprocess.SubprocessError):
            query = ["nvidia-smi", "--query-gpu=name,memory.total,uuid", "--format=csv,noheader"]
            return subprocess.run(query, capture_output=True, text=True, timeout=30, check=True).stdout.splitlines()
    return []


def task_variables() -> dict[str, str]:
    """Those by which a user changes the task from outside program.md."""
    names = [name for name in without_secrets(os.environ) if name.startswith("AUTORESEARCH_")]
    return {name: os.environ[name] for name in sorted(names) if name not in NOT_OF_THE_TASK}


def identify_machine() -> str:
    return _digest(
        platform.node(), platform.machine(), gpus(), os.environ.get("CUDA_VISIBLE_DEVICES"), task_variables()
    )


def setup_command(workspace: Workspace, task: Task) -> str | None:
    """Without a .venv to link, `uv run` would install the project's packages again in every copy."""
    is_project = any((folder / "pyproject.toml").is_file() for folder in up_to_the_top(workspace.root))
    needs_venv = is_project and re.search(r"\buv run\b", task.run) and not find_venv(workspace.root)
    return task.setup or ("uv sync" if needs_venv else None)


async def run_setup(workspace: Workspace, task: Task, log_path: Path, show: Callable[[str], None]) -> str:
    """In the checkout, unconfined and untimed. Returns the text of its `fingerprint:` line."""
    command = setup_command(workspace, task)
    if not command:
        return ""
    fingerprints = [""]

    def listen(line: str) -> None:
        log.add(line)
        if line.startswith("fingerprint:"):
            fingerprints.append(redact(line.removeprefix("fingerprint:").strip()))
        elif line.strip():
            show(redact(line))

    with Log(log_path) as log:
        argv = shell(with_interpreter_quoted(command))
        exit = await execute(Command(argv, workspace.root, task_environment(task, workspace.root)), listen)
    if not exit.ok:
        what = "`setup` in program.md" if task.setup else f"`{command}`"
        raise SetupError(f"{log.tail(12)}\n\n{what} failed ({exit}). Its whole output is in {log_path}.")
    return fingerprints[-1]


def fingerprint(workspace: Workspace, task: Task, commit: str, machine: str, setup_line: str) -> str:
    files = files_in(workspace, commit, workspace.frozen(task))
    linked = [(workspace.root / name).stat() for name in task.link if (workspace.root / name).exists()]
    stamps = [(status.st_size, status.st_mtime_ns) for status in linked]
    return _digest(files, stamps, task.model_dump(include=SCORE_KEYS), machine, setup_line)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
