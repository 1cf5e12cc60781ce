"""List the editable files, store an agent's edits as a git tree, and rebase such a tree onto another parent."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from autoresearch.edits.languages import LEXERS, suffix_of
from autoresearch.edits.merge import brings_the_same, collide, merge_lines
from autoresearch.history.values import Task
from autoresearch.process.secrets import MASK, adds_a_secret, secrets_in, unmask
from autoresearch.record.git import Git, Trees
from autoresearch.record.scratch import Copy
from autoresearch.record.workspace import Workspace
from autoresearch.text import decode_exactly, encode_like

LARGEST_FILE_BYTES = 50 * 2**20
LARGEST_SOURCE_BYTES = 5 * 2**20  # which has to be parsed


class UnstorableError(Exception):
    """An edit holds something that must not go into git."""


def remove_hidden(copy: Copy, workspace: Workspace, task: Task) -> None:
    if pathspec := workspace.pathspec(_with_bytecode(task.hidden)):
        for path in copy.git.paths("ls-files", "--", *pathspec):
            if not (copy.top / path).is_dir():
                (copy.top / path).unlink(missing_ok=True)


def _with_bytecode(hidden: list[str]) -> list[str]:
    """Add patterns for the bytecode of hidden Python files, since some projects commit it."""
    sources = [PurePosixPath(pattern) for pattern in hidden if pattern.endswith(".py")]
    return [
        *hidden,
        *(f"{path.parent}/{folder}{path.stem}.*pyc" for path in sources for folder in ("", "__pycache__/")),
    ]


def editable_files(git: Git, workspace: Workspace, task: Task) -> list[str]:
    """Return the editable files, tracked or new but not ignored, as paths from the top of the repository."""
    return list_editable(git, workspace, task, "--cached", "--others", "--exclude-standard")


def list_editable(git: Git, workspace: Workspace, task: Task, *options: str) -> list[str]:
    """Run `git ls-files` with these options on the paths that `edit` names.

    If all patterns share a folder, `ls-files` takes an exclusion shorter than that folder's name to exclude everything.
    The extra pattern `.git` matches no file, and leaves them no folder to share.
    """
    return git.paths("ls-files", *options, "--", ".git", *workspace.editable(task))


def editable_names(git: Git, workspace: Workspace, task: Task) -> list[str]:
    """Return the editable regular files as an agent sees them: from the folder of program.md, without key files."""
    paths = [git.cwd / path for path in editable_files(git, workspace, task) if not workspace.is_a_key_file(task, path)]
    return [str(p.relative_to(git.cwd / workspace.prefix)) for p in paths if p.is_file() and not p.is_symlink()]


def texts_with(git: Git, tree: str, words: list[str], pathspec: list[str]) -> dict[str, str]:
    """Return, by path, the text of each file that holds any of the words."""
    entries = [entry for entry in git.entries(tree, pathspec) if entry.is_file]
    texts = {entry.path: decode_exactly(git.read(entry)) for entry in entries}
    return {path: text for path, text in texts.items() if any(word in text for word in words)}


def tree_with_texts(git: Git, tree: str, texts: Mapping[str, str]) -> str:
    """Return the tree with these files' texts replaced. Each file keeps its mode and its encoding."""
    entries = []
    for entry in git.entries(tree, [f":(literal){path}" for path in texts]):
        data = encode_like(texts[entry.path], git.read(entry))
        entries.append(replace(entry, blob=git.store(data)))
    return git.tree_with(tree, entries)


def snapshot(copy: Copy, workspace: Workspace, task: Task) -> str:
    """Store the copy's edits and return their tree.

    It has the new files that `edit` names, and changes to tracked files even outside `edit`, for the scope gate to see.
    """
    changed = copy.git.paths(
        "ls-files", "--modified", "--", ".", *workspace.pathspec(_with_bytecode(task.hidden), "exclude,")
    )
    new = new_files(copy, workspace, task)
    for path in changed + new:
        _make_storable(copy, path)
    copy.git.add(changed + new)
    return copy.git("write-tree")


def new_files(copy: Copy, workspace: Workspace, task: Task) -> list[str]:
    """Return the untracked files in the copy that would be stored as part of the edit."""
    new = list_editable(copy.git, workspace, task, "--others", "--exclude-standard")
    if not new:
        return []
    # The checkout may have an untracked .gitignore, which the copy lacks.
    ignored = workspace.git.attempt("check-ignore", "--no-index", "--", *new[:1000]) or ""
    return [path for path in new if path not in ignored.split("\n")]


def restore_frozen(copy: Copy, workspace: Workspace, task: Task) -> list[str]:
    """Put back the tracked files outside `edit` that have changed, and return their paths."""
    pathspec = [".", *workspace.pathspec([*task.edit, *_with_bytecode(task.hidden)], "exclude,")]
    changed = copy.git.paths("ls-files", "--modified", "--", *pathspec)
    if changed:
        copy.git("checkout-index", "--force", "-z", "--stdin", stdin=os.fsencode("\0".join(changed)))
    return changed


def size_limit(path: str) -> int:
    return LARGEST_SOURCE_BYTES if suffix_of(path) in LEXERS else LARGEST_FILE_BYTES


def _make_storable(copy: Copy, path: str) -> None:
    """Put back the secrets that were masked when the agent was shown this file.

    Raise UnstorableError if the file is too large, gains a secret, or has a mask that cannot be resolved.
    """
    file = copy.top / path
    if file.is_symlink() or not file.is_file():
        return
    if file.stat().st_size > size_limit(path):
        raise UnstorableError(f"{path} is larger than {size_limit(path) // 2**20} MB")
    data = file.read_bytes()
    written = decode_exactly(data)
    if MASK not in written and not secrets_in(written):
        return
    old = decode_exactly(copy.git.read_if_present(f":{path}"))
    text = unmask(written, old)
    if adds_a_secret(old, text):
        raise UnstorableError(f"{path} holds a secret from the environment")
    if text.count(MASK) > old.count(MASK):
        raise UnstorableError(f"{path} holds {MASK}, which only stands for a secret. Leave such lines as they are")
    if text != written:
        file.write_bytes(encode_like(text, data))


def rebase(git: Trees, base: str, draft: str, onto: str) -> str:
    """Return the tree of `onto`, with the changes that `draft` made since `base`."""
    moved = {new.path: new for _, new in git.differences(base, onto)}
    entries = []
    for old, new in git.differences(base, draft):
        best = moved.get(new.path)
        if best and all(entry.is_file for entry in (old, best, new)):
            merged = merge_lines(git.read(old), git.read(best), git.read(new))
            mode = best.mode if new.mode == old.mode else new.mode
            new = replace(new, mode=mode, blob=git.store(merged))
        entries.append(new)
    return git.tree_with(onto, entries)


def collisions(git: Trees, base: str, one: str, other: str) -> list[str]:
    """Return the files in which `rebase` would lose a change that `one` or `other` has made since `base`."""
    moved = {new.path: new for _, new in git.differences(base, other)}
    paths = []
    for old, new in git.differences(base, one):
        theirs = moved.get(new.path, new)
        if theirs == new:
            continue
        are_files = all(entry.is_file for entry in (old, new, theirs))
        if not are_files or collide(git.read(old), git.read(new), git.read(theirs)):
            paths.append(new.path)
    return paths


def carry(git: Git, base: str, edit: str, onto: str) -> str | None:
    """Rebase an edit that nobody will look at again.

    Return None if it would undo another change, make its own change twice, or change nothing.
    """
    if collisions(git, base, edit, onto):
        return None
    moved = {new.path: new for _, new in git.differences(base, onto)}
    for old, new in git.differences(base, edit):
        if new.path in moved and brings_the_same(git.read(old), git.read(new), git.read(moved[new.path])):
            return None
    tree = rebase(git, base, edit, onto)
    return tree if git.differences(onto, tree) else None


def has_change(git: Git, tree: str, before: str, after: str) -> bool:
    """Return whether `tree` already holds the change from `before` to `after`. This writes nothing."""
    moved = {new.path: new for _, new in git.differences(before, tree)}
    for old, new in git.differences(before, after):
        present = git.read(moved.get(new.path, old))
        if merge_lines(git.read(old), present, git.read(new)) != present:
            return False
    return True
