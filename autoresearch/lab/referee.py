"""Decide whether a task with a referee can start its runs early, and whether its `build` only compiles ahead."""

import re
from pathlib import Path

from autoresearch.history.values import WALL_SECONDS, Task

# With anything more in the command, that would run early too, and on the wrong code.
ONLY_THE_REFEREE = re.compile(r"\S+ prepare\.py (?P<command>\w+)( +--[\w-]+[= ][\w./-]+)*")


def why_no_early_start(task: Task, editable: list[str]) -> str | None:
    """Return why the next run cannot be started while the present one is scored, or None if it can."""
    if not task.has_referee:
        return "the task has no referee"
    if task.score_file or WALL_SECONDS in task.names:
        return f"`score_file` and `{WALL_SECONDS}` depend on when the command starts"
    if any(Path(path).name == "prepare.py" for path in editable):
        return "prepare.py is editable"
    if not _is_only_the_referee(task.run, "run"):
        return "`run` holds more than the call of prepare.py"
    return None


def only_compiles_ahead(task: Task) -> bool:
    """Return whether `build` is just the referee's.

    That makes nothing that a run would not make for itself, so nothing should wait for it.
    """
    return task.has_referee and _is_only_the_referee(task.build or "", "build")


def _is_only_the_referee(line: str, command: str) -> bool:
    match = ONLY_THE_REFEREE.fullmatch(line)
    return bool(match and match["command"] == command)
