"""Maintain the session's branch, with one commit for each keep. Every step can be repeated, as a resume does."""

from dataclasses import dataclass

from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History, branch_name
from autoresearch.history.values import Task
from autoresearch.record import checkout, uncommitted
from autoresearch.record.drafts import collisions, rebase
from autoresearch.record.git import Entry, GitError
from autoresearch.record.workspace import Workspace
from autoresearch.text import decode


@dataclass(frozen=True)
class Branch:
    """A session's branch, and the refs beside it."""

    workspace: Workspace
    tag: str

    @property
    def name(self) -> str:
        return branch_name(self.tag)

    @property
    def head(self) -> str | None:
        return self.workspace.git.resolve(f"refs/heads/{self.name}")

    @property
    def is_checked_out(self) -> bool:
        return checkout.current_branch(self.workspace.git) == self.name

    def ref(self, name: str | int) -> str:
        return f"refs/autoresearch/{self.tag}/{name}"

    def pin(self, name: str | int, commit: str) -> None:
        """Point one of the session's refs at a commit.

        Any commit that it pointed at before gets another ref, since a journal may have forgotten that commit.
        """
        git = self.workspace.git
        ref = self.ref(name)
        if git.attempt("update-ref", ref, commit, "") is None:
            if (earlier := git.resolve(ref)) and earlier != commit:
                git("update-ref", self.ref(f"replaced/{earlier}"), earlier)
            git("update-ref", ref, commit)

    def is_ahead_of(self, history: History) -> bool:
        """Return whether the refs are further ahead of the journal than a kill can explain.

        A kill leaves them at most one experiment ahead, and never a keep.
        """
        names = self.workspace.git("for-each-ref", "--format=%(refname:lstrip=3)", self.ref("")).split()
        known = {f"kept/{experiment.number}" for experiment in history.judged if experiment.is_kept}
        has_a_later_keep = any(name.startswith("kept/") and name not in known for name in names)
        return has_a_later_keep or str(len(history.experiments) + 1) in names

    def first_commit(self, tree: str) -> str:
        """Return the session's first commit: HEAD, or a child of it if `tree` holds uncommitted edits of the user's."""
        git = self.workspace.git
        origin = git("rev-parse", "HEAD")
        if tree == git("rev-parse", "HEAD^{tree}"):
            return origin
        return git.commit(tree, origin, f"{uncommitted.SUBJECT}\n")

    def begin(self, start: str) -> None:
        git = self.workspace.git
        self.pin(0, start)
        checkout.follow_index(git, "HEAD", start)
        git("update-ref", f"refs/heads/{self.name}", start)
        git("symbolic-ref", "-m", f"checkout: moving to {self.name}", "HEAD", f"refs/heads/{self.name}")

    def land(self, winner: Experiment, history: History) -> tuple[str, list[str]]:
        """Put a keep on the branch. Return its commit there, and the files in which the user's own change stays."""
        git = self.workspace.git
        self._check_not_in_use()
        head = self.head or self._last_landed(history).branch_commit or history.baseline.commit
        commit = git.resolve(self.ref(f"kept/{winner.number}"))
        if not commit or not git.is_ancestor(commit, head):
            commit = self._commit_onto(head, winner, history)
            self.pin(f"kept/{winner.number}", commit)
            self._move(commit)
        editable = self.workspace.editable(history.task)
        theirs = {new.path for _, new in git.differences(winner.commit, commit, editable)}
        if self.is_checked_out:
            checkout.follow_index(git, f"{commit}^", commit)
            wish = winner.wish
            if wish and wish.tree and not wish.undoes and git.has(wish.tree) and not theirs:
                checkout.follow_files(git, wish.tree, commit, editable)  # their edit is in the commit now
            theirs.update(checkout.follow_files(git, f"{commit}^", commit))
        return commit, sorted(theirs)

    def withdraw(self, history: History) -> list[str]:
        """Revert all of the session's keeps in one commit. Return the files in which they could not be reverted."""
        git = self.workspace.git
        self._check_not_in_use()
        head = self.head
        applied = self._last_applied(history).commit
        if not head:
            return []
        if paths := collisions(git, applied, history.baseline.commit, head):
            return paths
        tree = rebase(git, applied, history.baseline.commit, head)
        before = head
        if git.differences(head, tree):
            message = f"Go back to the baseline of session {self.tag}\n\nThe closing check went against its best, "
            head = git.commit(tree, head, f"{message}which stays at {self.ref(history.best.number)}.\n")
            self._move(head)
        else:  # a kill came between the commit and the files
            before = f"{head}^"
        if not self.is_checked_out:
            return []
        checkout.follow_index(git, before, head)
        return checkout.follow_files(git, before, head, self.workspace.editable(history.task))

    def _commit_onto(self, head: str, winner: Experiment, history: History) -> str:
        """Commit a keep on `head`, merged with the user's commits. If the two conflict, none of the keep is applied."""
        git = self.workspace.git
        base = self._last_applied(history).commit
        message = _message(winner, history)
        paths = collisions(git, base, winner.commit, head)
        if paths:
            where = f"Its code is {self.ref(winner.number)}."
            message += f"\nNot applied, because you changed the same lines of {', '.join(paths)}. {where}\n"
            return git.commit(f"{head}^{{tree}}", head, message)
        return git.commit(rebase(git, base, winner.commit, head), head, message)

    def _last_landed(self, history: History) -> Experiment:
        return next((kept for kept in reversed(history.kept) if kept.branch_commit), history.baseline)

    def _last_applied(self, history: History) -> Experiment:
        """Return the latest keep whose changes reached the branch, or else the baseline.

        The next keep brings along those since, so that the branch never has a keep without what it builds on.
        """
        for kept in reversed(history.kept):
            if kept.branch_commit and not (kept.left_alone and self.was_not_applied(kept.branch_commit)):
                return kept
        return history.baseline

    def was_not_applied(self, commit: str) -> bool:
        """Return whether a keep's commit on the branch is empty, as it is after a conflict with the user's commit."""
        git = self.workspace.git
        return git.has(commit) and not git.differences(f"{commit}^", commit)

    def _check_not_in_use(self) -> None:
        """Raise if the user is rebasing the branch or writing a commit message, since moving it would fail that."""
        folder = self.workspace.git_folder
        for rebased in folder.glob("rebase-*/head-name"):
            if decode(rebased.read_bytes()).strip() == f"refs/heads/{self.name}":
                raise GitError(f"{self.name} is being rebased. Finish that, or run `git rebase --abort`.")
        if (folder / "index.lock").exists() and self.is_checked_out:
            self.workspace.git("update-index", "--force-write-index")  # waits for the lock, and names it if it stays

    def commit_log(self, task: Task) -> None:
        """Commit results.tsv, if git tracks it."""
        git = self.workspace.git
        head = self.head
        pathspec = self.workspace.pathspec([task.results])
        if not head or not pathspec or not self.is_checked_out:
            return
        files = checkout.file_entries(git, git.paths("ls-files", "--", *pathspec))
        tree = git.tree_with(head, [Entry(path, "100644", blob) for path, blob in files.items()])
        if git.differences(head, tree):
            commit = git.commit(tree, head, f"Record the results of session {self.tag}\n")
            checkout.follow_index(git, head, commit)
            self._move(commit)

    def _move(self, commit: str) -> None:
        """Move the branch to a commit, but only from that commit's parent, in case the user has committed meanwhile."""
        expected = f"{commit}^" if self.head else ""
        self.workspace.git("update-ref", "-m", "autoresearch", f"refs/heads/{self.name}", commit, expected)


def _message(winner: Experiment, history: History) -> str:
    assert winner.verdict and winner.score is not None and winner.proposal
    result = f"{history.task.metric} {wording.score(winner.score)}: {winner.verdict.reason}"
    hypothesis = winner.proposal.hypothesis and f"Hypothesis: {winner.proposal.hypothesis}"
    paragraphs = [winner.description, result, hypothesis, f"Experiment {winner.number} of session {history.tag}."]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
