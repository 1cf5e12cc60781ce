"""The scheduler's decisions, on a fake clock. Unless a row says otherwise, a run takes 300 s and a turn 60 s."""

import math

import pytest
from simulation import MIDNIGHT, Night, World, edit_request, idea_request

from autoresearch.history.events import StopAsked
from autoresearch.history.values import Limits, RunRequest
from autoresearch.session.scheduler import MOST_REFUSALS, STOPPED, schedule
from autoresearch.session.state import (
    AssignDevice,
    CallLastRoles,
    CheckProposal,
    Combine,
    CompileAhead,
    Publish,
    StartRun,
    StartTurn,
    WakeAt,
)


def night(**world):
    return Night(World(**world)).live()


def starts(night, purpose="search"):
    return [round(time) for time, request in night.runs() if request.purpose == purpose]


def test_a_session_begins_with_the_baseline_and_one_turn_beside_it():
    began = Night(World(overlap=True, rigor="balanced"))
    taken = []
    while not taken or not isinstance(taken[-1], WakeAt):
        [action] = schedule(began.state, began.now)
        taken.append(action)
        if not isinstance(action, WakeAt):
            began.state.begin(action, began.now)
            began.perform(action)
    assert [type(action) for action in taken] == [AssignDevice, StartRun, StartTurn, Publish, WakeAt]
    assert taken[1].request == RunRequest(experiment=0, seed=1)
    assert taken[-1].elapsed == math.inf


@pytest.mark.parametrize(
    ("world", "expected"),
    [
        ({}, [0, 360, 720, 1080]),
        ({"has_check": True}, [0, 365, 730, 1095]),
        ({"has_screen": True}, [0, 370, 740, 1110]),
        ({"overlap": True}, [0, 300, 600, 900]),
        ({"overlap": True, "has_check": True}, [0, 300, 600, 900]),
        ({"overlap": True, "has_check": True, "win_rate": 1}, [0, 300, 600, 900]),  # it was checked on both parents
        ({"overlap": True, "compile_seconds": 1000}, [0, 300, 600, 900]),  # no run waits for a build ahead
        ({"compile_seconds": 50}, [0, 360, 720, 1080]),
        ({"overlap": True, "rigor": "balanced"}, [0, 300, 600, 900, 1200, 1500]),
        ({"overlap": True, "nodes": ("", "")}, [0, 300, 360, 600]),
        ({"overlap": True, "nodes": ("", "", ""), "rigor": "balanced"}, [0, 0, 0, 300, 360, 360]),
    ],
)
def test_when_each_run_starts(world, expected):
    assert starts(night(limits=Limits(experiments=3), **world)) == expected


@pytest.mark.parametrize(
    ("world", "expected"),
    [
        ({"overlap": True}, [(65, (1, 0)), (365, (2, 0)), (415, (2, 1))]),  # first for a discard, and then for a keep
        ({"overlap": True, "refusal_rate": 1}, []),
        ({"overlap": True, "turn_seconds": 400}, []),  # the card is idle by then, and its run compiles
        ({}, []),
    ],
)
def test_a_build_ahead_goes_only_beside_a_run(world, expected):
    lived = night(limits=Limits(experiments=2), has_check=True, compile_seconds=50, **world)
    assert [(round(time), work.key) for time, work in lived.log if isinstance(work, CompileAhead)] == expected


@pytest.mark.parametrize(("turn_seconds", "most"), [(1, 1), (290, 1), (700, 3), (2500, 4)])
def test_it_looks_just_far_enough_ahead(turn_seconds, most):
    ahead = []
    world = World(Limits(experiments=20), overlap=True, turn_seconds=turn_seconds)
    Night(world, watch=lambda night, _: ahead.append(len(night.history.under_way))).live()
    assert max(ahead) == most


def test_a_long_turn_waits_for_the_verdict_of_a_short_run():
    unjudged = []

    def watch(night, action):
        if isinstance(action, StartTurn) and night.history.has_baseline:
            unjudged.append(len(night.history.under_way) + len(night.history.unjudged))

    lived = Night(World(Limits(experiments=6), overlap=True, turn_seconds=600, run_seconds=2), watch=watch).live()
    assert len(lived.history.experiments) == 7
    assert unjudged == [0] * 5


@pytest.mark.parametrize(
    ("world", "outcome", "experiments"),
    [
        ({"limits": Limits(experiments=2)}, "reached the limit of 2 experiments", 2),
        ({"limits": Limits(runs=3)}, "reached the limit of 3 runs", 3),
        ({"limits": Limits(seconds=1200)}, "reached the time limit of 20m00s", 2),
        ({"limits": Limits(until=MIDNIGHT + 1200)}, "reached the deadline of", 2),
        ({"limits": Limits(seconds=1200), "turn_seconds": 10**6}, "reached the time limit", 0),
        ({"limits": Limits(cost=3.5), "overlap": True}, "reached the cost limit of $3.5, with $3.00 spent", 3),
        ({"limits": Limits(cost=9), "first_turns": (None, "budget")}, "reached the cost limit", 1),
        ({"limits": Limits(seconds=3000), "first_turns": (None, "limit")}, "no agent is available until", 1),
        ({"limits": Limits(), "refusal_rate": 1}, "gave up: refusals", MOST_REFUSALS),
        ({"first_turns": ("exhausted",) * 5}, "agent 0 has tried every setting", 0),
        ({"first_turns": (None, *["empty"] * 5)}, "gave up: agent", 1),
        ({"first_turns": ("fatal",)}, "gave up: agent", 0),
        ({"first_turns": ("fatal",), "agents": 2}, "reached the limit", 5),
        ({"first_turns": (None, *["fatal", "broken", "hung", "transient"] * 5)}, "reached the limit", 5),
        ({"loss_rate": 1}, "the machine failed", 0),
    ],
)
def test_how_a_night_ends(world, outcome, experiments):
    ended = night(**world)
    assert ended.outcome.startswith(outcome)
    assert len(ended.history.judged[1:]) == experiments
    assert ended.clock <= (ended.world.limits.seconds or math.inf)


def test_an_agent_that_never_works_fails_before_the_baseline_has_run():
    failed = night(overlap=True, turn_seconds=2, first_turns=("broken",) * 5)
    assert (failed.outcome, failed.clock) == ("gave up: agent", 10)


def test_the_next_agent_works_while_the_first_is_limited():
    limited = night(limits=Limits(experiments=14), agents=2, first_turns=("limit",))
    turns = [(time, action.agent.place) for time, action in limited.log if isinstance(action, StartTurn)]
    assert all(place == (300 < time < 360 + 3600) for time, place in turns)
    assert turns[-1][1] == 0


@pytest.mark.parametrize(
    ("world", "baseline_runs"),
    [
        ({"first_turns": ("limit",)}, 5),
        ({"first_turns": ("limit",), "noise": 0}, 3),
        ({"first_turns": ("limit",), "limits": Limits(runs=1)}, 3),
        ({"turn_seconds": 2000}, 3),  # without overlap, the device stays free for the agent
        ({"turn_seconds": 3000}, 5),  # but beside such a turn a run costs little, so the two sides take turns
    ],
)
def test_a_long_wait_is_spent_on_repeats(world, baseline_runs):
    waited = night(**{"limits": Limits(experiments=1), "rigor": "balanced", "noise": 0.1} | world)
    assert len(waited.history.baseline.runs) == baseline_runs


def test_a_starved_check_is_made_again_once_the_device_waits():
    starved = night(limits=Limits(experiments=1), overlap=True, has_check=True, starvation_rate=1)
    checks = [(round(time), action.low_priority) for time, action in starved.log if isinstance(action, CheckProposal)]
    assert checks == [(60, True), (309, False)]
    assert starts(starved) == [0, 314]


@pytest.mark.parametrize("letter", [edit_request(), idea_request()])
def test_the_users_request_goes_first_and_outranks_the_limit(letter):
    served = night(limits=Limits(experiments=3), overlap=True, mail=((400, letter),))
    assert [experiment.wish for experiment in served.history.experiments[1:]] == [None, letter.wish, None]
    late = night(limits=Limits(experiments=1), mail=((400, letter),))
    assert [experiment.wish for experiment in late.history.experiments[1:]] == [None, letter.wish]


@pytest.mark.parametrize(
    ("now", "check", "verdicts", "closing_runs"),
    [(False, False, 3, 0), (False, True, 3, 6), (True, False, 2, 0), (True, True, 2, 6)],
)
def test_a_stop_in_the_second_experiment(now, check, verdicts, closing_runs):
    stopped = night(win_rate=1, mail=((800, StopAsked(now=now, check=check)),))
    assert stopped.outcome == STOPPED
    assert (len(stopped.history.judged), len(stopped.history.checks)) == (verdicts, closing_runs)
    assert bool(stopped.times(CallLastRoles)) == (not now)


def test_a_stop_cuts_the_closing_check_short():
    stopped = night(limits=Limits(experiments=1), win_rate=1, mail=((1000, StopAsked(now=False, check=False)),))
    assert (len(stopped.history.checks), round(stopped.clock)) == (1, 1000)


@pytest.mark.parametrize(("seconds", "closing_runs"), [(2000, 0), (10_000, 6)])
def test_a_time_limit_leaves_room_for_the_closing_check_unless_it_is_short(seconds, closing_runs):
    timed = night(limits=Limits(seconds=seconds), win_rate=1)
    assert len(timed.history.checks) == closing_runs
    assert timed.clock <= seconds


def test_the_closing_check_uses_all_the_devices_of_one_node():
    checked = night(nodes=("a", "a", "b"), overlap=True, win_rate=1)
    assert {run.node for run in checked.history.checks} == {"a"}
    assert len(set(starts(checked, "check"))) == 3


def test_two_winners_that_ran_together_are_combined():
    together = night(nodes=("", ""), win_rate=1)
    assert together.times(Combine)
    assert "combine" in [experiment.assignment.operator for experiment in together.history.experiments]


def test_a_resume_takes_up_the_run_that_was_cut_short():
    resumed = night(limits=Limits(experiments=1), mail=((500, "kill"),))
    assert [(time, request.experiment) for time, request in resumed.runs()] == [(0, 0), (360, 1), (500, 1)]
    assert len(resumed.times(StartTurn)) == 1


def test_a_decision_reads_only_the_latest_experiments():
    class Watched(list):
        def __iter__(self):
            raise AssertionError("the whole history was scanned")

    long = Night(World(Limits(experiments=30), overlap=True, win_rate=0.2, rigor="balanced", noise=1))
    long.history.experiments = Watched(long.history.experiments)
    long.history.judged = Watched(long.history.judged)
    assert long.live().outcome == "reached the limit of 30 experiments"
