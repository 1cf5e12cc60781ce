"""Compiled Python for an installation that came without it, as uv's do. A confined trainer cannot write any."""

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
    """It goes by a deep package of torch's, which no plain import would have compiled."""
    torch = importlib.util.find_spec("torch")
    assert torch and torch.origin
    return not Path(torch.origin).with_name("_inductor").joinpath("codegen", "__pycache__").exists()


def write() -> None:
    """Otherwise every run would compile torch's sources again."""
    if _is_lacking():
        variables = {"PYTHONPYCACHEPREFIX": str(folder()), "PYTHONDONTWRITEBYTECODE": ""}
        code = "from autoresearch.harness.launcher import warm_up; warm_up()"
        subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True)
