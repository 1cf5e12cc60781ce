"""Split a session's keeps into groups that can each be applied to the baseline without the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.record.drafts import collisions, rebase
from autoresearch.record.git import Trees


@dataclass(frozen=True, eq=False)
class Group:
    """A set of keeps that can only be applied together."""

    keeps: list[Experiment]  # oldest first
    tree: str  # the baseline, with these alone
    paths: set[str]  # the files that the group changes


def by_their_lines(git: Trees, history: History) -> list[Group]:
    """Group the keeps, merging each with every earlier group whose lines it changes.

    A group whose changes cancel out is dropped.
    """
    base = history.baseline.commit
    groups: list[Group] = []
    for before, keep in pairwise([history.baseline, *history.kept]):
        paths = {new.path for _, new in git.differences(before.commit, keep.commit)}
        needed = [group for group in groups if group.paths & paths and _overlap(git, base, group, before, keep)]
        earlier = joined(git, history, needed)
        group = _group(git, base, [*earlier.keeps, keep], rebase(git, before.commit, keep.commit, earlier.tree))
        groups = [other for other in [*groups, group] if other not in needed and other.paths]
    return sorted(groups, key=lambda group: group.keeps[0].number)


def _overlap(git: Trees, base: str, group: Group, before: Experiment, keep: Experiment) -> bool:
    """Return whether the keep changed lines that the group changed, even if only back to what they were."""
    without = rebase(git, group.tree, base, before.commit)
    if collisions(git, before.commit, keep.commit, without):
        return True
    put_back = rebase(git, without, before.commit, rebase(git, before.commit, keep.commit, without))
    return bool(git.differences(put_back, keep.commit))


def steps(git: Trees, history: History, group: Group, keeps: Sequence[Experiment]) -> list[str]:
    """Return the group's tree as it is after each of these keeps, which belong to it."""
    trees = [history.baseline.commit]
    for keep in keeps[:-1]:
        assert keep.rival
        trees.append(rebase(git, keep.rival.commit, keep.commit, trees[-1]))
    return [*trees[1:], group.tree]


def joined(git: Trees, history: History, groups: Sequence[Group]) -> Group:
    base = history.baseline.commit
    tree = base
    for group in groups:
        tree = rebase(git, base, group.tree, tree)
    return _group(git, base, sorted((keep for group in groups for keep in group.keeps), key=history.kept.index), tree)


def _group(git: Trees, base: str, keeps: list[Experiment], tree: str) -> Group:
    return Group(keeps, tree, {new.path for _, new in git.differences(base, tree)})
