"""When a build may go on from an earlier one, and which files it then has to see as new."""

import re
from pathlib import PurePosixPath

from autoresearch.record.git import Git

C_FAMILY = (".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".S")
COMPILED = (*C_FAMILY, ".rs")


def files_to_touch(git: Git, built: str, wanted: str) -> list[str] | None:
    """None if the edit needs a clean build: a new flag or a deleted file is more than a Makefile usually notices."""
    changes = git.differences(built, wanted)
    if not changes or not all(
        old.is_file and old.mode == new.mode and new.path.endswith(COMPILED) for old, new in changes
    ):
        return None
    paths = {new.path for _, new in changes}
    latest = {path for path in paths if path.endswith(C_FAMILY)}
    while latest:  # many Makefiles do not know what includes what
        latest = set(_includers(git, wanted, latest)) - paths
        paths |= latest
    return sorted(paths)


def _includers(git: Git, tree: str, paths: set[str]) -> list[str]:
    names = "|".join(re.sub(r"[^\w-]", ".", PurePosixPath(path).name) for path in paths)
    pathspec = [f"*{suffix}" for suffix in C_FAMILY]
    found = git.attempt("grep", "-lzE", "-e", f'["</]({names})[">]', tree, "--", *pathspec) or ""
    return [name.removeprefix(f"{tree}:") for name in found.split("\0")[:-1]]
