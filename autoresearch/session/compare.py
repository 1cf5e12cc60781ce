"""Run the arms of a comparison: each session in a replica of the workspace, on the same seeds as its rivals."""

import hashlib
import itertools
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoresearch.errors import SetupError
from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.lab.machine import SCORE_KEYS
from autoresearch.program import upstream, writer
from autoresearch.program.program import load, read
from autoresearch.record import replica
from autoresearch.record.checkout import working_tree
from autoresearch.record.drafts import files_in
from autoresearch.record.record import Record
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.report.comparison import gain_of
from autoresearch.session.checks import Checks
from autoresearch.session.launch import Match, run_session
from autoresearch.session.observer import Observer

SEEDS_APART = 10_000
LIMITS = ("max_experiments", "for", "until", "max_cost")  # the budget of runs takes their place


@dataclass(frozen=True)
class Entrant:
    name: str
    program: Path | None
    flags: dict[str, str]


def entrants(programs: list[Path], choices: list[list[dict[str, str]]]) -> list[Entrant]:
    """Every combination. A name says only what sets that arm apart."""
    found, seen = [], Counter[str]()
    paths: list[Path | None] = [*programs] or [None]
    for program, picked in itertools.product(paths, itertools.product(*(options or [{}] for options in choices))):
        parts = [str(program)] * (len(programs) > 1)
        parts += [
            text for options, flags in zip(choices, picked, strict=True) if len(options) > 1 for text in flags.values()
        ]
        name = wording.one_line(", ".join(parts), 40) or PROGRAM
        seen[name] += 1
        flags = {key: value for flags in picked for key, value in flags.items()}
        found.append(Entrant(name + f" ({seen[name]})" * (seen[name] > 1), program, flags))
    return found


@dataclass(frozen=True)
class Quietly:
    """One line for each session is enough."""

    observer: Observer
    name: str

    def note(self, text: str) -> None:
        self.observer.doing(f"{self.name}: {text}")

    doing = note

    def attach(self, record: Record) -> None:
        history = record.history
        record.listeners.append(lambda _: self.note(f"{history.search_runs} runs, {len(history.kept)} kept"))


async def run_arms(
    workspace: Workspace, arms: list[Entrant], runs: int, repeats: int, observer: Observer
) -> dict[str, list[History]]:
    """The same command finds the sessions that are done, and resumes the one that is not."""
    task = load(workspace.root / PROGRAM).settings.task
    documents = [_checked(workspace, arm) for arm in arms]
    tree = working_tree(workspace, task)
    code = [files_in(workspace, tree, pathspec) for pathspec in (workspace.frozen(task), workspace.editable(task))]
    key = hashlib.sha256(ascii([code, documents, [arm.flags for arm in arms], runs]).encode()).hexdigest()[:8]
    folder = workspace.state / "compare" / key
    sessions: dict[str, list[History]] = {arm.name: [] for arm in arms}
    observer.note(f"{wording.count(len(arms) * repeats, 'session')} of {runs} runs, in {os.path.relpath(folder)}.")
    for repeat, (number, arm) in itertools.product(range(1, repeats + 1), enumerate(arms, 1)):
        top, done = (folder / place / f"arm-{number}-repeat-{repeat}" for place in ("open", "done"))
        if not done.exists():
            copy = Workspace(top / workspace.prefix)
            if not copy.journals():
                needs = replica.untracked_needs(workspace, task)
                copy = replica.replicate(top, str(workspace.prefix), tree, replica.pack(workspace.git, tree), needs)
                keys, prose = documents[number - 1]
                hidden = [*task.hidden, str(workspace.state / "sessions"), str(done.parent)]
                (copy.root / PROGRAM).write_text(writer.program_text(keys | {"hidden": hidden}, prose), "utf-8")
            if not copy.journals() or not copy.session().has_ended:
                watcher, match = Quietly(observer, f"{arm.name}, repeat {repeat}"), Match(repeat * SEEDS_APART, runs)
                await run_session(copy, arm.flags, None, False, watcher, match)
            done.parent.mkdir(exist_ok=True)
            top.rename(done)
        sessions[arm.name].append(history := Workspace(done / workspace.prefix).session())
        observer.note(f"{arm.name}, repeat {repeat}: a checked gain of {wording.amount(gain_of(history))}")
    return sessions


def _checked(workspace: Workspace, arm: Entrant) -> tuple[dict[str, Any], str]:
    """Its keys and prose. Every arm is tried now, so that the last cannot fail after hours."""
    own, path = load(workspace.root / PROGRAM).settings.task, arm.program or workspace.root / PROGRAM
    if not path.is_file():
        raise SetupError(f"There is no program at {path}. Name files such as program.md, or use --agent or --system.")
    program = load(path, arm.flags)
    task = program.settings.task
    if differing := [key for key in sorted(SCORE_KEYS) if getattr(task, key) != getattr(own, key)]:
        raise SetupError(f"{path} differs from {PROGRAM} in `{differing[0]}`, so their scores cannot be compared.")
    checks = Checks(workspace, program.settings.model_copy(update={"max_cost": None}), task)
    checks.git()
    checks.search(program)
    keys = {key: value for key, value in (read(path).keys or upstream.keys(path)).items() if key not in LIMITS}
    if checks.memory[:-1]:  # a replica is somewhere else
        keys["memory"] = [str(source.resolve()) for source in checks.memory[:-1]]
    return keys, program.prose
