"""Asks an agent for an edit: picks the assignment, calls the roles around the turn, and writes the prompt."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from autoresearch.agents.briefing import Briefing
from autoresearch.agents.conversation import Conversation
from autoresearch.agents.pool import AgentState
from autoresearch.agents.prompt import Access, read_files
from autoresearch.agents.reply import read_idea, without_code
from autoresearch.history import events, wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.turns import REPLIES
from autoresearch.history.values import Assignment, Failure, ToolName, UserRequest
from autoresearch.lab.job import run_timeout
from autoresearch.process.threads import in_thread
from autoresearch.record import git
from autoresearch.record.git import GitError
from autoresearch.record.record import Record
from autoresearch.record.workspace import STATE
from autoresearch.session.budget import Budget
from autoresearch.session.program_watcher import ProgramVersion, ProgramWatcher
from autoresearch.session.proposals import Proposals
from autoresearch.session.review import KeepReview
from autoresearch.session.roles import Roles
from autoresearch.session.try_first import TryFirst
from autoresearch.session.turn import Prompt, SessionTurns, TurnRequest, TurnResult
from autoresearch.tools.archive import INDEX

LISTING = f"{STATE}/archive.md"
STRANDS = ("strands",)  # the conversation key for strands; a tuple, so that it cannot clash with a role's name
LONGEST_SHOWN_PATCH = 20_000
LONGEST_SHOWN_DIFF = 4000
LONGEST_SHOWN_LOG = 3000


@dataclass(frozen=True)
class Brief:
    """Everything that is settled about a turn when it begins."""

    number: int
    assignment: Assignment
    version: ProgramVersion
    fresh_notes: dict[str, str]
    request: UserRequest | None
    tools: list[ToolName]
    temperature: float | None


@dataclass(frozen=True)
class EditTurns:
    """Runs the turns in which an agent edits the code, and records the proposal or failure of each."""

    record: Record
    turns: SessionTurns
    watcher: ProgramWatcher
    roles: Roles
    proposals: Proposals
    try_first: TryFirst
    keep_review: KeepReview

    async def ask(self, member: AgentState, request: UserRequest | None) -> Failure | None:
        brief = await self._begin(member, request)
        result = await self._converse(member, brief)
        usage = result.reply.usage
        if result.failure:
            return self.turns.fail(member, brief.number, usage, result.failure)
        tree = result.tree
        veto = None
        try:
            if not request:
                tree, veto = await self.roles.review(brief.assignment, brief.fresh_notes, tree)
            outcome = await in_thread(
                self.proposals.of_an_agent, brief.number, brief.assignment, tree, read_idea(result.reply.text), request
            )
        except GitError as error:
            outcome = Failure(kind="empty", message=f"the edit was dropped, because {error}")
        if isinstance(outcome, Failure):
            return self.turns.fail(member, brief.number, usage, outcome)
        proposal = outcome.model_copy(update={"veto": veto})
        words = without_code(result.reply.text) if REPLIES in self.watcher.system.sources else None
        self.record.add(events.TurnEnded(turn=brief.number, usage=usage, proposal=proposal, note=words))
        return None

    async def _begin(self, member: AgentState, request: UserRequest | None) -> Brief:
        record = self.record
        can_read = member.agent.reads_prompt
        assignment = Assignment(parent=record.history.best.number)
        if not request:
            await self.roles.call_due()
            assignment = (can_read and self.try_first.next_for_an_agent()) or self.watcher.assign(can_read)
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
        wanted, temperature = self.watcher.system.in_phase(assignment.phase)
        if assignment.strand:
            wanted = [name for name in wanted if name != "notebook"]
        tools = self.turns.tool_store.names_for(member.agent, wanted)
        return Brief(number, assignment, version, fresh_notes, request, tools, temperature)

    async def _converse(self, member: AgentState, brief: Brief) -> TurnResult:
        await in_thread(self._net_changes)  # so that the prompt finds it ready: a large file takes seconds to compare
        if self._lists_apart(member):
            await self.turns.tool_store.archive.update()
        if member.wasted > 1:  # its own earlier replies may be what leads it astray
            member.conversations.end_all()
        strand = brief.assignment.strand
        speaker = STRANDS if strand else brief.assignment.island
        basis = (brief.version.name, strand, *brief.tools)
        with member.conversations.take(speaker, basis, self.watcher.system.conversation) as conversation:
            if conversation.predecessor:
                await self.roles.hand_over(member, conversation.predecessor, brief.tools)
            request = TurnRequest(
                brief.number,
                self.record.history.experiments[brief.assignment.start].commit,
                lambda folder, files: self._prompt(member, brief, conversation, folder, files),
                assignment=brief.assignment,
                planner=self.watcher.planner(),
                tools=brief.tools,
                temperature=brief.temperature,
            )
            return await self.turns.take(member, request, conversation)

    def _prompt(
        self, member: AgentState, brief: Brief, conversation: Conversation, folder: Path, files: list[str]
    ) -> Prompt:
        history = self.record.history
        store = self.turns.tool_store
        known_verdicts = conversation.catch_up(len(history.judged))
        text = member.prompter.render(
            self.watcher.planner(),
            brief.version.prose,
            brief.assignment,
            files={} if member.agent.reads_files else read_files(folder, files),
            net_changes=self._net_changes(),
            others=self._diffs_of_others(brief.assignment),
            notes=self.roles.notes_for(None, brief.fresh_notes, conversation),
            logs=self._logs(since=known_verdicts or 0),
            archive=self._copy_the_index(folder) if self._lists_apart(member) else None,
            idea=brief.request.text if brief.request else None,
            patch=self._patch_to_carry_out(brief.assignment),
            briefing=Briefing.of(history, self.watcher.judge, run_timeout(history)),
            access=Access(
                brief.tools,
                member.agent.tool_style,
                store.shows_text,
                known_verdicts,
                member.agent.options.timeout,
                member.brevity,
            ),
            experiments_left=Budget(history, self.record.now).experiments_ahead,
        )
        return Prompt(text, files)

    def _patch_to_carry_out(self, assignment: Assignment) -> str | None:
        file = self.try_first.file(assignment.patch) if assignment.patch else None
        if not file or assignment.start != assignment.parent:
            return None
        return wording.printable(f"{file.description}\n\n{file.explanation}\n\n{file.diff}")[:LONGEST_SHOWN_PATCH]

    def _net_changes(self) -> str:
        history = self.record.history
        return self.record.edits.net_changes(history.best.commit) if history.kept else ""

    def _logs(self, since: int) -> dict[Experiment, str]:
        judged = self.record.history.judged
        logs = {}
        for experiment in judged[max(since, len(judged) - self.watcher.system.logs) :]:
            if experiment.runs:
                text = self.turns.tool_store.feedback.output(self.record.journal.end_of_output(experiment), False)
                logs[experiment] = wording.printable(text[-LONGEST_SHOWN_LOG:])
        return logs

    def _lists_apart(self, member: AgentState) -> bool:
        """Return whether the agent's copy gets a file that lists the experiments.

        The file holds what `recent` leaves out of the prompt, and does not depend on the agent's tools.
        """
        return bool(self.watcher.system.recent) and member.agent.reads_files

    def _copy_the_index(self, folder: Path) -> str:
        (folder / STATE).mkdir(exist_ok=True)
        shutil.copy(self.turns.tool_store.archive.folder / INDEX, folder / LISTING)
        return LISTING

    def _diffs_of_others(self, assignment: Assignment) -> dict[Experiment, str]:
        experiments = self.record.history.experiments
        diffs = {}
        for number in assignment.others:
            other = experiments[number]
            base = experiments[assignment.start]
            if assignment.operator in ("combine", "ablate"):
                base = experiments[other.parent or 0]
            diffs[other] = git.diff(self.record.git, base.commit, other.commit, context=1)[:LONGEST_SHOWN_DIFF]
        return diffs
