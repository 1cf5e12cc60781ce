"""The three ways through `init`: copy a starter, adapt to the user's own command, or have the agent design a task."""

import os
import shlex
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from autoresearch.commands.check_evaluator import Finding, try_evaluator
from autoresearch.commands.init import layouts, starters
from autoresearch.commands.init.choose_score import ask_direction, choose_the_score
from autoresearch.commands.init.copy_check import CopyCheck
from autoresearch.commands.init.design import Designer, DesignError, designing_agent
from autoresearch.commands.init.dialogue import Dialogue
from autoresearch.commands.init.own_task import OwnTask
from autoresearch.commands.signals import drive
from autoresearch.commands.standalone_jobs import StandaloneJobs
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history import wording
from autoresearch.lab.confinement import unprotected
from autoresearch.lab.job import Result
from autoresearch.lab.setup import run_setup
from autoresearch.program import upstream
from autoresearch.program.program import Flags, load
from autoresearch.program.settings import Settings
from autoresearch.record.observer import Observer
from autoresearch.record.uncommitted import working_tree
from autoresearch.record.untracked import ensure_repository
from autoresearch.record.workspace import PROGRAM, Workspace

MOST_DESIGNS = 3


def copy(user: Dialogue, here: Path, name: str, quick: bool) -> Path:
    workspace = starters.copy_starter(name, here)
    user.say(f"Made the {name} workspace in {workspace.root}. Its {PROGRAM} says what it does.")
    if name == starters.NANOGPT:  # its data is a download, and its run takes minutes
        user.say("`autoresearch doctor` prepares the data and tests the evaluator.")
    elif not quick:
        settings = load(workspace.root / PROGRAM).settings
        with workspace.lock():
            try:
                with user.watching() as view:
                    drive(run_setup(workspace, settings.task, view))
                _test(user, workspace, settings, working_tree(workspace, settings.task))
            except SetupError as error:
                user.say(str(error), "The workspace is made, but that has to be fixed before it can run.")
    return workspace.root


def adapt(user: Dialogue, here: Path, keys: dict[str, Any], quick: bool) -> None:
    starters.refuse_a_second_program(here)
    defaults = upstream.defaults(here) if upstream.is_checkout(here) else {}
    layout = None if "edit" in keys or "run" in keys else layouts.find(here)
    if layout:
        user.say(layout.description)
        if "metric" in keys:  # the layout's direction is that of its own score
            del layout.keys["direction"]
        keys = layout.keys | keys
        defaults = {}
    own = OwnTask(Workspace(here), defaults | keys, layout=layout)
    if "edit" not in keys:
        question = "Which files may the agent change (globs work)?"
        own.keys["edit"] = user.ask("edit", question, shlex.split, shlex.join(defaults.get("edit", [])))
    if "run" not in keys:
        own.keys["run"] = user.ask("run", "Which command prints the score?", str, defaults.get("run", ""))
    names = [name for text in own.keys["edit"] for name in ([text] if os.path.lexists(text) else text.split(","))]
    own.keys["edit"] = [name.strip().removeprefix(f"{here}/") for name in names if name]
    own.settings  # noqa: B018 (a bad flag fails here, before anything is made)
    if "metric" in keys and "direction" not in keys:  # before a run that may be long
        own.keys["direction"] = ask_direction(user, keys["metric"])
    if layout:
        starters.write_new(here, layout.files)
    user.say(ensure_repository(own.workspace))
    with own.workspace.lock():
        own.check()
        if quick:
            own.link_the_installed()
            own.pass_the_seed()
        else:
            with user.watching() as view:
                first = drive(own.try_out(view))
            if first.has_crashed and ("metric" in keys or not first.output.numbers):
                _pass_the_test(user, own)  # it cannot, and that says why
        score = choose_the_score(user, keys.get("metric"), own.first.output if own.first else None)
        own.decide(score | {"direction": own.keys.get("direction") or ask_direction(user, score["metric"])})
        if not quick:
            with user.watching() as view:
                drive(own.build_apart(view))
                likeness = drive(CopyCheck(own, view).finding())
            own.set_the_least_gain()
            _pass_the_test(user, own, likeness)
        user.say(*own.write())


def _pass_the_test(user: Dialogue, own: OwnTask, likeness: Finding | None = None) -> None:
    if _test(user, own.workspace, own.settings, own.tree, own.first, likeness)[-1].state == "failed":
        raise SetupError(
            f"{PROGRAM} was not written. Fix that and run this again, or add --quick to write it untested."
        )


def design(user: Dialogue, here: Path, question: str, flags: Flags, yes: bool, quick: bool) -> None:
    if not question or quick:
        raise SetupError("--ask needs a question, such as: How fast can parse.py get? Its design is always tested.")
    if (here / PROGRAM).exists():
        raise SetupError(f"This folder has a {PROGRAM} already, and `init` overwrites nothing. Use another folder.")
    agent = designing_agent(flags, here)
    workspace = Workspace(here)
    fault = None
    user.say(f"Agent: {agent.options.label}.", ensure_repository(workspace))
    with workspace.lock():
        designer = Designer(workspace, question)
        for number in range(1, MOST_DESIGNS + 1):
            try:
                if fault or not designer.files:
                    with user.watching() as view:
                        drive(designer.draft(agent, number, fault, view))
                _review(user, designer, yes)
                return user.say(f"Adopted: {', '.join(designer.files)}.", designer.adopt())
            except DesignError as error:
                fault = str(error)
                user.say(f"Design {number} is refused: {wording.one_line(fault, 400)}")
        designer.forget()
    raise AutoresearchError(f"None of {MOST_DESIGNS} designs passed, and no file was written. Try a narrower question.")


def _review(user: Dialogue, designer: Designer, yes: bool) -> None:
    settings = designer.settings()
    for name in designer.files:
        user.say(f"\n──── {name} ────\n{designer.text(name)}")
    user.say(unprotected(designer.workspace, settings.task))
    if not yes and not user.can_answer:
        raise SetupError("Nothing has been run. To test and adopt the design above, repeat this command with --yes.")
    if not yes and not user.confirm("Run this evaluator in a scratch copy, and adopt it if it passes?"):
        designer.forget()
        raise AutoresearchError("Nothing was run, and no file was written.")
    for finding in _test(user, designer.workspace, settings, designer.tree):
        if finding.state == "failed" or (finding.subject, finding.state) == ("breakage", "warning"):
            raise DesignError(finding.text)


def _test(
    user: Dialogue,
    workspace: Workspace,
    settings: Settings,
    tree: str,
    first: Result | None = None,
    likeness: Finding | None = None,
) -> list[Finding]:
    async def findings(view: Observer) -> AsyncIterator[Finding]:
        if likeness:
            yield likeness
        async for finding in try_evaluator(StandaloneJobs(workspace, settings.task, tree, view), settings, first):
            yield finding

    return user.show_findings(findings)
