"""Find in a job's output the reads and writes that confinement denied, and the settings that would allow them."""

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from autoresearch.history.values import Task
from autoresearch.lab.confinement import is_confined
from autoresearch.lab.environment import locate_writable
from autoresearch.lab.privacy import Privacy
from autoresearch.process.error_text import DENIED
from autoresearch.process.key_files import is_named_like_keys
from autoresearch.process.places import cache_folder
from autoresearch.record.workspace import Workspace

SPEAKER = re.compile(r"^/[^:]+: (?=.+: )")  # as in `/bin/sh: 1: tool: Permission denied`
QUOTED = re.compile(r"""(?<!\w)['"`‘]([^'"`’\n]+)['"`’]""")  # noqa: RUF001
ABSOLUTE = re.compile(r"""(?<![\w.])/[^\s'"`’:,;)]+""")  # noqa: RUF001
WITH_SPACES = re.compile(r"(?<![\w.])/[^:\n]+(?=: )")  # as in `cat: /my data/file: Permission denied`
LINES_ABOVE = 3  # Cargo names the path that far above the cause
MOST_LINES = 50


@dataclass(frozen=True)
class Denial:
    """A path, and the entry under a key of program.md that would allow it."""

    path: Path
    key: Literal["readable", "writable"]
    entry: str


def denials_in(output: str, workspace: Workspace, task: Task) -> list[Denial]:
    if not DENIED.search(output) or not is_confined(workspace, task):
        return []
    writable = [path.resolve() for path in locate_writable(task.writable, workspace.root)]
    sandbox = Privacy(workspace, task).for_a_job(writable)
    found = []
    for path in _paths_named(output, workspace):
        if any(map(path.is_relative_to, [*writable, *workspace.private_paths, Path("/dev"), Path("/proc")])):
            continue
        if path.is_file() and not sandbox.can_read(path):
            if os.access(path, os.R_OK):  # the runner is not confined, so this tests only the file's permissions
                found.append(Denial(path, "readable", _entry(_to_read(path, workspace), workspace)))
        elif os.access(next(step for step in [path, *path.parents] if os.path.lexists(step)), os.W_OK):
            found.append(Denial(path, "writable", _entry(_to_write(path, workspace), workspace)))
    return found


def allowing(denials: list[Denial], task: Task) -> dict[str, list[str]]:
    """Return the values of `readable` and `writable` that would allow these paths, including their present entries."""
    keys: dict[str, list[str]] = {}
    for denial in denials:
        entries = keys.setdefault(denial.key, list(getattr(task, denial.key)))
        if denial.entry not in entries:
            entries.append(denial.entry)
    return keys


def _paths_named(output: str, workspace: Workspace) -> list[Path]:
    """Return the real paths that the output's permission errors name.

    A relative path can leave the copy only through a link, and the checkout has the same name, so it is resolved there.
    """
    lines = output.split("\n")
    paths = []
    for number in [number for number, line in enumerate(lines) if DENIED.search(line)][:MOST_LINES]:
        for line in reversed(lines[max(0, number - LINES_ABOVE) : number + 1]):
            line = line[:2000].replace("\0", "")
            line = SPEAKER.sub("", line)
            quoted = [name for name in QUOTED.findall(line) if name[0] == "/"]
            names = quoted or WITH_SPACES.findall(line) or [*QUOTED.findall(line), *ABSOLUTE.findall(line)]
            if names := [
                name for name in names if name[0] == "/" or os.path.lexists(workspace.root / name.split("/")[0])
            ]:
                paths.append(Path(os.path.realpath(workspace.root / names[-1])))
                break
    return [path for path in dict.fromkeys(paths) if max(map(len, map(os.fsencode, path.parts))) < 256]


def _to_read(path: Path, workspace: Workspace) -> Path:
    """Return the path to add to `readable`.

    In the checkout, that is the file's whole untracked folder, since the next file there would be denied too.
    """
    if path.is_relative_to(workspace.root) and not is_named_like_keys(path):
        for folder in reversed(path.relative_to(workspace.root).parents[:-1]):
            is_tracked = workspace.git("ls-files", "--", f":(literal){workspace.prefix / folder}")
            if not is_tracked and not folder.name.startswith("."):
                return workspace.root / folder
    return path


def _to_write(path: Path, workspace: Workspace) -> Path:
    """Return the path to add to `writable`. For a new file that is its folder, unless that holds too much else."""
    holds_too_much = any(place.is_relative_to(path.parent) for place in (Path.home(), workspace.root, cache_folder()))
    return path if path.exists() or holds_too_much else path.parent


def _entry(path: Path, workspace: Workspace) -> str:
    """Spell a path for program.md, in a form that also works on another machine where possible."""
    home = Path.home().resolve()
    if path.is_relative_to(workspace.root):
        text = str(path.relative_to(workspace.root))
    elif path.is_relative_to(home):
        text = str(Path("~", path.relative_to(home)))
    else:
        text = str(path)
    return glob.escape(text)
