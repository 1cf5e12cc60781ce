"""The population policy: choose parents by rank from islands.

An island may keep a grid of elites, take in migrants and be reseeded.
"""

import math
from bisect import bisect_left
from collections import Counter
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment, Operator
from autoresearch.search.policies import Policy, Situation, height, repair
from autoresearch.search.setting import Count, Share

Island = list[Experiment]  # the best first
RECENT = 4  # a failure is worth a repair only among this many of its island's latest experiments
DISCOUNT = 0.8  # the factor on a descendant's value, for each generation that it is passed back
EXPLORATION = 0.5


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
    show: Literal["best", "puct", "random", "islands"] = "best"
    parents: Literal["rank", "puct", "latest"] = "rank"
    samples: Count = 1  # edits per step, of which only the best joins the island
    bolder: Share = 0.0  # the share of turns that ask for a change of structure
    repairs: NonNegativeInt = 0
    repair_check: bool = False
    merge_at: Share | None = None  # after this share of the session, the best is crossed with each island's best

    def assign(self, situation: Situation) -> Assignment:
        turns = [assignment for assignment in situation.assigned if assignment.sweeps is None]
        step = max((turn.step or 0 for turn in turns), default=0)
        samples = [turn for turn in turns if turn.step == step]
        if len(samples) >= self.samples:
            step += 1
            samples = []
        return self._sample(step, samples, situation).model_copy(update={"step": step})

    def _sample(self, step: int, earlier: list[Assignment], situation: Situation) -> Assignment:
        history = situation.history
        number = step % self.islands
        is_merging = self.merge_at is not None and situation.progress >= self.merge_at
        if is_merging:
            number = (history.best.assignment.island or 0) % self.islands
        if broken := self._broken(number, situation):
            return repair(broken)
        if is_merging:
            return self._merge(number, situation)
        if len(situation.assigned) < self.drafts:
            return Assignment(parent=situation.root.number, operator="draft", is_pinned=True, island=number)
        for first in earlier:
            if first.repairs is None and not history.experiments[first.parent].holds_undone:
                return Assignment(**first.model_dump(include={"parent", "operator", "is_pinned", "others", "island"}))
        return self._step(number, situation)

    def _step(self, number: int, situation: Situation) -> Assignment:
        chance = situation.chance
        islands = self._islands(situation)
        island = islands[number]
        parent = self._parent(number, island, situation)
        if len(island) > 1 and situation.can_repair and chance.random() < self.crossover:
            mate = self._by_rank([member for member in island if member is not parent], situation)
            return Assignment(
                parent=parent.number, operator="crossover", is_pinned=True, others=[mate.number], island=number
            )
        if self.show == "puct":
            island = _by_puct(number, island, situation)
        elif self.show == "random":
            island = chance.sample(island, len(island))
        elif self.show == "islands":
            island = sorted({other[0]: None for other in islands}, key=height, reverse=True)
        others = [member.number for member in sorted(island[: self.shown], key=height)]
        operator: Operator = "bolder" if self.bolder and chance.random() < self.bolder else "improve"
        return Assignment(parent=parent.number, operator=operator, is_pinned=True, others=others, island=number)

    def _broken(self, number: int, situation: Situation) -> Experiment | None:
        own = [experiment for experiment in situation.tried if experiment.assignment.island == number]
        broken = (each for each in own[-RECENT:] if situation.repairable(each, self.repairs, self.repair_check))
        return next(broken, None)

    def _merge(self, number: int, situation: Situation) -> Assignment:
        best = situation.history.best
        merged = {tried.others[0] for tried in situation.assigned if tried.operator == "crossover"}
        for mate, *_ in self._islands(situation):
            is_foreign = mate is not situation.root and mate.assignment.island != number
            if situation.can_repair and is_foreign and mate is not best and mate.number not in merged:
                return Assignment(parent=best.number, operator="crossover", others=[mate.number], island=number)
        return Assignment(parent=best.number, island=number)

    def _parent(self, number: int, island: Island, situation: Situation) -> Experiment:
        if self.parents == "puct":
            return _by_puct(number, island, situation)[0]
        if self.parents == "latest" and situation.can_repair:  # the tuner could not recover from a worse parent
            own = [member for member in self._members(situation) if member.assignment.island == number]
            return own[-1] if own else situation.root
        return self._by_rank(island, situation)

    def _by_rank(self, island: Island, situation: Situation) -> Experiment:
        if not self.temperature:
            return island[0]
        weights = [(1 - rank / len(island)) ** (1 / self.temperature) for rank in range(len(island))]
        return situation.chance.choices(island, weights)[0]

    def _members(self, situation: Situation) -> list[Experiment]:
        """Return the best experiment of each step, in the order of the verdicts.

        A sweep belongs to the step that it follows.
        """
        scored = sorted((tried for tried in situation.tried if tried.height is not None), key=height)
        by_step = {tried.assignment.step: tried for tried in scored}
        winners = {*by_step.values(), *(tried for tried in scored if tried.assignment.step is None)}
        return [experiment for experiment in situation.history.judged if experiment in winners]

    def _islands(self, situation: Situation) -> list[Island]:
        history = situation.history
        islands = [[situation.root] for _ in range(self.islands)]
        members = self._members(situation)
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
        """Return the experiment's cell, of which an island keeps only the best member.

        In a grid, the cell is set by the edit's category, its change in size, and its speed relative to the baseline.
        Without a grid, each experiment has its own cell.
        """
        if not self.grid:
            return experiment.number
        proposal = experiment.proposal
        if not proposal or not experiment.runs or not history.baseline.runs:
            return None
        slowdown = (experiment.runs[0].seconds + 1) / (history.baseline.runs[0].seconds + 1)
        return proposal.category, round(math.asinh(proposal.edit.lines / 5)), round(math.log2(slowdown))


def _by_puct(number: int, island: Island, situation: Situation) -> Island:
    """Sort an island by PUCT.

    Members that are good or have inspired good ones come first, and a member drops the more often it is used.
    """
    scored = [member for member in [situation.root, *situation.tried] if member.height is not None]
    low = min(map(height, scored))
    own = {member.number: height(member) - low for member in scored}
    value = dict(own)
    for heir in reversed(scored[1:]):  # each comes after its sources
        for source in _sources(heir.assignment) & value.keys():
            value[source] = max(value[source], DISCOUNT * value[heir.number])
    value_ranks = _percentiles(value)
    priors = _percentiles(own)
    steps = {turn.step: turn for turn in situation.assigned if turn.island == number and turn.sweeps is None}
    uses = Counter(source for turn in steps.values() for source in _sources(turn))

    def worth(member: Experiment) -> float:
        novelty = math.sqrt(1 + len(steps)) / (1 + uses[member.number])
        return value_ranks.get(member.number, 0) + EXPLORATION * priors.get(member.number, 0) * novelty

    return sorted(island, key=worth, reverse=True)


def _sources(assignment: Assignment) -> set[int]:
    return {assignment.parent, *assignment.others}


def _percentiles(values: dict[int, float]) -> dict[int, float]:
    ordered = sorted(values.values())
    return {number: bisect_left(ordered, value) / len(ordered) for number, value in values.items()}
