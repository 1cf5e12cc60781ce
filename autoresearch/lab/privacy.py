"""What agents, their shell, gates and runs may read. Whatever they can read, the model's provider can read too."""

import functools
import os
import pwd
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autoresearch.history.values import Task
from autoresearch.lab.confinement import has_referee
from autoresearch.lab.environment import locate, locate_writable
from autoresearch.process import toolchains
from autoresearch.process.key_files import is_named_like_keys
from autoresearch.process.places import cache_folder
from autoresearch.process.sandbox import Sandbox
from autoresearch.process.secrets import is_secret
from autoresearch.record.checkout import submodules
from autoresearch.record.scratch import linked_paths
from autoresearch.record.tracked import BYTECODE, TrackedFiles
from autoresearch.record.uncommitted import edited_with_keys
from autoresearch.record.workspace import STATE, Workspace

# Each moves a dot-file or a dot-folder out of the home folder.
MOVED = re.compile(
    r"XDG_(CONFIG|DATA|STATE)_HOME|XDG_RUNTIME_DIR|CLAUDE_CONFIG_DIR|CODEX_HOME|GEMINI_CLI_HOME|KUBECONFIG|GNUPGHOME"
    r"|(DOCKER|CLOUDSDK)_CONFIG|(GH|KAGGLE|AZURE)_CONFIG_DIR|AWS_CONFIG_FILE|NETRC|PGPASSFILE|HISTFILE"
    r"|GIT_CONFIG_GLOBAL|NPM_CONFIG_USERCONFIG|PIP_CONFIG_FILE"
)
MOST_ENTRIES = 500  # a folder with more holds data, and hiding one of them would take a rule for each of the others


class Privacy:
    """The private places around one task, and what is granted inside them. It is quick to ask before each job."""

    def __init__(self, workspace: Workspace, task: Task) -> None:
        self._workspace = workspace
        self._task = task
        # An arm of `compare` lies inside the user's workspace.
        outer = [folder.parents[1] for folder in workspace.top.parents if folder.match(f"{STATE}/compare")]
        self._workspaces = [workspace, *map(Workspace, outer)]
        self._tracked = [_tracked_files(each) for each in self._workspaces]
        self._checkouts = _real(path for each in self._workspaces for path in each.worktrees)
        self._homes = _homes()
        self._own = [path for each in self._workspaces for path in each.private_paths]
        tools = self._toolchains()
        # A Python that is installed in ~/.local opens that folder.
        beside_tools = [Path(home, ".local", name) for home in self._homes for name in ("share", "state")]
        self._keys = _real([*_keys_in_caches(), *filter(os.path.exists, beside_tools)]) | self._apart(
            _real(_named_by_variables())
        )
        links = [workspace.top / path for path in linked_paths(workspace, task, submodules(workspace.git))]
        environments = [
            path for link in links if link.name == ".venv" for path in toolchains.installation(link / "bin")
        ]
        self._granted = frozenset(tools | _real([*links, *environments, cache_folder()]))
        self._readable = locate(task.readable, workspace.root)

    def for_a_job(self, writable: Sequence[Path]) -> Sandbox:
        """The task's own variables may name its data, as AUTORESEARCH_CORPUS does."""
        data = [Path(text) for name, text in os.environ.items() if name.startswith("AUTORESEARCH_") and text[:1] == "/"]
        return replace(self._sandbox(writable, self._own, self._readable), readable=data)

    def for_an_agent(
        self, writable: Sequence[Path], readable: Sequence[Path] = (), hidden: Sequence[Path] = ()
    ) -> Sandbox:
        """Or for its shell."""
        return self._sandbox(writable, [*self._own, *self._sealed, *hidden], readable)

    @property
    def _sealed(self) -> list[Path]:
        """What `hidden` names, with its compiled forms, and the places where a run could leave copies of it."""
        task = self._task
        paths = [path for each in self._workspaces for path in locate(task.hidden, each.root)]
        paths += [compiled for path in paths if path.suffix == ".py" for compiled in _bytecode(path)]
        if seals_the_caches(self._workspace, task):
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

    def _dot_files(self) -> Iterator[str]:
        for home in self._homes:
            with suppress(OSError), os.scandir(home) as entries:
                for entry in entries:
                    if entry.name.startswith("."):
                        yield os.path.realpath(entry) if entry.is_symlink() else entry.path

    def _apart(self, paths: set[str]) -> set[str]:
        """Without any folder for everything, such as $SCRATCH, which a link or a variable may name."""
        return paths - self._above_everything

    @functools.cached_property
    def _above_everything(self) -> set[str]:
        homes = list(map(Path, self._homes))
        return {str(folder) for path in [*homes, self._workspace.top] for folder in path.parents} | self._homes

    def _toolchains(self) -> set[str]:
        """A folder of the checkout that is on PATH may hold anything, unless it is a whole environment."""
        commands = " ".join(filter(None, [self._task.run, self._task.build, self._task.check, self._task.holdout]))
        programs = locate(re.findall(r"(?<!\S)((?:~|\$HOME)?/[^\s*?\[]*/bin)/\w", commands), self._workspace.root)
        paths = [path for home in self._homes for path in toolchains.folders_in(Path(home))]
        paths += [*toolchains.named_by_variables(), *(part for p in programs for part in toolchains.installation(p))]
        real = _real(path for path in paths if os.path.exists(path))  # noqa: PTH110
        environments = {path for path in real if toolchains.is_an_environment(Path(path))}
        return set(_outside(real, self._checkouts)) | (environments - self._checkouts)


def seals_the_caches(workspace: Workspace, task: Task) -> bool:
    """Builds and runs can copy what is hidden into `writable`. A referee keeps it from the edited code by itself."""
    return bool(task.hidden and task.writable) and not has_referee(workspace.root)


def without_logins(sandbox: Sandbox) -> dict[str, str]:
    """Variables that lead programs past the settings which they may not read."""
    variables = {}
    for name, usual in toolchains.INSTEAD_OF.items():
        path = os.environ.get(name) or Path.home() / usual
        if name == "HF_TOKEN_PATH" and name not in os.environ and os.environ.get("HF_HOME"):
            path = Path(os.environ["HF_HOME"], "token")
        if os.path.exists(path) and not sandbox.can_read(Path(path)):  # noqa: PTH110
            variables[name] = os.devnull
    return variables


@functools.cache
def _tracked_files(workspace: Workspace) -> TrackedFiles:
    return TrackedFiles(workspace.git, without=edited_with_keys(workspace))


def _homes() -> set[str]:
    """Rented machines often move HOME, and ssh goes by the account's."""
    homes = [Path.home()]
    with suppress(KeyError):  # a container's user may have no account
        homes.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    return _real(homes)


def _keys_in_caches() -> Iterator[Path]:
    """Such as the login of Hugging Face."""
    caches = toolchains.caches()
    yield from (path for cache in caches for name in toolchains.NOT_OF_TOOLS if os.path.exists(path := cache / name))  # noqa: PTH110
    folders = [*caches, *(entry for cache in caches for entry in _entries(cache))]
    folders += [Path(os.environ[name]) for name in ("CARGO_HOME", "GEM_HOME") if os.environ.get(name)]
    for folder in folders:
        yield from (path for path in _entries(folder) if is_named_like_keys(path) and path.is_file())


def _entries(folder: Path) -> list[Path]:
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []
    return [folder / name for name in names] if len(names) <= MOST_ENTRIES else []


def _named_by_variables() -> Iterator[Path]:
    for name, value in os.environ.items():
        if value.startswith("/") and (MOVED.fullmatch(name) or (is_secret(name, value) and os.path.isfile(value))):  # noqa: PTH113
            yield from (Path(text) for text in value.split(os.pathsep) if text[:1] == "/" and text != os.devnull)


def _bytecode(source: Path) -> list[Path]:
    return [path for path in (source.with_name(BYTECODE), source.with_suffix(".pyc")) if path.exists()]


def _real(paths: Iterable[Path]) -> set[str]:
    return {os.path.realpath(path) for path in paths}


def _outside(paths: Iterable[str], folders: set[str]) -> frozenset[str]:
    beginnings = tuple(f"{folder.rstrip('/')}/" for folder in folders)
    return frozenset(path for path in paths if not f"{path}/".startswith(beginnings))
