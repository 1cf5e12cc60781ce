"""Fit a system and a strategy to the workspace. A preset gives way and says so; the user's strategy does not."""

import difflib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from autoresearch.agents.pool import AgentPool
from autoresearch.agents.prompt import role_template
from autoresearch.edits.constants import find_constants
from autoresearch.edits.regions import split_regions
from autoresearch.errors import SetupError
from autoresearch.history.fold import History
from autoresearch.lab.environment import locate
from autoresearch.program.settings import Settings
from autoresearch.record.edits import NAME
from autoresearch.search.categories import Categories
from autoresearch.search.gate import matches
from autoresearch.search.strategy import Scope, Strategy
from autoresearch.search.system import System
from autoresearch.text import decode

MOST_FILES, MOST_CHARACTERS, MOST_REFERENCE_CHARACTERS = 200, 300_000, 40_000
SHORTEST_CURRICULUM = 60


@dataclass(frozen=True)
class EditableCode:
    """What the editable files hold."""

    texts: dict[str, str]
    names: list[str]
    regions: list[str]

    @classmethod
    def of(cls, root: Path, files: list[str]) -> "EditableCode":
        return cls.read(files, lambda name: (root / name).read_bytes())

    @classmethod
    def read(cls, files: list[str], read: Callable[[str], bytes]) -> "EditableCode":
        texts = {name: decode(read(name))[:MOST_CHARACTERS] for name in files[:MOST_FILES]}
        names = dict.fromkeys(name for text in texts.values() for name in NAME.findall(text))
        return cls(texts, list(names), [name for text in texts.values() for name in split_regions(text) if name])

    def categories(self, strategy: Strategy, can_read: bool) -> list[str]:
        """Those in which an agent can work. The tuner has only the constants."""
        categories, scope = Categories(strategy.categories), strategy.scope or Scope(constants=["*"])
        if can_read:
            found = [*strategy.categories, *categories.among(self.names)]
        else:
            constants = [constant for path, text in self.texts.items() for constant in find_constants(path, text)]
            names = [constant.name for constant in [c for c in constants if c.is_marked] or constants]
            found = [categories.of_constant(name) for name in names if matches(name, scope.constants or ["*"])]
        return [name for name in dict.fromkeys(found) if name in (scope.categories or [name])]


def reference_files(root: Path, settings: Settings) -> list[Path]:
    hidden, found = locate(settings.hidden, root), sorted(locate(settings.system.references, root))
    return [path for path in found if path.is_file() and not any(map(path.is_relative_to, hidden))][:50]


def read_references(root: Path, settings: Settings) -> str:
    paths = reference_files(root, settings)
    texts = {path: data for path in paths if b"\0" not in (data := path.read_bytes()[: 10**6])}
    share = MOST_REFERENCE_CHARACTERS // max(1, len(texts))
    return "\n\n".join(f"{path.name}:\n{data.decode(errors='replace')[:share]}" for path, data in texts.items())


class Fit(NamedTuple):
    system: System
    notes: list[str]  # on what it has to do without


def fit_system(settings: Settings, root: Path, survey: EditableCode, pool: AgentPool) -> Fit:
    system, strategy = settings.system, settings.system.strategy
    has = {
        "holdout": settings.holdout,
        "screen": settings.screen,
        "check": settings.check,
        "second agent": len(pool.members) > 1,
        "workers": (settings.workers or 1) > 1 or settings.ray,
    }
    lacks = [want if want != "workers" else "second worker" for want in system.wants if not has[want]]
    update: dict[str, Any] = {}
    if strategy.scope and strategy.scope.regions and not survey.regions:
        lacks.append("marked region")
        strategy = strategy.model_copy(update={"scope": strategy.scope.model_copy(update={"regions": None})})
    for name, role in system.roles.items():
        role_template(name, role.prompt)
    sources = {name for role in [None, *system.roles.values()] for name in system.read_by(role)}
    if not pool.can_read:
        lacks += ["language model for its roles"] * bool(system.roles or system.directions)
        update["roles"], strategy = {}, strategy.model_copy(update={"hypotheses": None})
    elif "references" in sources and not read_references(root, settings):
        lacks.append(f"reference file in {system.references[0]}")
    if "user" in sources and not sys.stdin.isatty():
        lacks.append("terminal for your comments")
    notes = [f"System {system.name}: there is no {lack} here, so it goes on without." for lack in lacks]
    return Fit(system.model_copy(update=update | {"strategy": strategy}), notes)


def check_strategy(strategy: Strategy, system: System, survey: EditableCode, pool: AgentPool) -> None:
    if problem := next(_problems(strategy, system, survey, pool), None):
        raise SetupError(f"`strategy` in program.md: {problem}")


def advice(strategy: Strategy, settings: Settings) -> list[str]:
    if strategy.curriculum and (settings.max_experiments or SHORTEST_CURRICULUM) < SHORTEST_CURRICULUM:
        return [f"A curriculum suits {SHORTEST_CURRICULUM} experiments or more; these phases will be short."]
    return []


def _problems(strategy: Strategy, system: System, survey: EditableCode, pool: AgentPool) -> Iterator[str]:
    if strategy.curriculum and system.phases:
        yield f"the system {system.name} has phases of its own, so it cannot follow a `curriculum`. Drop one of them."
    scope = strategy.scope
    if scope and scope.regions and not survey.regions:
        yield "`scope` names regions, and none is marked. Use `# autoresearch: begin NAME` and `# autoresearch: end`."
    for kind, patterns, present in (
        [("constant", scope.constants, survey.names), ("region", scope.regions, survey.regions)] if scope else []
    ):
        for pattern in patterns or []:
            if not any(matches(name, [pattern]) for name in present):
                hint = "".join(f" Did you mean `{name}`?" for name in difflib.get_close_matches(pattern, present, 1))
                yield f"`scope` names the {kind} {pattern}, which no editable file has.{hint}"
    if pool.members and not pool.can_read:
        reach = survey.categories(strategy, can_read=False)
        if strategy.hypotheses is not None:
            yield "the tuner cannot test `hypotheses`. Choose a language model with --agent, or drop them."
        if not reach:
            yield "the tuner has no constant within `scope`. Widen it, or choose a language model with --agent."
        if strategy.diversity and len(reach) < max(2, strategy.diversity.categories):
            yield f"the tuner can reach only {', '.join(reach)}, too few for `diversity`. Lower its `categories`."


def check_ceilings(strategy: Strategy, history: History) -> None:
    """A cap on what the task never prints would discard every run."""
    printed = next((run.figures for run in history.baseline.runs if not run.fault), None)
    for name in strategy.scope.ceilings.keys() - printed.keys() if strategy.scope and printed is not None else ():
        raise SetupError(
            f"`scope` caps {name}, which the run does not print. Drop the cap, or print it and `run --new`."
        )
