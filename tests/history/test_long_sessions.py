"""Old dead ends leave the search's view, and nothing is lost by that."""

import random
import re

import pytest

from autoresearch.agents.prompt import Prompter
from autoresearch.history import events
from autoresearch.history.fold import HORIZON, History
from autoresearch.history.values import Assignment, Edit, Proposal, Run, Task, Usage
from autoresearch.judge.judge import Judge
from autoresearch.judge.rules import RULES
from autoresearch.record.results import Results
from autoresearch.search.planner import Planner
from autoresearch.search.policies import Policy
from autoresearch.search.strategy import Strategy
from autoresearch.search.system import System

EXPERIMENTS = 2 * HORIZON
KINDS = ["size", "batch", "schedule", "optimiser", "speed", "attention"]


def night(system, strategy, experiments=EXPERIMENTS, keep_every=50):
    """One edit in 50 is a gain, and one in 70 crashes. Returns the history, and every tenth prompt."""
    task = Task(edit=["a"], run="", metric="loss", direction="minimize")
    history, judge = History(events.Began(tag="t", task=task, commit="a000000")), Judge(RULES["fast"])
    prompts, chance = [], random.Random(0)

    def conduct(experiment, **outcome):
        while request := judge.next_run(experiment, history):
            history.apply(events.RunEnded(run=Run(**request.model_dump(), **outcome)))
        history.apply(events.Judged(number=experiment.number, verdict=judge.verdict(experiment, history)))

    conduct(history.baseline, score=1000)
    for n in range(1, experiments + 1):
        planner = Planner(history, system, strategy, progress=n / experiments)
        assignment = planner.assign(True, KINDS, chance)
        prompts += [Prompter(None).render(planner, "", assignment)] if n % 10 == 0 else []
        edit = Edit(names=[f"name{n}"], categories=[chance.choice(assignment.terms.categories or KINDS)])
        words = {"draft": "", "shape": str(n), "changes": "", "description": f"idea {n}", "hypothesis": "why " * 30}
        proposal = Proposal(turn=n, assignment=assignment, edit=edit, **words)
        history.apply(events.TurnBegan(turn=n, agent="x", member=0, assignment=assignment))
        history.apply(events.TurnEnded(turn=n, usage=Usage(cost=0.5), proposal=proposal))
        history.apply(events.Opened(number=n, turn=n, parent=assignment.parent, commit=f"b{n:06}", shape=str(n)))
        outcome = (
            {"score": 1000 + n if n % keep_every else 1000 - n / 50} if n % 70 else {"fault": "crash", "error": "no"}
        )
        conduct(history.experiments[n], **outcome)
    return history, prompts


@pytest.mark.parametrize(("policy", "strategy"), [("greedy", "recommended"), ("tree", "none")])
def test_the_view_stays_bounded_and_holds_every_keep(policy, strategy):
    history, _ = night(System(policy=policy), Strategy.model_validate(strategy))
    assert len(history.in_view) < HORIZON + 40
    assert all(kept is history.in_view[kept.number] for kept in history.kept)
    assert (history.cost, history.repeated_by("7", history.best.assignment, None)) == (EXPERIMENTS / 2, 7)


def test_the_prompt_counts_what_is_out_of_view():
    history, prompts = night(System(), Strategy())
    earlier = prompts[-1].partition("Earlier:")[2].partition("Latest")[0].splitlines()
    counted = sum(int(line.split()[2]) for line in earlier if "more tried" in line)
    assert counted + sum(": keep" in line for line in earlier) == EXPERIMENTS - 1 - 20
    assert len(history.kept) == 11


def test_the_prompt_does_not_grow():
    _, prompts = night(System(), Strategy(), experiments=1000, keep_every=5)
    at_100, at_1000 = (re.sub(r"\d+", "0", prompts[index]) for index in (9, 99))  # numbers gain a digit
    assert len(at_1000) <= len(at_100) + len("- other: 0 more tried, 0 kept, together 0.0 better\n")


def test_a_discard_that_was_built_on_stays_in_view():
    class FromTheFirstDiscard(Policy):
        def assign(self, situation):
            return Assignment(parent=1, is_pinned=True) if len(situation.tried) == 1 else Assignment(parent=0)

    history, _ = night(System(policy=FromTheFirstDiscard()), Strategy())
    assert [number in history.in_view for number in (1, 2, 3)] == [True, True, False]


def test_a_deleted_log_gets_all_its_rows_back(tmp_path):
    (history, _), results = night(System(), Strategy()), Results(tmp_path / "results.tsv")
    for experiment in results.missing(history)[:3]:
        results.append(experiment, history)
    assert len(results.missing(history)) == EXPERIMENTS - 2
    results.path.unlink()
    assert [experiment.number for experiment in results.missing(history)] == list(range(EXPERIMENTS + 1))
