"""Which agent takes the next turn, and what each kind of failure does to that."""

import math
import time
from collections import Counter
from dataclasses import dataclass

from autoresearch.agents.agent import Agent
from autoresearch.agents.prompt import Prompter
from autoresearch.errors import AutoresearchError
from autoresearch.history.fold import History
from autoresearch.history.values import Failure
from autoresearch.search.choice import by_bandit, by_weight

MOST_WASTED_TURNS = 5
FIRST_BACKOFF, LONGEST_BACKOFF = 0.5, 300.0
FIRST_LIMIT_WAIT, LONGEST_LIMIT_WAIT = 60.0, 1800.0  # when the provider does not say how long


@dataclass
class Member:
    agent: Agent
    prompter: Prompter
    place: int = 0  # under `agent` in program.md
    starting: int = 0  # turns that it has been given and that are not in the journal yet
    free_at: float = -math.inf  # by the monotonic clock, which nobody sets
    setbacks: int = 0  # limits and faults in a row
    wasted: int = 0  # turns in a row that gave no edit

    def retry_at(self, failure: Failure) -> float | None:
        now, growth = time.time(), 2.0 ** min(self.setbacks, 10)
        if failure.kind == "transient":
            return now + min(FIRST_BACKOFF * growth, LONGEST_BACKOFF)
        if failure.kind != "limit":
            return None
        # A reset that has not worked before is not trusted again at once.
        earliest = now + min(FIRST_BACKOFF * growth, LONGEST_BACKOFF)
        guess = now + min(FIRST_LIMIT_WAIT * 10 ** min(self.setbacks, 2), LONGEST_LIMIT_WAIT)
        return max(earliest, failure.retry_at or guess)

    def note(self, failure: Failure | None) -> None:
        if failure is None:
            self.setbacks = self.wasted = 0
        elif failure.kind == "fatal":
            raise AutoresearchError(f"{self.agent.options.label} cannot work: {failure.message}.")
        elif failure.retry_at:
            wait = failure.retry_at - time.time()
            self.setbacks, self.free_at = self.setbacks + 1, max(self.free_at, time.monotonic() + wait)
        elif failure.kind != "budget":
            self.setbacks, self.wasted = 0, self.wasted + 1


@dataclass(frozen=True)
class Roster:
    members: list[Member]  # in fallback order
    choice: str = "order"
    names: str = ""  # who will work, in a line

    @property
    def readers(self) -> "Roster":
        """Those that a role or an idea in words can be given to."""
        return Roster([member for member in self.members if member.agent.reads_prompt])

    @property
    def can_read(self) -> bool:
        return bool(self.readers.members)

    def choose(self, history: History) -> Member | None:
        free = {member.place: member for member in self.in_play if member.free_at <= time.monotonic()}
        if self.choice == "order" or len(free) < 2:
            return self.available
        weights = {place: member.agent.options.weight or 1 for place, member in free.items()}
        turns = history.ledger.edits + Counter({place: member.starting for place, member in free.items()})
        return free[by_bandit(weights, turns, history) if self.choice == "bandit" else by_weight(weights, turns)]

    @property
    def in_play(self) -> list[Member]:
        return [member for member in self.members if member.wasted < MOST_WASTED_TURNS]

    @property
    def available(self) -> Member | None:
        return next((member for member in self.in_play if member.free_at <= time.monotonic()), None)

    @property
    def seconds_until_free(self) -> float:
        return max(0.0, min((member.free_at for member in self.in_play), default=-math.inf) - time.monotonic())
