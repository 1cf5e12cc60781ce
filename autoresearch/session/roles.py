"""Calls the system's roles. Each reply is a note in the journal, and a role that fails only leaves none."""

import asyncio
import re
import sys
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress

from autoresearch.agents.agent import Reply
from autoresearch.agents.pool import AgentPool
from autoresearch.agents.prompt import read_files, role_prompt
from autoresearch.errors import SetupError
from autoresearch.history import events, wording
from autoresearch.history.turns import USER
from autoresearch.history.values import Assignment, Failure, Usage
from autoresearch.record import changes, drafts
from autoresearch.record.record import Record
from autoresearch.record.scratch import Copy, Scratch
from autoresearch.search.memory import recall
from autoresearch.search.system import Role
from autoresearch.session.budget import Budget
from autoresearch.session.observer import Observer
from autoresearch.session.program_watcher import ProgramWatcher
from autoresearch.session.turn import Call

LONGEST_NOTE, LONGEST_DIFF, MEMORY_ROOM = 6000, 20_000, 4000
COMMENT_SECONDS = 60


class Roles:
    def __init__(
        self, record: Record, scratch: Scratch, steering: ProgramWatcher, pool: AgentPool, observer: Observer
    ) -> None:
        self._record, self._scratch, self._steering, self._roster = record, scratch, steering, pool
        self._system, self._history, self._observer = steering.system, record.history, observer
        self._calling = asyncio.Lock()  # so that each moment is met once, and no turn starts before its notes

    def notes_for(self, role: Role | None, fresh: Mapping[str, str]) -> dict[str, str]:
        """`fresh` are this very turn's, which other turns may have overtaken in the journal."""
        notes = {}
        for name in self._system.read_by(role):
            source = self._system.roles.get(name)
            if name == "references":
                notes[name] = self._steering.references()
            elif name == "memory":
                notes[name] = recall(self._steering.lessons, MEMORY_ROOM)
            elif source and source.when == "turn":
                notes[name] = fresh.get(name, "")
            else:
                notes[name] = "\n\n".join(self._history.notes.get(name, [])[-(source.keeps if source else 1) :])
        return {name: text for name, text in notes.items() if text}

    async def call_due(self) -> None:
        if self._system.roles:
            async with self._calling:
                planner = self._steering.planner
                await self._hear_the_user(planner.phase)
                for name, moment in planner.due_roles():
                    await self._call(
                        name, Assignment(parent=self._history.best.number, phase=planner.phase), {}, moment
                    )

    async def prepare(self, assignment: Assignment) -> dict[str, str]:
        """The chain of roles before an edit. A repair needs none."""
        fresh: dict[str, str] = {}
        for name, role in self._system.roles.items():
            if role.when == "turn" and assignment.repairs is None:
                fresh[name] = await self._call(name, assignment, fresh)
        return fresh

    async def review(self, assignment: Assignment, fresh: Mapping[str, str], copy: Copy) -> str | None:
        """Returns a veto."""
        for name, role in self._system.roles.items():
            if role.when == "review":
                note = await self._call(name, assignment, fresh, edited=copy)
                rulings = re.findall(r"(?m)^\W*(APPROVE|REJECT)\w*\W*(.*)", note)
                if role.gives == "veto" and rulings and rulings[-1][0] == "REJECT":
                    return wording.one_line(f"the {name} says: {rulings[-1][1] or 'no'}")
        return None

    async def call_last(self) -> None:
        for name, role in self._system.roles.items():
            if role.when == "end" and (name, "end") not in self._history.moments:
                await self._call(name, Assignment(parent=self._history.best.number), {}, "end")

    async def _call(
        self,
        name: str,
        assignment: Assignment,
        fresh: Mapping[str, str],
        moment: str | None = None,
        edited: Copy | None = None,
    ) -> str:
        record, history, role = self._record, self._history, self._system.roles[name]
        member = self._roster.readers.available
        if not member or not Budget(record).can_pay_for_a_turn:
            return ""
        workspace, tree, diff = record.workspace, history.experiments[assignment.start].commit, ""
        if edited:
            tree = drafts.snapshot(edited, workspace, history.task)
            if not (diff := changes.diff(record.git, history.experiments[assignment.parent].commit, tree)):
                return ""
        call = Call.begin(record, member, role=name, moment=moment)
        async with AsyncExitStack() as stack:
            may_edit, is_blind = edited and role.tools == "edit", role.tools == "none"
            copy = edited if edited and may_edit else await stack.enter_async_context(self._scratch.copy(tree))
            drafts.remove_hidden(copy, workspace, history.task)
            files = drafts.editable_names(copy.git, workspace, history.task)
            try:
                shown = {} if is_blind or member.agent.reads_files else read_files(copy.root, files)
                facts = {"files": shown, "diff": diff[:LONGEST_DIFF], "notes": self.notes_for(role, fresh)}
                prompt = role_prompt(name, self._steering.planner, self._steering.version.prose, assignment, **facts)
                unseen = [workspace.root / file for file in files if is_blind]
                reply = await call.ask(
                    copy.emptied() if is_blind else copy, prompt, files if may_edit else [], unseen, role=name
                )
            except SetupError as error:
                reply = Reply(usage=Usage(cost=0), failure=Failure(kind="broken", message=str(error)))
        if reply.failure:
            if (failure := call.fail(reply, reply.failure)).retry_at:
                self._roster.note(member, failure)
            return ""
        member.has_worked = True
        note = reply.text.strip()[-LONGEST_NOTE:]
        record.add(events.TurnEnded(turn=call.number, usage=reply.usage, note=note))
        return note

    async def _hear_the_user(self, phase: str | None) -> None:
        is_wanted = any("user" in self._system.read_by(role) for role in [None, *self._system.roles.values()])
        is_between_phases = phase and phase != self._system.phases[0].name if self._system.phases else phase
        if not is_wanted or not is_between_phases or not sys.stdin.isatty() or ("user", phase) in self._history.moments:
            return
        self._observer.note(f"The phase `{phase}` begins. Type a comment and Enter, within {COMMENT_SECONDS} s.")
        loop, typed, comment = asyncio.get_running_loop(), asyncio.Event(), ""
        loop.add_reader(sys.stdin, typed.set)
        try:
            with suppress(TimeoutError, OSError, ValueError):
                await asyncio.wait_for(typed.wait(), COMMENT_SECONDS)
                comment = wording.one_line(sys.stdin.readline(), LONGEST_NOTE)
        finally:
            loop.remove_reader(sys.stdin)
        number = self._record.begin_turn(USER, role="user", moment=phase)
        self._record.add(events.TurnEnded(turn=number, usage=Usage(cost=0), note=comment))
