"""Nights on machines as they really are. The figures are val_bpb's on an H100, from public logs.

The ideas' effects are shaped on upstream's log: 2% large gains, 18% small ones, 22% neutral, and harm in the rest.
"""

import random
from dataclasses import dataclass

from simulation import Night, World

from autoresearch.history.values import Limits
from autoresearch.judge.rules import RULES

THROTTLING = 0.017  # what a quarter less speed has cost


@dataclass(frozen=True)
class Machine:
    """What a score holds besides the code's effect. Deviations, but for the shocks."""

    rerun_noise: float = 0.0003
    code_noise: float = 0.0  # comes back with the same code and seed
    seed_effect: float = 0.0  # the same for all code
    drift: float = 0.0  # over 100 runs, either way
    jumps: tuple[float, ...] = ()  # one of these, at any time
    cold_start: float = 0.0
    outlier_rate: float = 0.0


SEEDED = {"rerun_noise": 0.0002, "code_noise": 0.00022, "seed_effect": 0.0015}  # 0.0003 between matched runs
JUMPS = (THROTTLING, THROTTLING, -THROTTLING, 0.001, -0.001)
MACHINES = {
    "steady": Machine(),
    "shared seed effect": Machine(**SEEDED),
    "slow drift": Machine(drift=0.003),
    "a jump": Machine(jumps=JUMPS),
    "a cold start": Machine(cold_start=THROTTLING),
    "outliers": Machine(outlier_rate=0.03),
    "all together": Machine(**SEEDED, drift=0.003, jumps=JUMPS, cold_start=THROTTLING, outlier_rate=0.03),
}


class NoisyNight(Night):
    """Every rule meets the same ideas in the same order, on the same machine. None is told the throughput."""

    def __init__(self, machine, rigor, seed, runs=100):
        self.machine = machine
        self.seed = seed
        self.ideas = random.Random(f"ideas {seed}")
        self.luck = random.Random(f"luck {seed}")
        self.slope = machine.drift / 100 * self.luck.choice([-1, 1])
        self.jump = self.luck.choice(machine.jumps or [0.0])
        self.jump_at = self.luck.randrange(runs + 6)  # perhaps in the closing check
        self.runs_made = 0
        limits = Limits(runs=runs - RULES[rigor].baseline_runs)
        super().__init__(World(limits=limits, rigor=rigor, turn_seconds=1), seed)

    def draw_effect(self):
        mean = self.ideas.choices([-0.006, -0.0007, 0.0, 0.0016], weights=[2, 18, 22, 58])[0]
        return mean * self.ideas.expovariate(1)

    def score(self, request):
        machine = self.machine
        score = self.losses[request.experiment] - 999 + self.luck.gauss(0, machine.rerun_noise)
        if machine.seed_effect:
            score += random.Random(f"{self.seed} {request.seed}").gauss(0, machine.seed_effect)
            score += random.Random(f"{self.seed} {request.seed} {request.experiment}").gauss(0, machine.code_noise)
        score += self.slope * self.runs_made
        if self.runs_made >= self.jump_at:
            score += self.jump
        if not self.runs_made:
            score += machine.cold_start
        if self.luck.random() < machine.outlier_rate:  # one in five is too good
            score += self.luck.uniform(0.002, THROTTLING) * self.luck.choice([1, 1, 1, 1, -1])
        self.runs_made += 1
        return score

    @property
    def true_gain(self):
        return self.losses[0] - self.losses[self.history.best.number]
