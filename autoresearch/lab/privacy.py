"""Decide what agents, their shell, gates and runs may read. What they can read, the model's provider can read too."""

import functools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autoresearch.history.values import Task
from autoresearch.lab import home
from autoresearch.lab.environment import locate, locate_writable
from autoresearch.process import per_command, toolchains
from autoresearch.process.key_files import is_named_like_keys
from autoresearch.process.places import cache_folder
from autoresearch.process.sandbox import Sandbox
from autoresearch.record.checkout import submodules
from autoresearch.record.scratch import linked_paths
from autoresearch.record.tracked import BYTECODE, TrackedFiles
from autoresearch.record.uncommitted import edited_with_keys
from autoresearch.record.workspace import STATE, Workspace


class Privacy:
    """The maker of one task's sandboxes, which knows the private paths and the exceptions inside them.

    It is quick enough to ask before each job.
    """

    def __init__(self, workspace: Workspace, task: Task) -> None:
        self._workspace = workspace
        self._task = task
        # An arm of `compare` lies inside the user's workspace.
        outer = [folder.parents[1] for folder in workspace.top.parents if folder.match(f"{STATE}/compare")]
        self._workspaces = [workspace, *map(Workspace, outer)]
        self._tracked = [_tracked_files(each) for each in self._workspaces]
        self._checkouts = _real(path for each in self._workspaces for path in each.worktrees)
        self._homes = home.homes()
        self._own = [path for each in self._workspaces for path in each.private_paths]
        modules = submodules(workspace.git)
        links = [workspace.top / path for path in linked_paths(workspace, task, modules)]
        environments = [
            path for link in links if link.name == ".venv" for path in toolchains.installation(link / "bin")
        ]
        self._granted = frozenset(self._toolchains() | _real([*links, *environments, cache_folder()]))
        self._keys = self._logins() | _real(home.key_files_in([workspace.top / path for path in modules]))
        self._keys_for_runs = [*filter(is_named_like_keys, links), *home.key_files_in(links)]
        self._readable = locate(task.readable, workspace.root)

    def for_a_job(self, writable: Sequence[Path]) -> Sandbox:
        """Return the sandbox for a job.

        It may read data that the task's variables name, such as AUTORESEARCH_CORPUS.
        """
        data = [Path(text) for name, text in os.environ.items() if name.startswith("AUTORESEARCH_") and text[:1] == "/"]
        return replace(self._sandbox(writable, self._own, self._readable), readable=data)

    def for_an_agent(
        self, writable: Sequence[Path], readable: Sequence[Path] = (), hidden: Sequence[Path] = ()
    ) -> Sandbox:
        """Return the sandbox for an agent or for its shell."""
        return self._sandbox(writable, [*self._own, *self._sealed, *self._keys_for_runs, *hidden], readable)

    @property
    def _sealed(self) -> list[Path]:
        """The paths that `hidden` names, their compiled forms, and the places where a run could leave copies."""
        task = self._task
        paths = [path for each in self._workspaces for path in locate(task.hidden, each.root)]
        paths += [compiled for path in paths if path.suffix == ".py" for compiled in _bytecode(path)]
        if seals_the_caches(task):
            paths += locate_writable(task.writable, self._workspace.root)
        return paths

    def _sandbox(self, writable: Sequence[Path], hidden: Sequence[Path], readable: Sequence[Path]) -> Sandbox:
        exports = _real(path for each in self._workspaces for path in each.exports)
        private = self._checkouts | self._keys | self._apart(exports | set(self._dot_files()))
        granted = self._granted.union(*(tracked.cover() for tracked in self._tracked))
        allowed = _real(readable)
        return Sandbox(
            writable,
            hidden,
            private=_outside(private, allowed),
            granted=_outside(granted | allowed, _real(hidden)),
        )

    def _logins(self) -> set[str]:
        """Return the logins that hiding the home's dot-files misses: those elsewhere, and those in granted folders."""
        # A Python that is installed in ~/.local opens that folder.
        beside_tools = [Path(folder, ".local", name) for folder in self._homes for name in ("share", "state")]
        moved = _real(home.named_by_variables()).union(*map(home.linked_from_dot_folders, self._homes))
        return _real([*home.keys_in_caches(), *filter(os.path.exists, beside_tools)]) | self._apart(moved)

    def _dot_files(self) -> Iterator[str]:
        for folder in self._homes:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name.startswith("."):
                        yield os.path.realpath(entry) if entry.is_symlink() else entry.path

    def _apart(self, paths: set[str]) -> set[str]:
        """Drop any folder that contains a home or the checkout, such as $SCRATCH, which a link or variable may name."""
        return paths - self._above_everything

    @functools.cached_property
    def _above_everything(self) -> set[str]:
        homes = list(map(Path, self._homes))
        return {str(folder) for path in [*homes, self._workspace.top] for folder in path.parents} | self._homes

    def _toolchains(self) -> set[str]:
        """Return the toolchain paths that may be read.

        A folder of the checkout that is on PATH may hold anything, so it is left out unless it is a whole environment.
        """
        commands = " ".join(filter(None, [self._task.run, self._task.build, self._task.check, self._task.holdout]))
        programs = locate(re.findall(r"(?<!\S)((?:~|\$HOME)?/[^\s*?\[]*/bin)/\w", commands), self._workspace.root)
        known = [path for folder in self._homes for path in toolchains.folders_in(Path(folder))]
        paths = [path for path in known if not home.holds_a_key(path)]
        paths += [*toolchains.named_by_variables(), *(part for p in programs for part in toolchains.installation(p))]
        real = _real(path for path in paths if os.path.exists(path))  # noqa: PTH110
        environments = {path for path in real if toolchains.is_an_environment(Path(path))}
        return set(_outside(real, self._checkouts - self._homes)) | (environments - self._checkouts)


def seals_the_caches(task: Task) -> bool:
    """Return whether the `writable` paths are hidden from agents.

    Builds and runs could copy hidden files there, unless a referee already keeps those from the edited code.
    """
    return bool(task.hidden and task.writable) and not task.has_referee


def without_logins(sandbox: Sandbox) -> dict[str, str]:
    """Return variables that make programs skip the settings files which the sandbox does not let them read."""
    variables = {}
    for name, usual in toolchains.INSTEAD_OF.items():
        paths = [Path(os.environ[name])] if os.environ.get(name) else usual()
        if any(os.path.exists(path) and not sandbox.can_read(path) for path in paths):  # noqa: PTH110
            variables[name] = os.devnull
    if "GIT_CONFIG_GLOBAL" in variables:  # or git would refuse to commit, as a project's tests may
        variables["EMAIL"] = "autoresearch@localhost"
    return variables


@per_command.cached
def _tracked_files(workspace: Workspace) -> TrackedFiles:
    return TrackedFiles(workspace.git, without=edited_with_keys(workspace))


def _bytecode(source: Path) -> list[Path]:
    places = [source.with_name(BYTECODE), source.with_suffix(".pyc")]
    if prefix := os.environ.get("PYTHONPYCACHEPREFIX"):
        places.append(Path(prefix))  # with what runs have compiled in their copies
    return [path for path in places if path.exists()]


def _real(paths: Iterable[Path]) -> set[str]:
    return {os.path.realpath(path) for path in paths}


def _outside(paths: Iterable[str], folders: set[str]) -> frozenset[str]:
    beginnings = tuple(f"{folder.rstrip('/')}/" for folder in folders)
    return frozenset(path for path in paths if not f"{path}/".startswith(beginnings))
