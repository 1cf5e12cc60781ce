"""Which agent takes the next turn, and what each kind of failure does to that."""

import math
import time
from collections import Counter
from dataclasses import dataclass

from autoresearch.agents.agent import Agent
from autoresearch.agents.prompt import Prompter
from autoresearch.history.fold import History
from autoresearch.history.values import Failure
from autoresearch.search.choice import by_bandit, by_weight

MOST_WASTED_TURNS = 5
ERRORS = ("transient", "fatal", "broken", "hung")
FIRST_BACKOFF, LONGEST_BACKOFF = 0.5, 300.0
FIRST_LIMIT_WAIT, LONGEST_LIMIT_WAIT = 60.0, 1800.0  # when the provider does not say how long


@dataclass
class AgentState:
    """An agent and its standing.

    One that has worked tonight is waited for, whatever its error says: the words cannot tell an outage from a bad
    login. One that has not is given up, so that the user hears of it before leaving.
    """

    agent: Agent
    prompter: Prompter
    place: int = 0  # under `agent` in program.md
    has_worked: bool = False
    starting: int = 0  # turns that it has been given and that are not in the journal yet
    free_at: float = -math.inf  # by the monotonic clock, which nobody sets
    setbacks: int = 0  # waits in a row
    wasted: int = 0  # turns in a row that count towards giving it up
    last_wasted_at: float = -math.inf

    @property
    def is_given_up(self) -> bool:
        return self.wasted >= MOST_WASTED_TURNS

    def retry_at(self, failure: Failure) -> float | None:
        now = time.time()
        backoff = now + min(FIRST_BACKOFF * 2.0 ** min(self.setbacks, 10), LONGEST_BACKOFF)
        if failure.kind == "limit":  # a reset that has not worked before is not trusted again at once
            guess = now + min(FIRST_LIMIT_WAIT * 10 ** min(self.setbacks, 2), LONGEST_LIMIT_WAIT)
            return max(backoff, failure.retry_at or guess)
        if self.has_worked and failure.kind in ERRORS:
            return backoff
        if failure.kind == "transient" and self.wasted + 1 < MOST_WASTED_TURNS:
            return backoff
        return None

    def note(self, failure: Failure | None, began: float = math.inf) -> None:
        """Of a turn that began at this time."""
        if failure is None:
            self.has_worked = True
            self.setbacks = self.wasted = 0
            return
        if failure.retry_at:
            self.setbacks += 1
            self.free_at = max(self.free_at, time.monotonic() + failure.retry_at - time.time())
        else:
            self.setbacks = 0
        if failure.kind in ("limit", "budget") or (self.has_worked and failure.kind in ERRORS):
            return
        if failure.kind == "fatal":
            self.wasted = MOST_WASTED_TURNS
        elif began > self.last_wasted_at:  # turns at work together could not learn from each other
            self.wasted += 1
        self.last_wasted_at = time.monotonic()


@dataclass(frozen=True)
class AgentPool:
    members: list[AgentState]  # in fallback order
    choice: str = "order"
    names: str = ""  # who will work, in a line

    @property
    def readers(self) -> "AgentPool":
        """Those that a role or an idea in words can be given to."""
        return AgentPool([member for member in self.members if member.agent.reads_prompt])

    @property
    def can_read(self) -> bool:
        return bool(self.readers.members)

    def note(self, member: AgentState, failure: Failure | None, began: float = math.inf) -> None:
        member.note(failure, began)
        if member.has_worked and failure and failure.retry_at:
            # A stand-in may have been given up in an outage that struck them all, so it gets one more turn.
            for other in self.members:
                if other.is_given_up and not other.has_worked:
                    other.wasted = MOST_WASTED_TURNS - 1

    def remember(self, history: History) -> None:
        """On a resume, those that worked before it still count as having worked."""
        for member in self.members:
            member.has_worked |= (member.place, member.agent.options.label) in history.totals.have_worked

    def choose(self, history: History) -> AgentState | None:
        free = {member.place: member for member in self.in_play if member.free_at <= time.monotonic()}
        if self.choice == "order" or len(free) < 2:
            return self.available
        weights = {place: member.agent.options.weight or 1 for place, member in free.items()}
        turns = history.totals.edits + Counter({place: member.starting for place, member in free.items()})
        return free[by_bandit(weights, turns, history) if self.choice == "bandit" else by_weight(weights, turns)]

    @property
    def in_play(self) -> list[AgentState]:
        return [member for member in self.members if not member.is_given_up]

    @property
    def available(self) -> AgentState | None:
        return next((member for member in self.in_play if member.free_at <= time.monotonic()), None)

    @property
    def seconds_until_free(self) -> float:
        return max(0.0, min((member.free_at for member in self.in_play), default=-math.inf) - time.monotonic())
