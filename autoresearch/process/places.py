"""Where the runner and the harness keep files outside the workspace, and how they replace a file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

CACHE_VARIABLE = "AUTORESEARCH_CACHE"


def cache_folder() -> Path:
    """Return the folder for prepared data, compiled kernels and scratch copies, all of which can be made again."""
    chosen = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("autoresearch")
    return Path(chosen).expanduser().resolve()


def home_path(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which then takes the place of `path` in one step. No reader sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:200]}.partial")
    partial.unlink(missing_ok=True)
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save(path: Path, content: bytes) -> None:
    """Replace the content of a file of the user's in one step. It keeps its mode, and a link to it stays a link."""
    real = path.resolve()
    with replacing(real) as partial:
        partial.write_bytes(content)
        if real.exists():
            shutil.copymode(real, partial)
