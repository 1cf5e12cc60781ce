"""A tree becomes a proposal, unless it repeats one. Some need no agent: the user's edits, and two winners combined."""

from dataclasses import dataclass

from autoresearch.agents import digest
from autoresearch.agents.reply import Idea
from autoresearch.history import events
from autoresearch.history.turns import RUNNER, USER
from autoresearch.history.values import Assignment, Failure, Proposal, Usage, UserRequest
from autoresearch.process.secrets import redact
from autoresearch.record.changes import describe_changes
from autoresearch.record.drafts import rebase
from autoresearch.record.record import Record
from autoresearch.search.categories import Categories
from autoresearch.session.budget import Budget
from autoresearch.session.program_watcher import ProgramWatcher

NO_AGENT = "this session has no agent that can carry out an idea in words"
NO_MONEY = "the cost limit leaves no room for an agent to carry out an idea in words"


@dataclass(frozen=True)
class Proposals:
    record: Record
    steering: ProgramWatcher

    def make(
        self, turn: int, assignment: Assignment, tree: str, idea: Idea, wish: UserRequest | None
    ) -> Proposal | Failure:
        record, history = self.record, self.record.history
        parent, shape = history.experiments[assignment.parent], record.edits.shape(tree)
        if not record.git.differences(history.experiments[assignment.start].commit, tree):
            return Failure(kind="empty", message="it changed no file that `edit` names")
        if (earlier := history.repeated_by(shape, wish)) == assignment.start:
            return Failure(kind="empty", message="it changed nothing but comments or layout")
        if earlier is not None:
            return Failure(kind="empty", message=f"its edit repeats {digest.line(history.experiments[earlier])}")
        if not wish and any(shape == waiting.shape for waiting in history.waiting.values()):
            return Failure(kind="empty", message="its edit repeats a proposal that is waiting")
        changes = redact(describe_changes(record.git, parent.commit, tree))
        edit, kinds = record.edits.analyse(parent.commit, tree), Categories(self.steering.version.strategy.categories)
        return Proposal(
            turn=turn,
            assignment=assignment,
            draft=record.save_draft(turn, tree, parent, idea.description or changes),
            shape=shape,
            changes=changes,
            edit=edit.model_copy(update={"categories": kinds.of_edit(edit, idea.category, idea.description)}),
            description=idea.description or changes,
            hypothesis=idea.hypothesis or assignment.terms.hypothesis or "",
            wish=wish,
        )

    def of_the_user(self, wish: UserRequest) -> None:
        best = self.record.history.best
        git = self.record.git
        tree = None
        if wish.base and wish.tree and git.has(wish.tree):
            tree = rebase(git, wish.base, wish.tree, best.commit)
        self._take_turn(USER, Assignment(parent=best.number), tree, Idea(wish.text, wish.reason), wish)

    def combine(self, number: int, rival: int) -> None:
        """The one edit on top of the other's code."""
        history = self.record.history
        winner, other, best = history.experiments[number], history.experiments[rival], history.best
        onto = other if best is winner else best
        tree = rebase(self.record.git, history.experiments[winner.parent or 0].commit, winner.commit, onto.commit)
        update = {"parent": best.number, "operator": "combine", "others": [number, rival], "repairs": None}
        terms = winner.assignment.terms.of_the_verdict  # each diff has met its own
        idea = Idea(f"combine #{number} and #{rival}: {winner.description}"[:200], "Each won alone.")
        self._take_turn(RUNNER, winner.assignment.model_copy(update=update | {"terms": terms}), tree, idea, None)

    def _take_turn(
        self, agent: str, assignment: Assignment, tree: str | None, idea: Idea, wish: UserRequest | None
    ) -> None:
        """As a turn, so that it goes the same way as any other edit."""
        number, free = self.record.begin_turn(agent, assignment=assignment, wish=wish and wish.id), Usage(cost=0)
        if tree:
            outcome = self.make(number, assignment, tree, idea, wish)
        else:
            outcome = Failure(kind="empty", message=self._why_no_edit(wish))
        if isinstance(outcome, Proposal):
            self.record.add(events.TurnEnded(turn=number, usage=free, proposal=outcome))
        else:
            self.record.add(events.TurnEnded(turn=number, usage=free, failure=outcome))

    def _why_no_edit(self, wish: UserRequest | None) -> str:
        if wish and wish.tree:
            return "`git gc` deleted the copy of your edit while it waited. Ask for it again"
        return f"{NO_AGENT if Budget(self.record).can_pay_for_a_turn else NO_MONEY}. Make the edit yourself"
