"""Keeps the queue filled: how far to look ahead, whose turn it is, and when no further proposal will come."""

import asyncio
import math
import statistics
import time
from collections import deque
from collections.abc import Callable

from autoresearch.agents.pool import ERRORS, MOST_WASTED_TURNS, AgentPool, AgentState
from autoresearch.errors import AutoresearchError
from autoresearch.history.turns import PROVIDER_FAILURES
from autoresearch.history.values import UserRequest
from autoresearch.session.budget import RECENT, Budget
from autoresearch.session.queue import Queue
from autoresearch.session.turns import Turns

FURTHEST_AHEAD = 4  # proposals for each device
NEGLIGIBLE_WAIT = 0.5  # seconds; not worth a staler idea
MOST_REFUSALS = 20  # in a row; the device would stand idle all night while the agent is paid


class DeadEndError(AutoresearchError):
    """The agent gives nothing that can be run."""


class Feeder:
    def __init__(self, queue: Queue, turns: Turns, pool: AgentPool, tell: Callable[[str], None]) -> None:
        self._queue, self._turns, self.pool = queue, turns, pool
        self._record, self._history, self._budget = turns.record, turns.record.history, Budget(turns.record)
        self._turn_seconds: deque[float] = deque(maxlen=RECENT)
        self._asking: list[float] = []  # when each turn in flight began
        self._serving: set[str] = set()  # the wishes that those turns are for
        self._is_out_of_money = False
        self._tell = tell

    async def feed(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                self._queue.clear_out()
                self._serve_wishes(group)
                for pair in list(self._history.uncombined.items()) if self._budget.has_room_for(1) else ():
                    self._turns.proposals.combine(*pair)
                while self._wants_a_turn() and (member := self.pool.choose(self._history)):
                    self._begin_turn(group, member)
                self._queue.prepare(group)
                await self._queue.wanted.wait(min(5.0, self.pool.seconds_until_free or math.inf))

    @property
    def seconds_until_next(self) -> float:
        """How long a device that is idle now will probably stay so. Without overlap, it must be free for the turn."""
        if self._history.waiting:
            return 0.0
        if self._asking:
            return self._seconds_to_propose - (time.monotonic() - self._asking[0]) if self._queue.overlap else 0.0
        return self.pool.seconds_until_free

    @property
    def _seconds_to_propose(self) -> float:
        return sum(statistics.median(seconds) for seconds in (self._turn_seconds, self._queue.gate_seconds) if seconds)

    @property
    def can_serve_the_user(self) -> bool:
        """A wish outranks the limits, but does not wait past the deadline for an agent."""
        history = self._history
        is_ready = any(proposal.wish for proposal in history.waiting.values())
        is_in_time = self.pool.readers.seconds_until_free <= max(0, self._budget.search_seconds_left)
        return is_ready or (bool(history.wishes) and is_in_time)

    def dead_end(self) -> str | None:
        """Why no further proposal will come. Raises if that is a failure, not a limit."""
        history = self._history
        if self._asking or history.waiting or history.unjudged or history.uncombined:
            return None
        if self._is_out_of_money or not self._budget.can_pay_for_a_turn:
            return f"reached the cost limit of ${history.launch.limits.cost:g}, with ${history.cost:.2f} spent"
        if self._queue.refusals >= MOST_REFUSALS and (verdict := history.judged[-1].verdict):
            raise DeadEndError(
                f"The gates refused {MOST_REFUSALS} edits in a row. The last was {verdict.reason}.\n"
                "Mend the agent or program.md, and run again to resume."
            )
        if not self.pool.in_play:
            return self._out_of_ideas()
        wait = self.pool.seconds_until_free
        if wait and wait + self._budget.run_seconds > self._budget.search_seconds_left:
            reset = time.strftime("%a %H:%M", time.localtime(time.time() + wait))
            return f"no agent is available until {reset}, which is past the session's deadline"
        return None

    def _out_of_ideas(self) -> str:
        turn = next(turn for turn in self._history.turns.latest_first() if turn.failure and turn.began.assignment)
        if turn.failure and turn.failure.kind == "exhausted":
            return f"{turn.agent} has tried every setting within its reach"
        if turn.failure and turn.failure.kind in PROVIDER_FAILURES:
            raise AutoresearchError(f"{turn.agent} cannot work: {turn.failure.message.rstrip('.')}.")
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
            if wish.tree or not self.pool.readers.in_play or not self._budget.can_pay_for_a_turn:
                self._turns.proposals.of_the_user(wish)
            elif self._queue.may_work and (member := self.pool.readers.available):
                self._serving.add(wish.id)
                self._begin_turn(group, member, wish)

    def _wants_a_turn(self) -> bool:
        history, member = self._history, self.pool.available
        is_in_vain = self._is_out_of_money or self._queue.refusals >= MOST_REFUSALS
        if history.stop_asked or is_in_vain:
            return False
        # One at a time, so that neither a cap nor a failure is met by several turns.
        if not member or (self._asking and (self._budget.limits.cost is not None or member.wasted or member.setbacks)):
            return False
        queued = len(history.waiting) + len(self._asking)
        if not history.has_baseline and (queued or not self._may_precede_the_baseline(member)):
            return False
        return (
            queued < self._look_ahead(member)
            and self._budget.has_room_for(queued + 1)
            and self._budget.can_pay_for_a_turn
        )

    def _may_precede_the_baseline(self, member: AgentState) -> bool:
        """One turn does, to show early that the agent works. The user's own templates may count on a score."""
        has_own_templates = member.agent.options.prompt or self._turns.steering.system.roles
        return member.agent.reads_prompt and not has_own_templates

    def _look_ahead(self, member: AgentState) -> int:
        """Just enough to fill the devices: a stale idea is a worse idea, and costs money."""
        may_need_a_verdict = member.wasted > 1 and self._history.has_baseline
        if not self._queue.overlap or may_need_a_verdict:
            return self._queue.idle_devices
        needed = (self._seconds_to_propose - NEGLIGIBLE_WAIT) / max(self._budget.run_seconds, 1e-3)
        return self._history.launch.workers * min(FURTHEST_AHEAD, max(1, math.ceil(needed)))

    def _begin_turn(self, group: asyncio.TaskGroup, member: AgentState, wish: UserRequest | None = None) -> None:
        self._asking.append(time.monotonic())
        member.starting += 1
        group.create_task(self._ask(member, self._asking[-1], wish))

    async def _ask(self, member: AgentState, began: float, wish: UserRequest | None) -> None:
        member.starting -= 1
        failure = await self._turns.take(member, wish)
        self._asking.remove(began)
        self._serving.discard(wish.id if wish else "")
        if failure is None:
            self._turn_seconds.append(time.monotonic() - began)
        self._is_out_of_money |= failure is not None and failure.kind == "budget"
        was_given_up = member.is_given_up
        self.pool.note(member, failure, began)
        if failure and failure.kind in ERRORS and member.is_given_up and not was_given_up:
            if self.pool.in_play:
                self._tell(f"{member.agent.options.label} has not worked tonight, so it is left out.")
            elif not any(other.has_worked for other in self.pool.members):
                self._out_of_ideas()  # now, while the user is still there, and not after the baseline
        self._queue.announce()
