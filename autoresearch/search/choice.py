"""Which of several agents takes the next turn."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping

from autoresearch.history.fold import History

EXPLORATION = 0.5


def by_weight(weights: Mapping[int, float], turns: Counter[int | None]) -> int:
    """Whoever is furthest behind its share. Agents are named by their places under `agent`."""
    return min(weights, key=lambda member: (turns[member] + 0.5) / weights[member])


def by_bandit(weights: Mapping[int, float], turns: Counter[int | None], history: History) -> int:
    """UCB on gain for cost. A turn costs one experiment's time, and as much again for the average paid turn's price."""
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
