"""The judge and the prompt over made-up histories."""

import random
import re

import pytest

from autoresearch.agents.prompt import Prompter
from autoresearch.history import events
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment, Edit, Proposal, Run, Task
from autoresearch.judge.estimator import estimator_for, measure_noise
from autoresearch.judge.judge import Judge
from autoresearch.judge.noise import t_quantile
from autoresearch.judge.rules import RULES
from autoresearch.search.planner import Planner

TASK = Task(edit=["train.py"], run="python train.py", metric="loss", direction="minimize")


def conduct(history, rigor, scores, category=""):
    """`scores` gives each experiment's score by seed. The last one is judged; the first is the baseline."""
    number, judge, requests = len(scores) - 1, Judge(RULES[rigor]), []
    if number:
        words = {
            "description": f"idea number {number} of the night",
            "changes": f"RATE 1 -> {number}",
            "edit": Edit(categories=[category]),
        }
        history.waiting[number] = Proposal(
            turn=number, assignment=Assignment(parent=history.best.number), draft="", shape="", **words
        )
        history.apply(events.Opened(number=number, turn=number, parent=history.best.number, commit="", shape=""))
    while request := judge.next_run(history.experiments[number], history):
        requests.append((request.experiment, request.seed))
        history.apply(
            events.RunEnded(run=Run(**request.model_dump(), score=scores[request.experiment][request.seed - 1]))
        )
    history.apply(events.Judged(number=number, verdict=judge.verdict(history.experiments[number], history)))
    return requests, history.judged[-1].verdict


def begin(rigor, baseline):
    history = History(events.Began(tag="t", task=TASK, commit=""))
    conduct(history, rigor, [baseline])
    return history


@pytest.mark.parametrize(
    ("scores", "runs", "status", "reason"),
    [
        ([97, 98.4], 2, "keep", "better by 2.80, 2.8 times the noise, over 2 seeds"),
        ([99.5, 100.8], 2, "discard", "better by 0.35, 0.4 times the noise, over 2 seeds: too close to call"),
        ([102], 1, "discard", "worse by 2.00 on seed 1, 2.0 times the noise"),
        ([98.3, 99.9], 2, "keep", "better by 1.40, 1.3 times the noise, over 2 seeds"),
        ([98.5, 101.5], 2, "discard", "no change"),
    ],
)
def test_balanced_runs_the_first_gain_again_on_matched_seeds(scores, runs, status, reason):
    baseline = [100, 101, 99]
    requests, verdict = conduct(begin("balanced", baseline), "balanced", [baseline, scores])
    assert (requests, verdict.status, verdict.reason) == ([(1, seed + 1) for seed in range(runs)], status, reason)


@pytest.mark.parametrize(
    ("scores", "runs", "status"), [([94], 1, "keep"), ([97.3], 1, "discard"), ([99], 1, "discard")]
)
def test_once_the_noise_is_known_a_clear_call_takes_one_run(scores, runs, status):
    earlier = [[100, 101, 99], [97, 96]]
    history = begin("balanced", earlier[0])
    conduct(history, "balanced", earlier)
    requests, verdict = conduct(history, "balanced", [*earlier, scores])
    assert (len(requests), verdict.status) == (runs, status)


def test_a_constant_baseline_says_nothing_of_its_successors():
    history = begin("balanced", [0.1] * 3)
    assert measure_noise(history).deviation == 0
    assert conduct(history, "balanced", [[0.1] * 3, [0.09, 0.12]])[1].status == "discard"
    assert measure_noise(history).deviation > 0


@pytest.mark.parametrize(("freedom", "quantile"), [(1, 12.706), (2, 4.303), (5, 2.571), (30, 2.042)])
def test_students_t(freedom, quantile):
    assert t_quantile(0.975, freedom) == pytest.approx(quantile, abs=1e-3)


@pytest.mark.parametrize("program", ["Go.", "Some guidance. " * 300])
def test_the_prompt_stays_bounded_and_accounts_for_every_keep(program):
    history, chance, scores, prompts = begin("fast", [1000]), random.Random(0), [[1000]], {}
    for number in range(1, 1001):
        step = -chance.random() if number % 6 == 0 else chance.random()
        scores.append([scores[history.best.number][0] + step])
        conduct(history, "fast", scores, f"category {chance.randrange(30)}")
        if number in (20, 1000):
            prompts[number] = Prompter(None).render(Planner(history), program, Assignment(parent=history.best.number))

    assert len(prompts[1000]) <= 2 * len(prompts[20])
    named = re.findall(r"(?m)^- #\d+ .*: keep,", prompts[1000])
    summed = re.findall(r"more tried, (\d+) kept", prompts[1000])
    assert len(named) > 10
    assert len(named) + sum(map(int, summed)) == len(history.kept) == 166


def test_a_candidate_that_blows_up_on_one_seed_does_not_drown_later_gains():
    scores = [[100, 101, 99], [98.5, 500]]
    history = begin("balanced", scores[0])
    assert conduct(history, "balanced", scores)[1].status == "discard"
    assert estimator_for(history).noise_between_seeds == pytest.approx(1)
    assert conduct(history, "balanced", [*scores, [95, 96.5]])[1].status == "keep"


@pytest.mark.parametrize("session", range(4))
def test_strict_on_pure_noise_keeps_at_most_one_in_twelve_and_always_a_real_gain(session):
    chance = random.Random(session)
    scores = [[chance.gauss(mean, 0.01) for _ in range(20)] for mean in [10] * 13 + [9.8]]
    history = begin("strict", scores[0])
    *ideas, real = (conduct(history, "strict", scores[:count])[1].status for count in range(2, len(scores) + 1))
    assert ideas.count("keep") <= 1
    assert real == "keep"
