"""The three ways through `init`, with their questions. Nothing is asked unless stdin is a terminal."""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from autoresearch.cli.findings import show_findings
from autoresearch.cli.view import watching
from autoresearch.commands import init
from autoresearch.commands.bench import Bench
from autoresearch.commands.check_evaluator import Finding, try_evaluator
from autoresearch.commands.design_task import Designer, DesignError, designing_agent
from autoresearch.commands.signals import drive
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history import wording
from autoresearch.lab.confinement import unprotected
from autoresearch.lab.job import Result
from autoresearch.lab.setup import run_setup
from autoresearch.process.secrets import redact
from autoresearch.program import starters, upstream, values
from autoresearch.program.program import Flags, load
from autoresearch.program.settings import Settings, read_direction
from autoresearch.record.checkout import working_tree
from autoresearch.record.untracked import ensure_repository
from autoresearch.record.workspace import PROGRAM, Workspace

MOST_DESIGNS = 3
USAGE = "autoresearch init --edit solver.py --run 'python3 bench.py' --metric seconds --direction minimize"


def copy(here: Path, name: str, quick: bool) -> Path:
    workspace = init.copy_starter(name, here)
    _say(f"Made the {name} workspace in {workspace.root}. Its {PROGRAM} says what it does.")
    if name == starters.NANOGPT:  # its data is a download, and its run takes minutes
        _say("`autoresearch doctor` prepares the data and tests the evaluator.")
    elif not quick:
        settings = load(workspace.root / PROGRAM).settings
        with workspace.lock():
            try:
                drive(run_setup(workspace, settings.task, note=_say))
                _test(workspace, settings, working_tree(workspace, settings.task))
            except SetupError as error:
                _say(str(error), "The workspace is made, but that has to be fixed before it can run.")
    return workspace.root


def adapt(here: Path, keys: dict[str, Any], quick: bool) -> None:
    init.refuse_a_second_program(here)
    defaults = upstream.defaults(here) if upstream.is_checkout(here) else {}
    own = init.OwnTask(Workspace(here), defaults | keys)
    if "edit" not in keys:
        question = "Which files may the agent change (globs work)?"
        own.keys["edit"] = _ask("edit", question, shlex.split, shlex.join(defaults.get("edit", [])))
    if "run" not in keys:
        own.keys["run"] = _ask("run", "Which command prints the score?", str, defaults.get("run", ""))
    names = [name for text in own.keys["edit"] for name in ([text] if os.path.lexists(text) else text.split(","))]
    own.keys["edit"] = [name.strip().removeprefix(f"{here}/") for name in names if name]
    own.settings  # noqa: B018 (a bad flag fails here, before anything is made)
    if "metric" in keys and "direction" not in keys:  # before a run that may be long
        own.keys["direction"] = _direction(keys["metric"])
    _say(ensure_repository(own.workspace))
    with own.workspace.lock():
        own.check()
        if not quick:
            with watching() as view:
                first = drive(own.try_out(view.doing))
            if first.has_crashed and ("metric" in keys or not first.output.numbers):
                _pass_the_test(own)  # it cannot, and that says why
        metric = keys.get("metric") or _metric(own.first)
        own.decide({"metric": metric, "direction": own.keys.get("direction") or _direction(metric)})
        if not quick:
            _pass_the_test(own)
        _say(*own.write())


def _pass_the_test(own: init.OwnTask) -> None:
    if _test(own.workspace, own.settings, own.tree, own.first)[-1].state == "failed":
        raise SetupError(
            f"{PROGRAM} was not written. Fix that and run this again, or add --quick to write it untested."
        )


def design(here: Path, question: str, flags: Flags, yes: bool, quick: bool) -> None:
    if not question or quick:
        raise SetupError("--ask needs a question, such as: How fast can parse.py get? Its design is always tested.")
    if (here / PROGRAM).exists():
        raise SetupError(f"This folder has a {PROGRAM} already, and `init` overwrites nothing. Use another folder.")
    agent = designing_agent(flags, here)
    workspace = Workspace(here)
    fault = None
    _say(f"Agent: {agent.options.label}.", ensure_repository(workspace))
    with workspace.lock():
        designer = Designer(workspace, question)
        for number in range(1, MOST_DESIGNS + 1):
            try:
                if fault or not designer.files:
                    with watching() as view:
                        drive(designer.draft(agent, number, fault, view.doing))
                _review(designer, yes)
                return _say(f"Adopted: {', '.join(designer.files)}.", designer.adopt())
            except DesignError as error:
                fault = str(error)
                _say(f"Design {number} is refused: {wording.one_line(fault, 400)}")
        designer.forget()
    raise AutoresearchError(f"None of {MOST_DESIGNS} designs passed, and no file was written. Try a narrower question.")


def _review(designer: Designer, yes: bool) -> None:
    settings = designer.settings()
    for name in designer.files:
        _say(f"\n──── {name} ────\n{designer.text(name)}")
    _say(unprotected(designer.workspace, settings.task))
    if not yes and not sys.stdin.isatty():
        raise SetupError("Nothing has been run. To test and adopt the design above, repeat this command with --yes.")
    if not yes and not typer.confirm("Run this evaluator in a scratch copy, and adopt it if it passes?"):
        designer.forget()
        raise AutoresearchError("Nothing was run, and no file was written.")
    for finding in _test(designer.workspace, settings, designer.tree):
        if finding.state == "failed" or (finding.subject, finding.state) == ("breakage", "warning"):
            raise DesignError(finding.text)


def _test(workspace: Workspace, settings: Settings, tree: str, first: Result | None = None) -> list[Finding]:
    return show_findings(lambda view: try_evaluator(Bench(workspace, settings.task, tree, view.doing), settings, first))


def _metric(first: Result | None) -> str:
    if not first:
        return str(_ask("metric", "What is the score's name?", str))
    if not (numbers := first.output.numbers):
        fix = "Make it print its score on a line of its own, like `seconds: 1.93`, or as JSON"
        raise SetupError(f"{first.tail}\n\nThe command printed no named number. {fix}.".strip())
    _say("The command printed:", *(f"{n:3}. {name}: {numbers[name]:g}" for n, name in enumerate(numbers, 1)))
    names = {str(n): name for n, name in enumerate(numbers, 1)} | {name.lower(): name for name in numbers}
    only = next(iter(numbers)) if len(numbers) == 1 else ""
    return str(_ask("metric", "Which is the score?", values.one_of(names, numbers), only))


def _direction(metric: str) -> str:
    return str(_ask("direction", f"Minimize or maximize {metric}?", read_direction))


def _ask(flag: str, question: str, read: Callable[[str], Any], default: str = "") -> Any:
    if not sys.stdin.isatty():
        if not default:
            raise SetupError(f"Give --{flag}, as in:\n\n  {USAGE}\n\nOr see --example and --ask in `init --help`.")
        return read(default)
    while True:
        try:
            return read(typer.prompt(question, default or None, prompt_suffix=" "))
        except ValueError as error:
            _say(str(error))


def _say(*lines: str | None) -> None:
    for line in filter(None, lines):
        print(wording.printable(redact(line)), flush=True)
