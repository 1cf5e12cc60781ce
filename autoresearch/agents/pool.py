"""Choose the agent for the next turn, and decide after a failure whether to wait for it or give it up.

This module reads no clock.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from autoresearch.agents.agent import Agent
from autoresearch.agents.conversation import Conversations
from autoresearch.agents.prompt import Prompter
from autoresearch.history.fold import History
from autoresearch.history.values import Failure, Now

MOST_WASTED_TURNS = 5
MOST_BREVITY = 4  # halving the prompt's history this often leaves one experiment
ERRORS = ("transient", "fatal", "broken", "hung")
FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 300.0
# These waits apply when the provider does not say how long a limit lasts.
FIRST_LIMIT_WAIT = 60.0
LONGEST_LIMIT_WAIT = 1800.0
EXPLORATION = 0.5


def by_weight(weights: Mapping[int, float], turns: Counter[int | None]) -> int:
    """Return the agent that is furthest behind its share of the turns.

    Agents are identified by their positions under `agent` in program.md.
    """
    return min(weights, key=lambda member: (turns[member] + 0.5) / weights[member])


def by_bandit(weights: Mapping[int, float], turns: Counter[int | None], history: History) -> int:
    """Return the agent with the highest upper confidence bound (UCB) on gain per cost.

    Each turn costs one unit for the experiment's time, plus its price as a multiple of the average paid turn's.
    """
    gains: dict[int | None, float] = defaultdict(float)
    for kept in history.kept:
        if kept.proposal:
            gains[history.turns[kept.proposal.turn].began.member] += max(0.0, kept.gain)
    dollars = history.totals.dollars
    paid_turns = history.totals.paid_edits
    price = sum(dollars.values()) / paid_turns if paid_turns else 1.0
    worth = {member: gains[member] / (turns[member] + dollars[member] / price or 1) for member in weights}
    best_worth = max(worth.values()) or 1.0

    def upper_bound(member: int) -> float:
        if not turns[member]:
            return math.inf
        return worth[member] / best_worth + EXPLORATION * math.sqrt(math.log(turns.total() + 1) / turns[member])

    return max(weights, key=upper_bound)


@dataclass(eq=False)
class AgentState:
    """An agent, with its record of failures and the time at which it is free again.

    An agent that has worked in this session is waited for, whatever its error says, since a message cannot tell an
    outage from a bad login. One that has never worked is given up, so that the user hears of it before leaving.
    """

    agent: Agent
    prompter: Prompter
    place: int = 0  # its position under `agent` in program.md
    has_worked: bool = False
    free_at: float = -math.inf  # on the clock of `Now.elapsed`
    setbacks: int = 0  # waits in a row
    wasted: int = 0  # turns in a row that count towards giving it up
    last_wasted_at: float = -math.inf
    brevity: int = 0  # how often its prompt's history has been halved, to fit the model's context
    conversations: Conversations = field(default_factory=Conversations)

    @property
    def is_given_up(self) -> bool:
        return self.wasted >= MOST_WASTED_TURNS

    def retry_at(self, failure: Failure, now: Now) -> float | None:
        """Return the Unix time at which to try the agent again, or None if this failure calls for no wait."""
        backoff = now.unix + min(FIRST_BACKOFF * 2.0 ** min(self.setbacks, 10), LONGEST_BACKOFF)
        if failure.kind == "limit":  # always back off too, in case the announced reset time is wrong again
            guess = now.unix + min(FIRST_LIMIT_WAIT * 10 ** min(self.setbacks, 2), LONGEST_LIMIT_WAIT)
            return max(backoff, failure.retry_at or guess)
        if self.has_worked and failure.kind in ERRORS:
            return backoff
        if failure.kind == "transient" and self.wasted + 1 < MOST_WASTED_TURNS:
            return backoff
        return None

    def note(self, failure: Failure | None, began: float, now: Now) -> None:
        if failure is None:
            self.has_worked = True
            self.setbacks = 0
            self.wasted = 0
            return
        if failure.retry_at:
            self.setbacks += 1
            self.free_at = max(self.free_at, now.elapsed + failure.retry_at - now.unix)
        else:
            self.setbacks = 0
        if failure.kind in ("limit", "budget") or (self.has_worked and failure.kind in ERRORS):
            return
        if failure.kind == "fatal":
            self.wasted = MOST_WASTED_TURNS
        elif began >= self.last_wasted_at:  # concurrent turns could not learn from each other, so count them once
            self.wasted += 1
        self.last_wasted_at = now.elapsed


@dataclass(frozen=True)
class AgentPool:
    """The agents of a session."""

    members: list[AgentState]  # in fallback order
    choice: str = "order"
    names: str = ""  # one line that tells the user which agents will work

    @property
    def readers(self) -> "AgentPool":
        """The agents that read a prompt, and so can be given a role or an idea in words."""
        return AgentPool([member for member in self.members if member.agent.reads_prompt])

    @property
    def can_read(self) -> bool:
        return bool(self.readers.members)

    @property
    def in_play(self) -> list[AgentState]:
        return [member for member in self.members if not member.is_given_up]

    def free(self, now: Now) -> list[AgentState]:
        return [member for member in self.in_play if member.free_at <= now.elapsed]

    def seconds_until_free(self, now: Now) -> float:
        soonest = min((member.free_at for member in self.in_play), default=-math.inf)
        return max(0.0, soonest - now.elapsed)

    def choose(self, history: History, starting: Counter[int | None], now: Now) -> AgentState:
        """Return the agent for the next turn.

        At least one must be free. `starting` counts, for each agent's position, the turns that are not in the journal
        yet.
        """
        free = {member.place: member for member in self.free(now)}
        if self.choice == "order" or len(free) == 1:
            return next(iter(free.values()))
        weights = {place: member.agent.options.weight or 1 for place, member in free.items()}
        turns = history.totals.edits + starting
        if self.choice == "bandit":
            return free[by_bandit(weights, turns, history)]
        return free[by_weight(weights, turns)]

    def note(self, member: AgentState, failure: Failure | None, began: float, now: Now) -> None:
        """Record how an agent's turn ended."""
        member.note(failure, began, now)
        if member.has_worked and failure and failure.retry_at:
            # A fallback agent may have been given up in an outage that hit them all, so it gets one more turn.
            for other in self.members:
                if other.is_given_up and not other.has_worked:
                    other.wasted = MOST_WASTED_TURNS - 1

    def remember(self, history: History) -> None:
        """Mark the agents that had worked before the session was resumed as having worked."""
        for member in self.members:
            if (member.place, member.agent.options.label) in history.totals.have_worked:
                member.has_worked = True
