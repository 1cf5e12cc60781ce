"""Make a workspace: from a starter, or around a command of the user's own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoresearch.commands.bench import Bench
from autoresearch.errors import SetupError
from autoresearch.lab.job import Result
from autoresearch.lab.lab import Lab
from autoresearch.lab.setup import run_setup
from autoresearch.program import starters, upstream, writer
from autoresearch.program.program import from_flags, read
from autoresearch.program.settings import Settings
from autoresearch.record import untracked
from autoresearch.record.checkout import check_checkout, working_tree
from autoresearch.record.drafts import editable_names
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.text import decode_exactly, encode_like

MOST_TRIES = 12


def copy_starter(name: str, here: Path) -> Workspace:
    """Into this folder if it is empty, and otherwise into a new one under it."""
    files = starters.starter(name)
    workspace = Workspace(here if untracked.is_empty(here) and here != Path.home() else here / name)
    if workspace.root != here and workspace.root.exists() and not untracked.is_empty(workspace.root):
        raise SetupError(f"{workspace.root} exists, and `init` overwrites nothing. Use an empty folder.")
    workspace.root.mkdir(exist_ok=True)
    if not (workspace.root / ".gitignore").exists():
        files[".gitignore"] = b"__pycache__/\n.venv/\n"
    untracked.ensure_repository(workspace)
    starters.write_new(workspace.root, files)
    untracked.track(workspace, list(files))
    return workspace


def refuse_a_second_program(root: Path) -> None:
    if (root / PROGRAM).exists() and read(root / PROGRAM).keys is not None:
        raise SetupError(
            f"This folder has a {PROGRAM} already, and `init` overwrites nothing. Edit that, and test it with "
            "`autoresearch doctor`. For a second task, use another folder."
        )


@dataclass
class OwnTask:
    """A task around the user's own command, while `init` works out its keys."""

    workspace: Workspace
    keys: dict[str, Any]
    needed: list[str] = field(default_factory=list)  # untracked files that the command turned out to need
    first: Result | None = None

    @property
    def settings(self) -> Settings:
        return from_flags(self.keys)

    @property
    def tree(self) -> str:
        return working_tree(self.workspace, self.settings.task, self.needed)

    def check(self) -> None:
        task = self.settings.task
        check_checkout(self.workspace, task)
        # Nothing is linked yet: an ignored folder that a command names may be the one that it builds in.
        self._take_in(f"{task.run} {task.check or ''}", lambda name: untracked.is_source(self.workspace, name))

    async def try_out(self, doing: Callable[[str], None]) -> Result:
        """Run the command in a copy, and again for as long as it fails for want of an untracked path."""
        await run_setup(self.workspace, self.settings.task, doing, doing)
        for _ in range(MOST_TRIES):
            doing(f"Trying the command in a scratch copy: {self.settings.run}")
            attempt = await Bench(self.workspace, self.settings.task, self.tree, doing).attempt()
            self.first = attempt
            if not attempt.has_crashed or not self._take_in(attempt.tail, lambda name: True):
                break
        return attempt

    def _take_in(self, text: str, is_wanted: Callable[[str], bool]) -> bool:
        """Code has to be tracked: through a link, it would import the checkout's files and not the copy's."""
        before = (len(self.needed), len(self.keys.get("link", [])))
        for name in filter(is_wanted, untracked.missed(self.workspace, self.settings.task, text)):
            if untracked.is_source(self.workspace, name):
                self.needed += [path for path in untracked.sources(self.workspace, name) if path not in self.needed]
            else:
                self.keys["link"] = [*self.keys.get("link", []), name]
        return before != (len(self.needed), len(self.keys.get("link", [])))

    def decide(self, choices: Mapping[str, str]) -> None:
        self.keys |= choices
        task = self.settings.task
        self.keys["direction"] = task.direction
        if self.first:
            self.first = Lab(task).rescore(self.first)
        if self._is_timing:
            self.keys["overlap"] = False
        if (log := upstream.log_name(self.workspace.root, task.metric)) != task.results:
            self.keys["results"] = log

    def write(self) -> list[str]:
        """Returns what the user should be told. A program.md that has only prose keeps all of it."""
        workspace = self.workspace
        task = self.settings.task
        path = workspace.root / PROGRAM
        keys = {key: self.keys[key] for key in Settings.model_fields if key in self.keys}
        saved = b""
        if path.exists():
            notes = [f"Put the front matter above your text in {PROGRAM}."]
            saved = path.read_bytes()
            prose = decode_exactly(saved)
        else:
            notes = [f"Wrote {PROGRAM}. Its prose steers the agent, so add your goal and your ideas."]
            files = editable_names(workspace.git, workspace, task)
            numbers = self.first.output.numbers if self.first else {}
            prose = writer.own_prose(task, self._is_timing, files, numbers)
        partial = workspace.state / PROGRAM
        partial.write_bytes(encode_like(writer.program_text(keys, prose), saved))
        partial.replace(path)
        notes += filter(None, [untracked.track(workspace, self.needed)])
        if "results" in keys:
            notes.append(f"results.tsv has other columns, so it is left alone, and the log is {task.results}.")
        if task.link:
            notes.append(f"Runs read these through `link`: {', '.join(task.link)}.")
        if unseen := [
            name for name in untracked.unseen(workspace, task) if not untracked.NOT_SOURCE.search(f"{name}/")
        ]:
            notes.append(f"Runs do not see what is untracked, unless `link` names it: {', '.join(unseen[:8])}.")
        return notes

    @property
    def _is_timing(self) -> bool:
        return writer.is_timing(self.settings.metric, self.first.output.unit if self.first else "")
