"""`compare --suite`: the same arms on each of the examples."""

from pathlib import Path

from autoresearch.commands.compare import Entrant, run_arms
from autoresearch.commands.init import copy_starter
from autoresearch.errors import SetupError, first_error
from autoresearch.history.wording import one_line
from autoresearch.record.observer import Observer
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.report.suite import Suite, standings

FOLDER = "autoresearch-suite"
EXAMPLES = ("circles", "tabular", "speed", "prompt")
BEST_KNOWN = {"circles": 2.635983}


async def run_suite(here: Path, arms: list[Entrant], runs: int, repeats: int, observer: Observer) -> Suite:
    """Each example is copied once, so that the comparison resumes."""
    tasks = {}
    left_out = {}
    for name in EXAMPLES:
        root = here / FOLDER / name
        if not (root / PROGRAM).exists():
            root.mkdir(parents=True, exist_ok=True)
            (root.parent / ".gitignore").write_text("*\n")
            copy_starter(name, root)
        try:
            tasks[name] = await run_arms(Workspace(root), arms, runs, repeats, observer)
        except* SetupError as group:  # such as the tuner on a task with no constants
            left_out[name] = one_line(str(first_error(group)).rpartition("\n\n")[2], 300)
    if not tasks:
        raise SetupError("\n".join(f"{name} is left out: {cause}" for name, cause in left_out.items()))
    return Suite(tasks, standings(tasks, BEST_KNOWN), left_out)
