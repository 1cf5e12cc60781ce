"""The command `compare`, which runs several programs, agents or systems against each other."""

import json
import os
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autoresearch.cli import options
from autoresearch.errors import SetupError

Names = Annotated[list[str] | None, Option(metavar="NAME", help="Repeat it for more.")]


def compare(
    programs: Annotated[
        list[Path] | None, Argument(help="Versions of program.md; by default, this one. With --suite, a folder.")
    ] = None,
    agent: Names = None,
    agent_command: Annotated[list[str] | None, Option(metavar="CMD", help="Repeat it for more.")] = None,
    model: Names = None,
    system: Names = None,
    runs: Annotated[int, Option(metavar="N", min=1, help="Each session's budget, without the baseline.")] = 20,
    repeats: Annotated[int, Option(metavar="N", min=2, help="Sessions for each arm.")] = 5,
    on_suite: Annotated[
        bool, Option("--suite", help="On each task in the folder named, or else on the examples.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Run several programs, agents or systems under matched seeds and budgets, and say whether they differ."""
    from autoresearch.cli.view import watching
    from autoresearch.commands.compare import entrants, run_arms
    from autoresearch.commands.signals import drive
    from autoresearch.commands.suite import copy_examples, run_suite
    from autoresearch.process.awake import kept_awake
    from autoresearch.record.workspace import Workspace
    from autoresearch.report import comparison, suite, terminal

    agents = [{"agent": name} for name in agent or []] + [{"agent_command": text} for text in agent_command or []]
    agents = agents or [options.given(agent=os.environ.get("AUTORESEARCH_AGENT") or None)]
    models = [{"model": name} for name in model or []]
    systems = [{"system": name} for name in system or []]
    paths = programs or []
    if on_suite and (len(paths) > 1 or any(path.is_file() for path in paths)):
        raise SetupError(
            "Each task has its own program, so --suite compares only agents, models and systems. "
            "It takes one folder of tasks, or none for the examples."
        )
    arms = entrants([] if on_suite else paths, [agents, models, systems])
    if len(arms) < 2:
        raise SetupError(
            "Give two to compare, as in: `compare program.md bold.md`, or `compare --system aide --system aira`."
        )
    progress = sys.stderr if as_json else sys.stdout
    with redirect_stdout(progress), watching() as view, kept_awake() as about_sleep:
        if about_sleep:
            view.note(about_sleep)
        if on_suite:
            folder = paths[0] if paths else copy_examples(Path.cwd().resolve())
            tasks = drive(run_suite(folder, arms, runs, repeats, view))
            figures = asdict(tasks)
            sections = suite.sections(tasks)
        else:
            task = drive(run_arms(Workspace.find(Path.cwd()), arms, runs, repeats, view))
            figures = asdict(task)
            sections = comparison.sections(task)
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        print(terminal.tables(sections))
