"""Makes proposals from an agent's edit, the user's or the runner's own. Each is a turn in the journal."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from autoresearch.agents import digest
from autoresearch.agents.reply import Idea
from autoresearch.agents.tuning.sweep import SweepError
from autoresearch.history import events, wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.turns import RUNNER, USER
from autoresearch.history.values import Assignment, Failure, Proposal, Usage, UserRequest
from autoresearch.process.secrets import redact
from autoresearch.process.threads import in_thread
from autoresearch.record.drafts import rebase
from autoresearch.record.record import Record
from autoresearch.search.groundwork import step_number
from autoresearch.session.budget import Budget
from autoresearch.session.program_watcher import ProgramWatcher
from autoresearch.session.sweeps import Sweeps

NO_AGENT = "this session has no agent that can carry out an idea in words"
NO_MONEY = "the cost limit leaves no room for an agent to carry out an idea in words"


@dataclass(frozen=True)
class Proposals:
    """Turns an edited tree into a proposal, unless it repeats an earlier one. That work runs off the event loop."""

    record: Record
    watcher: ProgramWatcher

    def of_an_agent(
        self, turn: int, assignment: Assignment, tree: str, idea: Idea, request: UserRequest | None
    ) -> Proposal | Failure:
        """Make a proposal from an agent's edit, with the sweep that it asked for, if any.

        If the sweep cannot be made, the edit is still proposed. A repair inherits the sweep that was called off when
        the edit it repairs failed.
        """
        start = self.record.history.experiments[assignment.start]
        if not idea.sweep and assignment.repairs and start.proposal and start.proposal.sweep:
            idea = replace(idea, sweep=start.proposal.sweep.model_dump())
        if not idea.sweep:
            return self.make(turn, assignment, tree, idea, request)
        try:
            tree, sweep, point = Sweeps(self.record).begin(idea.sweep, tree, start)
        except SweepError as error:
            problem = wording.one_line(str(error), 300)
            outcome = self.make(turn, assignment, tree, idea, request)
            if isinstance(outcome, Failure):
                return Failure(kind="empty", message=f"{outcome.message}, and its sweep cannot be made: {problem}")
            return _with(outcome, sweep_problem=problem)
        return _with(self.make(turn, assignment, tree, idea, request), sweep=sweep, point=point)

    async def sweep(self, first: Experiment) -> None:
        """Propose the next point of the sweep that `first` began."""
        assert first.proposal
        hypothesis = first.proposal.hypothesis
        assignment, choose_point = Sweeps(self.record).go_on(first)

        def make(turn: int) -> Proposal | Failure:
            try:
                point, tree = choose_point()
            except SweepError as error:
                return Failure(kind="empty", message=str(error))
            description = f"{wording.point(point)}, tuning #{first.number}: {first.description}"
            return _with(self.make(turn, assignment, tree, Idea(description[:200], hypothesis)), point=point)

        await self.without_a_model(RUNNER, assignment, make)

    async def of_the_user(self, request: UserRequest) -> None:
        git = self.record.git
        best = self.record.history.best
        assignment = Assignment(parent=best.number)
        no_edit = Failure(kind="empty", message=self._why_no_edit(request))

        def make(turn: int) -> Proposal | Failure:
            if not (request.base and request.tree and git.has(request.tree)):
                return no_edit
            tree = rebase(git, request.base, request.tree, best.commit)
            return self.make(turn, assignment, tree, Idea(request.text, request.reason), request)

        await self.without_a_model(USER, assignment, make, request.id)

    def _why_no_edit(self, request: UserRequest) -> str:
        if request.tree:
            return "`git gc` deleted the copy of your edit while it waited. Ask for it again"
        can_pay = Budget(self.record.history, self.record.now).can_pay_for_a_turn
        return f"{NO_AGENT if can_pay else NO_MONEY}. Make the edit yourself"

    async def without_a_model(
        self,
        agent: str,
        assignment: Assignment,
        make: Callable[[int], Proposal | Failure],
        request_id: str | None = None,
    ) -> None:
        """Record a turn that calls no model. `make` is given the turn's number, and returns its outcome."""
        number = self.record.next_turn
        self.record.add(events.TurnBegan(turn=number, agent=agent, assignment=assignment, wish=request_id))
        outcome = await in_thread(make, number)
        if isinstance(outcome, Proposal):
            self.record.add(events.TurnEnded(turn=number, usage=Usage(cost=0), proposal=outcome))
        else:
            self.record.add(events.TurnEnded(turn=number, usage=Usage(cost=0), failure=outcome))

    def make(
        self, turn: int, assignment: Assignment, tree: str, idea: Idea, request: UserRequest | None = None
    ) -> Proposal | Failure:
        record = self.record
        history = record.history
        if not record.git.differences(history.experiments[assignment.start].commit, tree):
            return Failure(kind="empty", message="it changed none of the editable files")
        shape = record.edits.shape(tree)
        earlier = history.repeated_by(shape, assignment, request)
        if earlier == assignment.start:
            return Failure(kind="empty", message="it changed nothing but comments or layout")
        if earlier is not None:
            line = digest.line(history.experiments[earlier], shows_text=self.watcher.shows_text)
            return Failure(kind="empty", message=f"its edit repeats {line}")
        if not request and any(shape == waiting.shape for waiting in list(history.waiting.values())):
            return Failure(kind="empty", message="its edit repeats a proposal that is waiting")
        parent = history.experiments[assignment.parent]
        summary = redact(record.edits.describe(parent.commit, tree))
        edit = record.edits.analyse(parent.commit, tree)
        settings = {name: (redact(old), redact(new)) for name, (old, new) in edit.settings.items()}
        description = idea.description or summary
        if assignment.builds_on:
            description = f"{description}, on the groundwork of #{assignment.builds_on}"
        categories = self.watcher.categories
        return Proposal(
            turn=turn,
            assignment=assignment,
            draft=record.save_draft(turn, tree, parent, description),
            shape=shape,
            changes=summary,
            edit=edit.model_copy(
                update={"settings": settings, "categories": categories.of_edit(edit, idea.category, idea.description)}
            ),
            description=description,
            hypothesis=idea.hypothesis or assignment.terms.hypothesis or "",
            wish=request,
            groundwork=step_number(history, assignment) if idea.is_groundwork else 0,
        )


def _with(outcome: Proposal | Failure, **fields: object) -> Proposal | Failure:
    return outcome if isinstance(outcome, Failure) else outcome.model_copy(update=fields)
