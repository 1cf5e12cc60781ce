"""Write a session down: first to the journal, then to whatever is derived from it."""

import time
from collections.abc import Callable
from typing import BinaryIO

from autoresearch.history import events
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Now, Proposal, Task, Verdict
from autoresearch.record import artifacts
from autoresearch.record.branch import Branch
from autoresearch.record.drafts import carry, rebase
from autoresearch.record.edits import Edits
from autoresearch.record.pins import pin_wish
from autoresearch.record.results import SHORT, Results
from autoresearch.record.workspace import STATE, Workspace

CHECK_SEEDS = 1000  # set aside for each session's closing checks


class Record:
    """A session's history, with the journal, branch and log that hold it."""

    def __init__(self, workspace: Workspace, history: History) -> None:
        self.workspace = workspace
        self.history = history
        self.git = workspace.git
        self.journal = workspace.journal(history.tag)
        self.branch = Branch(workspace, history.tag)
        self.results = Results(workspace.root / history.task.results)
        self.edits = Edits(self.git, history.baseline.commit)
        self.listeners: list[Callable[[events.Event], None]] = []
        self.is_watched = False
        self._clock_zero = time.monotonic() - history.elapsed
        self._held: BinaryIO | None = None  # the journal, while this process writes it
        self._losses: list[str] = []  # notes about lost files that the user has not seen yet

    @classmethod
    def begin(cls, workspace: Workspace, tag: str, task: Task, tree: str, seed_offset: int = 0) -> "Record":
        branch = Branch(workspace, tag)
        commit = branch.first_commit(tree)
        earlier_rows = Results(workspace.root / task.results).count([commit[:SHORT]])[commit[:SHORT]]
        earlier = [journal.began for journal in workspace.journals() if journal.began]
        # Sessions are ordered by this, and the clock may have been set back.
        at = max([time.time(), *(began.at + 0.001 for began in earlier)])
        free_seeds = [began.first_check_seed + CHECK_SEEDS for began in earlier if began.tag != tag]
        began = events.Began(
            at=at,
            tag=tag,
            task=task,
            commit=commit,
            seed_offset=seed_offset,
            first_check_seed=max(free_seeds, default=events.FIRST_CHECK_SEED),
            earlier_rows=earlier_rows,
        )
        workspace.journal(tag).begin(began)
        branch.begin(commit)
        return cls(workspace, History(began))

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._clock_zero

    @property
    def now(self) -> Now:
        return Now(self.elapsed, time.time())

    def add(self, event: events.Event) -> None:
        event = event.model_copy(update={"at": round(time.time(), 4), "elapsed": round(self.elapsed, 4)})
        if isinstance(event, events.Asked):
            pin_wish(self.git, event.wish, self.branch.ref(f"asked/{event.wish.id}"))
        self._recover_the_journal()
        self.journal.append(event)
        self._apply(event)

    def _recover_the_journal(self) -> None:
        """Restore the journal from its open file if it was deleted, as by `git clean -x` or `git stash --all`."""
        if self._held and not self.journal.path.exists():
            self.workspace.restore_state()
            self._held.seek(0)
            self.journal.restore(self._held)
            self._held.close()
            self._held = None
            self._losses.append(
                f"{STATE}/ was deleted, perhaps by `git clean -x`. This session's journal is restored, and it goes on. "
                "Its prompts, logs and artifacts so far are gone, and so are earlier sessions' journals."
            )
        if not self._held:
            self._held = self.journal.path.open("rb")

    def follow(self, event: events.Event) -> None:
        """Take in an event that another process wrote."""
        self._clock_zero = time.monotonic() - event.elapsed - (time.time() - event.at)
        self._apply(event)

    def _apply(self, event: events.Event) -> None:
        self.history.apply(event)
        for listener in self.listeners:
            listener(event)

    @property
    def next_turn(self) -> int:
        return len(self.history.turns) + 1

    def save_draft(self, turn: int, tree: str, parent: Experiment, description: str) -> str:
        commit = self.git.commit(tree, parent.commit, f"{description}\n\nTurn {turn} of session {self.history.tag}.\n")
        self.branch.pin(f"drafts/{turn}", commit)
        return commit

    def rebase_draft(self, proposal: Proposal, parent: Experiment) -> str:
        """Return a proposal's tree on another parent. It may wait for a whole run, so it gets a ref too.

        If the runner took the edit from elsewhere and it no longer fits, the tree is the parent's, so the edit is
        dropped.
        """
        base = self.history.experiments[proposal.assignment.parent]
        merge = carry if proposal.assignment.operator in ("patch", "stack", "retry") else rebase
        tree = merge(self.git, base.commit, proposal.draft, parent.commit) or f"{parent.commit}^{{tree}}"
        commit = self.git.commit(tree, parent.commit, f"{proposal.description}\n")
        self.git("update-ref", self.branch.ref(f"drafts/{proposal.turn}-on-{parent.number}"), commit)
        return tree

    def open(self, proposal: Proposal, parent: Experiment, tree: str, shape: str, refusal: Verdict | None) -> None:
        """Give a proposal its number and its commit."""
        number = len(self.history.experiments)
        paragraphs = [proposal.description, proposal.hypothesis, f"Experiment {number} of session {self.history.tag}."]
        commit = self.git.commit(tree, parent.commit, "\n\n".join(filter(None, paragraphs)) + "\n")
        self.branch.pin(number, commit)
        self.add(
            events.Opened(
                number=number, turn=proposal.turn, parent=parent.number, commit=commit, shape=shape, refusal=refusal
            )
        )

    def close(self, experiment: Experiment, verdict: Verdict) -> None:
        self.add(events.Judged(number=experiment.number, verdict=verdict))

    def publish(self, add: Callable[[events.Event], None] | None = None) -> list[str]:
        """Bring the branch, the checkout and results.tsv up to date with the journal, and return notes for the user.

        When this is called off the event loop, it needs an `add` that passes events back to the loop.
        """
        notes = []
        while self._losses:
            notes.append(self._losses.pop(0))
        missing = self.results.missing(self.history)
        is_foreign = bool(missing) and self.results.is_foreign(self.history.task.metric)
        if is_foreign:
            notes.append(f"{self.results.path.name} is some other table now. Its rows will follow once you move that.")
        for experiment in missing:
            if experiment.is_kept and not experiment.branch_commit:
                notes += self._land(experiment, add or self.add)
            if not is_foreign:
                self.results.append(experiment, self.history)
        artifacts.prune(self.journal, self.history)
        return notes

    def _land(self, winner: Experiment, add: Callable[[events.Event], None]) -> list[str]:
        commit, left_alone = self.branch.land(winner, self.history)
        add(events.Landed(number=winner.number, commit=commit, left_alone=left_alone))
        where = f"The best is commit {winner.commit[:SHORT]}, {self.branch.ref(winner.number)}."
        if not self.branch.is_checked_out:
            return [f"You are on another branch, so your files are left alone. {where}"]
        if not left_alone:
            return []
        changed = f"You changed {', '.join(left_alone)}"
        if self.branch.was_not_applied(commit):
            return [f"{changed} on the lines that #{winner.number} changes, and your version stays. {where}"]
        if self.git.differences(winner.commit, commit, self.workspace.editable(self.history.task)):
            return [f"{changed}, so the branch has your change beside #{winner.number}, unmeasured. {where}"]
        return [f"{changed}, and your version stays. {where}"]

    def end(self, reason: str, withdraws_the_best: bool = False) -> None:
        for unfinished in [e for e in self.history.unjudged.values() if e.proposal]:
            self.close(unfinished, Verdict(status="discard", reason="the session ended before its verdict"))
        self.publish()
        if withdraws_the_best:
            self.add(events.Withdrawn(number=self.history.best.number, left_alone=self.branch.withdraw(self.history)))
        self.branch.commit_log(self.history.task)
        self.add(events.Stopped(reason=reason, final=True))
