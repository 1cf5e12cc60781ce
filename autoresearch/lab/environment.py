"""What the task's commands see of the machine: their variables, and the files within their reach."""

import os
import re
import sys
from pathlib import Path
from string import Template

from autoresearch.errors import SetupError
from autoresearch.history.values import Task
from autoresearch.process.places import CACHE_VARIABLE, cache_folder
from autoresearch.process.sandbox import landlock_version
from autoresearch.process.secrets import without_secrets

QUOTED_OR_INTERPRETER = re.compile(
    r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?P<bare>\$AUTORESEARCH_PYTHON\b|\$\{AUTORESEARCH_PYTHON\})"""
)


def task_environment(task: Task, root: Path) -> dict[str, str]:
    """For a command that runs in `root`, which is the checkout or a copy."""
    env = without_secrets(os.environ) | {
        "AUTORESEARCH_PYTHON": sys.executable,
        CACHE_VARIABLE: str(cache_folder()),
        "PYTHONUNBUFFERED": "1",
    }
    if (root / ".venv").is_dir():
        venv = (root / ".venv").resolve()
        env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv / 'bin'}:{env.get('PATH', os.defpath)}", "UV_NO_SYNC": "1"}
    for name, value in task.env.items():
        if value is not None or name in os.environ:
            env[name] = os.environ[name] if value is None else value
    # An editable install points at the checkout, and would silently score that instead of the copy.
    ahead = [str(folder) for folder in (root / "src", root) if folder.is_dir()]
    return env | {"PYTHONPATH": os.pathsep.join(filter(None, [*ahead, env.get("PYTHONPATH")]))}


def with_interpreter_quoted(command: str) -> str:
    """`$AUTORESEARCH_PYTHON train.py` has to work when that path has a space in it, as in "My Projects"."""
    return QUOTED_OR_INTERPRETER.sub(lambda match: f'"{match[0]}"' if match["bare"] else match[0], command)


def locate(patterns: list[str], root: Path) -> list[Path]:
    """Paths or globs from program.md, which may use `~` and variables, as absolute paths."""
    variables = {**os.environ, CACHE_VARIABLE: str(cache_folder())}
    paths: list[Path] = []
    for pattern in patterns:
        path = root / os.path.expanduser(Template(pattern).safe_substitute(variables))  # noqa: PTH111
        is_glob = any(character in pattern for character in "*?[")
        paths += Path(path.anchor).glob(str(path.relative_to(path.anchor))) if is_glob else [path]
    return paths


def locate_writable(patterns: list[str], root: Path) -> list[Path]:
    """Landlock can only grant what exists, so a missing folder is made."""
    paths = locate(patterns, root)
    for path in (path for path in paths if not path.exists()):
        if path.suffix:
            raise SetupError(f"`writable` names {path}, which does not exist. Create it, or name its folder.")
        path.mkdir(parents=True)
    return paths


def is_confined(task: Task) -> bool:
    if task.confine and not landlock_version():
        raise SetupError("`confine: true` needs Linux 5.13 or newer with Landlock. Set `confine: auto` to run without.")
    return task.confine is not False and bool(landlock_version())


def unprotected(task: Task) -> str | None:
    if is_confined(task):
        return None
    cause = "`confine` is false" if task.confine is False else "this system has no Landlock"
    return (
        f"Not confined, because {cause}: agents and runs can read and write all that you can, hidden paths and "
        "validation data included. Frozen files are still checked by hash around each run."
    )
