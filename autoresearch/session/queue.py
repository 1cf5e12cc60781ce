"""The queue of proposals: agents fill it, the gates pass them, and the devices' slots take from it.

The proposals themselves wait in the history, so they survive a resume. With overlap, the next one is also merged
onto the experiment that is running and gated there, so that it is ready whichever way the verdict goes.
"""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from autoresearch.history import events
from autoresearch.history.experiment import Experiment
from autoresearch.history.values import Proposal, Verdict
from autoresearch.lab.gates import refusal
from autoresearch.lab.lab import Lab
from autoresearch.record.record import Record
from autoresearch.search.gate import scope_violation
from autoresearch.search.memory import Lesson
from autoresearch.session.budget import RECENT, Budget
from autoresearch.session.observer import Changes


@dataclass(frozen=True)
class Candidate:
    tree: str
    shape: str
    refusal: Verdict | None


class Queue:
    def __init__(self, record: Record, lab: Lab, lessons: list[Lesson], changes: Changes, overlap: bool) -> None:
        self._record, self._lab, self._lessons, self._changes, self.overlap = record, lab, lessons, changes, overlap
        self._history, self._budget = record.history, Budget(record)
        self._candidates: dict[tuple[int, int], asyncio.Task[Candidate]] = {}  # by turn and parent
        self.gate_seconds: deque[float] = deque(maxlen=RECENT)
        self.idle_devices = self.refusals = 0  # the latter in a row
        self.wanted = Changes()  # wakes only the feeder, so that idle devices do not wake each other
        record.listeners.append(self.wanted.announce)

    @property
    def may_work(self) -> bool:
        """Whether agents and gates may."""
        return self.overlap or self.idle_devices > 0

    def take(self) -> Experiment | None:
        """Open the oldest proposal that has passed the gates on its parent. The user's go first."""
        history = self._history
        for proposal, candidate in self._gated() if history.baseline.verdict else ():
            is_next = proposal.wish or self._budget.has_room_for(1 + history.owes_the_user)
            if is_next and not candidate.refusal and history.repeated_by(candidate.shape, proposal.wish) is None:
                self.refusals = 0
                return self._record.open(proposal, self._parent(proposal), candidate.tree, candidate.shape)
        return None

    @contextmanager
    def idle_device(self) -> Iterator[None]:
        self.idle_devices += 1
        self.wanted.announce()
        try:
            yield
        finally:
            self.idle_devices -= 1

    def announce(self, _: object = None) -> None:
        self.wanted.announce()
        self._changes.announce()

    def _parent(self, proposal: Proposal) -> Experiment:
        assignment = proposal.assignment
        return self._history.experiments[assignment.parent] if assignment.is_pinned else self._history.best

    def prepare(self, group: asyncio.TaskGroup) -> None:
        history = self._history
        wanted = {(proposal.turn, self._parent(proposal).number) for proposal in history.waiting.values()}
        for proposal, _ in self._gated()[:1] if history.launch.workers == 1 else ():
            if not proposal.assignment.is_pinned:
                wanted |= {(proposal.turn, number) for number in history.unjudged if number}
        for key in self._candidates.keys() - wanted:
            self._candidates.pop(key).cancel()
        for turn, parent in sorted(wanted - self._candidates.keys()) if self.may_work else ():
            task = group.create_task(self._gate(history.waiting[turn], history.experiments[parent]))
            task.add_done_callback(self.announce)
            self._candidates[turn, parent] = task

    async def _gate(self, proposal: Proposal, parent: Experiment) -> Candidate:
        began, base = time.monotonic(), self._history.experiments[proposal.assignment.parent]
        tree, shape, refused = f"{proposal.draft}^{{tree}}", proposal.shape, None
        if parent is not base:
            tree = await asyncio.to_thread(self._record.rebase_draft, proposal, parent)
            shape = await asyncio.to_thread(self._record.edits.shape, tree)
        if cause := scope_violation(proposal, self._history, self._lessons):
            refused = refusal("scope", cause).model_copy(update={"is_final": False})
        elif proposal.veto:
            refused = refusal("review", proposal.veto).model_copy(update={"is_final": False})
        elif self._history.repeated_by(shape, proposal.wish) is None:
            refused = await self._lab.gates(parent, tree, proposal.turn)
        self.gate_seconds.append(time.monotonic() - began)
        return Candidate(tree, shape, refused)

    def _gated(self) -> list[tuple[Proposal, Candidate]]:
        """Combinations come before the agents' proposals, while both of their parts are fresh."""
        waiting = sorted(self._history.waiting.values(), key=lambda p: (not p.wish, p.assignment.operator != "combine"))
        gated = []
        for proposal in waiting:
            task = self._candidates.get((proposal.turn, self._parent(proposal).number))
            if task and task.done() and not task.cancelled() and not task.exception():
                gated.append((proposal, task.result()))
        return gated

    def clear_out(self) -> None:
        """Refusals are judged at once, so that the next prompt has them. The baseline's row still comes first."""
        history, record = self._history, self._record
        for proposal, candidate in self._gated():
            has_room = proposal.wish or self._budget.experiments_left > 0
            if history.repeated_by(candidate.shape, proposal.wish) is not None:
                record.add(events.Dropped(turn=proposal.turn))
            elif candidate.refusal and history.baseline.verdict and has_room:
                self.refusals += 1
                parent, refused = self._parent(proposal), candidate.refusal
                record.close(record.open(proposal, parent, candidate.tree, candidate.shape, refused), refused)
