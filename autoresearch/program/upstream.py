"""The keys for a program.md that has none, as in karpathy/autoresearch and its forks."""

import shutil
from pathlib import Path
from typing import Any

from autoresearch.errors import SetupError
from autoresearch.record.results import decode

METRIC = "val_bpb"
OTHER_LOG = "autoresearch.tsv"
POINTER = "`autoresearch init` asks what to edit, run and measure, and puts that above your text in program.md"
CACHES = {  # train.py downloads a kernel and compiles, and a confined run may write only where it is allowed to
    "writable": ["~/.cache/huggingface", "~/.triton", "$AUTORESEARCH_CACHE/upstream"],
    "env": {"TORCHINDUCTOR_CACHE_DIR": "$AUTORESEARCH_CACHE/upstream"},
}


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
    """What forks keep, whatever they measure."""
    python = "python3" if (root / ".venv").is_dir() or shutil.which("python3") else "$AUTORESEARCH_PYTHON"
    uses_uv = (root / "pyproject.toml").is_file() and shutil.which("uv")
    return {"edit": ["train.py"], "run": f"{'uv run' if uses_uv else python} train.py", **CACHES}


def log_name(root: Path, metric: str) -> str:
    """results.tsv, unless that is a table which our rows would spoil."""
    path = root / "results.tsv"
    lines = decode(path.read_bytes()).splitlines() if path.is_file() else []
    rows = [[cell.strip(' "') for cell in line.split("\t")] for line in lines if line.strip() and line[0] != "#"]
    is_unused = not rows or rows == [["commit", METRIC, "memory_gb", "status", "description"]]
    return path.name if is_unused or (rows[0][:2] == ["commit", metric] and "status" in rows[0]) else OTHER_LOG
