"""Populations and the presets' files, from a history to the next assignment."""

import random

import pytest

from autoresearch.history import events
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment, Proposal, Run, Task, Usage
from autoresearch.judge.judge import Judge
from autoresearch.judge.rules import RULES
from autoresearch.program.systems import preset_names, read_system
from autoresearch.search.planner import Planner
from autoresearch.search.system import System


def system(value):
    return System.model_validate(read_system(value, None))


class Session:
    def __init__(self):
        task = Task(edit=["a"], run="", metric="height", direction="maximize")
        self.history = History(events.Began(tag="t", task=task, commit=""))
        self.judge = Judge(RULES["fast"], reruns=1)
        self.scores = [0]
        self._conduct()

    def add(self, assignment, score):
        history = self.history
        number = len(self.scores)
        self.scores.append(score)
        proposal = Proposal(turn=number, assignment=assignment, draft="", shape=str(number), changes="", description="")
        history.apply(events.TurnBegan(turn=number, agent="x", member=0, assignment=assignment))
        history.apply(events.TurnEnded(turn=number, usage=Usage(), proposal=proposal))
        history.apply(events.Opened(number=number, turn=number, parent=assignment.parent, commit="", shape=str(number)))
        self._conduct()

    def _conduct(self):
        history = self.history
        experiment = history.experiments[-1]
        while request := self.judge.next_run(experiment, history):
            history.apply(events.RunEnded(run=Run(**request.model_dump(), score=self.scores[request.experiment])))
        history.apply(events.Judged(number=experiment.number, verdict=self.judge.verdict(experiment, history)))

    def next(self, system):
        return Planner(self.history, system).assign(True, [], random.Random(0))


@pytest.mark.parametrize(("heirs", "shown"), [([100, 0.5], [1, 3]), ([0.5, 100], [2, 4])])
def test_a_poor_solution_is_shown_for_what_it_inspired(heirs, shown):
    session = Session()
    for step, (others, score) in enumerate([([], 1), ([], 2), ([1], heirs[0]), ([2], heirs[1])]):
        session.add(Assignment(parent=0, others=others, island=0, step=step), score)
    simpletes = system({"name": "simpletes", "policy": {"islands": 1, "samples": 1, "shown": 2}})
    assert session.next(simpletes).others == shown


def test_each_step_has_its_samples_whatever_comes_between():
    session = Session()
    simpletes = system("simpletes")
    for number in range(20):
        assignment = session.next(simpletes)
        assert (assignment.step, assignment.island) == (number // 4, number // 4 % 4)
        session.add(assignment, -1)
        session.add(Assignment(parent=0), -2)  # an idea of the user's
        session.add(assignment.model_copy(update={"operator": "sweep", "others": [1]}), -3)


@pytest.mark.parametrize("name", preset_names())
def test_any_role_of_a_preset_can_be_switched_off(name):
    roles = system(name).roles
    for role in roles:
        assert role not in system({"name": name, "roles": {role: False}}).roles
    assert system(name).roles == roles


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        ({"phases": [{"name": "a", "tools": ["shel"]}]}, "Did you mean `shell`"),
        ({"temperature": 3}, "less than or equal to 2"),
        ({"roles": {"supervisor": {"uses": ["shell"]}}}, "Add `tools: read`"),
        ({"roles": {"supervisor": {"rounds": 1}}}, "must begin with a role of the same `when`"),
        ({"roles": {"writer": {"uses": ["trial"], "tools": "read"}}}, "the closing check has the device"),
    ],
)
def test_what_cannot_work_is_refused(value, advice):
    with pytest.raises(ValueError, match=advice):
        system(value)
