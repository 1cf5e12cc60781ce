"""The Python API: run a session, or load its report. It does what the commands `run` and `report --json` do."""

import os
import signal
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from autoresearch.cli.options import given
from autoresearch.cli.view import PlainView
from autoresearch.commands.report import gather_report
from autoresearch.commands.run import run_to_its_end
from autoresearch.commands.signals import PausedError
from autoresearch.commands.surroundings import one_command
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history.values import Assignment, Direction
from autoresearch.judge.claim import Doubt
from autoresearch.judge.closing import CheckedGain
from autoresearch.judge.rows import RowChange
from autoresearch.record.observer import Listening
from autoresearch.record.workspace import Workspace
from autoresearch.report.findings import Category, Change, Crashes
from autoresearch.report.sessions import Session
from autoresearch.report.tradeoffs import Tradeoff
from autoresearch.search.policies import Policy, Situation

__all__ = ["Assignment", "AutoresearchError", "Policy", "Report", "SetupError", "Situation", "load", "run"]


@dataclass(frozen=True)
class Report:
    """The fields of `autoresearch report --json`, as attributes."""

    metric: str | None
    direction: Direction | None
    rows: int
    kept: int
    discarded: int
    crashed: int
    baseline: float | None
    best: float | None
    claim: str
    doubts: list[Doubt]
    checked: CheckedGain | None
    changes: list[Change]
    near_misses: list[Change]
    tradeoffs: list[Tradeoff]
    suite: list[RowChange]
    categories: list[Category]
    crashes: list[Crashes]
    plateau: int | None
    suggestions: list[str]
    session: Session | None
    sessions: list[Session]
    warnings: list[str]

    def as_json(self) -> dict[str, Any]:
        """Return the same as plain dictionaries and lists."""
        return asdict(self)


@one_command()
def run(
    folder: str | os.PathLike[str] = ".",
    *,
    tag: str | None = None,
    new: bool = False,
    agent: str | None = None,
    model: str | None = None,
    agent_command: str | None = None,
    max_experiments: int | str | None = None,
    for_: str | None = None,
    until: str | None = None,
    max_cost: float | str | None = None,
    system: str | None = None,
    workers: int | str | None = None,
    ray: str | None = None,
    quiet: bool = False,
) -> Report:
    """Start a session in the folder of a program.md, or resume the open one, and return its report when it ends.

    The arguments are the flags of `autoresearch run`, with `for_` for `--for`. Each verdict is printed as it comes,
    unless `quiet` is set. A wrong argument or set-up raises `SetupError`, and any other failure `AutoresearchError`
    or `OSError`. A `KeyboardInterrupt` pauses the session before it is raised, and the same call then resumes.
    """
    flags = given(
        agent=agent or os.environ.get("AUTORESEARCH_AGENT") or None,
        model=model,
        agent_command=agent_command,
        max_experiments=max_experiments,
        for_=for_,
        until=until,
        max_cost=max_cost,
        system=system,
        workers=workers,
        ray=ray,
    )
    workspace = Workspace.find(_existing(folder))
    try:
        history = run_to_its_end(workspace, flags, tag, new, Listening() if quiet else PlainView())
    except PausedError as paused:
        if paused.cause == signal.SIGINT:  # so that a loop that catches our errors still ends at Ctrl-C
            raise KeyboardInterrupt(str(paused)) from None
        raise
    return load(workspace.root, tag=history.tag)


@one_command()
def load(
    path: str | os.PathLike[str] = ".",
    *,
    tag: str | None = None,
    metric: str | None = None,
    direction: Direction | None = None,
) -> Report:
    """Return the report on a workspace's folder, or on a log of results, ours or another tool's.

    The other arguments are the flags of `autoresearch report`.
    """
    place = _existing(path)
    folder, file = (place, None) if place.is_dir() else (place.parent, place)
    _, summary = gather_report(folder, file, tag, metric, direction)
    of_the_claim: dict[str, Any] = {"claim": summary.claim.word, "doubts": list(summary.claim.doubts)}
    figures = {field.name: getattr(summary, field.name) for field in fields(Report) if field.name not in of_the_claim}
    return Report(**figures | of_the_claim)


def _existing(path: str | os.PathLike[str]) -> Path:
    place = Path(path).expanduser().resolve()
    if not place.exists():
        raise SetupError(f"{place} does not exist. Name the folder of a program.md.")
    return place
