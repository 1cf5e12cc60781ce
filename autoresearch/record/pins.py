"""Protect the commits of a user's request from `git gc` with refs, and find commits that a session has lost."""

from collections.abc import Iterator
from contextlib import contextmanager

from autoresearch.history.fold import History
from autoresearch.history.values import UserRequest
from autoresearch.record.git import Git


@contextmanager
def pinned(git: Git, wish: UserRequest) -> Iterator[None]:
    """Hold a ref to a request's edit while it is on its way to a runner, which may still be setting up."""
    ref = f"refs/autoresearch-asking/{wish.id}"
    pin_wish(git, wish, ref)
    try:
        yield
    finally:
        git("update-ref", "-d", ref)


def pin_wish(git: Git, wish: UserRequest, ref: str) -> None:
    if wish.base and wish.tree and git.has(wish.base) and git.has(wish.tree):
        base = git.commit(wish.base, None, "What the edit was made on\n")
        git("update-ref", ref, git.commit(wish.tree, base, f"{wish.text or 'An edit to try'}\n"))


def missing_commits(git: Git, history: History) -> dict[str, str]:
    """Return the commits that a resume needs but git has lost, keyed by a description of each.

    They are lost only if someone has deleted their refs.
    """
    needed = {f"#{e.number}": e.commit for e in [history.baseline, *history.kept, *history.unjudged.values()]}
    needed |= {f"the proposal of turn {turn}": proposal.draft for turn, proposal in history.waiting.items()}
    gone = git.lacks(needed.values())
    return {name: commit for name, commit in needed.items() if commit in gone}
