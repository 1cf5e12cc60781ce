"""A strategy's `curriculum` and a system's `phases`, from a history to the next assignment."""

import random

import pytest

from autoresearch.history import events
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment, Edit, Proposal, Task, Usage, Verdict
from autoresearch.search.planner import Planner
from autoresearch.search.strategy import Strategy
from autoresearch.search.system import System

CURRICULUM = {"strategy": Strategy(curriculum={"categories": 1, "thresholds": [0.3, 0.2, 0.1]})}
PHASES = {
    "system": System(
        phases=[
            {"name": "draft", "brief": "Find an approach.", "policy": "tree"},
            {"name": "tune", "share": 2, "scope": "size"},
            {"name": "prune", "operator": "ablate"},
        ]
    )
}


def history_of(*experiments, phase=None):
    """Each experiment is its category and its gain."""
    task = Task(edit=["a"], run="", metric="loss", direction="minimize")
    history = History(events.Began(tag="t", task=task, commit="base"))
    history.apply(events.Judged(number=0, verdict=Verdict(status="keep", reason="")))
    for number, (category, gain) in enumerate(experiments, 1):
        assignment = Assignment(parent=history.best.number, phase=phase)
        edit = Edit(names=[f"name{number}"], categories=[category])
        proposal = Proposal(
            turn=number, assignment=assignment, edit=edit, draft="", shape=str(number), changes="", description=""
        )
        verdict = Verdict(status="keep" if gain > 0 else "discard", reason="", gain=gain)
        history.apply(events.TurnBegan(turn=number, agent="x", member=0, assignment=assignment))
        history.apply(events.TurnEnded(turn=number, usage=Usage(), proposal=proposal))
        history.apply(events.Opened(number=number, turn=number, parent=assignment.parent, commit="", shape=str(number)))
        history.apply(events.Judged(number=number, verdict=verdict))
    return history


def assign(history, progress, **settings):
    return Planner(history, progress=progress, **settings).assign(True, ["size", "batch", "speed"], random.Random(0))


@pytest.mark.parametrize(
    ("settings", "progress", "phase"),
    [
        ({}, 0.5, None),
        (CURRICULUM, 0.29, "explore"),
        (CURRICULUM, 0.3, "refine"),
        (CURRICULUM, 0.79, "refine"),
        (CURRICULUM, 0.8, "verify"),
        (CURRICULUM, 1.5, "verify"),
        (PHASES, 0.24, "draft"),
        (PHASES, 0.25, "tune"),
        (PHASES, 0.75, "prune"),
        (PHASES, 1.5, "prune"),
    ],
)
def test_each_phase_has_its_share(settings, progress, phase):
    assert assign(history_of(), progress, **settings).phase == phase


@pytest.mark.parametrize(("settings", "phase"), [(CURRICULUM, "verify"), (PHASES, "tune")])
def test_a_raised_limit_brings_back_no_earlier_phase(settings, phase):
    assert assign(history_of(("size", 1), phase=phase), 0.0, **settings).phase == phase


@pytest.mark.parametrize(
    ("settings", "keeps", "discards", "phase"),
    [
        (CURRICULUM, 1, 9, "refine"),
        (CURRICULUM, 2, 8, "explore"),
        (CURRICULUM, 0, 9, "explore"),
        (PHASES, 0, 10, "draft"),
    ],
)
def test_exploring_ends_early_once_little_is_kept(settings, keeps, discards, phase):
    history = history_of(*[("size", 1)] * keeps, *[("size", -1)] * discards)
    assert assign(history, 0.1, **settings).phase == phase


def test_what_a_curriculum_asks_for():
    history = history_of(("size", 1), ("batch", 2), ("size", -1), ("size", -2), phase="explore")
    explore, refine, verify = (assign(history, progress, **CURRICULUM) for progress in (0.0, 0.5, 0.9))
    assert (explore.operator, explore.category) == ("explore", "speed")
    assert (refine.operator, refine.terms.categories) == ("improve", ["batch"])
    assert (verify.operator, verify.others, verify.terms.names) == ("combine", [3, 4], ["name3", "name4"])
    assert [assignment.terms.min_gain.amount for assignment in (explore, refine, verify)] == [0.3, 0.2, 0.1]


def test_what_a_systems_phases_ask_for():
    history = history_of(("size", 2), ("batch", 1))
    draft, tune, prune = (assign(history, progress, **PHASES) for progress in (0.0, 0.5, 0.9))
    assert (draft.policy, draft.operator, draft.root) == ("tree", "draft", 2)
    assert (tune.policy, tune.terms.categories) == ("greedy", ["size"])
    assert (prune.operator, prune.others, prune.terms.names) == ("ablate", [2], None)


def test_the_users_scope_outranks_a_phases():
    assert assign(history_of(), 0.5, strategy=Strategy(scope="batch"), **PHASES).terms.categories == ["batch"]


def test_only_a_systems_phase_overrules_a_draft():
    assert assign(history_of(), 0.0, system=System(policy="tree"), **CURRICULUM).operator == "draft"
    system = System(policy="tree", phases=[{"name": "leap", "operator": "bolder"}])
    assert assign(history_of(), 0.0, system=system).operator == "bolder"
