"""The real policies and judge on simulated landscapes. The agent is a stand-in that takes random steps.

A solution is a point in a cube. An edit is a small step from it, a draft is a fresh point, and a crossover mixes two.
"""

import math
import random
import statistics
import sys
from collections.abc import Callable

from autoresearch.history import events
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment, Proposal, Run, Task
from autoresearch.judge.judge import Judge
from autoresearch.judge.rules import RULES
from autoresearch.program.systems import read_system
from autoresearch.search.planner import Planner
from autoresearch.search.system import System

EXPERIMENTS, NIGHTS, STEP = 100, 100, 0.04
MOST_LOST = 0.05  # by the default against greedy, on the hill
SYSTEMS = {
    "the default": "autoresearch",
    "greedy": {"policy": "greedy"},
    "tree, aide": "aide",
    "MCTS, aira": "aira",
    "population, aira2": "aira2",
    "islands, alphaevolve": "alphaevolve",
}
TASK = Task(edit=["x"], run="", metric="height", direction="maximize")

Point = list[float]


def smooth(point: Point) -> float:
    """One hill in 20 dimensions. The start is on its slope, and better than a random point, as a real baseline is."""
    return 1 - math.dist(point, [0.7] * len(point))


def deceptive(point: Point) -> float:
    """The start is near the top of a low hill. The high one lies across a valley that no small step spans."""
    return max(0.5 - 2 * math.dist(point, [0.2] * len(point)), 1.5 - 2 * math.dist(point, [0.75] * len(point)))


def edit(assignment: Assignment, points: list[Point], chance: random.Random) -> Point:
    parent = points[assignment.parent]
    if assignment.operator == "draft":
        return [chance.random() for _ in parent]
    if assignment.operator == "crossover":
        return [chance.choice(pair) for pair in zip(parent, points[assignment.others[0]], strict=True)]
    return [chance.gauss(x, STEP * (2 if assignment.operator == "bolder" else 1)) for x in parent]


def night(system: System, landscape: Callable[[Point], float], start: Point, seed: int) -> float:
    history, judge = History(events.Began(tag="night", task=TASK, commit="")), Judge(RULES["fast"], reruns=1)
    points, chance = [start], random.Random(seed)

    def conduct(experiment: Experiment) -> None:
        while request := judge.next_run(experiment, history):
            history.apply(events.RunEnded(run=Run(**request.model_dump(), score=landscape(points[request.experiment]))))
        history.apply(events.Judged(number=experiment.number, verdict=judge.verdict(experiment, history)))

    conduct(history.baseline)
    for number in range(1, EXPERIMENTS + 1):
        assignment = Planner(history, system).assign(True, [], chance)
        points.append(edit(assignment, points, chance))
        history.waiting[number] = Proposal(
            turn=number, assignment=assignment, draft="", shape="", changes="", description=""
        )
        history.apply(events.Opened(number=number, turn=number, parent=assignment.parent, commit="", shape=""))
        conduct(history.experiments[number])
    return history.best.height or 0.0


def mean_gains(landscape: Callable[[Point], float], start: Point) -> dict[str, float]:
    print(
        f"{landscape.__name__}: the mean gain of {NIGHTS} nights of {EXPERIMENTS} experiments, and its standard error"
    )
    means = {}
    for label, name in SYSTEMS.items():
        gains = [
            night(System.model_validate(read_system(name, None)), landscape, start, seed) for seed in range(NIGHTS)
        ]
        means[label] = statistics.fmean(gains)
        print(f"  {label:<26}{means[label]:.3f} ± {statistics.stdev(gains) / NIGHTS**0.5:.3f}", flush=True)
    return means


if __name__ == "__main__":
    hill = mean_gains(smooth, [0.5] * 20)
    valley = mean_gains(deceptive, [0.15] * 3)
    lost = 1 - hill["the default"] / hill["greedy"]
    print(f"Against greedy, the default loses {lost:.1%} on the hill.")
    sys.exit(lost >= MOST_LOST or valley["the default"] <= valley["greedy"])
