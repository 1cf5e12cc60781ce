"""Calls the system's roles. Each reply is a note in the journal, and a role that fails only leaves none."""

import asyncio
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from autoresearch.agents.agent import Reply
from autoresearch.agents.pool import AgentPool
from autoresearch.agents.prompt import read_files, role_prompt
from autoresearch.errors import SetupError
from autoresearch.history import events, wording
from autoresearch.history.turns import USER
from autoresearch.history.values import Assignment, Failure, Usage
from autoresearch.record import changes
from autoresearch.record.observer import Observer
from autoresearch.search.memory import recall
from autoresearch.search.system import Role
from autoresearch.session.budget import Budget
from autoresearch.session.program_watcher import ProgramWatcher
from autoresearch.session.turn import Prompt, SessionTurns, TurnRequest, TurnResult

LONGEST_NOTE = 6000
LONGEST_DIFF = 20_000
MEMORY_ROOM = 4000
COMMENT_SECONDS = 60
RULING = re.compile(r"^\W*(APPROVE|REJECT)\w*\W*(.*)", re.M)


class Roles:
    """The turns around an edit that give notes: before it, in review of it, now and then, and at the end."""

    def __init__(self, turns: SessionTurns, watcher: ProgramWatcher, pool: AgentPool, observer: Observer) -> None:
        self._turns = turns
        self._watcher = watcher
        self._pool = pool
        self._observer = observer
        self._record = turns.record
        self._history = turns.record.history
        self._system = watcher.system
        self._calling = asyncio.Lock()  # so that each moment is met once, and no turn starts before its notes

    def notes_for(self, role: Role | None, fresh: Mapping[str, str]) -> dict[str, str]:
        """`fresh` are this very turn's, which other turns may have overtaken in the journal."""
        notes = {}
        for name in self._system.read_by(role):
            source = self._system.roles.get(name)
            if name == "references":
                notes[name] = self._watcher.references()
            elif name == "memory":
                notes[name] = recall(self._watcher.lessons, MEMORY_ROOM)
            elif source and source.when == "turn":
                notes[name] = fresh.get(name, "")
            else:
                latest = source.keeps if source else 1
                notes[name] = "\n\n".join(self._history.notes.get(name, [])[-latest:])
        return {name: text for name, text in notes.items() if text}

    async def call_due(self) -> None:
        if not self._system.roles:
            return
        async with self._calling:
            planner = self._watcher.planner()
            await self._hear_the_user(planner.phase)
            for name, moment in planner.due_roles():
                await self._call(name, Assignment(parent=self._history.best.number, phase=planner.phase), {}, moment)

    async def prepare(self, assignment: Assignment) -> dict[str, str]:
        """The chain of roles before an edit. A repair needs none."""
        fresh: dict[str, str] = {}
        for name, role in self._system.roles.items():
            if role.when == "turn" and assignment.repairs is None:
                fresh[name] = _note(await self._call(name, assignment, fresh))
        return fresh

    async def review(self, assignment: Assignment, fresh: Mapping[str, str], tree: str) -> tuple[str, str | None]:
        """Returns the edit as the reviewers left it, and a veto if there is one."""
        for name, role in self._system.roles.items():
            if role.when != "review":
                continue
            result = await self._call(name, assignment, fresh, edit=tree)
            if result:
                tree = result.tree
            rulings = RULING.findall(_note(result))
            if role.gives == "veto" and rulings and rulings[-1][0] == "REJECT":
                return tree, wording.one_line(f"the {name} says: {rulings[-1][1] or 'no'}")
        return tree, None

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
        edit: str | None = None,
    ) -> TurnResult | None:
        """`edit` is the tree under review. Returns None if the role was skipped or failed."""
        record = self._record
        history = self._history
        role = self._system.roles[name]
        began = record.now
        free = self._pool.readers.free(began)
        if not free or not Budget(history, began).can_pay_for_a_turn:
            return None
        member = free[0]
        diff = ""
        if edit:
            diff = changes.diff(record.git, history.experiments[assignment.parent].commit, edit)[:LONGEST_DIFF]
            if not diff:
                return None
        access: Literal["edit", "read", "none"] = "read"
        if role.tools == "none":
            access = "none"
        elif edit and role.tools == "edit":
            access = "edit"

        def write_prompt(folder: Path, files: list[str]) -> Prompt:
            shown = {} if access == "none" or member.agent.reads_files else read_files(folder, files)
            planner = self._watcher.planner()
            prose = self._watcher.reload().prose
            notes = self.notes_for(role, fresh)
            text = role_prompt(
                name,
                planner,
                prose,
                assignment,
                files=shown,
                diff=diff,
                notes=notes,
                shows_text=self._turns.tool_store.shows_text,
            )
            return Prompt(text, files if access == "edit" else [])

        number = record.next_turn
        label = member.agent.options.label
        record.add(events.TurnBegan(turn=number, agent=label, member=member.place, role=name, moment=moment))
        tree = edit or history.experiments[assignment.start].commit
        try:
            result = await self._turns.take(member, TurnRequest(number, tree, write_prompt, access, role=name))
        except SetupError as error:  # of its template
            result = TurnResult(Reply(usage=Usage(cost=0), failure=Failure(kind="broken", message=str(error))), tree)
        if result.reply.failure:  # if only its own edit had to be dropped, its note still counts
            failure = self._turns.fail(member, number, result.reply.usage, result.reply.failure)
            if failure.retry_at:
                self._pool.note(member, failure, began.elapsed, record.now)
            return None
        member.has_worked = True
        record.add(events.TurnEnded(turn=number, usage=result.reply.usage, note=_note(result)))
        return result

    async def _hear_the_user(self, phase: str | None) -> None:
        system = self._system
        is_wanted = any("user" in system.read_by(role) for role in [None, *system.roles.values()])
        is_first = system.phases and phase == system.phases[0].name
        if not is_wanted or not phase or is_first or not sys.stdin.isatty() or ("user", phase) in self._history.moments:
            return
        self._observer.note(f"The phase `{phase}` begins. Type a comment and Enter, within {COMMENT_SECONDS} s.")
        comment = await _read_a_line()
        number = self._record.next_turn
        self._record.add(events.TurnBegan(turn=number, agent=USER, role="user", moment=phase))
        self._record.add(events.TurnEnded(turn=number, usage=Usage(cost=0), note=comment))


def _note(result: TurnResult | None) -> str:
    return result.reply.text.strip()[-LONGEST_NOTE:] if result else ""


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
