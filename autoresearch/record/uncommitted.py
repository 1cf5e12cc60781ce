"""Handle the user's uncommitted work. A session starts from it, and nothing carries it off this machine unasked."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from autoresearch.history.values import Task
from autoresearch.process.key_files import adds_a_key, is_named_like_keys
from autoresearch.record.drafts import collisions, editable_files, rebase
from autoresearch.record.git import Git
from autoresearch.record.workspace import STATE, Workspace
from autoresearch.text import decode

SUBJECT = "Record the uncommitted edits that the session starts from"
PUBLISHED = ["--remotes", "--branches=[m]ain", "--branches=[m]aster"]  # without a glob, git would look for main/*
SEARCHED_BYTES = 2**20  # of a file, for keys


@dataclass(frozen=True)
class WorkingFiles:
    """The files as the user sees them: the tracked ones as they are now, and the untracked ones that `edit` names."""

    tree: str
    withheld: list[str]  # these seem to hold keys, so the tree has them as they were committed, or not at all

    @classmethod
    def of(cls, workspace: Workspace, task: Task, also: Sequence[str] = ()) -> "WorkingFiles":
        with _copy_of_the_index(workspace) as git:
            git("add", "--update")
            git.add([*editable_files(git, workspace, task), *also])
            tree = git("write-tree")
        git = workspace.git
        changes = git.differences("HEAD", tree)
        if not changes:
            return cls(tree, [])
        logs = [old for old, _ in git.differences("HEAD", tree, workspace.pathspec([task.results, STATE]))]
        keys = [
            old
            for old, new in changes
            if new.is_file and old not in logs
            if workspace.is_a_key_file(task, new.path) or has_a_new_key(workspace, new.path, git.read(old))
        ]
        return cls(git.tree_with(tree, logs + keys) if logs or keys else tree, [entry.path for entry in keys])

    @property
    def remark(self) -> str | None:
        if not self.withheld:
            return None
        return (
            f"Left out, because they seem to hold keys: your uncommitted {', '.join(self.withheld)}. "
            "A run gets a key through `env` or `readable` in program.md. If there is none in there, commit the file."
        )


def working_tree(workspace: Workspace, task: Task, also: Sequence[str] = ()) -> str:
    return WorkingFiles.of(workspace, task, also).tree


def edited_with_keys(workspace: Workspace) -> set[str]:
    """Return the tracked or staged files whose uncommitted version seems to hold a key."""
    head = workspace.git.resolve("HEAD") or workspace.git.empty_tree
    with _copy_of_the_index(workspace) as git:
        changed = git.paths("diff", "--name-only", "--no-renames", "--ignore-submodules", head)
    suspects = [path for path in changed if has_a_new_key(workspace, path)]  # which takes no call of git
    committed = {path: workspace.git.read_if_present(f"{head}:{path}") for path in suspects}
    with_keys = {path for path in suspects if has_a_new_key(workspace, path, committed[path])}
    return with_keys | set(filter(is_named_like_keys, changed))


@contextmanager
def _copy_of_the_index(workspace: Workspace) -> Iterator[Git]:
    with workspace.git.own_index() as git:
        index = workspace.git_folder / "index"
        if index.exists():
            shutil.copy2(index, git.env["GIT_INDEX_FILE"])
        _notice_ignored_edits(git)
        yield git


def _notice_ignored_edits(git: Git) -> None:
    """Clear the `skip-worktree` and `assume-unchanged` flags, which hide edits from git that the user's runs see."""
    marked = [line[2:] for line in git.paths("ls-files", "-v") if line[0] == "S" or line[0].islower()]
    if present := [path for path in marked if os.path.lexists(git.cwd / path)]:
        for flag in ("--no-skip-worktree", "--no-assume-unchanged"):
            git("update-index", flag, "-z", "--stdin", stdin=os.fsencode("\0".join([*present, ""])))


def has_a_new_key(workspace: Workspace, path: str, committed: bytes = b"") -> bool:
    file = workspace.top / path
    if not file.is_file() or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as content:
        return adds_a_key(decode(committed[:SEARCHED_BYTES]), decode(content.read(SEARCHED_BYTES)))


def records(git: Git, commit: str, published: Sequence[str]) -> list[str]:
    """Return the unpublished commits up to `commit` that record uncommitted work, oldest first.

    `published` are arguments for `git rev-list` that name the published commits.
    """
    search = ["--reverse", "--first-parent", f"--grep=^{SUBJECT}$"]
    return git("rev-list", *search, commit, "--not", *published, "--").split()


def files_of(git: Git, commits: Sequence[str]) -> list[str]:
    return sorted({new.path for commit in commits for _, new in git.differences(f"{commit}^", commit)})


@dataclass(frozen=True)
class CommittedBase:
    """A session's baseline without the uncommitted work that it, or an earlier session under it, began with."""

    commit: str
    left_out: list[str]

    @classmethod
    def under(cls, git: Git, baseline: str) -> "CommittedBase":
        """Remake the baseline's commits without the uncommitted work. A commit that depends on it is left out too."""
        recorded = records(git, baseline, PUBLISHED)
        if not recorded:
            return cls(baseline, [])
        head = git("rev-parse", f"{recorded[0]}^")
        for commit in git("rev-list", "--reverse", "--first-parent", f"{head}..{baseline}").split():
            if commit not in recorded and not collisions(git, f"{commit}^", commit, head):
                head = git.recommit(commit, rebase(git, f"{commit}^", commit, head), head)
        return cls(head, [new.path for _, new in git.differences(head, baseline)])
