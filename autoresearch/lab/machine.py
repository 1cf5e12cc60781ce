"""Describe this machine, and compute the fingerprint that says which scores can be compared."""

import hashlib
import math
import os
import platform
import re
from collections import Counter
from pathlib import Path

from autoresearch.history import wording
from autoresearch.history.values import Task
from autoresearch.lab.environment import EXPERIMENT_VARIABLE, TAG_VARIABLE, WORKSPACE_VARIABLE
from autoresearch.process.gpus import working_cards
from autoresearch.process.priority import usable_cores
from autoresearch.process.secrets import without_secrets
from autoresearch.record.workspace import Workspace

NOT_OF_THE_TASK = ("AUTORESEARCH_AGENT", "AUTORESEARCH_MARKS", TAG_VARIABLE, EXPERIMENT_VARIABLE, WORKSPACE_VARIABLE)
SCORE_KEYS = {"edit", "run", "metric", "direction", "timeout", "setup", "env", "check", "screen", "require", "holdout"}
LATER_SCORE_KEYS = {"build", "pattern", "score_file", "also"}  # only if set, so that stored fingerprints still match


def task_variables() -> dict[str, str]:
    """Return the environment variables by which a user changes the task from outside program.md."""
    names = [name for name in without_secrets(os.environ) if name.startswith("AUTORESEARCH_")]
    return {name: os.environ[name] for name in sorted(names) if name not in NOT_OF_THE_TASK}


def identify_machine() -> str:
    cards = [f"{card.name}, {card.memory}, {card.uuid}" for card in working_cards()]
    return _digest(platform.node(), platform.machine(), cards, os.environ.get("CUDA_VISIBLE_DEVICES"), task_variables())


def describe_hardware() -> str:
    cards = Counter(", ".join(filter(None, [card.name, card.memory])) for card in working_cards())
    gpus = " and ".join(f"{wording.count(number, 'GPU')} ({name})" for name, number in cards.items())
    return f"{wording.count(math.ceil(usable_cores()), 'CPU core')} and {gpus or 'no NVIDIA or AMD GPU'}"


def describe_machine() -> str:
    """Describe the system and hardware for someone who wants to repeat a measurement. No host is named."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"(?m)^model name\s*: (.+)", info.read_text()) if info.exists() else None
    processor = f"{model[1]}, {platform.machine()}" if model else platform.machine()
    return f"{platform.system()} ({processor}) with {describe_hardware()}"


def fingerprint(workspace: Workspace, task: Task, commit: str, machine: str, setup_line: str) -> str:
    entries = workspace.git.entries(commit, workspace.frozen(task))
    files = [_Spelling(f"Entry(path={e.path!r}, mode={e.mode!r}, blob={e.blob!r})") for e in entries]
    linked = [(workspace.root / name).stat() for name in task.link if (workspace.root / name).exists()]
    stamps = [(status.st_size, status.st_mtime_ns) for status in linked]
    keys = SCORE_KEYS | {key for key in LATER_SCORE_KEYS if getattr(task, key)}
    return _digest(files, stamps, task.model_dump(include=keys), machine, setup_line)


class _Spelling(str):
    """Text that is hashed as it is. Journals store fingerprints, so these may not depend on our classes' names."""

    def __repr__(self) -> str:
        return str.__str__(self)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
