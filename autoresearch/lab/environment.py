"""Build the environment variables of the task's commands, and resolve the paths that program.md names."""

import glob
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import Template

from autoresearch.errors import SetupError
from autoresearch.history.values import Task
from autoresearch.process.places import CACHE_VARIABLE, cache_folder
from autoresearch.process.secrets import without_secrets
from autoresearch.record.scratch import up_to_the_top
from autoresearch.text import decode

TAG_VARIABLE = "AUTORESEARCH_TAG"
EXPERIMENT_VARIABLE = "AUTORESEARCH_EXPERIMENT"
WORKSPACE_VARIABLE = "AUTORESEARCH_WORKSPACE"
TENSORBOARD_VARIABLE = "AUTORESEARCH_TENSORBOARD"  # under `env`: where the event files of a run go
HUB_FOLDERS = ("hub", "xet", "datasets", "modules", "assets")  # of Hugging Face's cache
QUOTED_OR_INTERPRETER = re.compile(
    r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?P<bare>\$AUTORESEARCH_PYTHON\b|\$\{AUTORESEARCH_PYTHON\})"""
)


def task_environment(task: Task, root: Path, own: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return the environment for a command that runs in `root`, which is the checkout or a copy.

    The values under `env` in program.md may refer to the job's `own` variables.
    """
    env = without_secrets(os.environ) | {
        **(own or {}),
        "AUTORESEARCH_PYTHON": sys.executable,
        CACHE_VARIABLE: str(cache_folder()),
        "PYTHONUNBUFFERED": "1",
    }
    folders = up_to_the_top(root)
    ahead = [path for folder in folders for path in (folder / "src", folder)]
    venv = find_venv(root)
    if venv:
        env |= {"VIRTUAL_ENV": str(venv.resolve()), "PATH": f"{venv.resolve() / 'bin'}:{env.get('PATH', os.defpath)}"}
        ahead += [path for path in _editable_installs(venv) if path.is_relative_to(folders[-1])]
        if not (folders[-1] / ".git").exists():  # in a copy, uv must not install it, and cannot write its cache
            env |= {"UV_NO_SYNC": "1", "UV_NO_CACHE": "1"}
    for name, value in task.env.items():
        if value is not None:
            env[name] = _expand(value, env)
        elif name in os.environ:
            env[name] = os.environ[name]
    # An editable install points at the checkout, and would silently score that instead of the copy.
    paths = [str(folder) for folder in dict.fromkeys(ahead) if folder.is_dir()]
    return env | {"PYTHONPATH": os.pathsep.join(filter(None, [*paths, env.get("PYTHONPATH")]))}


def find_venv(root: Path) -> Path | None:
    return next((folder / ".venv" for folder in up_to_the_top(root) if (folder / ".venv").is_dir()), None)


def _editable_installs(venv: Path) -> list[Path]:
    """Return the folders that the venv's .pth files name, translated from the checkout to the copy that links to it."""
    files = sorted(venv.glob("lib/python*/site-packages/*.pth"))
    lines = [line for file in files for line in decode(file.read_bytes()).splitlines() if line.startswith("/")]
    return [Path(os.path.normpath(venv.parent / os.path.relpath(line, venv.resolve().parent))) for line in lines]


def tensorboard_folder(task: Task, own: Mapping[str, str]) -> Path | None:
    template = task.env.get(TENSORBOARD_VARIABLE)
    return Path(own[WORKSPACE_VARIABLE], _expand(template, {**os.environ, **own})) if template else None


def _expand(text: str, variables: Mapping[str, str]) -> str:
    return os.path.expanduser(Template(text).safe_substitute(variables))  # noqa: PTH111


def with_interpreter_quoted(command: str) -> str:
    """Quote a bare `$AUTORESEARCH_PYTHON`, so that the command works when that path has a space in it."""
    return QUOTED_OR_INTERPRETER.sub(lambda match: f'"{match[0]}"' if match["bare"] else match[0], command)


def locate(patterns: list[str], root: Path) -> list[Path]:
    """Turn paths or globs from program.md, which may use `~` and variables, into absolute paths."""
    # An empty variable counts as unset: `$DATA` would otherwise name the whole workspace.
    variables = {name: value for name, value in os.environ.items() if value}
    variables[CACHE_VARIABLE] = str(cache_folder())
    paths: list[Path] = []
    for pattern in patterns:
        if pattern.startswith("$") and _expand(pattern, variables).startswith("$"):
            continue  # this machine does not set that variable
        path = root / _expand(pattern, variables)
        is_a_glob = any(character in pattern for character in "*?[")
        if not is_a_glob or os.path.lexists(path):
            paths.append(path)
        if is_a_glob:
            paths += _matches(pattern, root, variables)
    return paths


def _matches(pattern: str, root: Path, variables: Mapping[str, str]) -> Iterator[Path]:
    """Return the paths that match a glob. Wildcards in the folder's name or a variable's value are taken literally."""
    literal = {name: glob.escape(_expand(value, {})) for name, value in variables.items()}
    text = Template(re.sub("^~(?=/)", lambda _: glob.escape(str(Path.home())), pattern)).safe_substitute(literal)
    path = Path(glob.escape(str(root)), text)
    return Path(path.anchor).glob(str(path.relative_to(path.anchor)))


def as_patterns(paths: list[Path]) -> list[str]:
    """Return patterns that `locate` turns into exactly these paths."""
    return [glob.escape(str(path)) for path in paths]


def locate_writable(patterns: list[str], root: Path) -> list[Path]:
    """Locate the `writable` paths and create any missing folder, since Landlock can only grant what exists."""
    paths = locate(patterns, root)
    for path in paths:
        if path.exists():
            continue
        if path.suffix:
            raise SetupError(f"`writable` names {path}, which does not exist. Create it, or name its folder.")
        path.mkdir(parents=True)
    for hub in [path for path in paths if (path / "token").is_file()]:
        for name in HUB_FOLDERS:  # beside a private file, only what is there already can be read
            (hub / name).mkdir(exist_ok=True)
    return paths
