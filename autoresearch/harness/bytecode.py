"""Compile Python's bytecode ahead for an installation that came without any, as those made by uv do.

A confined trainer cannot write bytecode itself.
"""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from autoresearch.process.places import cache_folder


def folder() -> Path:
    return cache_folder() / "bytecode"


def environment() -> dict[str, str]:
    return {"PYTHONPYCACHEPREFIX": str(folder())} if _is_lacking() and folder().exists() else {}


def _is_lacking() -> bool:
    """Return whether torch came without bytecode, judging by a package so deep that no plain import compiles it."""
    torch = importlib.util.find_spec("torch")
    assert torch and torch.origin
    return not Path(torch.origin).with_name("_inductor").joinpath("codegen", "__pycache__").exists()


def write() -> None:
    """Compile torch's sources into the cache if they have no bytecode. Otherwise every run would compile them again."""
    if _is_lacking():
        variables = {"PYTHONPYCACHEPREFIX": str(folder()), "PYTHONDONTWRITEBYTECODE": ""}
        code = "from autoresearch.harness.launcher import warm_up; warm_up()"
        subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True)
