"""Handle `score_file`: a file that the run writes, and that the runner reads in place of its output."""

from pathlib import Path

from autoresearch.record.scratch import Copy
from autoresearch.text import decode

LARGEST_BYTES = 50 * 2**20


def clear(copy: Copy, name: str) -> None:
    """Delete the score file before a run, since one that is tracked or that `build` wrote is not this run's."""
    if path := _inside(copy, name):
        path.unlink()


def read(copy: Copy, name: str) -> str | None:
    path = _inside(copy, name)
    if not path:
        return None
    if path.stat().st_size > LARGEST_BYTES:
        return f"over {LARGEST_BYTES // 2**20} MB, which is too much to read"  # the run's fault quotes this
    return "\n".join(decode(path.read_bytes()).splitlines())


def _inside(copy: Copy, name: str) -> Path | None:
    """Return the file's path if it is inside the copy. The runner is not confined, so it must follow no link out."""
    path = copy.root / name
    return path if path.is_file() and path.resolve().is_relative_to(copy.top.resolve()) else None
