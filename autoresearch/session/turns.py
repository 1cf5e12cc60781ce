"""One turn: an assignment goes to an agent, and what it changed in its copy becomes a proposal."""

from dataclasses import dataclass

from autoresearch.agents import digest
from autoresearch.agents.agent import Reply
from autoresearch.agents.pool import AgentState
from autoresearch.agents.prompt import read_files
from autoresearch.agents.reply import read_idea
from autoresearch.history import events
from autoresearch.history.values import Assignment, Failure, Proposal, UserRequest
from autoresearch.record import changes, drafts
from autoresearch.record.git import GitError
from autoresearch.record.record import Record
from autoresearch.record.scratch import Copy, Scratch
from autoresearch.record.workspace import STATE
from autoresearch.session.program_watcher import ProgramWatcher
from autoresearch.session.proposals import Proposals
from autoresearch.session.roles import Roles
from autoresearch.session.turn import Call

ARCHIVE = f"{STATE}/archive.md"
LONGEST_SHOWN_DIFF = 4000


@dataclass(frozen=True)
class Turns:
    record: Record
    scratch: Scratch
    steering: ProgramWatcher
    roles: Roles
    proposals: Proposals

    async def take(self, member: AgentState, wish: UserRequest | None = None) -> Failure | None:
        history, can_read = self.record.history, member.agent.reads_prompt
        if wish:
            assignment = Assignment(parent=history.best.number)
        else:
            await self.roles.call_due()
            assignment = self.steering.assign(can_read)
        version = self.steering.version
        call = Call.begin(self.record, member, assignment=assignment, program=version.name, wish=wish and wish.id)
        fresh = await self.roles.prepare(assignment) if can_read and not wish else {}
        async with self.scratch.copy(history.experiments[assignment.start].commit) as copy:
            reply = await self._ask(call, assignment, copy, version.prose, fresh, wish)
            outcome = reply.failure or await self._read_copy(call, assignment, copy, reply, fresh, wish)
        if isinstance(outcome, Failure):
            return call.fail(reply, outcome)
        self.record.add(events.TurnEnded(turn=call.number, usage=reply.usage, proposal=outcome))
        return None

    async def _ask(
        self,
        call: Call,
        assignment: Assignment,
        copy: Copy,
        prose: str,
        fresh: dict[str, str],
        wish: UserRequest | None,
    ) -> Reply:
        workspace, history, git = self.record.workspace, self.record.history, self.record.git
        member, planner, start = call.member, self.steering.planner, history.experiments[assignment.start]
        drafts.remove_hidden(copy, workspace, history.task)
        files = drafts.editable_names(copy.git, workspace, history.task)
        has_archive = planner.system.recent and member.agent.reads_files
        if has_archive:
            (copy.root / ARCHIVE).parent.mkdir(exist_ok=True)
            (copy.root / ARCHIVE).write_text(digest.archive(history), "utf-8")
        others = {}
        for other in (history.experiments[number] for number in assignment.others):
            base = history.experiments[other.parent or 0] if assignment.operator in ("combine", "ablate") else start
            others[other] = changes.diff(git, base.commit, other.commit, context=1)[:LONGEST_SHOWN_DIFF]
        prompt = member.prompter.render(
            planner,
            prose,
            assignment,
            files={} if member.agent.reads_files else read_files(copy.root, files),
            net_changes=changes.describe_changes(git, history.baseline.commit, history.best.commit, 400)
            if history.kept
            else "",
            others=others,
            notes=self.roles.notes_for(None, fresh),
            archive=ARCHIVE if has_archive else None,
            idea=wish.text if wish else None,
        )
        return await call.ask(copy, prompt, files, [], assignment=assignment, planner=planner)

    async def _read_copy(
        self,
        call: Call,
        assignment: Assignment,
        copy: Copy,
        reply: Reply,
        fresh: dict[str, str],
        wish: UserRequest | None,
    ) -> Proposal | Failure:
        try:
            veto = None if wish else await self.roles.review(assignment, fresh, copy)
            tree = drafts.snapshot(copy, self.record.workspace, self.record.history.task)
            outcome = self.proposals.make(call.number, assignment, tree, read_idea(reply.text), wish)
        except (drafts.UnstorableError, GitError) as error:
            return Failure(kind="empty", message=f"the edit was dropped, because {error}")
        return outcome.model_copy(update={"veto": veto}) if isinstance(outcome, Proposal) else outcome
