"""The gates that need no process: scope and syntax."""

import json
import tomllib
import warnings
from collections.abc import Callable
from pathlib import PurePath

import yaml

from autoresearch.history.values import Task, Verdict
from autoresearch.history.wording import one_line
from autoresearch.record.workspace import Workspace

PARSERS: dict[str, Callable[[bytes], object]] = {
    ".py": lambda source: compile(source, "", "exec", dont_inherit=True),
    ".json": json.loads,
    ".toml": lambda source: tomllib.loads(source.decode()),
    ".yaml": lambda source: list(yaml.compose_all(source)),
    ".yml": lambda source: list(yaml.compose_all(source)),
}


def refusal(gate: str, cause: str, tail: str = "") -> Verdict:
    return Verdict(status="discard", reason=f"refused by the {gate} gate: {cause}", gate=gate, tail=tail)


def inspect(workspace: Workspace, task: Task, parent: str, commit: str) -> Verdict | None:
    git = workspace.git
    allowed = git.differences(parent, commit, workspace.editable(task))
    if outside := [new.path for old, new in git.differences(parent, commit) if (old, new) not in allowed]:
        return refusal("scope", one_line(f"it changed {', '.join(outside)}, outside `edit`"))
    for old, new in allowed:
        if new.mode == "120000":
            return refusal("scope", one_line(f"it made {new.path} a symbolic link"))
        error = new.exists and _syntax_error(new.path, git.read(new))
        # A file that did not parse before is in a dialect that we do not know, such as a newer Python's.
        if error and not (old.exists and _syntax_error(old.path, git.read(old))):
            return refusal("syntax", one_line(f"{new.path}: {error}"))
    return None


def _syntax_error(path: str, source: bytes) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            PARSERS.get(PurePath(path).suffix, bytes)(source)
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}"
    except (ValueError, RecursionError, MemoryError, yaml.YAMLError) as error:
        return str(error) or type(error).__name__
    return None
