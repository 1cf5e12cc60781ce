"""Calls the system's roles. Each reply becomes a note in the journal, and a role that fails just leaves no note."""

import asyncio
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from autoresearch.agents.agent import Reply
from autoresearch.agents.conversation import Conversation
from autoresearch.agents.pool import AgentPool, AgentState
from autoresearch.agents.prompt import Access, read_files, role_prompt
from autoresearch.errors import SetupError
from autoresearch.history import events, wording
from autoresearch.history.turns import AUTHOR, REPLIES, USER
from autoresearch.history.values import Assignment, Failure, Ruling, ToolName, Usage
from autoresearch.record import git
from autoresearch.record.observer import Observer
from autoresearch.search.memory import recall
from autoresearch.search.system import Role
from autoresearch.session.budget import Budget
from autoresearch.session.program_watcher import ProgramWatcher
from autoresearch.session.turn import Prompt, SessionTurns, TurnRequest, TurnResult

LONGEST_NOTE = 6000
LONGEST_DIFF = 20_000
MEMORY_ROOM = 4000
LATEST_REPLIES = 5
COMMENT_SECONDS = 60
RULING = re.compile(r"^\W*(APPROVE|DOUBT|REJECT)\w*[\s*_:.,;\u2013\u2014-]*(.*)", re.M)
REVISE_THE_EDIT = (
    "The files hold your edit, which the review above has sent back. Keep the idea, and meet the objection."
)
REVISE_THE_NOTE = "Your last version is above, with a review that has sent it back. Give all of it again, revised."


@dataclass
class Occasion:
    """The work that roles which are called together share. Each role updates it for the next."""

    assignment: Assignment
    notes: dict[str, str] = field(default_factory=dict)  # by role
    moment: str | None = None
    edit: str | None = None  # the tree under review


class Roles:
    """Runs the turns that give notes: before an edit, in review of it, at intervals, and at the session's end."""

    def __init__(self, turns: SessionTurns, watcher: ProgramWatcher, pool: AgentPool, observer: Observer) -> None:
        self._turns = turns
        self._watcher = watcher
        self._pool = pool
        self._observer = observer
        self._record = turns.record
        self._history = turns.record.history
        self._system = watcher.system
        self._calling = asyncio.Lock()  # so that a due role is called once, and no turn starts before its notes

    def notes_for(self, role: Role | None, fresh: Mapping[str, str], conversation: Conversation) -> dict[str, str]:
        """Return the notes that a role reads, by source. A `role` of None stands for the editing agent.

        `fresh` holds the notes written for this very turn, since the journal's latest may belong to another turn.
        """
        notes = {}
        for name in self._system.read_by(role):
            source = self._system.roles.get(name)
            if name == "references":
                texts = [self._watcher.references()]
            elif name == "memory":
                texts = [recall(self._watcher.lessons, MEMORY_ROOM)]
            elif name in fresh or (source and source.when == "turn"):
                texts = [fresh.get(name, "")]
            elif source:
                texts = self._history.notes.get(name, [])[-source.keeps :]
            else:
                texts = self._history.notes.get(name, [])[-(LATEST_REPLIES if name == REPLIES else 1) :]
            notes[name] = "\n\n".join(conversation.unheard(texts))
        return {name: text for name, text in notes.items() if text}

    async def call_due(self) -> None:
        if not self._system.roles:
            return
        async with self._calling:
            planner = self._watcher.planner()
            await self._hear_the_user(planner.phase)
            for name, moment in planner.due_roles():
                await self._call_in_rounds(name, Occasion(self._on_the_best(planner.phase), moment=moment))

    async def prepare(self, assignment: Assignment) -> dict[str, str]:
        """Call the roles that come before an edit, and return their notes. A repair skips them."""
        occasion = Occasion(assignment)
        for name in self._called("turn"):
            if assignment.repairs is None:
                await self._call_in_rounds(name, occasion)
        return occasion.notes

    async def review(self, assignment: Assignment, fresh: Mapping[str, str], tree: str) -> tuple[str, str | None]:
        """Call the roles that review an edit. Return the tree as they left it, and their veto if there is one."""
        occasion = Occasion(assignment, dict(fresh), edit=tree)
        veto = None
        for name in self._called("review"):
            objection = await self._call_in_rounds(name, occasion)
            if objection and self._system.roles[name].gives == "veto":
                veto = wording.one_line(f"the {name} says: {objection}")
                break
        return occasion.edit or tree, veto

    async def hand_over(self, member: AgentState, conversation: Conversation, tools: list[ToolName]) -> None:
        """Ask the editing agent for a handover note before its conversation ends.

        It keeps the same tools, or its provider's prompt cache would miss.
        """
        for name in self._called("handover"):
            role = self._system.roles[name].model_copy(update={"tools": "read", "uses": tools})
            await self._speak(member, conversation, name, role, Occasion(self._on_the_best()))

    async def call_last(self) -> None:
        for name in self._called("end"):
            if (name, "end") not in self._history.moments:
                await self._call_in_rounds(name, Occasion(self._on_the_best(), moment="end"))

    def _called(self, when: str) -> list[str]:
        return [name for name, role in self._system.roles.items() if role.when == when]

    def _on_the_best(self, phase: str | None = None) -> Assignment:
        return Assignment(parent=self._history.best.number, phase=phase)

    async def _call_in_rounds(self, name: str, occasion: Occasion) -> str | None:
        """Call a role, and send the work back to its author while the role objects, for at most `rounds` rounds.

        Return the objection that remains, if any.
        """
        role = self._system.roles[name]
        objection = _objection(await self._call(name, role, occasion))
        for _ in range(role.rounds):
            if not objection or await self._call(*self._author(name, role, occasion), occasion) is None:
                break
            objection = _objection(await self._call(name, role, occasion))
        return objection

    def _author(self, critic: str, role: Role, occasion: Occasion) -> tuple[str, Role]:
        """Return the name and the role of whoever revises the work that `critic` rejected.

        For an edit, that is a role with the editing agent's notes and tools.
        """
        system = self._system
        if role.when == "review":
            tools, temperature = system.in_phase(occasion.assignment.phase)
            reads = [*system.read_by(None), critic]
            return AUTHOR, Role(
                prompt=REVISE_THE_EDIT, when="review", tools="edit", uses=tools, temperature=temperature, reads=reads
            )
        name = system.read_by(role)[0]
        author = system.roles[name]
        update = {"prompt": f"{author.prompt}\n\n{REVISE_THE_NOTE}", "reads": [*system.read_by(author), name, critic]}
        return name, author.model_copy(update=update)

    async def _call(self, name: str, role: Role, occasion: Occasion) -> str | None:
        """Call a role on the first free agent. Return its note, or None if it was skipped or failed."""
        free = self._pool.readers.free(self._record.now)
        if not free:
            return None
        with free[0].conversations.take(name, self._watcher.reload().name, role.conversation) as conversation:
            return await self._speak(free[0], conversation, name, role, occasion)

    async def _speak(
        self, member: AgentState, conversation: Conversation, name: str, role: Role, occasion: Occasion
    ) -> str | None:
        record = self._record
        history = self._history
        assignment = occasion.assignment
        if not Budget(history, record.now).can_pay_for_a_turn:
            return None
        diff = ""
        if occasion.edit:
            diff = git.diff(record.git, history.experiments[assignment.parent].commit, occasion.edit)[:LONGEST_DIFF]
            if not diff:
                return None
        store = self._turns.tool_store
        tools = store.names_for(member.agent, role.uses)
        needs_files = role.tools != "none" and role.when != "handover" and not member.agent.reads_files

        def write_prompt(folder: Path, files: list[str]) -> Prompt:
            text = role_prompt(
                name,
                role,
                self._watcher.planner(),
                self._watcher.reload().prose,
                assignment,
                files=read_files(folder, files) if needs_files else {},
                diff=diff,
                notes=self.notes_for(role, occasion.notes, conversation),
                access=Access(
                    tools,
                    member.agent.tool_style,
                    store.shows_text,
                    conversation.catch_up(len(history.judged)),
                    brevity=member.brevity,
                ),
            )
            return Prompt(text, files if role.tools == "edit" else [])

        number = record.next_turn
        tree = occasion.edit or history.experiments[assignment.start].commit
        request = TurnRequest(
            number, tree, write_prompt, role.tools, role=name, tools=tools, temperature=role.temperature
        )
        result = await self.take(member, request, conversation, occasion.moment)
        if not result:
            return None
        note = result.reply.text.strip()[-LONGEST_NOTE:]
        if role.gives == "policy":
            note = self._watcher.planner().rewrites.completed(note)
        record.add(events.TurnEnded(turn=number, usage=result.reply.usage, note=note))
        occasion.notes[name] = note
        if occasion.edit:
            occasion.edit = result.tree
        return note

    async def take(
        self, member: AgentState, request: TurnRequest, conversation: Conversation, moment: str | None
    ) -> TurnResult | None:
        """Take a role's turn, and return its result, or None if it failed.

        A failed turn is ended in the journal here. The caller has to end a successful one.
        """
        record = self._record
        began = record.now
        label = member.agent.options.label
        number = request.number
        record.add(events.TurnBegan(turn=number, agent=label, member=member.place, role=request.role, moment=moment))
        try:
            result = await self._turns.take(member, request, conversation)
        except SetupError as error:  # the role's template is broken
            reply = Reply(usage=Usage(cost=0), failure=Failure(kind="broken", message=str(error)))
            result = TurnResult(reply, request.tree)
        if result.reply.failure:  # if only its own edit had to be dropped, its note still counts
            failure = self._turns.fail(member, number, result.reply.usage, result.reply.failure)
            if failure.retry_at:
                self._pool.note(member, failure, began.elapsed, record.now)
            return None
        member.has_worked = True
        return result

    async def _hear_the_user(self, phase: str | None) -> None:
        system = self._system
        is_wanted = "user" in system.sources
        is_first = system.phases and phase == system.phases[0].name
        if not is_wanted or not phase or is_first or not sys.stdin.isatty() or ("user", phase) in self._history.moments:
            return
        self._observer.note(f"The phase `{phase}` begins. Type a comment and Enter, within {COMMENT_SECONDS} s.")
        comment = await _read_a_line()
        number = self._record.next_turn
        self._record.add(events.TurnBegan(turn=number, agent=USER, role="user", moment=phase))
        self._record.add(events.TurnEnded(turn=number, usage=Usage(cost=0), note=comment))


def ruling_of(note: str) -> tuple[Ruling, str]:
    """Return the last ruling in a reply, and its reason."""
    word, reason = [("none", ""), *RULING.findall(note)][-1]
    return cast(Ruling, word.lower()), reason or ("" if word == "APPROVE" else "it gave no reason")


def _objection(note: str | None) -> str | None:
    ruling, reason = ruling_of(note or "")
    return reason if ruling == "reject" else None


async def _read_a_line() -> str:
    loop = asyncio.get_running_loop()
    typed = asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        with suppress(TimeoutError, OSError, ValueError):
            await asyncio.wait_for(typed.wait(), COMMENT_SECONDS)
            return wording.one_line(sys.stdin.readline(), LONGEST_NOTE)
        return ""
    finally:
        loop.remove_reader(sys.stdin)
