"""This module finds the keeps that the best lacks: one may lose to a parallel keep, or to a later session."""

from contextlib import suppress

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.record.drafts import has_change
from autoresearch.record.git import Git, GitError
from autoresearch.record.workspace import Workspace

Keep = tuple[str, int]  # a session's tag, and a number in it


def built_on(history: History) -> set[int]:
    """Return the numbers of the best's ancestors, and of what was combined into them."""
    found: set[int] = set()
    pending = [history.best.number]
    while pending:
        experiment = history.experiments[pending.pop()]
        if experiment.number in found:
            continue
        found.add(experiment.number)
        assignment = experiment.assignment
        if experiment.parent is not None:
            pending.append(experiment.parent)
        if assignment.operator == "combine":
            pending += assignment.others
    return found


def holds_its_change(git: Git, tree: str, history: History, experiment: Experiment) -> bool:
    with suppress(GitError, OSError):
        return has_change(git, tree, history.experiments[experiment.parent or 0].commit, experiment.commit)
    return False


def displaced_keeps(workspace: Workspace, histories: list[History]) -> set[Keep]:
    """Find the keeps whose change the last session's best lacks, leaving aside what was taken back."""
    git = workspace.git
    best = histories[-1].best.commit
    undone = {keep for history in histories for keep in history.taken_back}
    displaced = set()
    is_unbroken = True  # each session since this one began with the very best of the one before
    for position, history in reversed(list(enumerate(histories))):
        if history.withdrawn:
            is_unbroken &= history is histories[-1]
            continue
        line = built_on(history)
        ablations = [keep.assignment for keep in history.kept if keep.assignment.operator == "ablate"]
        ablated = {number for assignment in ablations for number in assignment.others}
        with suppress(GitError, OSError):  # without the commits, as in a copied folder, nothing can be said
            is_continued = True
            if history is not histories[-1]:
                start = histories[position + 1].baseline.commit
                is_unbroken &= not git.differences(history.best.commit, start, workspace.editable(history.task))
                is_continued = is_unbroken or _is_merged(git, history, histories[-1].baseline.commit)
            for kept in history.kept:
                if (history.tag, kept.number) in undone or (kept.proposal and kept.proposal.takes_back):
                    continue
                before = history.experiments[kept.parent or 0].commit
                if is_continued and kept.number in line:  # it is there, unless a later edit has reverted it
                    may_be_gone = not is_unbroken or kept.number in ablated
                    is_held = not (may_be_gone and has_change(git, best, kept.commit, before))
                else:
                    is_held = has_change(git, best, before, kept.commit)
                if not is_held:
                    displaced.add((history.tag, kept.number))
    return displaced


def _is_merged(git: Git, history: History, commit: str) -> bool:
    """Tell whether the commit holds the session's work, even if that was squashed or amended."""
    landed = history.best.branch_commit
    if landed and git.is_ancestor(landed, commit):
        return True
    return has_change(git, commit, history.baseline.commit, history.best.commit)
