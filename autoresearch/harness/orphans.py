"""End the processes that a trainer leaves running, even if they have left its tree, session and environment."""

import contextlib
import sys
from collections.abc import Container

import psutil

from autoresearch.process.isolation import call_libc

SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent ends. Only Linux can do this."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            call_libc("prctl", SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_orphans(own_children: Container[psutil.Process]) -> None:
    while orphans := [child for child in psutil.Process().children() if child not in own_children]:
        for orphan in orphans:
            with contextlib.suppress(psutil.NoSuchProcess):
                orphan.kill()
                orphan.wait()  # its own children are ours next
