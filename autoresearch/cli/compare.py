import json
import os
import sys
from contextlib import nullcontext, redirect_stdout
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from autoresearch.cli import options
from autoresearch.errors import SetupError

if TYPE_CHECKING:
    from autoresearch.record.workspace import Workspace
    from autoresearch.report.comparison import Comparison
    from autoresearch.session.compare import Entrant


def compare(
    programs: Annotated[list[Path] | None, Argument(help="Versions of program.md. By default, this one.")] = None,
    agent: Annotated[list[str] | None, Option(metavar="NAME", help="Repeat it for more.")] = None,
    agent_command: Annotated[list[str] | None, Option(metavar="CMD", help="Repeat it for more.")] = None,
    model: Annotated[list[str] | None, Option(metavar="NAME", help="Repeat it for more.")] = None,
    system: Annotated[list[str] | None, Option(metavar="NAME", help="Repeat it for more.")] = None,
    runs: Annotated[int, Option(metavar="N", min=1, help="Each session's budget, without the baseline.")] = 20,
    repeats: Annotated[int, Option(metavar="N", min=2, help="Sessions for each arm.")] = 5,
    suite: Annotated[bool, Option("--suite", help="On the examples, instead of this workspace.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Run several programs, agents or systems under matched seeds and budgets, and say whether they differ."""
    from autoresearch.cli.report import print_sections
    from autoresearch.record.workspace import Workspace
    from autoresearch.report import comparison
    from autoresearch.session.compare import entrants

    agents = [options.given(agent=name) for name in agent or []]
    agents += [options.given(agent_command=command) for command in agent_command or []]
    agents = agents or [options.given(agent=os.environ.get("AUTORESEARCH_AGENT") or None)]
    choices = [
        agents,
        [options.given(model=name) for name in model or []],
        [options.given(system=name) for name in system or []],
    ]
    arms = entrants(programs or [], choices)
    if suite and programs:
        raise SetupError("Each example has its own program, so --suite compares only agents, models and systems.")
    if len(arms) < 2:
        raise SetupError(
            "Give two to compare, as in: `compare program.md bold.md`, or `compare --system aide --system aira`."
        )
    if suite:
        return _suite(arms, runs, repeats, as_json)
    result = _compare(Workspace.find(Path.cwd()), arms, runs, repeats, as_json)
    return print(json.dumps(asdict(result), indent=2)) if as_json else print_sections(comparison.sections(result))


def _compare(workspace: "Workspace", arms: list["Entrant"], runs: int, repeats: int, as_json: bool) -> "Comparison":
    from autoresearch.cli.view import watching
    from autoresearch.report import comparison
    from autoresearch.session.compare import run_arms
    from autoresearch.session.driver import drive

    with workspace.lock(), redirect_stdout(sys.stderr) if as_json else nullcontext(), watching() as view:
        return comparison.compare(drive(run_arms(workspace, arms, runs, repeats, view)), runs)


def _suite(arms: list["Entrant"], runs: int, repeats: int, as_json: bool) -> None:
    from autoresearch.cli.report import print_sections
    from autoresearch.history.wording import one_line
    from autoresearch.report import comparison, suite
    from autoresearch.session.suite import BEST_KNOWN, EXAMPLES, example_workspace

    tasks, left_out = {}, {}
    for name in EXAMPLES:
        try:
            tasks[name] = _compare(example_workspace(Path.cwd().resolve(), name), arms, runs, repeats, as_json)
        except SetupError as error:  # such as the tuner on a task with no constants
            left_out[name] = one_line(str(error).rpartition("\n\n")[2], 300)
    notes = [f"{name} is left out: {cause}" for name, cause in left_out.items()]
    if not tasks:
        raise SetupError("\n".join(notes))
    standings = suite.standings(tasks, BEST_KNOWN)
    if as_json:
        figures = {"tasks": {n: asdict(t) for n, t in tasks.items()}, "suite": list(map(asdict, standings))}
        return print(json.dumps(figures | {"left_out": left_out}, indent=2))
    gains = [
        replace(first := comparison.sections(task)[0], title=f"{name}. {first.title}") for name, task in tasks.items()
    ]
    print_sections([*gains, suite.section(standings)])
    return print("", *notes, sep="\n")
