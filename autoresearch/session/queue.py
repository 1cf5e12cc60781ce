"""The queue of proposals: agents fill it, the gates pass them, and the devices' slots take from it.

The proposals themselves wait in the history, so they survive a resume. With overlap, the next one is also merged
onto the experiment that is running and gated there, so that it is ready whichever way the verdict goes.
"""

import asyncio
import math
import statistics
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from autoresearch.errors import AutoresearchError
from autoresearch.history import events
from autoresearch.history.fold import Experiment
from autoresearch.history.values import Proposal, Verdict, Wish
from autoresearch.lab.gates import refusal
from autoresearch.lab.lab import Lab
from autoresearch.record.drafts import carry
from autoresearch.search.gate import breach
from autoresearch.session.budget import RECENT, Budget
from autoresearch.session.observer import Changes
from autoresearch.session.roster import MOST_WASTED_TURNS, Member, Roster
from autoresearch.session.turns import Turns

FURTHEST_AHEAD = 4  # proposals for each device
NEGLIGIBLE_WAIT = 0.5  # seconds; not worth a staler idea
MOST_REFUSALS = 20  # in a row; the device would stand idle all night while the agent is paid


class DeadEndError(AutoresearchError):
    """The agent gives nothing that can be run."""


@dataclass(frozen=True)
class Candidate:
    tree: str
    shape: str
    refusal: Verdict | None


class Queue:
    def __init__(self, turns: Turns, roster: Roster, lab: Lab, changes: Changes, overlap: bool) -> None:
        self._turns, self.roster, self._lab, self._changes, self._overlap = turns, roster, lab, changes, overlap
        self.steering = turns.steering
        self._record, self._history, self._budget = turns.record, turns.record.history, Budget(turns.record)
        self._candidates: dict[tuple[int, int], asyncio.Task[Candidate]] = {}  # by turn and parent
        self._turn_seconds: deque[float] = deque(maxlen=RECENT)
        self._gate_seconds: deque[float] = deque(maxlen=RECENT)
        self._asking: list[float] = []  # when each turn in flight began
        self._serving: set[str] = set()  # the wishes that those turns are for
        self._is_out_of_money, self._last_waste = False, -math.inf
        self._idle_devices = self._refusals = 0
        self._wanted = Changes()  # wakes only the filling, so that idle devices do not wake each other
        self._record.listeners.append(self._wanted.announce)

    def take(self) -> Experiment | None:
        """Open the oldest proposal that has passed the gates on its parent. The user's go first."""
        history = self._history
        for proposal, candidate in self._gated() if history.baseline.verdict else ():
            is_next = proposal.wish or self._budget.has_room_for(1 + history.owes_the_user)
            if is_next and not candidate.refusal and history.repeated_by(candidate.shape, proposal.wish) is None:
                self._refusals = 0
                return self._record.open(proposal, self._parent(proposal), candidate.tree, candidate.shape)
        return None

    @contextmanager
    def idle_device(self) -> Iterator[None]:
        self._idle_devices += 1
        self._wanted.announce()
        try:
            yield
        finally:
            self._idle_devices -= 1

    async def fill(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                self._clear_out()
                self._serve_wishes(group)
                for pair in list(self._history.uncombined.items()) if self._budget.has_room_for(1) else ():
                    self._turns.proposals.combine(*pair)
                while self._wants_a_turn() and (member := self.roster.choose(self._history)):
                    self._begin_turn(group, member)
                self._prepare(group)
                await self._wanted.wait(min(5.0, self.roster.seconds_until_free or math.inf))

    @property
    def seconds_until_next(self) -> float:
        """How long a device that is idle now will probably stay so. Without overlap, it must be free for the turn."""
        if self._history.waiting:
            return 0.0
        if self._asking:
            return self._seconds_to_propose - (time.monotonic() - self._asking[0]) if self._overlap else 0.0
        return self.roster.seconds_until_free

    @property
    def _seconds_to_propose(self) -> float:
        return sum(statistics.median(seconds) for seconds in (self._turn_seconds, self._gate_seconds) if seconds)

    def dead_end(self) -> str | None:
        """Why no further proposal will come. Raises if that is a failure, not a limit."""
        history = self._history
        if self._asking or history.waiting or history.unjudged or history.uncombined:
            return None
        if self._is_out_of_money or not self._budget.can_pay_for_a_turn:
            return f"reached the cost limit of ${history.launch.limits.cost:g}, with ${history.cost:.2f} spent"
        if self._refusals >= MOST_REFUSALS and (verdict := history.judged[-1].verdict):
            raise DeadEndError(
                f"The gates refused {MOST_REFUSALS} edits in a row. The last was {verdict.reason}.\n"
                "Mend the agent or program.md, and run again to resume."
            )
        if not self.roster.in_play:
            return self._out_of_ideas()
        wait = self.roster.seconds_until_free
        if wait and wait + self._budget.run_seconds > self._budget.search_seconds_left:
            reset = time.strftime("%a %H:%M", time.localtime(time.time() + wait))
            return f"no agent is available until {reset}, which is past the session's deadline"
        return None

    def _out_of_ideas(self) -> str:
        turn = next(turn for turn in reversed(self._history.turns.values()) if turn.failure and turn.began.assignment)
        if turn.failure and turn.failure.kind == "exhausted":
            return f"{turn.agent} has tried every setting within its reach"
        folder = self._record.journal.turn_folder(turn.began.turn)
        reply = (folder / "reply.md").read_text("utf-8")[-1500:].strip() if (folder / "reply.md").exists() else ""
        raise DeadEndError(
            f"{turn.agent} gave no new edit in {MOST_WASTED_TURNS} turns in a row. "
            f"In the last one, {turn.failure.message.rstrip('.') if turn.failure else ''}.\n"
            f"Its reply: {reply or '(nothing)'}\n"
            f"The prompt and the output are in {folder}. Mend the agent or program.md, and run again to resume."
        )

    def _serve_wishes(self, group: asyncio.TaskGroup) -> None:
        for wish in [wish for wish in self._history.wishes.values() if wish.id not in self._serving]:
            if wish.tree or not self.roster.readers.in_play or not self._budget.can_pay_for_a_turn:
                self._turns.proposals.of_the_user(wish)
            elif (self._overlap or self._idle_devices) and (member := self.roster.readers.available):
                self._serving.add(wish.id)
                self._begin_turn(group, member, wish)

    def _wants_a_turn(self) -> bool:
        history, member = self._history, self.roster.available
        if history.stop_asked or not history.has_baseline or self._is_out_of_money or self._refusals >= MOST_REFUSALS:
            return False
        # One at a time, so that neither a cap nor a failure is met by several turns.
        if not member or (self._asking and (self._budget.limits.cost is not None or member.wasted or member.setbacks)):
            return False
        queued = len(history.waiting) + len(self._asking)
        return (
            queued < self._look_ahead(member)
            and self._budget.has_room_for(queued + 1)
            and self._budget.can_pay_for_a_turn
        )

    def _look_ahead(self, member: Member) -> int:
        """Just enough to fill the devices: a stale idea is a worse idea, and costs money."""
        if not self._overlap or member.wasted > 1:  # it may only be waiting for the next verdict
            return self._idle_devices
        needed = (self._seconds_to_propose - NEGLIGIBLE_WAIT) / max(self._budget.run_seconds, 1e-3)
        return self._history.launch.workers * min(FURTHEST_AHEAD, max(1, math.ceil(needed)))

    def _begin_turn(self, group: asyncio.TaskGroup, member: Member, wish: Wish | None = None) -> None:
        self._asking.append(time.monotonic())
        member.starting += 1
        group.create_task(self._ask(member, self._asking[-1], wish))

    async def _ask(self, member: Member, began: float, wish: Wish | None) -> None:
        member.starting -= 1
        failure = await self._turns.take(member, wish)
        self._asking.remove(began)
        self._serving.discard(wish.id if wish else "")
        if failure is None:
            self._turn_seconds.append(time.monotonic() - began)
        self._is_out_of_money |= failure is not None and failure.kind == "budget"
        is_wasted = failure and not failure.retry_at and failure.kind in ("empty", "exhausted")
        if (
            not is_wasted or began > self._last_waste
        ):  # turns that were at work together could not learn from each other
            member.note(failure)
        self._last_waste = time.monotonic() if is_wasted else self._last_waste
        self._announce()

    def _announce(self, _: object = None) -> None:
        self._wanted.announce()
        self._changes.announce()

    def _parent(self, proposal: Proposal) -> Experiment:
        return (
            self._history.experiments[proposal.assignment.parent]
            if proposal.assignment.is_pinned
            else self._history.best
        )

    def _prepare(self, group: asyncio.TaskGroup) -> None:
        history = self._history
        wanted = {(proposal.turn, self._parent(proposal).number) for proposal in history.waiting.values()}
        for proposal, _ in self._gated()[:1] if history.launch.workers == 1 else ():
            if not proposal.assignment.is_pinned:
                wanted |= {(proposal.turn, number) for number in history.unjudged if number}
        for key in self._candidates.keys() - wanted:
            self._candidates.pop(key).cancel()
        for turn, parent in sorted(wanted - self._candidates.keys()) if self._overlap or self._idle_devices else ():
            task = group.create_task(self._gate(history.waiting[turn], history.experiments[parent]))
            task.add_done_callback(self._announce)
            self._candidates[turn, parent] = task

    async def _gate(self, proposal: Proposal, parent: Experiment) -> Candidate:
        began, base = time.monotonic(), self._history.experiments[proposal.assignment.parent]
        tree, shape, refused = f"{proposal.draft}^{{tree}}", proposal.shape, None
        if parent is not base:
            tree = await asyncio.to_thread(carry, self._record.git, base.commit, proposal.draft, parent.commit)
            shape = await asyncio.to_thread(self._record.edits.shape, tree)
        if cause := breach(proposal, self.steering.lessons):
            refused = refusal("scope", cause).model_copy(update={"is_final": False})
        elif proposal.veto:
            refused = refusal("review", proposal.veto).model_copy(update={"is_final": False})
        elif self._history.repeated_by(shape, proposal.wish) is None:
            refused = await self._lab.gates(parent, tree, proposal.turn)
        self._gate_seconds.append(time.monotonic() - began)
        return Candidate(tree, shape, refused)

    def _gated(self) -> list[tuple[Proposal, Candidate]]:
        """Combinations come before the agents' proposals, while both of their parts are fresh."""
        waiting = sorted(self._history.waiting.values(), key=lambda p: (not p.wish, p.assignment.operator != "combine"))
        tasks = [
            (proposal, self._candidates.get((proposal.turn, self._parent(proposal).number))) for proposal in waiting
        ]
        return [
            (p, task.result())
            for p, task in tasks
            if task and task.done() and not task.cancelled() and not task.exception()
        ]

    def _clear_out(self) -> None:
        """Refusals are judged at once, so that the next prompt has them. The baseline's row still comes first."""
        history, record = self._history, self._record
        for proposal, candidate in self._gated():
            if history.repeated_by(candidate.shape, proposal.wish) is not None:
                record.add(events.Dropped(turn=proposal.turn))
            elif (
                candidate.refusal and history.baseline.verdict and (proposal.wish or self._budget.experiments_left > 0)
            ):
                self._refusals += 1
                parent, refused = self._parent(proposal), candidate.refusal
                record.close(record.open(proposal, parent, candidate.tree, candidate.shape, refused), refused)
