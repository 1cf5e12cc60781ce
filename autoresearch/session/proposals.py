"""Where proposals come from: an agent's edit, the user's, or the runner's own. Each is a turn in the journal."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from autoresearch.agents import digest
from autoresearch.agents.pool import AgentState
from autoresearch.agents.prompt import read_files
from autoresearch.agents.reply import Idea, read_idea
from autoresearch.history import events
from autoresearch.history.experiment import Experiment
from autoresearch.history.turns import RUNNER, USER
from autoresearch.history.values import Assignment, Failure, Operator, Proposal, Revision, Usage, UserRequest
from autoresearch.judge import reasons
from autoresearch.judge.estimator import Estimate
from autoresearch.process.secrets import redact
from autoresearch.record import changes
from autoresearch.record.drafts import collisions, rebase
from autoresearch.record.git import GitError
from autoresearch.record.record import Record
from autoresearch.record.workspace import STATE
from autoresearch.search.categories import Categories
from autoresearch.search.planner import Planner
from autoresearch.session.budget import Budget
from autoresearch.session.program_watcher import ProgramWatcher
from autoresearch.session.roles import Roles
from autoresearch.session.turn import Prompt, SessionTurns, TurnRequest

ARCHIVE = f"{STATE}/archive.md"
LONGEST_SHOWN_DIFF = 4000
NO_AGENT = "this session has no agent that can carry out an idea in words"
NO_MONEY = "the cost limit leaves no room for an agent to carry out an idea in words"


@dataclass(frozen=True)
class Proposals:
    """Makes them. A tree becomes a proposal unless it repeats one."""

    record: Record
    turns: SessionTurns
    watcher: ProgramWatcher
    roles: Roles

    async def ask_agent(self, member: AgentState, request: UserRequest | None) -> Failure | None:
        record = self.record
        can_read = member.agent.reads_prompt
        assignment = Assignment(parent=record.history.best.number)
        if not request:
            await self.roles.call_due()
            assignment = self.watcher.assign(can_read)
        version = self.watcher.reload()
        number = record.next_turn
        record.add(
            events.TurnBegan(
                turn=number,
                agent=member.agent.options.label,
                member=member.place,
                assignment=assignment,
                program=version.name,
                wish=request.id if request else None,
            )
        )
        fresh_notes = {}
        if can_read and not request:
            fresh_notes = await self.roles.prepare(assignment)
        planner = self.watcher.planner()
        write_prompt = partial(self._prompt, member, planner, version.prose, assignment, fresh_notes, request)
        start = record.history.experiments[assignment.start].commit
        result = await self.turns.take(
            member, TurnRequest(number, start, write_prompt, assignment=assignment, planner=planner)
        )
        usage = result.reply.usage
        if result.failure:
            return self.turns.fail(member, number, usage, result.failure)
        tree = result.tree
        veto = None
        try:
            if not request:
                tree, veto = await self.roles.review(assignment, fresh_notes, tree)
            outcome = self._make(number, assignment, tree, read_idea(result.reply.text), request)
        except GitError as error:
            outcome = Failure(kind="empty", message=f"the edit was dropped, because {error}")
        if isinstance(outcome, Failure):
            return self.turns.fail(member, number, usage, outcome)
        record.add(events.TurnEnded(turn=number, usage=usage, proposal=outcome.model_copy(update={"veto": veto})))
        return None

    def _prompt(
        self,
        member: AgentState,
        planner: Planner,
        prose: str,
        assignment: Assignment,
        fresh_notes: dict[str, str],
        request: UserRequest | None,
        folder: Path,
        files: list[str],
    ) -> Prompt:
        history = self.record.history
        archive = None
        if planner.system.recent and member.agent.reads_files:
            archive = ARCHIVE
            (folder / archive).parent.mkdir(exist_ok=True)
            (folder / archive).write_text(digest.archive(history), "utf-8")
        net_changes = ""
        if history.kept:
            net_changes = changes.describe_changes(self.record.git, history.baseline.commit, history.best.commit, 400)
        text = member.prompter.render(
            planner,
            prose,
            assignment,
            files={} if member.agent.reads_files else read_files(folder, files),
            net_changes=net_changes,
            others=self._diffs_of_others(assignment),
            notes=self.roles.notes_for(None, fresh_notes),
            archive=archive,
            idea=request.text if request else None,
        )
        return Prompt(text, files)

    def _diffs_of_others(self, assignment: Assignment) -> dict[Experiment, str]:
        experiments = self.record.history.experiments
        diffs = {}
        for number in assignment.others:
            other = experiments[number]
            base = experiments[assignment.start]
            if assignment.operator in ("combine", "ablate"):
                base = experiments[other.parent or 0]
            diffs[other] = changes.diff(self.record.git, base.commit, other.commit, context=1)[:LONGEST_SHOWN_DIFF]
        return diffs

    def of_the_user(self, request: UserRequest) -> None:
        git = self.record.git
        best = self.record.history.best
        assignment = Assignment(parent=best.number)
        number = self._begin_without_a_model(USER, assignment, request.id)
        if request.base and request.tree and git.has(request.tree):
            tree = rebase(git, request.base, request.tree, best.commit)
            outcome = self._make(number, assignment, tree, Idea(request.text, request.reason), request)
        else:
            outcome = Failure(kind="empty", message=self._why_no_edit(request))
        self._end_without_a_model(number, outcome)

    def _why_no_edit(self, request: UserRequest) -> str:
        if request.tree:
            return "`git gc` deleted the copy of your edit while it waited. Ask for it again"
        can_pay = Budget(self.record.history, self.record.now).can_pay_for_a_turn
        return f"{NO_AGENT if can_pay else NO_MONEY}. Make the edit yourself"

    def combine(self, number: int, rival: int) -> None:
        """The one edit on top of the other's code."""
        history = self.record.history
        winner = history.experiments[number]
        onto = history.experiments[rival] if history.best is winner else history.best
        tree = rebase(self.record.git, history.experiments[winner.parent or 0].commit, winner.commit, onto.commit)
        assignment = self._assignment_like(winner, "combine", [number, rival])
        idea = Idea(f"combine #{number} and #{rival}: {winner.description}"[:200], "Each won alone.")
        turn = self._begin_without_a_model(RUNNER, assignment, None)
        self._end_without_a_model(turn, self._make(turn, assignment, tree, idea, None))

    def revise(self, experiment: Experiment, estimate: Estimate) -> None:
        """Roll a keep back, or try a discard again. Either is measured on the present best, like any edit."""
        git = self.record.git
        best = self.record.history.best
        number = experiment.number
        assert experiment.rival
        if experiment.is_kept:
            assignment = Assignment(parent=best.number, operator="rollback", others=[number])
            base = experiment.commit
            edit = experiment.rival.commit
        else:
            assignment = self._assignment_like(experiment, "retry", [number])
            base = self.record.history.experiments[experiment.parent or 0].commit
            edit = experiment.commit
        description = f"{'roll back' if experiment.is_kept else 'retry'} #{number}: {experiment.description}"
        finding = f"Later runs show #{number} to be {reasons.of_a_gain(estimate, estimate.noise.deviation)}."
        turn = self._begin_without_a_model(RUNNER, assignment, None)
        if collisions(git, base, edit, best.commit):
            message = f"{finding} But a later keep has changed the same lines, so its verdict stands"
            self._end_without_a_model(turn, Failure(kind="empty", message=message))
            return
        tree = rebase(git, base, edit, best.commit)
        self._end_without_a_model(turn, self._make(turn, assignment, tree, Idea(description[:200], finding), None))

    def _assignment_like(self, original: Experiment, operator: Operator | Revision, others: list[int]) -> Assignment:
        return original.assignment.model_copy(
            update={
                "parent": self.record.history.best.number,
                "operator": operator,
                "others": others,
                "repairs": None,
                "terms": original.assignment.terms.of_the_verdict,  # its diff has met the others
            }
        )

    def _begin_without_a_model(self, agent: str, assignment: Assignment, request_id: str | None) -> int:
        number = self.record.next_turn
        self.record.add(events.TurnBegan(turn=number, agent=agent, assignment=assignment, wish=request_id))
        return number

    def _end_without_a_model(self, number: int, outcome: Proposal | Failure) -> None:
        if isinstance(outcome, Proposal):
            self.record.add(events.TurnEnded(turn=number, usage=Usage(cost=0), proposal=outcome))
        else:
            self.record.add(events.TurnEnded(turn=number, usage=Usage(cost=0), failure=outcome))

    def _make(
        self, turn: int, assignment: Assignment, tree: str, idea: Idea, request: UserRequest | None
    ) -> Proposal | Failure:
        record = self.record
        history = record.history
        if not record.git.differences(history.experiments[assignment.start].commit, tree):
            return Failure(kind="empty", message="it changed no file that `edit` names")
        shape = record.edits.shape(tree)
        earlier = history.repeated_by(shape, assignment, request)
        if earlier == assignment.start:
            return Failure(kind="empty", message="it changed nothing but comments or layout")
        if earlier is not None:
            return Failure(kind="empty", message=f"its edit repeats {digest.line(history.experiments[earlier])}")
        if not request and any(shape == waiting.shape for waiting in history.waiting.values()):
            return Failure(kind="empty", message="its edit repeats a proposal that is waiting")
        parent = history.experiments[assignment.parent]
        summary = redact(changes.describe_changes(record.git, parent.commit, tree))
        edit = record.edits.analyse(parent.commit, tree)
        categories = Categories(self.watcher.reload().strategy.categories)
        return Proposal(
            turn=turn,
            assignment=assignment,
            draft=record.save_draft(turn, tree, parent, idea.description or summary),
            shape=shape,
            changes=summary,
            edit=edit.model_copy(update={"categories": categories.of_edit(edit, idea.category, idea.description)}),
            description=idea.description or summary,
            hypothesis=idea.hypothesis or assignment.terms.hypothesis or "",
            wish=request,
        )
