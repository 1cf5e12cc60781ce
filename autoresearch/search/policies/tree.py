"""The tree policies.

They write several drafts, debug failures, and then improve the best or a node chosen by Monte Carlo tree search without
rollouts.
"""

import math
from collections import Counter, defaultdict

from pydantic import NonNegativeFloat, NonNegativeInt

from autoresearch.history.values import Assignment
from autoresearch.search.policies import Policy, Situation, repair
from autoresearch.search.setting import Count, Share


class Tree(Policy):
    """A policy that first drafts from the root, and then improves the best or, at random, repairs a failure."""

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
    """A tree that chooses the node to improve by UCT."""

    children: Count = 5
    exploration: NonNegativeFloat = 0.25

    def improvement(self, situation: Situation) -> Assignment:
        """Descend by UCT to the first node with room for another child, and assign that as the parent.

        A failure, or a turn under way, counts as a visit that gained nothing.
        """
        heights = [node.height for node in [situation.root, *situation.tried] if node.height is not None]
        low = min(heights)
        span = max(heights) - low or 1
        # Drafts do not count as children of the root, or the baseline itself would never be improved.
        width = Counter(child.parent for child in situation.assigned if child.operator not in ("draft", "debug"))
        visits = Counter(assignment.parent for assignment in situation.under_way)
        value: dict[int, float] = defaultdict(float)
        heirs = defaultdict(list)
        for experiment in reversed(situation.tried):  # children come after their parents
            number = experiment.number
            parent = experiment.parent or 0
            visits[number] += 1
            if experiment.height is not None:
                value[number] += (experiment.height - low) / span
                heirs[parent].append(number)
            visits[parent] += visits[number]
            value[parent] += value[number]

        def upper_bound(child: int, parent: int) -> float:
            return value[child] / visits[child] + self.exploration * math.sqrt(math.log(visits[parent]) / visits[child])

        node = situation.root.number
        while width[node] >= self.children and heirs[node]:
            _, node = max((upper_bound(child, node), child) for child in heirs[node])
        return Assignment(parent=node, is_pinned=True)
