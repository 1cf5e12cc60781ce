"""The real judge and scheduler on machines that move, where a repeat costs an idea."""

import random

import pytest
from simulation import Night, World
from worlds import MACHINES as WORLDS
from worlds import BarrenNight

from autoresearch.history.values import Limits
from autoresearch.judge.claim import claim_of, should_be_withdrawn
from autoresearch.judge.closing import Check
from autoresearch.judge.estimator import measure_noise


class Scripted(Night):
    """`effects` are the ideas' own, and then all are harmful.

    `machine` adds to the score of the n-th run.
    """

    def __init__(self, effects, machine, seed=0, experiments=30, noise=1, **world):
        self.ideas = list(effects)
        self.machine = machine
        self.made = 0
        limits = Limits(experiments=experiments)
        super().__init__(World(limits=limits, rigor="balanced", noise=noise, turn_seconds=1, **world), seed)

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
    assert claim_of(night.history).checked.gain == pytest.approx(45, abs=3)


def test_a_gain_that_a_slow_machine_hid_is_tried_again():
    night = Scripted([-15, 20, -15], lambda run, request: 100 * (request.experiment > 1 or run > 7)).live()
    assert night.revisions() == [("retry", True)]
    assert night.true_gain == 30


def test_a_loss_that_a_quiet_spell_flattered_is_rolled_back():
    night = Scripted([-15, 20], lambda run, request: -60 * (request.experiment == 2 and run < 8)).live()
    assert night.history.experiments[2].is_kept
    assert night.revisions() == [("rollback", True)]
    assert night.true_gain == 15
    assert night.history.best.height == pytest.approx(15, abs=4)


@pytest.mark.parametrize("run_seconds", [1, 300])
@pytest.mark.parametrize("seed_effect", [0, 30])
@pytest.mark.parametrize("start", [3, 6, 9])
def test_a_slowdown_hides_no_gain_where_reruns_are_exact(start, seed_effect, run_seconds):
    def machine(run, request):
        return 100 * (run > start) + random.Random(request.seed).gauss(0, seed_effect)

    night = Scripted([-15, 21, -14, 19, -17, 23, -11], machine, noise=0, run_seconds=run_seconds).live()
    assert night.true_gain == 57


@pytest.mark.parametrize("seed", range(3))
def test_a_slowdown_after_the_baseline_is_found_though_seeds_differ_by_more(seed):
    def machine(run, request):
        return 50 * (run > 3) + random.Random(f"{seed} {request.seed}").gauss(0, 100)

    assert Scripted([-15, 21, -14, 19, -17, 23, -11], machine, seed).live().true_gain == 57


def test_losses_of_different_sizes_bring_a_rerun_of_the_best_if_they_go_on():
    night = Scripted([-15, 30, -30, 40, -35, 10, -20, 35, -25], lambda run, request: 70 * (request.experiment > 1))
    first = next(index for index, (_, request) in enumerate(night.live().runs()) if request.repeat)
    assert first < 15


@pytest.mark.parametrize("seed", range(3))
def test_a_score_in_steps_has_noise_and_no_drift(seed):
    class Accuracy(Scripted):
        def score(self, request):
            return 20 * round(super().score(request) / 20)

    night = Accuracy([-40, 0, 0, -40, 0, 0], lambda run, request: 5, seed, experiments=6, noise=8, run_seconds=1).live()
    assert night.true_gain == 80
    assert not night.history.drifts
    assert 4 < measure_noise(night.history).deviation < 16


def test_gains_are_retried_if_the_noise_showed_only_after_their_verdicts():
    class Rounded(Scripted):
        def score(self, request):
            return round(super().score(request))

    ideas = [-30, 30, -20, 20, -25, 10, -35]
    night = Rounded(ideas, lambda run, request: 100.4 * (run > 3), experiments=12, noise=0.1, run_seconds=1).live()
    assert night.true_gain == 110


def test_with_free_repeats_most_gains_of_the_noises_size_are_kept():
    night = Scripted([-1] * 20, lambda run, request: 0, experiments=20, run_seconds=1).live()
    assert night.true_gain >= 16
    assert 8 < max(len({run.seed for run in experiment.runs}) for experiment in night.history.judged) <= 16


def test_a_huge_outlier_leaves_the_noise_as_it_is():
    night = Scripted([-15, 0, 0], lambda run, request: 1e7 * (run == 9), experiments=3, run_seconds=1).live()
    assert 0.5 < measure_noise(night.history).deviation < 2


def test_runs_from_before_a_jump_stay_out_of_verdicts_long_after_it():
    ideas = [-15, *[0.01] * 3, *[5] * 30, 3, -6]
    night = Scripted(ideas, lambda run, request: 300 * (run > 22), experiments=38, run_seconds=1).live()
    late = [experiment for experiment in night.history.judged[20:] if night.effect_of(experiment) in (3, -6)]
    assert [experiment.gain for experiment in late] == pytest.approx([-3, 6], abs=2)


@pytest.mark.parametrize("noise", [0, 1])
def test_an_outlier_in_the_closing_check_is_left_out_after_a_further_round(noise):
    night = Scripted([-15], lambda run, request: 200 * (request.seed == 1002 and request.experiment), noise=noise)
    checked = claim_of(night.live().history).checked
    assert checked.pairs == 6
    assert 10 < checked.low <= checked.high < 20


def test_a_further_round_is_not_made_past_the_deadline():
    night = Scripted([-15], lambda run, request: 200 * (request.seed == 1002 and request.experiment))
    night.world.limits = Limits(seconds=6000)
    night.launch()
    assert Check.of(night.live().history).holds_an_outlier


def reruns_of_the_best(night):
    return [request.experiment for _, request in night.runs() if request.repeat and request.experiment]


def test_the_best_is_run_again_after_a_resume_and_not_before():
    steady = {"effects": [-15], "machine": lambda run, request: 0, "experiments": 5}
    assert reruns_of_the_best(Scripted(**steady).live()) == []
    assert reruns_of_the_best(Scripted(**steady, mail=((2300, "kill"),)).live()) == [1]


@pytest.mark.parametrize("name", ["noise by candidate", "getting faster"])
def test_a_night_with_no_good_idea_does_not_leave_the_user_worse_off(name):
    nights = [BarrenNight(WORLDS[name], "balanced", seed).live() for seed in range(20)]
    harmed = [night for night in nights if night.true_gain < -0.0003]
    assert len(harmed) > 2
    assert sum(not should_be_withdrawn(night.history) for night in harmed) <= 1


def test_no_drift_is_told_where_each_code_and_seed_always_scores_the_same():
    def machine(run, request):
        return 500 * (request.seed == 3) + random.Random(request.seed).random()

    night = Scripted([-15, 20, -15], machine, noise=0, experiments=5, mail=((700, "kill"),)).live()
    assert not night.history.drifts
