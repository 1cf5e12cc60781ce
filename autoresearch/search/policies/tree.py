"""Several drafts, then debugging, and either the best or Monte Carlo tree search without rollouts."""

import math
from collections import Counter, defaultdict

from pydantic import NonNegativeFloat, NonNegativeInt

from autoresearch.history.values import Assignment
from autoresearch.search.policies import Policy, Situation, height, repair
from autoresearch.search.setting import Count, Share


class Tree(Policy):
    drafts: NonNegativeInt = 5
    debug: Share = 0.5
    debug_depth: NonNegativeInt = 3

    def assign(self, situation: Situation) -> Assignment:
        if sum(assignment.operator == "draft" for assignment in situation.assigned) < self.drafts:
            return Assignment(parent=situation.root.number, operator="draft", is_pinned=True)
        broken = [leaf for leaf in situation.tried if situation.repairable(leaf, self.debug_depth)]
        if broken and situation.chance.random() < self.debug:
            return repair(situation.chance.choice(broken))
        return self.improvement(situation)

    def improvement(self, situation: Situation) -> Assignment:
        return Assignment(parent=situation.history.best.number)


class MCTS(Tree):
    children: Count = 5
    exploration: NonNegativeFloat = 0.25

    def improvement(self, situation: Situation) -> Assignment:
        """To the first node with room for a child. A failure, or a turn under way, is a visit that found nothing."""
        heights = [height(e) for e in [situation.root, *situation.tried] if e.height is not None]
        low, span = min(heights), max(heights) - min(heights) or 1
        # Drafts take none of the root's room, or the baseline itself would never be improved.
        width = Counter(a.parent for a in situation.assigned if a.operator not in ("draft", "debug"))
        visits = Counter(assignment.parent for assignment in situation.under_way)
        value: dict[int, float] = defaultdict(float)
        heirs = defaultdict(list)
        for experiment in reversed(situation.tried):  # children come after their parents
            number, parent = experiment.number, experiment.parent or 0
            visits[number] += 1
            if experiment.height is not None:
                value[number] += (experiment.height - low) / span
                heirs[parent].append(number)
            visits[parent] += visits[number]
            value[parent] += value[number]
        node = situation.root.number
        while width[node] >= self.children and heirs[node]:
            doubt = math.log(visits[node])
            node = max(
                (value[n] / visits[n] + self.exploration * math.sqrt(doubt / visits[n]), n) for n in heirs[node]
            )[1]
        return Assignment(parent=node, is_pinned=True)
