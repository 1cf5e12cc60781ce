"""The preflight: quick tests of the setup that `run` makes before the user leaves, and `doctor` reports one by one."""

import os
import shutil
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autoresearch.agents.agent import AbsentError
from autoresearch.agents.backends.choose import announce, choose
from autoresearch.agents.pool import AgentPool, AgentState
from autoresearch.agents.prompt import Prompter, read_files
from autoresearch.errors import SetupError
from autoresearch.history.fold import History
from autoresearch.history.values import RECORD, Task, ToolName
from autoresearch.lab.cluster import check_ray
from autoresearch.lab.devices import check_workers
from autoresearch.lab.referee import why_no_early_start
from autoresearch.process.places import cache_folder
from autoresearch.program import fitting
from autoresearch.program.known_outcomes import read_record
from autoresearch.program.patches import PatchFile, read_patches
from autoresearch.program.program import Program
from autoresearch.program.settings import Settings
from autoresearch.record.checkout import check_checkout
from autoresearch.record.drafts import editable_names
from autoresearch.record.results import Results
from autoresearch.record.workspace import Workspace
from autoresearch.report import lessons
from autoresearch.search.similar import Outcome
from autoresearch.search.strategy import Strategy
from autoresearch.tools.toolbox import choose_tools

LEAST_FREE_BYTES = 500 * 2**20


@dataclass(frozen=True)
class Preflight:
    """Tests the setup, and raises SetupError with the fix. What it finds on the way is cached for the session."""

    workspace: Workspace
    settings: Settings
    task: Task

    def git(self) -> str:
        check_checkout(self.workspace, self.task)
        if self.workspace.git.resolve("refs/heads/autoresearch"):
            raise SetupError("A branch named `autoresearch` blocks `autoresearch/TAG`. Rename it with `git branch -m`.")
        for name in self.task.link:
            if not (self.workspace.root / name).exists() and not self.task.setup:
                raise SetupError(f"`link` in program.md names {name}, which does not exist.")
        Results(self.workspace.root / self.task.results).check_header(self.task.metric)
        return f"the agent may edit {', '.join(self.files[:5])}{' and more' if len(self.files) > 5 else ''}"

    def disk(self) -> str:
        cache = cache_folder()
        if cache.is_relative_to(self.workspace.top):
            raise SetupError(
                f"The cache, {cache}, is inside the repository. Set AUTORESEARCH_CACHE to a folder outside."
            )
        try:
            cache.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"The cache cannot be made: {error}. Set AUTORESEARCH_CACHE to another folder.") from error
        free = {folder: shutil.disk_usage(folder).free for folder in (self.workspace.root, cache)}
        for folder, space in free.items():
            if space < LEAST_FREE_BYTES or not os.access(folder, os.W_OK):
                raise SetupError(f"{folder} is full or read-only. Free some space; AUTORESEARCH_CACHE moves the cache.")
        return f"{free[self.workspace.root] / 2**30:.0f} GB free here, and {free[cache] / 2**30:.0f} GB in {cache}"

    @cached_property
    def pool(self) -> AgentPool:
        """The session's agents. They are cached, because asking an agent whether it is ready can take seconds."""
        root = self.workspace.root
        labels = []
        members: list[AgentState] = []
        for options in self.settings.agent:
            try:
                agent = choose(options, root, self.files)
            except AbsentError:
                if options.name not in ("auto", "tuner") or len(self.settings.agent) > 1 or not self.patches:
                    raise
                return AgentPool([], names="none, so the session ends after the patches")
            if not agent.reads_files:
                read_files(root, self.files)
            if self.settings.max_cost is not None and not agent.knows_cost:
                prices = "" if options.command else "give its `prices` under `agent` in program.md, or "
                raise SetupError(
                    f"--max-cost cannot be enforced, because the cost of {agent.options.label} is unknown: "
                    f"{prices}drop the cap."
                )
            members.append(AgentState(agent, Prompter(root / options.prompt if options.prompt else None), len(members)))
            labels.append(announce(options, agent))
        choice = self.settings.system.choice
        if choice == "order" and any(options.weight for options in self.settings.agent):
            choice = "weight"
        separator = ", then " if choice == "order" else " and "
        return AgentPool(members, choice, separator.join(labels))

    @property
    def reviewers(self) -> AgentPool:
        """The agents that review each would-be keep.

        By default a user's own command is left out, since it may not expect such a call.
        """
        readers = self.pool.readers
        if self.settings.review is not None:
            return readers if self.settings.review else AgentPool([])
        if self.task.has_referee:
            return AgentPool([])
        return AgentPool([member for member in readers.members if not member.agent.options.command])

    @property
    def payers(self) -> list[str]:
        agents = [member.agent for member in self.pool.members]
        return [f"{agent.options.label} is paid for by {agent.payer}." for agent in agents if agent.payer]

    @cached_property
    def code(self) -> fitting.EditableCode:
        return fitting.EditableCode.of(self.workspace.root, self.files)

    @cached_property
    def fit(self) -> fitting.Fit:
        return fitting.fit_system(self.settings, self.workspace.root, self.code, self.pool, self.tools[0])

    def strategy(self, program: Program, code: fitting.EditableCode) -> Strategy:
        system = self.fit.system
        strategy = program.settings.strategy.over(system.strategy).with_hypotheses_of(program.prose)
        fitting.check_strategy(strategy, system, code, self.pool)
        return strategy

    @cached_property
    def memory(self) -> list[Path]:
        wanted = self.settings.memory
        return lessons.sources(self.workspace, self.settings.system.memory if wanted is None else wanted)

    @cached_property
    def patches(self) -> list[PatchFile]:
        folder = self.task.try_first
        return read_patches(self.workspace.git, self.workspace.root, folder) if folder else []

    @cached_property
    def known_outcomes(self) -> list[Outcome]:
        if not self.task.try_first:
            return []
        path = self.workspace.root / self.task.try_first / RECORD
        return read_record(path) if os.path.lexists(path) else []  # a broken link gets an error

    @cached_property
    def tools(self) -> tuple[list[ToolName], str]:
        """The tools that agents may use, and a note about them for the user."""
        if not self.pool.can_read:
            return [], ""
        return choose_tools(self.settings.tools, self.workspace, self.task)

    def search(self, program: Program) -> list[str]:
        """Test the settings of the search, and return the notes that the user should see."""
        if self.settings.ray:
            check_ray(self.settings.ray)
        else:
            check_workers(self.settings.workers or 1)
        self._refuse_an_editable_policy()
        self.memory, self.patches, self.known_outcomes  # noqa: B018 (a bad file fails here, before the baseline)
        notes = [*self.fit.notes, *fitting.advice(self.strategy(program, self.code), self.settings), self.tools[1]]
        if self.task.has_referee and (cause := why_no_early_start(self.task, self.files)):
            notes.append(f"The next run cannot start early, because {cause}. The device waits longer between runs.")
        if self.settings.review and not self.pool.can_read:
            notes.append("`review` needs a language model, so tonight's keeps are not reviewed.")
        return list(filter(None, notes))

    def _refuse_an_editable_policy(self) -> None:
        """Raise if a policy of the user's may have imported an editable file, since it runs unconfined."""
        modules = {type(policy).__module__ for policy in self.settings.system.policies}
        if all(module.startswith("autoresearch.") for module in modules):
            return
        editable = {os.path.realpath(self.workspace.root / name) for name in self.files}
        for module in list(sys.modules.values()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and os.path.realpath(file) in editable:
                raise SetupError(
                    f"Your policy runs unconfined, in a process that has imported {file}, which the agent may edit. "
                    "Move it out of `edit`, or do not import it."
                )

    @cached_property
    def files(self) -> list[str]:
        return editable_names(self.workspace.git, self.workspace, self.task)


def code_in(workspace: Workspace, history: History) -> fitting.EditableCode:
    """Return the editable files of the best experiment. They come from git, as the checkout may not have them yet."""
    entries = workspace.git.entries(history.best.commit, workspace.editable(history.task))
    files = {os.path.relpath(entry.path, workspace.prefix): entry for entry in entries if entry.is_file}
    return fitting.EditableCode.read(list(files), lambda name: workspace.git.read(files[name]))
