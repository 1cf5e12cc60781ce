"""Fits a system and a strategy to the workspace.

A preset goes without what the workspace lacks, and says so. A strategy of the user's that does not fit is an error.
"""

import difflib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from autoresearch.agents.backends.cli import CliAgent
from autoresearch.agents.pool import AgentPool
from autoresearch.agents.prompt import role_template
from autoresearch.edits.compare import NAME
from autoresearch.edits.constants import find_constants, to_tune
from autoresearch.edits.regions import split_regions
from autoresearch.errors import SetupError
from autoresearch.history.fold import History
from autoresearch.history.values import ToolName
from autoresearch.lab.environment import locate
from autoresearch.program.settings import Settings
from autoresearch.search.gate import matches
from autoresearch.search.strategy import Scope, Strategy
from autoresearch.search.system import Phase, Role, System
from autoresearch.text import decode

MOST_FILES = 200
MOST_CHARACTERS = 300_000
MOST_REFERENCES = 50
MOST_REFERENCE_BYTES = 1_000_000  # of one file
MOST_REFERENCE_CHARACTERS = 40_000  # of all together
SHORTEST_CURRICULUM = 60


@dataclass(frozen=True)
class EditableCode:
    """The text of the editable files, with the names and the marked regions in them."""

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
        regions = [name for text in texts.values() for name in split_regions(text) if name]
        return cls(texts, list(names), regions)

    def categories(self, strategy: Strategy, can_read: bool) -> list[str]:
        """Return the categories of edit that an agent can make here.

        The tuner can reach only those of the constants.
        """
        categories = strategy.categories_for(tuple(self.names))
        scope = strategy.scope or Scope(constants=["*"])
        if can_read:
            found = [*strategy.categories, *categories.among(self.names)]
        else:
            files = {path: find_constants(path, text) for path, text in self.texts.items()}
            names = [constant.name for _, constant in to_tune(files)]
            found = [categories.of_constant(name) for name in names if matches(name, scope.constants or ["*"])]
        return [name for name in dict.fromkeys(found) if not scope.categories or name in scope.categories]


def reference_files(root: Path, settings: Settings) -> list[Path]:
    hidden = locate(settings.hidden, root)
    found = sorted(locate(settings.system.references, root))
    return [path for path in found if path.is_file() and not any(map(path.is_relative_to, hidden))][:MOST_REFERENCES]


def read_references(root: Path, settings: Settings) -> str:
    texts = {}
    for path in reference_files(root, settings):
        text = decode(path.read_bytes()[:MOST_REFERENCE_BYTES])
        if "\0" not in text:
            texts[path] = text
    share = MOST_REFERENCE_CHARACTERS // max(1, len(texts))
    return "\n\n".join(f"{path.name}:\n{text[:share]}" for path, text in texts.items())


class Fit(NamedTuple):
    """A system without the parts that this workspace cannot support, and notes that tell the user so."""

    system: System
    notes: list[str]  # on what it has to do without


def fit_system(settings: Settings, root: Path, survey: EditableCode, pool: AgentPool, tools: list[ToolName]) -> Fit:
    system = settings.system
    strategy = system.strategy
    roles = system.roles
    lacks = _unmet_wants(settings, pool, tools)
    if strategy.scope and strategy.scope.regions and not survey.regions:
        lacks.append("marked region")
        strategy = strategy.model_copy(update={"scope": strategy.scope.model_copy(update={"regions": None})})
    for name, role in roles.items():
        role_template(name, role.prompt)  # a broken template fails here, before the night
    parts: list[System | Phase | Role] = [system, *system.phases, *roles.values()]
    has_temperature = any(part.temperature is not None for part in parts)
    if has_temperature and any(isinstance(member.agent, CliAgent) for member in pool.members):
        lacks.append("way to set the temperature of a coding agent's CLI")
    if not pool.can_read:
        if roles or system.directions:
            lacks.append("language model for its roles")
        roles = {}
        strategy = strategy.model_copy(update={"hypotheses": None})
    elif "references" in system.sources and not read_references(root, settings):
        lacks.append(f"reference file in {system.references[0]}")
    if "user" in system.sources and not sys.stdin.isatty():
        lacks.append("terminal for your comments")
    notes = [f"System {system.name}: there is no {lack} here, so it goes on without." for lack in lacks]
    given = [system.tools, *(phase.tools or [] for phase in system.phases), *(role.uses for role in roles.values())]
    if unused := [name for name in settings.tools or [] if not any(name in names for names in given)]:
        notes.append(f"System {system.name} gives nobody {', '.join(unused)}. `tools` under `system` changes that.")
    return Fit(system.model_copy(update={"roles": roles, "strategy": strategy}), notes)


def _unmet_wants(settings: Settings, pool: AgentPool, tools: list[ToolName]) -> list[str]:
    has = {
        "holdout": settings.holdout,
        "screen": settings.screen,
        "check": settings.check,
        "second agent": len(pool.members) > 1,
        "workers": (settings.workers or 1) > 1 or settings.ray,
    }
    wording = {"workers": "second worker", "web": "`web` under `tools`"}
    return [wording.get(want, want) for want in settings.system.wants if not has.get(want, want in tools)]


def check_strategy(strategy: Strategy, system: System, survey: EditableCode, pool: AgentPool) -> None:
    problem = next(_problems(strategy, system, survey, pool), None)
    if problem:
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
    if scope:
        yield from _unknown_names("constant", scope.constants or [], survey.names)
        yield from _unknown_names("region", scope.regions or [], survey.regions)
    if pool.members and not pool.can_read:
        reach = survey.categories(strategy, can_read=False)
        if strategy.hypotheses is not None:
            yield "the tuner cannot test `hypotheses`. Choose a language model with --agent, or drop them."
        if not reach:
            yield "the tuner has no constant within `scope`. Widen it, or choose a language model with --agent."
        if strategy.diversity and len(reach) < max(2, strategy.diversity.categories):
            yield f"the tuner can reach only {', '.join(reach)}, too few for `diversity`. Lower its `categories`."


def _unknown_names(kind: str, patterns: list[str], present: list[str]) -> Iterator[str]:
    for pattern in patterns:
        if not any(matches(name, [pattern]) for name in present):
            hint = "".join(f" Did you mean `{name}`?" for name in difflib.get_close_matches(pattern, present, 1))
            yield f"`scope` names the {kind} {pattern}, which no editable file has.{hint}"


def check_ceilings(strategy: Strategy, history: History) -> None:
    """Raise if `scope` caps a figure that the baseline does not print, since that would discard every run."""
    printed = next((run.figures for run in history.baseline.runs if not run.fault), None)
    if not strategy.scope or printed is None:
        return
    for name in strategy.scope.ceilings:
        if name not in printed:
            raise SetupError(
                f"`scope` caps {name}, which the run does not print. Drop the cap, or print it and `run --new`."
            )
