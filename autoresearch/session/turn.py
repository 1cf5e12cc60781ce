"""One call of an agent in a folder of its own: its prompt, confinement and time limit, and its record."""

import asyncio
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from autoresearch.agents.agent import Agent, Reply, TurnInput
from autoresearch.agents.pool import AgentState
from autoresearch.history import events, wording
from autoresearch.history.fold import History
from autoresearch.history.turns import PROVIDER_FAILURES
from autoresearch.history.values import Failure
from autoresearch.lab.confinement import is_confined
from autoresearch.lab.environment import locate, locate_writable
from autoresearch.process.log import Log
from autoresearch.process.sandbox import Sandbox
from autoresearch.process.secrets import redact
from autoresearch.record.record import Record
from autoresearch.record.scratch import NO_GPU, Copy
from autoresearch.record.workspace import Workspace
from autoresearch.session.budget import Budget


@dataclass(frozen=True)
class Call:
    record: Record
    member: AgentState
    number: int

    @classmethod
    def begin(cls, record: Record, member: AgentState, **details: Any) -> "Call":
        return cls(record, member, record.begin_turn(member.agent.options.label, member=member.place, **details))

    async def ask(self, copy: Copy, prompt: str, files: list[str], unseen: list[Path], **details: Any) -> Reply:
        """`details` are further fields of the turn's input."""
        record, agent = self.record, self.member.agent
        workspace, folder = record.workspace, record.journal.turn_folder(self.number)

        def read(commit: str, name: str) -> bytes:
            return os.fsencode(record.git.attempt("cat-file", "blob", f"{commit}:{workspace.prefix / name}") or "")

        with Log(folder / "output.log") as log:
            (folder / "prompt.md").write_text(prompt, "utf-8", "replace")
            details |= {"turn": self.number, "prompt": prompt, "files": files, "allowance": Budget(record).allowance}
            details["low_priority"] = record.history.has_work_for_a_device
            reply = await take_turn(agent, workspace, record.history, copy, unseen, log=log, read=read, **details)
        text = redact(wording.printable(reply.text))
        folder.mkdir(parents=True, exist_ok=True)  # `git clean -x` may have come by
        (folder / "reply.md").write_text(text, "utf-8")
        return replace(reply, text=text)

    def fail(self, reply: Reply, failure: Failure) -> Failure:
        message = wording.one_line(redact(failure.message), 600)
        is_skipped = self.record.history.turns[self.number].began.role and failure.kind not in PROVIDER_FAILURES
        retry_at = None if is_skipped else self.member.retry_at(failure)
        failure = Failure(kind=failure.kind, message=message, retry_at=retry_at)
        self.record.add(events.TurnEnded(turn=self.number, usage=reply.usage, failure=failure))
        return failure


async def take_turn(
    agent: Agent, workspace: Workspace, history: History, copy: Copy, unseen: list[Path], **details: Any
) -> Reply:
    """Confined to the copy, and within its time. `details` are the other fields of the turn's input."""
    task, sandbox, env = history.task, None, copy.environment(os.environ) | NO_GPU
    if is_confined(workspace, task):
        writable = [copy.top, copy.temporary, *locate_writable(agent.options.writable, workspace.root)]
        sandbox = Sandbox(writable, hidden=[*workspace.private_paths, *locate(task.hidden, workspace.root), *unseen])
    turn_input = TurnInput(
        folder=copy.root, temporary=copy.temporary, env=env, sandbox=sandbox, history=history, **details
    )
    try:
        async with asyncio.timeout(agent.options.timeout):
            return await agent.take_turn(turn_input)
    except TimeoutError:
        message = f"it was ended after {wording.duration(agent.options.timeout)}; the agent's `timeout` allows longer"
        return Reply(failure=Failure(kind="hung", message=message))
