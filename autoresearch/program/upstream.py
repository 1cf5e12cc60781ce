"""Supplies the keys for a program.md with no front matter, as in karpathy/autoresearch and its forks."""

import os
import shutil
from pathlib import Path
from string import Template
from typing import Any

from autoresearch.errors import SetupError
from autoresearch.process.places import CACHE_VARIABLE
from autoresearch.record.results import Results
from autoresearch.text import decode

METRIC = "val_bpb"
OTHER_LOG = "autoresearch.tsv"
POINTER = "`autoresearch init` asks what to edit, run and measure, and puts that above your text in program.md"
# train.py downloads a kernel and compiles, and a confined run may write only where it is allowed to.
HUB_CACHES = ["~/.cache/huggingface", "$XDG_CACHE_HOME/huggingface", "$HF_HUB_CACHE", "$KERNELS_CACHE"]
COMPILER_CACHES = ["~/.triton", "$TRITON_HOME/.triton", "$TRITON_CACHE_DIR", "$AUTORESEARCH_CACHE/upstream"]


def keys(program: Path) -> dict[str, Any]:
    root = program.parent
    if not is_checkout(root):
        raise SetupError(f"{program.name} has no front matter. {POINTER}.")
    texts = [decode(path.read_bytes()) for path in root.glob("*.py") if path.is_file()]
    if not any(METRIC in text for text in texts):
        raise SetupError(f"{program.name} has no front matter, and this fork's metric is not {METRIC}. {POINTER}.")
    # With no `timeout`, it is derived from the baseline: forks train for anything from one minute to an hour.
    return defaults(root) | {"metric": METRIC, "direction": "minimize", "results": log_name(root, METRIC)}


def is_checkout(root: Path) -> bool:
    return all((root / name).is_file() for name in ("program.md", "train.py", "prepare.py"))


def defaults(root: Path) -> dict[str, Any]:
    """Return the keys that all forks share, whatever metric they measure."""
    return {
        "edit": ["train.py"],
        "run": f"{interpreter(root)} train.py",
        "writable": _caches(root),
        "env": {"TORCHINDUCTOR_CACHE_DIR": "$AUTORESEARCH_CACHE/upstream"},
    }


def interpreter(root: Path) -> str:
    if (root / "pyproject.toml").is_file() and shutil.which("uv"):
        return "uv run"
    if (root / ".venv").is_dir() or shutil.which("python3"):
        return "python3"
    return "$AUTORESEARCH_PYTHON"


def _caches(root: Path) -> list[str]:
    """Return the caches that a run may write to, in their default places and wherever a variable has moved them."""
    hub_home = ["$HF_HOME"]
    if os.environ.get("HF_HOME") and root.is_relative_to(Path(os.environ["HF_HOME"]).expanduser().resolve()):
        hub_home = ["$HF_HOME/hub", "$HF_HOME/xet"]  # all of it would open the checkout to the run
    caches = [*HUB_CACHES, *hub_home, *COMPILER_CACHES]
    is_set = {name for name, value in os.environ.items() if value} | {CACHE_VARIABLE}
    return [cache for cache in caches if set(Template(cache).get_identifiers()) <= is_set]


def log_name(root: Path, metric: str) -> str:
    """Return the name for the log: results.tsv, unless that holds a table which our rows would spoil."""
    return "results.tsv" if Results(root / "results.tsv").can_be_continued(metric) else OTHER_LOG
