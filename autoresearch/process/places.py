"""Where the runner and the harness keep files outside the workspace."""

import os
from pathlib import Path

import platformdirs

CACHE_VARIABLE = "AUTORESEARCH_CACHE"


def cache_folder() -> Path:
    """Holds prepared data, compiled kernels and scratch copies. All of it can be made again."""
    chosen = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("autoresearch")
    return Path(chosen).expanduser().resolve()


def home_path(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)
