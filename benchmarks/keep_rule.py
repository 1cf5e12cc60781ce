"""The real judge over simulated nights of 100 runs. The judge has to estimate the noise, as it does at night.

The ideas' effects are shaped on upstream's public H100 log: 2% large gains, 18% small ones, 22% neutral, and harm in
the rest. Each rule meets the same ideas in the same order.
"""

import argparse
import random
import statistics
import sys
from dataclasses import dataclass, field

from autoresearch.history import events
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment, Proposal, Run, RunRequest, Task
from autoresearch.judge.closing import checked_gain, closing_runs
from autoresearch.judge.judge import Judge
from autoresearch.judge.rules import RULES

RUNS = 100
TASK = Task(edit=["train.py"], run="", metric="val_bpb", direction="minimize")


def draw_gain(ideas: random.Random) -> float:
    mean = ideas.choices([0.006, 0.0007, 0.0, -0.0016], weights=[2, 18, 22, 58])[0]
    return mean * ideas.expovariate(1)


@dataclass
class Night:
    judge: Judge
    noise: float
    seed: int
    truth: list[float] = field(default_factory=lambda: [1.0])  # each experiment's true score
    runs: int = 0

    def __post_init__(self) -> None:
        self.history = History(events.Began(tag="night", task=TASK, commit=""))
        self.luck, ideas = random.Random(f"luck {self.seed}"), random.Random(f"ideas {self.seed}")
        self.conduct(self.history.baseline)
        while self.runs < RUNS:
            number, parent = len(self.truth), self.history.best.number
            self.truth.append(self.truth[parent] - draw_gain(ideas))
            proposal = Proposal(
                turn=number, assignment=Assignment(parent=parent), draft="", shape="", changes="", description=""
            )
            self.history.waiting[number] = proposal
            self.history.apply(events.Opened(number=number, turn=number, parent=parent, commit="", shape=""))
            self.conduct(self.history.experiments[number])
        for request in closing_runs(self.history):
            self.run(request)

    def conduct(self, experiment: Experiment) -> None:
        while request := self.judge.next_run(experiment, self.history):
            self.run(request)
        self.history.apply(
            events.Judged(number=experiment.number, verdict=self.judge.verdict(experiment, self.history))
        )

    def run(self, request: RunRequest) -> None:
        self.runs += 1
        score = self.luck.gauss(self.truth[request.experiment], self.noise)
        self.history.apply(events.RunEnded(run=Run(**request.model_dump(), score=score)))

    @property
    def kept_gains(self) -> list[float]:
        return [self.truth[kept.parent or 0] - self.truth[kept.number] for kept in self.history.kept]


def measure(judge: Judge, noise: float, nights: int) -> dict[str, float]:
    gains, covered, widths = [], [], []
    for seed in range(nights):
        night = Night(judge, noise, seed)
        gains += night.kept_gains
        if checked := checked_gain(night.history):
            covered.append(checked.low <= sum(night.kept_gains) <= checked.high)
            widths.append(checked.high - checked.low)
    empty = statistics.fmean(gain <= 0 for gain in gains)
    return {
        "gain": sum(gains),
        "empty": empty,
        "covered": statistics.fmean(covered),
        "width": statistics.median(widths),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=1000)
    parser.add_argument("--noise", type=float, default=0.0003)
    options = parser.parse_args()
    rows = {name: measure(Judge(rule), options.noise, options.nights) for name, rule in RULES.items()}
    upstream = measure(Judge(RULES["fast"], reruns=1), options.noise, options.nights)["gain"]
    print("rule       true gain  empty keeps  interval covers  median width")
    for name, row in rows.items():
        print(f"{name:<10}{row['gain'] / upstream:10.1%}{row['empty']:13.1%}{row['covered']:17.1%}{row['width']:14.5f}")
    met = (
        rows["balanced"]["gain"] / upstream >= 0.85
        and rows["balanced"]["empty"] <= 0.15
        and rows["strict"]["empty"] <= 0.05
    )
    if not met or not all(0.93 <= row["covered"] <= 0.97 for row in rows.values()):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
