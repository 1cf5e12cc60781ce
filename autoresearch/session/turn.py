"""Makes one call of an agent, for an edit, a role, a design or a suggestion.

A turn copies the code, confines the agent, prompts it under a time limit, and takes a snapshot of its edit.
"""

import asyncio
import math
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from autoresearch.agents.agent import Agent, Reply, TurnInput, total
from autoresearch.agents.conversation import Conversation
from autoresearch.agents.pool import MOST_BREVITY, AgentState
from autoresearch.history import events, wording
from autoresearch.history.fold import History
from autoresearch.history.turns import PROVIDER_FAILURES
from autoresearch.history.values import Assignment, Failure, Task, ToolName, Usage
from autoresearch.lab.confinement import is_confined
from autoresearch.lab.environment import locate, locate_writable
from autoresearch.lab.privacy import Privacy, without_logins
from autoresearch.process.log import Log
from autoresearch.process.sandbox import Sandbox
from autoresearch.process.secrets import redact, without_declared
from autoresearch.process.threads import in_thread
from autoresearch.record import drafts
from autoresearch.record.git import GitError
from autoresearch.record.record import Record
from autoresearch.record.scratch import NO_GPU, Copy, Scratch
from autoresearch.record.workspace import Workspace
from autoresearch.search.planner import Planner
from autoresearch.session.budget import Budget
from autoresearch.tools.toolbox import Toolbox, ToolStore


@dataclass(frozen=True)
class Prompt:
    """What an agent is told, and the files that it is asked to change."""

    text: str
    files: list[str]


@dataclass(frozen=True)
class TurnRequest:
    """What a turn starts from, and what it may do."""

    number: int
    tree: str
    write_prompt: Callable[[Path, list[str]], Prompt]  # from the copy's folder and its editable files
    access: Literal["edit", "read", "none"] = "edit"  # to the files
    also_store: Sequence[str] = ()  # new files that count although `edit` does not name them
    role: str | None = None
    assignment: Assignment = field(default_factory=lambda: Assignment(parent=0))
    planner: Planner | None = None
    allowance: float | None = None  # in dollars
    low_priority: bool = False
    tools: Sequence[ToolName] = ()
    tool_store: ToolStore | None = None
    temperature: float | None = None
    conversation: Conversation | None = None
    copy_name: str | None = None
    most_seconds: float = math.inf  # if that is less than the agent's own `timeout`


@dataclass(frozen=True)
class TurnResult:
    """The agent's reply, and the files as it left them."""

    reply: Reply
    tree: str  # the one that it started from, unless it could edit and did not fail
    unstorable: str | None = None  # why its edit had to be dropped

    @property
    def failure(self) -> Failure | None:
        if self.unstorable:
            return Failure(kind="empty", message=f"the edit was dropped, because {self.unstorable}")
        return self.reply.failure


async def take_turn(agent: Agent, request: TurnRequest, history: History, scratch: Scratch, log: Path) -> TurnResult:
    workspace = scratch.workspace
    task = history.task

    def read(commit: str, name: str) -> bytes:
        return os.fsencode(workspace.git.attempt("cat-file", "blob", f"{commit}:{workspace.prefix / name}") or "")

    async with scratch.copy(request.tree, request.copy_name) as copy:
        await in_thread(drafts.remove_hidden, copy, workspace, task)
        files = await in_thread(drafts.editable_names, copy.git, workspace, task)
        prompt = request.write_prompt(copy.root, files)
        hidden = []
        place = copy
        if request.access == "none":
            hidden = [workspace.root / name for name in files]
            place = copy.emptied()
        sandbox = await in_thread(_sandbox, agent, workspace, task, place, hidden)
        env = place.environment(without_declared(os.environ)) | NO_GPU | {"AUTORESEARCH_PYTHON": sys.executable}
        with Log(log) as output:
            turn_input = TurnInput(
                turn=request.number,
                prompt=prompt.text,
                folder=place.root,
                temporary=place.temporary,
                files=prompt.files,
                env=env | without_logins(sandbox) if sandbox else env,
                sandbox=sandbox,
                log=output,
                history=history,
                read=read,
                allowance=request.allowance,
                role=request.role,
                assignment=request.assignment,
                planner=request.planner,
                low_priority=request.low_priority,
                may_search="web" in request.tools,
                temperature=request.temperature,
                conversation=request.conversation,
            )
            reply = await _within_its_time(agent, turn_input, request, copy)
        if reply.failure or request.access != "edit":
            return TurnResult(reply, request.tree)
        try:
            for name in request.also_store:
                if (copy.root / name).is_file():
                    copy.git.add([str(workspace.prefix / name)])
            return TurnResult(reply, await in_thread(drafts.snapshot, copy, workspace, task))
        except (drafts.UnstorableError, GitError) as error:
            return TurnResult(reply, request.tree, unstorable=str(error))


def _sandbox(agent: Agent, workspace: Workspace, task: Task, copy: Copy, hidden: list[Path]) -> Sandbox | None:
    if not is_confined(workspace, task):
        return None
    writable = [copy.top, copy.temporary, *locate_writable(agent.options.writable, workspace.root)]
    readable = [*agent.needs(), *locate(agent.options.readable, workspace.root)]
    return Privacy(workspace, task).for_an_agent(writable, readable, hidden)


def _equipped(turn_input: TurnInput, toolbox: Toolbox) -> TurnInput:
    sandbox = turn_input.sandbox
    if sandbox:
        sandbox = replace(sandbox, readable=toolbox.folders, writable=[*sandbox.writable, *toolbox.writable])
    return replace(turn_input, tools=toolbox, env={**turn_input.env, **toolbox.environment()}, sandbox=sandbox)


async def _within_its_time(agent: Agent, turn_input: TurnInput, request: TurnRequest, copy: Copy) -> Reply:
    is_served = any(name != "web" for name in request.tools)
    seconds = min(agent.options.timeout, request.most_seconds)
    try:
        async with asyncio.timeout(seconds) as clock, AsyncExitStack() as stack:
            if is_served and request.tool_store:
                opening = request.tool_store.open(request.tools, request.number, copy, clock, turn_input.log)
                turn_input = _equipped(turn_input, await stack.enter_async_context(opening))
            reply = await agent.take_turn(turn_input)
    except TimeoutError:
        message = f"it was ended after {wording.duration(seconds)}"
        if seconds == agent.options.timeout:
            message += "; the agent's `timeout` allows longer"
        return Reply(failure=Failure(kind="hung", message=message))
    return replace(reply, text=redact(wording.printable(reply.text)))


@dataclass(frozen=True)
class SessionTurns:
    """Takes turns for a session: within its budget, and with their prompts, replies and failures written down."""

    record: Record
    scratch: Scratch
    tool_store: ToolStore

    async def take(self, member: AgentState, request: TurnRequest, conversation: Conversation) -> TurnResult:
        """Take a turn, and save its prompt and reply. The caller has already written `TurnBegan` to the journal."""
        history = self.record.history
        folder = self.record.journal.turn_folder(request.number)

        def write_and_save_prompt(root: Path, files: list[str]) -> Prompt:
            prompt = request.write_prompt(root, files)
            # At the end, since the list changes often and a provider caches only a prompt's beginning.
            prompt = replace(
                prompt, text=prompt.text + redact(self.tool_store.list_scripts(member.agent, request.tools))
            )
            _save(folder / "prompt.md", prompt.text)
            return prompt

        whole = replace(
            request,
            write_prompt=write_and_save_prompt,
            allowance=Budget(history, self.record.now).allowance,
            low_priority=history.has_work_for_a_device,
            tool_store=self.tool_store,
            conversation=conversation if member.agent.can_resume and conversation.most_turns > 1 else None,
            copy_name=f"agent-{member.place}-{conversation.slot}",
        )
        was_resumed = conversation.is_remembered
        result = await take_turn(member.agent, whole, history, self.scratch, folder / "output.log")
        _save(folder / "reply.md", result.reply.text)
        failure = result.reply.failure
        if not failure:
            conversation.count(total([conversation.usage, result.reply.usage]))
            return result
        failure = _with_less_to_read(member, failure, was_resumed, has_spoken=bool(result.reply.usage.output_tokens))
        return replace(result, reply=replace(result.reply, failure=failure))

    def fail(self, member: AgentState, number: int, usage: Usage, failure: Failure) -> Failure:
        """End the turn with a failure. Return the failure as it is stored, with the time of the next attempt."""
        retry_at = member.retry_at(failure, self.record.now)
        if self.record.history.turns[number].began.role and failure.kind not in PROVIDER_FAILURES:
            retry_at = None  # the role is skipped
        stored = Failure(kind=failure.kind, message=wording.one_line(redact(failure.message), 600), retry_at=retry_at)
        self.record.add(events.TurnEnded(turn=number, usage=usage, failure=stored))
        return stored


def _with_less_to_read(member: AgentState, failure: Failure, was_resumed: bool, has_spoken: bool) -> Failure:
    """Shorten the agent's next conversation or prompt if that may cure this failure, and return the failure to record.

    A failure that this may cure becomes a transient one, so the agent is asked again.
    """
    is_too_long = failure.kind == "overflow"
    if was_resumed and (is_too_long or (failure.kind in ("fatal", "broken") and not has_spoken)):
        member.conversations.note_a_loss()
        return Failure(kind="transient", message=f"its conversation cannot go on: {failure.message}")
    if not is_too_long:
        return failure
    if has_spoken:
        return Failure(kind="empty", message="its calls and their answers outgrew the model's context. Read less")
    if member.brevity == MOST_BREVITY:
        return Failure(kind="fatal", message=failure.message)
    member.brevity += 1
    return Failure(kind="transient", message=f"its prompts will be shorter from now on: {failure.message}")


def _save(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)  # `git clean -x` may have come by
    path.write_text(text, "utf-8", "replace")
