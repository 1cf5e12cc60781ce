"""Run the arms of a comparison: each session in a replica of the workspace, on the same seeds as its rivals."""

import hashlib
import itertools
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoresearch.commands.run import Match, run_session
from autoresearch.commands.verify import verify_session
from autoresearch.errors import DeadEndError, SetupError
from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.history.values import Task
from autoresearch.judge.closing import was_checked
from autoresearch.lab.machine import LATER_SCORE_KEYS, SCORE_KEYS
from autoresearch.program import upstream, writer
from autoresearch.program.fitting import reference_files
from autoresearch.program.program import load, read
from autoresearch.record import replica
from autoresearch.record.observer import Observer
from autoresearch.record.record import Record
from autoresearch.record.uncommitted import working_tree
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.report.comparison import Comparison, compare, gain_of
from autoresearch.session.preflight import Preflight
from autoresearch.session.start import set_up

SEEDS_APART = 10_000
SET_ASIDE = ("max_experiments", "for", "until", "target", "patience", "setup")


@dataclass(frozen=True)
class Entrant:
    """What one arm of a comparison runs: a program and its flags."""

    name: str
    program: Path | None
    flags: dict[str, str]


def entrants(programs: list[Path], choices: list[list[dict[str, str]]]) -> list[Entrant]:
    """Return an arm for every combination of a program and options. Its name says only what sets it apart."""
    paths: list[Path | None] = [*programs] or [None]
    choices = [options for options in choices if options]
    found = []
    seen = Counter[str]()
    for program, picked in itertools.product(paths, itertools.product(*choices)):
        parts = [str(program)] if len(programs) > 1 else []
        flags: dict[str, str] = {}
        for options, option in zip(choices, picked, strict=True):
            flags |= option
            if len(options) > 1:
                parts += option.values()
        name = wording.one_line(", ".join(parts), 40) or PROGRAM
        seen[name] += 1
        if seen[name] > 1:
            name += f" ({seen[name]})"
        found.append(Entrant(name, program, flags))
    return found


@dataclass(frozen=True)
class Quietly:
    """An observer that shows a session only as passing progress, since one line for each is enough."""

    observer: Observer
    name: str

    def note(self, text: str) -> None:
        self.observer.doing(f"{self.name}: {text}")

    doing = note

    def attach(self, record: Record) -> None:
        history = record.history
        record.listeners.append(
            lambda _: self.note(f"{wording.count(history.search_runs, 'run')}, {len(history.kept)} kept")
        )


async def run_arms(
    workspace: Workspace, arms: list[Entrant], runs: int, repeats: int, observer: Observer
) -> Comparison:
    with workspace.lock():
        return compare(await _sessions(workspace, arms, runs, repeats, observer), runs)


async def _sessions(
    workspace: Workspace, arms: list[Entrant], runs: int, repeats: int, observer: Observer
) -> dict[str, list[History]]:
    """Run every session of the comparison, and return their histories by the arm's name.

    If the same command is given again, it reuses the finished sessions and resumes the unfinished one.
    """
    task = load(workspace.root / PROGRAM).settings.task
    plans = [_plan(workspace, task, arm) for arm in arms]
    setup = await set_up(workspace, task, None, observer)  # only here: in a replica it could rewire the user's .venv
    tree = working_tree(workspace, task)
    code = [workspace.git.entries(tree, pathspec) for pathspec in (workspace.frozen(task), workspace.editable(task))]
    same = [code, setup, [(plan.keys, plan.prose) for plan in plans], [arm.flags for arm in arms], runs]
    folder = workspace.state / "compare" / hashlib.sha256(ascii(same).encode()).hexdigest()[:8]
    sessions: dict[str, list[History]] = {arm.name: [] for arm in arms}
    observer.note(f"{len(arms) * repeats} sessions of {wording.count(runs, 'run')}, in {os.path.relpath(folder)}.")
    for repeat, (number, arm) in itertools.product(range(1, repeats + 1), enumerate(arms, 1)):
        label = f"{arm.name}, repeat {repeat}"
        top = folder / "open" / f"arm-{number}-repeat-{repeat}"
        done = folder / "done" / top.name
        if not done.exists():
            copy = Workspace(top / workspace.prefix)
            if not copy.journals():
                plans[number - 1].lay_out(workspace, task, tree, top)
            await _finish(copy, arm, Match(repeat * SEEDS_APART, runs), Quietly(observer, label))
            done.parent.mkdir(exist_ok=True)
            top.rename(done)
        history = Workspace(done / workspace.prefix).session()
        sessions[arm.name].append(history)
        why = history.stop.reason if history.stop else ""
        observer.note(f"{label}: a checked gain of {wording.amount(gain_of(history))}; {why}")
    return sessions


async def _finish(copy: Workspace, arm: Entrant, match: Match, observer: Observer) -> None:
    """Run an arm's session to its end, with the closing check. An arm that runs out of ideas is scored as it is."""
    if not copy.journals() or not copy.session().has_ended:
        try:
            await run_session(copy, arm.flags, None, False, observer, match)
        except* DeadEndError:
            Record(copy, copy.session()).end("it came to a dead end")
    history = copy.session()
    if history.kept and not was_checked(history):
        await verify_session(copy, observer)


@dataclass(frozen=True)
class Plan:
    """An arm's program.md, as it is written into each replica."""

    keys: dict[str, Any]
    prose: str
    files: list[Path]  # the files that its keys name, which git may not track
    hidden: list[str]

    def lay_out(self, workspace: Workspace, task: Task, tree: str, top: Path) -> None:
        needs = replica.untracked_needs(workspace, task)
        needs |= {os.path.relpath(p, workspace.top): p for p in self.files if p.is_relative_to(workspace.top)}
        copy = replica.replicate(top, str(workspace.prefix), tree, replica.pack(workspace.git, tree), needs)
        keys = self.keys | {"hidden": list(dict.fromkeys([*task.hidden, *self.hidden]))}
        (copy.root / PROGRAM).write_text(writer.program_text(keys, self.prose), "utf-8")


def _plan(workspace: Workspace, own: Task, arm: Entrant) -> Plan:
    """Build an arm's plan and run its preflight now, so that the last arm cannot fail hours later."""
    path = arm.program or workspace.root / PROGRAM
    if not path.is_file():
        raise SetupError(f"There is no program at {path}. Name files such as program.md, or use --agent or --system.")
    program = load(path, arm.flags)
    task = program.settings.task
    for key in sorted(SCORE_KEYS | LATER_SCORE_KEYS):
        if getattr(task, key) != getattr(own, key):
            raise SetupError(f"{path} differs from {PROGRAM} in `{key}`, so their scores cannot be compared.")
    checks = Preflight(workspace, program.settings, task)
    checks.git()
    checks.search(program)
    keys = {key: value for key, value in (read(path).keys or upstream.keys(path)).items() if key not in SET_ASIDE}
    if checks.memory[:-1]:  # a replica is somewhere else
        keys["memory"] = [str(source.resolve()) for source in checks.memory[:-1]]
    system = arm.flags.get("system") or keys.get("system")
    if isinstance(system, dict):
        system = system.get("name")
    names = [system, *(agent.prompt for agent in program.settings.agent)]
    root = workspace.root
    files = [root / name for name in names if name and (root / name).is_file()]
    return Plan(keys, program.prose, files + reference_files(root, program.settings), task.hidden)
