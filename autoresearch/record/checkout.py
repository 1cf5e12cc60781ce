"""Inspect and update the user's checkout, always leaving alone whatever the user has changed."""

import os
from collections.abc import Sequence

from autoresearch.errors import SetupError
from autoresearch.history.values import Task
from autoresearch.process.places import replacing
from autoresearch.record.drafts import editable_files, list_editable, size_limit
from autoresearch.record.git import SUBMODULE, Entry, Git
from autoresearch.record.workspace import Workspace

UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
}


def current_branch(git: Git) -> str | None:
    return (git.attempt("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/") or None


def check_checkout(workspace: Workspace, task: Task) -> None:
    git = workspace.git
    if not git.resolve("HEAD"):
        raise SetupError('This repository has no commit yet. Make one with: git add . && git commit -m "Start"')
    for marker, work in UNFINISHED.items():
        if (workspace.git_folder / marker).exists():
            raise SetupError(f"A {work} is in progress. Finish it, or run `git {work} --abort`.")
    if git.paths("ls-files", "--unmerged"):
        raise SetupError("Some files have conflicts. Resolve them and `git add` them; `git status` lists them.")
    for pattern in task.edit:
        _check_editable(workspace, task.model_copy(update={"edit": [pattern]}))
    paths = editable_files(git, workspace, task)
    if not paths:
        raise SetupError(f"`edit` names no file that the agent may change: {', '.join(task.edit)}.")
    for path in paths:
        if (file := workspace.top / path).is_file() and file.stat().st_size > size_limit(path):
            raise SetupError(
                f"{path} has {file.stat().st_size / 2**20:.1f} MB, and an editable file of its kind may have "
                f"{size_limit(path) // 2**20} MB. Narrow `edit`, or move its data to a file that is not edited."
            )


def submodules(git: Git) -> list[str]:
    return [line.partition("\t")[2] for line in git.paths("ls-files", "--stage") if line.startswith(SUBMODULE)]


def _check_editable(workspace: Workspace, task: Task) -> None:
    """Raise if git would not see edits to the task's single `edit` entry.

    It may name a file that does not exist yet.
    """
    git = workspace.git
    path = workspace.prefix / task.edit[0]
    for submodule in filter(path.is_relative_to, submodules(git)):
        raise SetupError(
            f"{task.edit[0]} is in the submodule {submodule}, which runs can only read. "
            "To edit it, put program.md inside the submodule."
        )
    if editable_files(git, workspace, task):
        return
    ignored = list_editable(git, workspace, task, "--others")
    name = ignored[0] if ignored else str(path)
    rule = git.attempt("check-ignore", "--verbose", "--", name) or ""
    source = rule.partition("\t")[0]
    if source and ":!" not in source:
        raise SetupError(
            f"git ignores {name} ({source}), so an edit to it could not be kept. Track it with `git add -f`."
        )


def file_entries(git: Git, paths: Sequence[str]) -> dict[str, str]:
    """Return, by path, the blob that each working file would be stored as. A missing file has no entry."""
    with git.own_index() as own:
        # Whether git converts a file's line ends depends on those of its staged version.
        own("update-index", "-z", "--index-info", stdin=git.raw("ls-files", "--stage", "-z"))
        own.add(paths)
        staged = _staged(own)
    return {path: staged[path] for path in paths if path in staged}


def follow_index(git: Git, old: str, new: str) -> None:
    """After HEAD moves from `old` to `new`, bring the index along, except where the user has staged something."""
    staged = _staged(git)
    git.stage([after for before, after in git.differences(old, new) if staged.get(before.path) == _blob(before)])


def follow_files(git: Git, old: str, new: str, pathspec: Sequence[str] = ()) -> list[str]:
    """Change the working files from `old` to `new`. Return those left alone because the user has changed them."""
    pairs = git.differences(old, new, pathspec)
    present = file_entries(git, [after.path for _, after in pairs])
    untouched = [after for before, after in pairs if present.get(before.path) == _blob(before)]
    for entry in untouched:
        if entry.exists:
            _write(git, new, entry)
        else:
            (git.cwd / entry.path).unlink()
    return [after.path for _, after in pairs if after not in untouched and present.get(after.path) != _blob(after)]


def _write(git: Git, commit: str, entry: Entry) -> None:
    """Write a working file by a rename, so that a kill leaves the old file or the new one, never half of either."""
    path = git.cwd / entry.path
    with replacing(path) as partial:
        if entry.mode == "120000":
            partial.symlink_to(os.fsdecode(git.read(entry)))
            return
        partial.write_bytes(git.raw("cat-file", "--filters", f"{commit}:{entry.path}"))
        mode = (path if path.is_file() else partial).stat().st_mode & 0o666
        if entry.mode == "100755":
            mode |= (mode & 0o444) >> 2  # whoever may read it may run it
        partial.chmod(mode)


def _staged(git: Git) -> dict[str, str]:
    lines = (line.partition("\t") for line in git.paths("ls-files", "--stage"))
    return {path: details.split()[1] for details, _, path in lines}


def _blob(entry: Entry) -> str | None:
    return entry.blob if entry.exists else None
