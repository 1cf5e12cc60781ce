"""One turn: an assignment goes to an agent, and what it changed in its copy becomes a proposal."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from autoresearch.agents import digest
from autoresearch.agents.agent import Agent, Brief, Reply
from autoresearch.agents.prompt import read_files
from autoresearch.agents.reply import Idea, read_idea
from autoresearch.history import events, wording
from autoresearch.history.fold import USER
from autoresearch.history.values import Failure, Proposal, Task, Usage, Wish
from autoresearch.lab.environment import is_confined, locate, locate_writable
from autoresearch.process.log import Log
from autoresearch.process.sandbox import Sandbox
from autoresearch.process.secrets import redact
from autoresearch.record import drafts
from autoresearch.record.changes import describe_changes
from autoresearch.record.git import GitError
from autoresearch.record.record import Record
from autoresearch.record.scratch import NO_GPU, Copy, Scratch
from autoresearch.record.workspace import Workspace
from autoresearch.search.policy import Assignment, Policy
from autoresearch.session.roster import Member

NO_AGENT_FOR_IDEAS = (
    "no agent here can carry out an idea in words, or the cost limit is reached. Make the edit yourself"
)


@dataclass(frozen=True)
class Turns:
    record: Record
    scratch: Scratch
    policy: Policy
    read_prose: Callable[[], str]

    async def take(self, member: Member, allowance: float | None, wish: Wish | None = None) -> Failure | None:
        record, history, agent = self.record, self.record.history, member.agent
        number = len(history.turns) + 1
        assignment = Assignment(history.best, idea=wish.text) if wish else self.policy.assign(history, agent.can_repair)
        repairs = assignment.repairs.number if assignment.repairs else None
        record.add(events.TurnBegan(turn=number, agent=agent.options.label, repairs=repairs, wish=wish and wish.id))
        folder = record.journal.turn_folder(number)
        async with self.scratch.copy(assignment.start.commit) as copy:
            drafts.remove_hidden(copy, record.workspace, history.task)
            with Log(folder / "output.log") as log:
                brief = self._brief(number, member, assignment, copy, log, allowance)
                (folder / "prompt.md").write_text(brief.prompt, "utf-8", "replace")
                reply = await within_its_time(agent, brief)
            text = redact(wording.printable(reply.text))
            (folder / "reply.md").write_text(text, "utf-8")
            outcome = reply.failure or self._read_copy(number, assignment, copy, text, wish)
        if isinstance(outcome, Proposal):
            record.add(events.TurnEnded(turn=number, usage=reply.usage, proposal=outcome))
            return None
        message = wording.one_line(redact(outcome.message), 600)
        failure = Failure(kind=outcome.kind, message=message, retry_at=member.retry_at(outcome))
        record.add(events.TurnEnded(turn=number, usage=reply.usage, failure=failure))
        return failure

    def take_for_the_user(self, wish: Wish) -> None:
        """Their own edit is a turn too, so that it goes the same way as any other."""
        record, best, number = self.record, self.record.history.best, len(self.record.history.turns) + 1
        record.add(events.TurnBegan(turn=number, agent=USER, wish=wish.id))
        outcome: Proposal | Failure = Failure(kind="empty", message=NO_AGENT_FOR_IDEAS)
        if wish.base and wish.tree:
            tree = drafts.carry(record.git, wish.base, wish.tree, best.commit)
            outcome = self._proposal(number, Assignment(best), tree, Idea(wish.text, wish.reason), wish)
        if isinstance(outcome, Proposal):
            record.add(events.TurnEnded(turn=number, usage=Usage(cost=0), proposal=outcome))
        else:
            record.add(events.TurnEnded(turn=number, usage=Usage(cost=0), failure=outcome))

    def _brief(
        self, number: int, member: Member, assignment: Assignment, copy: Copy, log: Log, allowance: float | None
    ) -> Brief:
        workspace, history, git = self.record.workspace, self.record.history, self.record.git
        files = drafts.editable_names(copy.git, workspace, history.task)
        shown = {} if member.agent.reads_files else read_files(copy.root, files)
        net_changes = describe_changes(git, history.baseline.commit, history.best.commit, 400) if history.kept else ""

        def read(commit: str, name: str) -> bytes:
            return os.fsencode(git.attempt("cat-file", "blob", f"{commit}:{workspace.prefix / name}") or "")

        return Brief(
            turn=number,
            prompt=member.prompter.render(self.read_prose(), assignment, history, shown, net_changes),
            folder=copy.root,
            temporary=copy.temporary,
            files=files,
            env=copy.environment(os.environ) | NO_GPU,
            sandbox=agent_sandbox(member.agent, workspace, history.task, [copy.top, copy.temporary]),
            log=log,
            history=history,
            read=read,
            allowance=allowance,
        )

    def _read_copy(
        self, number: int, assignment: Assignment, copy: Copy, reply: str, wish: Wish | None
    ) -> Proposal | Failure:
        try:
            tree = drafts.snapshot(copy, self.record.workspace, self.record.history.task)
        except (drafts.UnstorableError, GitError) as error:
            return Failure(kind="empty", message=f"the edit was dropped, because {error}")
        return self._proposal(number, assignment, tree, read_idea(reply), wish)

    def _proposal(
        self, number: int, assignment: Assignment, tree: str, idea: Idea, wish: Wish | None
    ) -> Proposal | Failure:
        record, history = self.record, self.record.history
        earlier = history.repeated_by(tree, wish)
        if earlier == assignment.start.number:
            return Failure(kind="empty", message="it changed no file that `edit` names")
        if earlier is not None:
            return Failure(kind="empty", message=f"its edit repeats {digest.line(history.experiments[earlier])}")
        if not wish and any(tree == waiting.tree for waiting in history.waiting.values()):
            return Failure(kind="empty", message="its edit repeats a proposal that is waiting")
        changes = redact(describe_changes(record.git, assignment.parent.commit, tree))
        description = idea.description or changes
        return Proposal(
            turn=number,
            parent=assignment.parent.number,
            repairs=assignment.repairs.number if assignment.repairs else None,
            draft=record.save_draft(number, tree, assignment.parent, description),
            tree=tree,
            changes=changes,
            description=description,
            hypothesis=idea.hypothesis,
            category=idea.category,
            wish=wish,
        )


async def within_its_time(agent: Agent, brief: Brief) -> Reply:
    try:
        async with asyncio.timeout(agent.options.timeout):
            return await agent.take_turn(brief)
    except TimeoutError:
        message = f"it was ended after {wording.duration(agent.options.timeout)}; the agent's `timeout` allows longer"
        return Reply(failure=Failure(kind="hung", message=message))


def agent_sandbox(agent: Agent, workspace: Workspace, task: Task, own: list[Path]) -> Sandbox | None:
    if not is_confined(task):
        return None
    writable = [*own, *locate_writable(agent.options.writable, workspace.root)]
    return Sandbox(writable, hidden=[*workspace.private_paths, *locate(task.hidden, workspace.root)])
