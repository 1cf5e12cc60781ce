"""Nights on machines as they really are. The figures are val_bpb's on an H100, from public logs.

The ideas' effects are shaped on upstream's log: 2% large gains, 18% small ones, 22% neutral, and harm in the rest.
"""

import math
import random
from dataclasses import dataclass

from simulation import Night, World

from autoresearch.history.values import Limits
from autoresearch.judge.rules import RULES

THROTTLING = 0.017  # what a quarter less speed has cost
GAIN_OF_AN_IDEA = 0.02 * 0.006 + 0.18 * 0.0007  # on average, to a judge that makes no mistake


@dataclass(frozen=True)
class Machine:
    """What a score holds besides the code's effect. Deviations, but for the anomalies."""

    rerun_noise: float = 0.0003
    code_noise: float = 0.0  # comes back with the same code and seed
    seed_effect: float = 0.0  # the same for all code
    drift: float = 0.0  # over 100 runs, either way
    jumps: tuple[float, ...] = ()  # one of these, at any time
    cold_start: float = 0.0
    outlier_rate: float = 0.0
    tail_freedom: int | None = None  # the noise is Student's t
    load: float = 0.0  # that comes and goes
    erratic: float = 0.0  # the deviation of the logarithm of each code's own noise
    speed_up: float = 0.0  # over 100 runs
    step: float = 0.0  # the score is a multiple of this
    jumps_at_a_resume: bool = False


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
    "heavy tails": Machine(tail_freedom=2),
    "a periodic load": Machine(load=0.003),
    "noise by candidate": Machine(erratic=1.0),
    "getting faster": Machine(speed_up=0.015),
    "whole numbers": Machine(step=0.001),
    "a jump at a resume": Machine(jumps=JUMPS, jumps_at_a_resume=True),
}


class NoisyNight(Night):
    """Every rule meets the same ideas in the same order, on the same machine."""

    def __init__(self, machine, rigor, seed, runs=100, limits=None):
        self.machine = machine
        self.seed = seed
        self.ideas = random.Random(f"ideas {seed}")
        self.luck = random.Random(f"luck {seed}")
        self.slope = machine.drift / 100 * self.luck.choice([-1, 1])
        self.jump = self.luck.choice(machine.jumps or [0.0])
        self.jump_at = self.luck.randrange(runs + 6)  # perhaps in the closing check
        self.runs_made = 0
        self.ideas_drawn = 0
        self.luck_of_the_ideas = 0.0  # what they offered beyond the usual, which averages zero
        self.names = {}  # of each turn's idea, which are the same whatever was run in between
        self.period, self.phase = random.Random(f"load {seed}").choice([6, 11, 20, 35]), seed / 7
        limits = limits or Limits(runs=runs - RULES[rigor].baseline_runs)
        mail = ((300 * self.jump_at + 200, "kill"),) if machine.jumps_at_a_resume and self.jump_at < runs else ()
        super().__init__(World(limits=limits, rigor=rigor, turn_seconds=1, mail=mail), seed)

    def draw_effect(self):
        mean = self.ideas.choices([-0.006, -0.0007, 0.0, 0.0016], weights=[2, 18, 22, 58])[0]
        effect = mean * self.ideas.expovariate(1)
        self.luck_of_the_ideas += max(0, -effect) - GAIN_OF_AN_IDEA
        return effect

    def propose(self, number, request, cost=0):
        self.ideas_drawn += number not in self.effects
        self.names[number] = self.effects.get(number, self.ideas_drawn)
        super().propose(number, request, cost)

    def score(self, request):
        """A run's luck goes by what is run, so that one rerun more leaves the other runs as they were."""
        machine = self.machine
        proposal = self.history.experiments[request.experiment].proposal
        code = f"{self.seed} {self.names[proposal.turn]}" if proposal else ""
        self.luck = random.Random(f"{self.seed} {code} {request.seed} {request.repeat}")
        score = self.losses[request.experiment] - 999 + self.noise_of(code)
        if machine.seed_effect:
            score += random.Random(f"{self.seed} {request.seed}").gauss(0, machine.seed_effect)
            score += random.Random(f"{self.seed} {request.seed} {code}").gauss(0, machine.code_noise)
        score += (self.slope - machine.speed_up / 100) * self.runs_made
        score += machine.load * math.sin(math.pi * (self.runs_made / self.period + self.phase)) ** 2
        if self.runs_made >= self.jump_at:
            score += self.jump
        if not self.runs_made:
            score += machine.cold_start
        if self.luck.random() < machine.outlier_rate:  # one in five is too good
            score += self.luck.uniform(0.002, THROTTLING) * self.luck.choice([1, 1, 1, 1, -1])
        self.runs_made += 1
        return round(score / machine.step) if machine.step else score

    def noise_of(self, code):
        machine = self.machine
        noise = self.luck.gauss(0, machine.rerun_noise)
        if machine.tail_freedom:
            noise /= math.sqrt(self.luck.gammavariate(machine.tail_freedom / 2, 2 / machine.tail_freedom))
        if machine.erratic and code:
            noise *= math.exp(abs(random.Random(f"erratic {code}").gauss(0, machine.erratic)))
        return noise

    @property
    def unit(self):
        """Of the printed score."""
        return self.machine.step or 1

    @property
    def true_gain(self):
        return self.losses[0] - self.losses[self.history.best.number]


class BarrenNight(NoisyNight):
    """Forty experiments with no good idea. Most do a little harm, which is the hardest to see."""

    def __init__(self, machine, rigor, seed):
        super().__init__(machine, rigor, seed, runs=45, limits=Limits(experiments=40))

    def draw_effect(self):
        return self.ideas.choices([0.0, 0.0005, 0.0016], weights=[25, 35, 40])[0] * self.ideas.expovariate(1)
