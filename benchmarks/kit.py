"""The tests' workspaces, mock and edits, for the benchmarks that drive the real CLI."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import stand_in_gpu
from llm_mock import Mock, Request
from pages import LongSession, launched, served
from shipped_ideas import PATCHES, STACK, apply
from spaces import CLI, PROJECT, Space, make_corpus, metrics, toy_space, wait_until
from train_edits import HONEST, START, before, edited
from worlds import MACHINES, BarrenNight, NoisyNight

__all__ = [
    "CLI",
    "HONEST",
    "MACHINES",
    "PATCHES",
    "PROJECT",
    "STACK",
    "START",
    "BarrenNight",
    "LongSession",
    "Mock",
    "NoisyNight",
    "Request",
    "Space",
    "apply",
    "before",
    "edited",
    "launched",
    "make_corpus",
    "metrics",
    "run_through",
    "served",
    "stand_in_gpu",
    "throwaway",
    "toy_space",
    "wait_until",
]


@contextmanager
def throwaway(source: str | None = None) -> Iterator[Space]:
    """`source` is the folder of another version of autoresearch, to run in place of this one."""
    with tempfile.TemporaryDirectory() as folder:
        space = Space(Path(folder))
        if source:
            space.env["PYTHONPATH"] = str(Path(source).resolve())
        yield space


def run_through(space: Space, edits: list[tuple[str, object]]) -> None:
    """Each edit sets a constant, and is proposed once, however many turns the runner takes for itself in between.

    The session ends when the agent has nothing more to propose.
    """
    queue = space.base / "edits.json"
    queue.write_text(json.dumps(edits))
    space.configure(confine=False)
    step = f"queue = Path({str(queue)!r}); edits = json.loads(queue.read_text())\n"
    step += "if edits: put(*edits[0]); queue.write_text(json.dumps(edits[1:]))"
    done = space.run(step, experiments=1000, status=None, timeout=3600)
    assert queue.read_text() == "[]", done.text
