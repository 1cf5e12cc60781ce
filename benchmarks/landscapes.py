"""The real policies and judge on simulated landscapes, with a stand-in for the agent.

`ideas` is calibrated to three public H100 nights, and compares greedy search, drafts on a stall and fresh strands. The
logs do not say what a model finds once it has forgotten its reasoning, so that is assumed, over a range: see `Beliefs`.

`hills` compares the presets. A solution is a point in a cube. An edit is a small step from it, a draft is a fresh
point, and a crossover mixes two. That stand-in has nothing to forget, so strands do nothing there.
"""

import argparse
import math
import random
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from autoresearch.history import events
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment, Proposal, Run, Task, Usage
from autoresearch.judge.judge import Judge
from autoresearch.judge.rules import RULES
from autoresearch.program.systems import read_system
from autoresearch.search.planner import Planner
from autoresearch.search.system import System

EXPERIMENTS = 100
MOST_LOST = 0.05  # by the default against greedy
TASK = Task(edit=["x"], run="", metric="height", direction="maximize")
GREEDY = {"policy": "greedy"}
# Each switches the other off, since these settings are laid over the default's.
DRAFTS = {"policy": {"draft_after": 20, "fresh_every": None}}
STRANDS = {"policy": {"draft_after": None, "fresh_every": 20}}


class StandIn(Protocol):
    """An agent and its task."""

    heights: list[float]  # of the experiments so far, the baseline first

    def edit(self, assignment: Assignment, chance: random.Random) -> None:
        """Adds a height."""


def system(name: object) -> System:
    return System.model_validate(read_system(name, None))


def night(system: System, agent: StandIn, seed: int, min_gain: float = 0.0) -> History:
    history = History(events.Began(tag="night", task=TASK, commit=""))
    judge = Judge(RULES["fast"], reruns=1, min_gain=min_gain)
    chance = random.Random(seed)

    def conduct(experiment: Experiment) -> None:
        while request := judge.next_run(experiment, history):
            history.apply(events.RunEnded(run=Run(**request.model_dump(), score=agent.heights[request.experiment])))
        history.apply(events.Judged(number=experiment.number, verdict=judge.verdict(experiment, history)))

    conduct(history.baseline)
    for number in range(1, EXPERIMENTS + 1):
        assignment = Planner(history, system).assign(True, [], chance)
        agent.edit(assignment, chance)
        proposal = Proposal(turn=number, assignment=assignment, draft="", shape="", changes="", description="")
        history.apply(events.TurnBegan(turn=number, agent="stand-in", assignment=assignment))
        history.apply(events.TurnEnded(turn=number, usage=Usage(), proposal=proposal))
        history.apply(events.Opened(number=number, turn=number, parent=assignment.parent, commit="", shape=""))
        conduct(history.experiments[number])
    return history


def standard_error(values: list[float]) -> float:
    return statistics.stdev(values) / math.sqrt(len(values))


# Ideas that run out

SMALL, LARGE = 0.0005, 0.002  # gains in val_bpb. The first is also about the least that `balanced` keeps
IN_VIEW = 0.27  # a night gains 0.020, and published changes 0.073

# From karpathy/autoresearch (exp/H100/mar8, 6c087cb) and SylphAI-Inc/autoresearch-adal (98e293e): 412 ideas in all.
# Beside each figure is how far the simulation may be from it.
LOGGED = {
    "mean gain after 10 experiments": (0.0113, 0.003),
    "after 25": (0.0174, 0.003),
    "after 50": (0.0187, 0.003),
    "after 100": (0.0198, 0.003),
    "share of the first 50 that gain over 0.0005": (0.162, 0.03),
    "over 0.002": (0.054, 0.015),
    "share of later ones that gain over 0.0005": (0.019, 0.01),
    "and over 0.002": (0.0, 0.003),
    "share of all that move under 0.0005": (0.39, 0.03),
    "that lose over 0.002": (0.20, 0.03),
}


@dataclass(frozen=True)
class Beliefs:
    """What the logs cannot tell. None of it touches greedy search."""

    novelty: float = 0.0  # how much of its view a strand or a draft draws afresh; at 0 the model alone decides it
    pace: float = 1.0  # of a strand, which lacks the notebook, at finding the good ideas in its view
    carried: float = 0.0  # the share of the best's gain that a draft, which starts from the baseline, rebuilds


class Researcher:
    """The task has 36 good ideas, whose gains add up. An agent has some in view, and soon finds the large ones."""

    def __init__(self, beliefs: Beliefs, seed: int) -> None:
        chance = random.Random(f"ideas {seed}")
        self.beliefs = beliefs
        self.seed = seed
        self.heights = [0.0]
        self.best = 0.0
        self.gains = [LARGE + chance.expovariate(1 / 0.0029) for _ in range(10)]
        self.gains += [SMALL * (LARGE / SMALL) ** chance.random() for _ in range(26)]
        self.view = [chance.random() < IN_VIEW for _ in self.gains]
        self.used: set[int] = set()

    def edit(self, assignment: Assignment, chance: random.Random) -> None:
        number = len(self.heights)
        start = self.heights[assignment.parent]
        view = self.view
        pace = 1.0
        if assignment.operator == "draft":
            start = self.beliefs.carried * self.best
            view = self._fresh_view(f"draft {number}")
        elif assignment.strand:
            view = self._fresh_view(f"strand {assignment.strand}")
            pace = self.beliefs.pace
        luck = random.Random(f"turn {self.seed} {number}")  # the same under every policy
        dud = -luck.uniform(*luck.choices([(-SMALL, SMALL), (SMALL, LARGE), (LARGE, 0.01)], [39, 34, 20])[0])
        thought_of = [luck.random() < pace * (0.13 if gain > LARGE else 0.035) for gain in self.gains]
        ideas = [idea for idea in range(len(view)) if thought_of[idea] and view[idea] and idea not in self.used]
        height = start + (self.gains[ideas[0]] if ideas else dud)
        if height > self.best + SMALL:  # an idea that is lost in a failed draft may come up again
            self.best = height
            self.used.add(ideas[0])
        self.heights.append(height)

    def _fresh_view(self, name: str) -> list[bool]:
        chance = random.Random(f"{name} {self.seed}")
        return [chance.random() < IN_VIEW if chance.random() < self.beliefs.novelty else seen for seen in self.view]


def research(name: object, beliefs: Beliefs, nights: int) -> list[History]:
    return [night(system(name), Researcher(beliefs, seed), seed, min_gain=SMALL) for seed in range(nights)]


def as_logged(nights: list[History]) -> list[float]:
    """The figures of `LOGGED`, in its order."""
    figures = [
        statistics.fmean(sum(keep.gain for keep in history.kept if keep.number <= last) for history in nights)
        for last in (10, 25, 50, 100)
    ]
    early = [experiment.gain for history in nights for experiment in history.experiments[1:51]]
    late = [experiment.gain for history in nights for experiment in history.experiments[51:]]
    figures += [statistics.fmean(gain > bar for gain in gains) for gains in (early, late) for bar in (SMALL, LARGE)]
    figures.append(statistics.fmean(abs(gain) < SMALL for gain in early + late))
    return [*figures, statistics.fmean(gain < -LARGE for gain in early + late)]


def ideas(nights: int) -> Iterator[str]:
    """Yields each goal that is missed."""
    greedy = research(GREEDY, Beliefs(), nights)
    print(f"{nights} nights of greedy search{'simulated':>30}{'logged':>10}")
    for (label, (logged, tolerance)), figure in zip(LOGGED.items(), as_logged(greedy), strict=True):
        print(f"  {label:<46}{figure:>9.4f}{logged:>10.4f}")
        if abs(figure - logged) > tolerance:
            yield f"the calibration of `{label}`"

    arms = {
        "drafts that rebuild nothing": (DRAFTS, {}),
        "drafts that rebuild the whole gain": (DRAFTS, {"carried": 1.0}),
        "strands at half the pace": (STRANDS, {"pace": 0.5}),
        "strands at the full pace": (STRANDS, {}),
    }
    novelties = (0.0, 0.25, 1.0)
    usual = [history.best.height or 0.0 for history in greedy]
    print(f"{'Gain over greedy, by novelty':<38}", *(f"{novelty:>15}" for novelty in novelties))
    for label, (name, beliefs) in arms.items():
        cells = []
        for novelty in novelties:
            histories = research(name, Beliefs(novelty, **beliefs), nights)
            gains = [history.best.height or 0.0 for history in histories]
            shares = [(gain - other) / statistics.fmean(usual) for gain, other in zip(gains, usual, strict=True)]
            cells.append(f"{statistics.fmean(shares):+.1%} ± {standard_error(shares):.1%}")
            if system(name).policy == system("autoresearch").policy and statistics.fmean(shares) <= -MOST_LOST:
                yield f"the default loses to greedy, as {label} with a novelty of {novelty}"
        print(f"  {label:<36}", *(f"{cell:>15}" for cell in cells), flush=True)


# Hills

STEP = 0.04
SYSTEMS = {
    "the default": "autoresearch",
    "greedy": GREEDY,
    "greedy with drafts": DRAFTS,
    "tree, aide": "aide",
    "MCTS, aira": "aira",
    "population, aira2": "aira2",
    "islands, alphaevolve": "alphaevolve",
}

Point = list[float]


def smooth(point: Point) -> float:
    """One hill in 20 dimensions. The start is on its slope, and better than a random point, as a real baseline is."""
    return 1 - math.dist(point, [0.7] * len(point))


def deceptive(point: Point) -> float:
    """The start is near the top of a low hill. The high one lies across a valley that no small step spans."""
    return max(0.5 - 2 * math.dist(point, [0.2] * len(point)), 1.5 - 2 * math.dist(point, [0.75] * len(point)))


class Walker:
    """Takes random steps."""

    def __init__(self, landscape: Callable[[Point], float], start: Point) -> None:
        self.landscape = landscape
        self.points = [start]
        self.heights = [landscape(start)]

    def edit(self, assignment: Assignment, chance: random.Random) -> None:
        parent = self.points[assignment.parent]
        if assignment.operator == "draft":
            point = [chance.random() for _ in parent]
        elif assignment.operator == "crossover":
            point = [chance.choice(pair) for pair in zip(parent, self.points[assignment.others[0]], strict=True)]
        else:
            point = [chance.gauss(x, STEP * (2 if assignment.operator == "bolder" else 1)) for x in parent]
        self.points.append(point)
        self.heights.append(self.landscape(point))


def mean_gains(landscape: Callable[[Point], float], start: Point, nights: int) -> dict[str, float]:
    print(f"{landscape.__name__}: the mean gain of {nights} nights, and its standard error")
    means = {}
    for label, name in SYSTEMS.items():
        gains = [night(system(name), Walker(landscape, start), seed).best.height or 0.0 for seed in range(nights)]
        means[label] = statistics.fmean(gains)
        print(f"  {label:<26}{means[label]:.3f} ± {standard_error(gains):.3f}", flush=True)
    return means


def hills(nights: int) -> Iterator[str]:
    """Yields each goal that is missed."""
    hill = mean_gains(smooth, [0.5] * 20, nights)
    valley = mean_gains(deceptive, [0.15] * 3, nights)
    if hill["the default"] <= (1 - MOST_LOST) * hill["greedy"]:
        yield "the default loses to greedy on the hill"
    if valley["greedy with drafts"] <= valley["greedy"]:
        yield "drafts do not cross the valley"


def main() -> None:
    parts = {"ideas": ideas, "hills": hills}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--nights", type=int, default=100, help=f"of {EXPERIMENTS} experiments each")
    options = parser.parse_args()
    if missed := list(parts[options.part](options.nights)):
        sys.exit("Missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
