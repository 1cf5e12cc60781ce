"""The session's branch: one commit for each keep. Every step can be done again, so a resume just repeats it."""

from dataclasses import dataclass

from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History, branch_name
from autoresearch.history.values import Task
from autoresearch.record import checkout
from autoresearch.record.git import Entry
from autoresearch.record.workspace import Workspace


@dataclass(frozen=True)
class Branch:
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

    def first_commit(self, tree: str) -> str:
        """HEAD, or a child of it with what `tree` holds of the user's uncommitted edits."""
        git = self.workspace.git
        origin = git("rev-parse", "HEAD")
        if tree == git("rev-parse", "HEAD^{tree}"):
            return origin
        return git.commit(tree, origin, "Record the uncommitted edits that the session starts from\n")

    def begin(self, start: str) -> None:
        git = self.workspace.git
        git("update-ref", self.ref(0), start)
        checkout.follow_index(git, "HEAD", start)
        git("update-ref", f"refs/heads/{self.name}", start)
        git("symbolic-ref", "-m", f"checkout: moving to {self.name}", "HEAD", f"refs/heads/{self.name}")

    def land(self, winner: Experiment, previous: Experiment, history: History) -> tuple[str, list[str]]:
        """Returns the keep's commit, and the files in which the user's own change was left standing."""
        git, ref = self.workspace.git, self.ref(f"kept/{winner.number}")
        head = self.head or previous.branch_commit or previous.commit
        commit = git.resolve(ref)
        if not commit or not git.is_ancestor(commit, head):
            files = [new for _, new in git.differences(previous.commit, winner.commit)]
            commit = git.commit(git.tree_with(head, files), head, _message(winner, history))
            git("update-ref", ref, commit)
            self._move(commit)
        theirs = {new.path for _, new in git.differences(winner.commit, commit, self.workspace.editable(history.task))}
        if self.is_checked_out:
            checkout.follow_index(git, f"{commit}^", commit)
            if winner.wish and winner.wish.tree and not winner.wish.undoes:  # their edit is in the winner now
                checkout.follow_files(git, winner.wish.tree, winner.commit)
            theirs.update(checkout.follow_files(git, previous.commit, winner.commit))
        return commit, sorted(theirs)

    def commit_log(self, task: Task) -> None:
        """Record results.tsv, if git tracks it."""
        git, head, pathspec = self.workspace.git, self.head, self.workspace.pathspec([task.results])
        if not head or not pathspec or not self.is_checked_out:
            return
        files = checkout.file_entries(git, git.paths("ls-files", "--", *pathspec))
        tree = git.tree_with(head, [Entry(path, "100644", blob) for path, blob in files.items()])
        if git.differences(head, tree):
            commit = git.commit(tree, head, f"Record the results of session {self.tag}\n")
            checkout.follow_index(git, head, commit)
            self._move(commit)

    def _move(self, commit: str) -> None:
        """Only from the commit's parent, in case the user has committed meanwhile."""
        expected = f"{commit}^" if self.head else ""
        self.workspace.git("update-ref", "-m", "autoresearch", f"refs/heads/{self.name}", commit, expected)


def _message(winner: Experiment, history: History) -> str:
    assert winner.verdict and winner.verdict.score is not None and winner.proposal
    result = f"{history.task.metric} {wording.score(winner.verdict.score)}: {winner.verdict.reason}"
    hypothesis = winner.proposal.hypothesis and f"Hypothesis: {winner.proposal.hypothesis}"
    paragraphs = [winner.description, result, hypothesis, f"Experiment {winner.number} of session {history.tag}."]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
