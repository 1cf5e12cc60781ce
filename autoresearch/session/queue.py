"""The queue of proposals: agents fill it, the gates pass them, and the device's slot takes from it.

The proposals themselves wait in the history, so they survive a resume. With overlap, the next one is also merged
onto the experiment that is running and gated there, so that it is ready whichever way the verdict goes.
"""

import asyncio
import math
import statistics
import time
from collections import deque
from dataclasses import dataclass

from autoresearch.errors import AutoresearchError
from autoresearch.history import events
from autoresearch.history.fold import Experiment
from autoresearch.history.values import Proposal, Verdict, Wish
from autoresearch.lab.lab import Lab
from autoresearch.record.drafts import carry
from autoresearch.session.budget import RECENT, Budget
from autoresearch.session.observer import Changes
from autoresearch.session.roster import MOST_WASTED_TURNS, Member, Roster
from autoresearch.session.turns import Turns

FURTHEST_AHEAD = 4
NEGLIGIBLE_WAIT = 0.5  # seconds; not worth a staler idea


@dataclass(frozen=True)
class Candidate:
    tree: str
    refusal: Verdict | None


class Queue:
    def __init__(self, turns: Turns, roster: Roster, lab: Lab, changes: Changes, overlap: bool) -> None:
        self._turns, self.roster, self._lab, self._changes, self._overlap = turns, roster, lab, changes, overlap
        self._record, self._history, self._budget = turns.record, turns.record.history, Budget(turns.record)
        self._candidates: dict[tuple[int, int], asyncio.Task[Candidate]] = {}  # by turn and parent
        self._turn_seconds: deque[float] = deque(maxlen=RECENT)
        self._gate_seconds: deque[float] = deque(maxlen=RECENT)
        self._asking: list[float] = []  # when each turn in flight began
        self._serving: set[str] = set()  # the wishes that those turns are for
        self._is_out_of_money = False
        self.device_is_idle = False

    def take(self) -> Experiment | None:
        """Open the oldest proposal that has passed the gates on the present best. The user's go first."""
        history = self._history
        for proposal, candidate in self._gated():
            is_next = proposal.wish or not history.owes_the_user or self._budget.has_room_for(2)
            if is_next and not candidate.refusal and history.repeated_by(candidate.tree, proposal.wish) is None:
                return self._record.open(proposal, self._history.best, candidate.tree)
        return None

    async def fill(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                self._clear_out()
                self._serve_wishes(group)
                while self._wants_a_turn() and (member := self.roster.available):
                    self._begin_turn(group, member)
                self._prepare(group)
                await self._changes.wait(min(5.0, self.roster.seconds_until_free or math.inf))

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
        if self._asking or self._history.waiting:
            return None
        if self._is_out_of_money or not self._budget.can_pay_for_a_turn:
            cap = self._history.launch.limits.cost
            return f"reached the cost limit of ${cap:g}, with ${self._history.cost:.2f} spent"
        if not self.roster.in_play:
            return self._out_of_ideas()
        wait = self.roster.seconds_until_free
        if wait and wait + self._budget.run_seconds > self._budget.search_seconds_left:
            reset = time.strftime("%a %H:%M", time.localtime(time.time() + wait))
            return f"no agent is available until {reset}, which is past the session's deadline"
        return None

    def _out_of_ideas(self) -> str:
        turn = self._history.turns[len(self._history.turns)]
        if turn.failure and turn.failure.kind == "exhausted":
            return f"{turn.agent} has tried every setting within its reach"
        folder = self._record.journal.turn_folder(turn.number)
        reply = (folder / "reply.md").read_text("utf-8")[-1500:].strip() if (folder / "reply.md").exists() else ""
        raise AutoresearchError(
            f"{turn.agent} gave no new edit in {MOST_WASTED_TURNS} turns in a row. "
            f"In the last one, {turn.failure.message.rstrip('.') if turn.failure else ''}.\n"
            f"Its reply: {reply or '(nothing)'}\n"
            f"The prompt and the output are in {folder}. Mend the agent or program.md, and run again to resume."
        )

    def _serve_wishes(self, group: asyncio.TaskGroup) -> None:
        able = Roster([member for member in self.roster.in_play if member.agent.can_repair])
        for wish in [wish for wish in self._history.wishes.values() if wish.id not in self._serving]:
            if wish.tree or not able.members or not self._budget.can_pay_for_a_turn:
                self._turns.take_for_the_user(wish)
            elif (self._overlap or self.device_is_idle) and (member := able.available):
                self._serving.add(wish.id)
                self._begin_turn(group, member, wish)

    def _wants_a_turn(self) -> bool:
        if self._history.stop_asked:
            return False
        queued = len(self._history.waiting) + len(self._asking)
        if not self._history.has_baseline or queued >= self._look_ahead() or self._is_out_of_money:
            return False
        return self._budget.has_room_for(queued + 1) and self._budget.can_pay_for_a_turn

    def _look_ahead(self) -> int:
        """Just enough to fill the device: a stale idea is a worse idea, and costs money."""
        member = self.roster.available
        if not self._overlap or (member and member.wasted > 1):  # it may only be waiting for the next verdict
            return int(self.device_is_idle)
        if self._history.launch.limits.cost is not None or (member and (member.wasted or member.setbacks)):
            return 1  # one at a time, so that neither a cap nor a failure is met by several turns
        needed = (self._seconds_to_propose - NEGLIGIBLE_WAIT) / max(self._budget.run_seconds, 1e-3)
        return min(FURTHEST_AHEAD, max(1, math.ceil(needed)))

    def _begin_turn(self, group: asyncio.TaskGroup, member: Member, wish: Wish | None = None) -> None:
        self._asking.append(time.monotonic())
        group.create_task(self._ask(member, self._asking[-1], wish))

    async def _ask(self, member: Member, began: float, wish: Wish | None) -> None:
        failure = await self._turns.take(member, self._budget.dollars_left, wish)
        self._asking.remove(began)
        self._serving.discard(wish.id if wish else "")
        if failure is None:
            self._turn_seconds.append(time.monotonic() - began)
        self._is_out_of_money |= failure is not None and failure.kind == "budget"
        member.note(failure)
        self._changes.announce()

    def _prepare(self, group: asyncio.TaskGroup) -> None:
        history = self._history
        wanted = [(proposal, history.best) for proposal in history.waiting.values()]
        for proposal, _ in self._gated()[:1]:
            wanted += [(proposal, running) for running in history.unjudged.values() if running.proposal]
        keys = {(proposal.turn, parent.number) for proposal, parent in wanted}
        for key in set(self._candidates) - keys:
            self._candidates.pop(key).cancel()
        for proposal, parent in wanted:
            if (proposal.turn, parent.number) not in self._candidates and (self._overlap or self.device_is_idle):
                task = self._candidates[proposal.turn, parent.number] = group.create_task(self._gate(proposal, parent))
                task.add_done_callback(self._changes.announce)

    async def _gate(self, proposal: Proposal, parent: Experiment) -> Candidate:
        began, tree, base = time.monotonic(), proposal.tree, self._history.experiments[proposal.parent]
        if parent is not base:
            tree = await asyncio.to_thread(carry, self._record.git, base.commit, proposal.draft, parent.commit)
        is_repeat = self._history.repeated_by(tree, proposal.wish) is not None
        refusal = None if is_repeat else await self._lab.gates(parent, tree, proposal.turn)
        self._gate_seconds.append(time.monotonic() - began)
        return Candidate(tree, refusal)

    def _gated(self) -> list[tuple[Proposal, Candidate]]:
        best = self._history.best.number
        waiting = sorted(self._history.waiting.values(), key=lambda proposal: not proposal.wish)
        tasks = [(proposal, self._candidates.get((proposal.turn, best))) for proposal in waiting]
        return [(proposal, task.result()) for proposal, task in tasks if task and task.done() and not task.cancelled()]

    def _clear_out(self) -> None:
        """Refusals are judged at once, so that the next prompt has them. The baseline's row still comes first."""
        history = self._history
        for proposal, candidate in self._gated():
            if history.repeated_by(candidate.tree, proposal.wish) is not None:
                self._record.add(events.Dropped(turn=proposal.turn))
            elif (
                candidate.refusal and history.baseline.verdict and (proposal.wish or self._budget.experiments_left > 0)
            ):
                self._record.close(self._record.open(proposal, history.best, candidate.tree), candidate.refusal)
