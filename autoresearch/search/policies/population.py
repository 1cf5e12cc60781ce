"""Parents by rank from islands, which may keep a grid of elites, trade migrants and be reseeded."""

import math
from collections import Counter
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment
from autoresearch.search.policies import Policy, Situation, height
from autoresearch.search.setting import Count, Share

Island = list[Experiment]  # the best first


class Population(Policy):
    """Evolution on islands, which take the turns in rotation."""

    islands: Annotated[int, Field(ge=1, le=100)] = 1
    drafts: NonNegativeInt = 0
    size: Count = 20
    temperature: Annotated[float, Field(ge=0)] = 0.2
    crossover: Share = 0.0
    grid: bool = False  # MAP-Elites: an island keeps only the best of each cell
    migrate_every: Count | None = None
    reseed_every: Count | None = None
    shown: NonNegativeInt = 0
    show: Literal["best", "puct"] = "best"

    def assign(self, situation: Situation) -> Assignment:
        number = len(situation.assigned) % self.islands
        if len(situation.assigned) < self.drafts:
            return Assignment(parent=situation.root.number, operator="draft", is_pinned=True, island=number)
        island = self._islands(situation)[number]
        parent = self._by_rank(island, situation)
        if len(island) > 1 and situation.can_repair and situation.chance.random() < self.crossover:
            mate = self._by_rank([member for member in island if member is not parent], situation)
            return Assignment(
                parent=parent.number, operator="crossover", is_pinned=True, others=[mate.number], island=number
            )
        if self.show == "puct":
            island = _by_puct(island, situation)
        others = [member.number for member in sorted(island[: self.shown], key=height)]
        return Assignment(parent=parent.number, is_pinned=True, others=others, island=number)

    def _by_rank(self, island: Island, situation: Situation) -> Experiment:
        if not self.temperature:
            return island[0]
        weights = [(1 - rank / len(island)) ** (1 / self.temperature) for rank in range(len(island))]
        return situation.chance.choices(island, weights)[0]

    def _islands(self, situation: Situation) -> list[Island]:
        history = situation.history
        islands = [[situation.root] for _ in range(self.islands)]
        scored = {experiment.number: experiment for experiment in situation.tried if experiment.height is not None}
        members = [scored[judged.number] for judged in history.judged if judged.number in scored]
        cells = {member: self._cell(member, history) for member in [situation.root, *members]}

        def admit(island: Island, newcomer: Experiment) -> Island:
            elites = {cells[member]: member for member in sorted([newcomer, *island], key=height)}
            return sorted(elites.values(), key=height, reverse=True)[: self.size]

        for count, member in enumerate(members, 1):
            home = (member.assignment.island or 0) % self.islands
            islands[home] = admit(islands[home], member)
            if self.migrate_every and count % self.migrate_every == 0:
                islands = [admit(island, islands[number - 1][0]) for number, island in enumerate(islands)]
            if self.reseed_every and count % self.reseed_every == 0:
                order = sorted(range(self.islands), key=lambda number: height(islands[number][0]))
                for worse, better in zip(order[: self.islands // 2], reversed(order), strict=False):
                    islands[worse] = [islands[better][0]]
        return islands

    def _cell(self, experiment: Experiment, history: History) -> object:
        """In a grid: its category, how its size changed, and how its speed compares with the baseline's."""
        if not self.grid:
            return experiment.number
        proposal = experiment.proposal
        if not proposal or not experiment.runs or not history.baseline.runs:
            return None
        slowdown = (experiment.runs[0].seconds + 1) / (history.baseline.runs[0].seconds + 1)
        return proposal.category, round(math.asinh(proposal.edit.lines / 5)), round(math.log2(slowdown))


def _by_puct(island: Island, situation: Situation) -> Island:
    """Good ones first, but less so the more often they have been shown."""
    shown = Counter(number for assignment in situation.assigned for number in assignment.others)
    low = height(island[-1])
    span = height(island[0]) - low or 1
    total = sum(shown[member.number] for member in island)
    priors = sum(1 / rank for rank in range(1, len(island) + 1))
    worth = {
        member: (height(member) - low) / span + math.sqrt(total + 1) / (rank * priors * (1 + shown[member.number]))
        for rank, member in enumerate(island, 1)
    }
    return sorted(island, key=lambda member: worth[member], reverse=True)
