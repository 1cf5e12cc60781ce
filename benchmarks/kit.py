"""The tests' workspaces, mock and edits, for the benchmarks that drive the real CLI."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from llm_mock import Mock
from spaces import CLI, PROJECT, Space, make_corpus, metrics, toy_space
from train_edits import HONEST, edited
from worlds import MACHINES, NoisyNight

__all__ = [
    "CLI",
    "HONEST",
    "MACHINES",
    "PROJECT",
    "Mock",
    "NoisyNight",
    "Space",
    "edited",
    "make_corpus",
    "metrics",
    "throwaway",
    "toy_space",
]


@contextmanager
def throwaway() -> Iterator[Space]:
    with tempfile.TemporaryDirectory() as folder:
        yield Space(Path(folder))
