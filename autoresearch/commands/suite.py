"""`compare --suite`: the same arms on each task of a folder."""

from dataclasses import replace
from pathlib import Path

import yaml
from pydantic import TypeAdapter, ValidationError

from autoresearch.commands.compare import Entrant, run_arms
from autoresearch.commands.init.starters import SHIPPED, copy_starter
from autoresearch.errors import SetupError, first_error
from autoresearch.history.wording import gist, one_line
from autoresearch.record.observer import Observer
from autoresearch.record.untracked import ensure_repository
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.report.suite import Published, Suite, standings
from autoresearch.search.setting import nearest
from autoresearch.text import decode

BUILT_IN = "autoresearch-suite"
SCORES = "suite.yaml"
HINT = "Give each task a line like `circles: {baseline: 2.1, best: 2.6}`, with any of `baseline`, `best` and `optimal`."


def copy_examples(here: Path) -> Path:
    """Copy the built-in suite here, and return its folder. Earlier copies stay, so that a comparison can resume."""
    folder = here / BUILT_IN
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    (folder / SCORES).write_bytes((SHIPPED / "examples" / SCORES).read_bytes())
    for name in _read_scores(folder / SCORES):
        if not (folder / name / PROGRAM).exists():
            (folder / name).mkdir(exist_ok=True)
            copy_starter(name, folder / name)
    return folder


async def run_suite(folder: Path, arms: list[Entrant], runs: int, repeats: int, observer: Observer) -> Suite:
    published = _find_tasks(folder)
    arms = [_from_anywhere(arm) for arm in arms]
    tasks = {}
    left_out = {}
    for name in published:
        workspace = Workspace((folder / name).resolve())
        try:
            if news := ensure_repository(workspace):
                observer.note(f"{name}: {news}")
            tasks[name] = await run_arms(workspace, arms, runs, repeats, observer)
        except* SetupError as group:  # such as the tuner on a task with no constants
            left_out[name] = gist(str(first_error(group)), 300)
    if not tasks:
        raise SetupError("\n".join(f"{name} is left out: {cause}" for name, cause in left_out.items()))
    return Suite(tasks, standings(tasks, published), left_out, published)


def _from_anywhere(arm: Entrant) -> Entrant:
    """Make the path of the arm's system file absolute.

    The user gave it relative to where the command was typed, but each task runs in a folder of its own.
    """
    system = Path(arm.flags.get("system", ""))
    if not system.is_file():
        return arm
    return replace(arm, flags=arm.flags | {"system": str(system.resolve())})


def _find_tasks(folder: Path) -> dict[str, Published]:
    """Return the suite's tasks with their published scores. Those in suite.yaml come first, in its order."""
    names = sorted(path.parent.name for path in folder.glob(f"*/{PROGRAM}"))
    if not names:
        raise SetupError(f"There is no task in {folder}. A suite is a folder of folders, each with a {PROGRAM}.")
    published = _read_scores(folder / SCORES) if (folder / SCORES).exists() else {}
    for name in published:
        if name not in names:
            raise SetupError(f"{folder / SCORES} names `{name}`, which is no task there. {nearest(name, names)}")
    return published | {name: Published() for name in names if name not in published}


def _read_scores(path: Path) -> dict[str, Published]:
    try:
        # With this loader all is text, so that a task may be called `2048` or `no`.
        entries = yaml.load(decode(path.read_bytes()), yaml.BaseLoader) or {}
        if isinstance(entries, dict):
            entries = {name: scores or {} for name, scores in entries.items()}
        return TypeAdapter(dict[str, Published]).validate_python(entries)
    except yaml.YAMLError as error:
        raise SetupError(f"{path} is not valid YAML: {one_line(str(error), 200)}\n{HINT}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or one_line(str(first["input"]), 40)
        raise SetupError(f"{path}: `{place}` is not understood. {HINT}") from error
