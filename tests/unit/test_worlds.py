"""The real judge and scheduler on machines that move, where a repeat costs an idea."""

import random

import pytest
from simulation import Night, World

from autoresearch.history import events
from autoresearch.history.values import Limits, Run
from autoresearch.judge.closing import checked_gain


class Scripted(Night):
    """`effects` are the ideas' own, and then all are harmful.

    `machine` adds to the score of the n-th run. The noise is 1.
    """

    def __init__(self, effects, machine, seed=0, experiments=30, **world):
        self.ideas = list(effects)
        self.machine = machine
        self.made = 0
        limits = Limits(experiments=experiments)
        super().__init__(World(limits=limits, rigor="balanced", noise=1, turn_seconds=1, **world), seed)

    def draw_effect(self):
        return self.ideas.pop(0) if self.ideas else self.chance.choice([5, 12, 30])

    def score(self, request):
        self.made += 1
        return super().score(request) + self.machine(self.made, request)

    @property
    def true_gain(self):
        return self.losses[0] - self.losses[self.history.best.number]

    def revisions(self):
        judged = [experiment for experiment in self.history.judged if experiment.assignment.is_a_revision]
        return [(experiment.assignment.operator, experiment.is_kept) for experiment in judged]


MACHINES = {
    "a shared seed effect": lambda run, request: random.Random(request.seed).gauss(0, 100),
    "a cold start": lambda run, request: 100 * (run == 1),
    "slower after the baseline": lambda run, request: 100 * (run > 3),
    "slower later": lambda run, request: 100 * (run > 8),
    "faster later": lambda run, request: -100 * (run > 8),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", MACHINES)
def test_the_gains_are_found(name, seed):
    night = Scripted([-15, 20, -15, 20, 20, -15], MACHINES[name], seed).live()
    assert night.true_gain == 45
    if name != "faster later":  # there the best's one earlier run may as well have been an outlier
        assert bool(night.history.drifts) == name.startswith("slower")
    assert checked_gain(night.history).gain == pytest.approx(45, abs=3)


def test_a_gain_that_a_slow_machine_hid_is_tried_again():
    night = Scripted([-15, 20, -15], lambda run, request: 100 * (request.experiment > 1 or run > 7)).live()
    assert night.revisions() == [("retry", True)]
    assert night.true_gain == 30


def test_a_loss_that_a_quiet_spell_flattered_is_rolled_back():
    night = Scripted([-15, 20], lambda run, request: -60 * (request.experiment == 2 and run < 8)).live()
    assert night.history.experiments[2].is_kept
    assert night.revisions() == [("rollback", True)]
    assert night.true_gain == 15


def reruns_of_the_best(night):
    return [request.experiment for _, request in night.runs() if request.repeat and request.experiment]


def test_the_best_is_run_again_after_a_resume_and_not_before():
    steady = {"effects": [-15], "machine": lambda run, request: 0, "experiments": 5}
    assert reruns_of_the_best(Scripted(**steady).live()) == []
    assert reruns_of_the_best(Scripted(**steady, mail=((2300, "kill"),)).live()) == [1]


@pytest.mark.parametrize(("throughput", "reruns"), [(100, []), (90, [1])])
def test_the_best_is_run_again_when_throughput_shifts(throughput, reruns):
    class Throttled(Scripted):
        def end_run(self, request):
            metrics = {"tokens_per_second": throughput if self.made > 6 else 100}
            run = Run(**request.model_dump(), seconds=300, score=self.score(request), metrics=metrics)
            self.add(events.RunEnded(run=run))

    assert reruns_of_the_best(Throttled([-15], lambda run, request: 0, experiments=5).live()) == reruns
