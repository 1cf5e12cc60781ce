"""The record of each call of an agent, and the running totals of their costs."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from autoresearch.history import events
from autoresearch.history.values import Failure, Usage

# The agents of turns that need no model, as journals store them.
USER = "you"
RUNNER = "the runner"
AUTHOR = "author"  # the role that revises an edit which a review has sent back
REPLIES = "replies"  # what the editing agent said, among the roles' notes
PROVIDER_FAILURES = ("limit", "transient", "fatal")  # they cost nothing, and say nothing of the assignment


@dataclass
class Turn:
    """One call of an agent, for an edit or for a role's note."""

    began: events.TurnBegan
    seconds: float | None = None  # None while it lasts, or if the runner died during it
    usage: Usage = field(default_factory=Usage)
    failure: Failure | None = None

    @property
    def agent(self) -> str:
        return self.began.agent

    @property
    def is_unpriced(self) -> bool:
        """Whether this turn may be billed but has not reported its cost."""
        return self.usage.cost is None and not (self.failure and self.failure.kind in PROVIDER_FAILURES)


@dataclass
class CostTotals:
    """Running totals of the cost of all turns, and of each agent's edits by its place under `agent`."""

    cost: float = 0.0  # in dollars, of the turns whose cost is known
    max_turn_cost: float = 0.0
    unpriced: int = 0  # turns
    edits: Counter[int | None] = field(default_factory=Counter)
    paid_edits: int = 0
    have_worked: set[tuple[int | None, str]] = field(default_factory=set)  # each agent's place and name
    dollars: dict[int | None, float] = field(default_factory=lambda: defaultdict(float))

    def begin(self, turn: Turn) -> None:
        self.unpriced += 1
        if turn.began.assignment and turn.began.member is not None:
            self.edits[turn.began.member] += 1

    def end(self, turn: Turn) -> None:
        if not turn.failure:
            self.have_worked.add((turn.began.member, turn.agent))
        cost = turn.usage.cost or 0.0
        self.cost += cost
        self.max_turn_cost = max(self.max_turn_cost, cost)
        if not turn.is_unpriced:
            self.unpriced -= 1
        if cost and turn.began.assignment:
            self.paid_edits += 1
            self.dollars[turn.began.member] += cost
