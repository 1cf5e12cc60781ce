"""What must hold in any night, over 1,000 seeded ones. NIGHTS sets another number."""

import math
import os
import random

from simulation import MIDNIGHT, Night, World, edit_request, idea_request

from autoresearch.history.events import StopAsked
from autoresearch.history.values import Limits
from autoresearch.judge.claim import claim_of
from autoresearch.session import scheduler
from autoresearch.session.budget import Budget
from autoresearch.session.state import DeviceWork, OpenExperiment, RecordVerdict, StartRun, StartTurn, WakeAt

LIMITS = [
    Limits(experiments=5),
    Limits(experiments=3, seconds=5000),
    Limits(seconds=2000),
    Limits(until=MIDNIGHT + 2000),
    Limits(cost=4),
    Limits(runs=5),
]
STOPS = [StopAsked(now=now, check=check) for now in (False, True) for check in (False, True)]


def any_world(chance):
    def rate(high):
        return chance.choice([0, 0, chance.uniform(0, high)])

    letters = [edit_request(), idea_request(), "kill", "kill", chance.choice(STOPS)]
    return World(
        limits=chance.choice(LIMITS),
        nodes=chance.choice([("",), ("",), ("", ""), ("", "", ""), ("a", "a", "b")]),
        agents=chance.choice([1, 2]),
        overlap=chance.random() < 0.7,
        rigor=chance.choice(["fast", "fast", "balanced", "strict"]),
        has_check=chance.random() < 0.5,
        has_screen=chance.random() < 0.2,
        compile_seconds=chance.choice([0, 20, 1000]),
        turn_seconds=chance.choice([1, 60, 1000]),
        jitter=0.3,
        noise=chance.choice([0, 3]),
        win_rate=chance.uniform(0, 0.6),
        crash_rate=rate(0.5),
        refusal_rate=rate(0.8),
        trial_rate=rate(1),
        sweep_rate=rate(1),
        groundwork_rate=rate(1),
        patches=chance.choice([0, 0, 3]),
        repeat_rate=rate(0.3),
        starvation_rate=rate(1),
        loss_rate=rate(0.1),
        failure_rate=rate(0.9),
        mail=tuple((chance.uniform(0, 3000), letter) for letter in letters if chance.random() < 0.2),
        review_seconds=chance.choice([0, 30, 1000]),
        veto_rate=rate(1),
    )


def check_invariants(night, action):
    """Against the simulation's own list of what is under way, not the scheduler's."""
    history = night.history
    under_way = [work for _, _, work, _ in night.pending]
    busy = [work.device for work in under_way if isinstance(work, DeviceWork)]
    if isinstance(action, DeviceWork):
        assert action.device not in busy, "a device is double-booked"
        assert action.device in night.state.devices, "a lost device got work"
    if isinstance(action, StartRun):
        done = [run.request for run in history.experiments[action.request.experiment].runs + history.checks]
        being_done = [work.request for work in under_way if isinstance(work, StartRun)]
        assert action.request not in done + being_done, "a run is made twice"
        assert action.request.node == action.device.node
    if isinstance(action, StartTurn) and not night.world.overlap and len(night.world.nodes) == 1:
        assert not busy, "without overlap, a turn began beside a run"
    if isinstance(action, OpenExperiment) and not action.proposal.wish:
        assert len(history.experiments) - history.restarts <= (night.world.limits.experiments or 10**6), (
            "a limit is passed"
        )
    if isinstance(action, RecordVerdict) and action.verdict.status == "keep" and action.experiment.proposal:
        review = action.experiment.review
        is_exempt = action.experiment.proposal.is_the_users or action.experiment.proposal.takes_back
        is_reviewed = review and review.ruling == "approve"
        assert is_reviewed or is_exempt or not night.world.review_seconds or history.stop_asked, "a keep is unreviewed"
        assert history.experiments[action.experiment.parent].is_kept, "a keep builds on a veto"
    if isinstance(action, WakeAt) and night.state.end_reason is None:
        check_none_is_idle(night, under_way, busy)


def check_none_is_idle(night, under_way, busy):
    history = night.history
    state = night.state
    idle = [device for device in state.devices if device not in busy and device not in state.assigned.values()]
    if not idle or state.under_review:
        return
    ready = [
        each for each in history.unjudged.values() if not (each.is_speculative and each.parent in history.unjudged)
    ]
    assert all(experiment in state.assigned for experiment in ready), "an experiment has no device"
    has_a_rival = history.baseline.verdict and all(history.scores(history.best, device.node) for device in idle)
    is_wanted = Budget(history, night.now).has_room_for(2) and not history.stop_asked
    if not has_a_rival or not is_wanted:
        return
    assert not state.loans, "a device is idle while a tool waits"
    for proposal in history.waiting.values():
        assert (proposal.turn, history.best.number) not in state.candidates, "a device is idle while work is ready"
    if state.pool.free(night.now) and Budget(history, night.now).can_pay_for_a_turn and state.refusals < 20:
        assert under_way, "a device is idle, and no agent is asked"


def is_cut_short(night):
    return night.history.stop_asked or Budget(night.history, night.now).seconds_left < math.inf


def test_a_thousand_nights():
    outcomes = set()
    for seed in range(int(os.environ.get("NIGHTS", 1000))):
        night = Night(any_world(random.Random(seed)), seed, check_invariants)
        try:
            night.live()
            if not night.outcome.startswith(("gave up", "the machine")):
                assert not night.pending, "work outlives the night"
                assert not night.history.unjudged or night.history.stop_asked.now, "an experiment has no verdict"
                if night.history.checks and night.state.devices:
                    assert claim_of(night.history).checked or is_cut_short(night), "the closing check is left half done"
        except Exception as error:
            error.add_note(f"Seed {seed}, at {night.clock:.0f} s: {night.world}")
            raise
        outcomes.add(" ".join(night.outcome.split()[:3]))
    # The nights are varied enough to end in every way.
    assert outcomes >= {"reached the limit", "reached the time", "reached the deadline", "reached the cost"}
    assert outcomes >= {scheduler.STOPPED, "gave up: agent", "the machine failed", "no agent is"}
