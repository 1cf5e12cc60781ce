"""Which of several agents takes the next turn."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping

from autoresearch.history.fold import History

EXPLORATION = 0.5


def by_weight(weights: Mapping[int, float], turns: Counter[int | None], history: History) -> int:
    """Whoever is furthest behind its share. Agents are named by their places under `agent`."""
    return min(weights, key=lambda member: (turns[member] + 0.5) / weights[member])


def by_bandit(weights: Mapping[int, float], turns: Counter[int | None], history: History) -> int:
    """UCB on gain for cost. A turn costs one experiment's time, and as much again for the average paid turn's price."""
    gains: dict[int | None, float] = defaultdict(float)
    dollars: dict[int | None, float] = defaultdict(float)
    for kept in history.kept:
        if kept.proposal and kept.verdict:
            gains[history.turns[kept.proposal.turn].began.member] += max(0.0, kept.verdict.gain or 0.0)
    paid = [turn for turn in history.turns.values() if turn.usage.cost and turn.began.assignment]
    for turn in paid:
        dollars[turn.began.member] += turn.usage.cost or 0.0
    price = sum(dollars.values()) / len(paid) if paid else 1.0
    worth = {member: gains[member] / (turns[member] + dollars[member] / price or 1) for member in weights}
    top, doubt = max(worth.values()) or 1.0, math.log(turns.total() + 1)
    return max(
        weights, key=lambda m: worth[m] / top + EXPLORATION * math.sqrt(doubt / turns[m]) if turns[m] else math.inf
    )


def turns_taken(history: History) -> Counter[int | None]:
    return Counter(
        turn.began.member for turn in history.turns.values() if turn.began.assignment and turn.began.member is not None
    )
