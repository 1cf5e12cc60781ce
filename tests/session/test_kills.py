"""The fault suite's quick mode. benchmarks/kills.py is the long one, which leaves out no step."""

import random

import pytest
from nights import MODES, Killer, Night


@pytest.mark.parametrize("mode", MODES)
def test_kills_between_two_events(space, mode):
    killer = Killer(random.Random(mode), most=6, share=0.05)
    Night(space, mode, salt=0).live(killer)
    assert killer.kills >= 3


def test_kills_at_random_moments(space):
    killer = Killer(random.Random(0), most=4, longest_life=0.8)
    Night(space, "overlap", salt=1).live(killer)
    assert killer.kills


def test_an_edit_that_a_gate_refused_is_not_run_after_a_kill(space):
    killer = Killer(random.Random(0), most=1, only="opened: before judged")
    Night(space, "serial", salt=0).live(killer)
    assert killer.kills


@pytest.mark.parametrize(
    ("event", "step", "complaint"),
    [
        ("judged", ": row 1", "a row is ahead of the journal"),
        ("turn_began", "before noted", "a turn is ahead of the journal"),
    ],
)
def test_the_suite_fails_when_an_event_is_written_after_its_step(space, event, step, complaint):
    with pytest.raises(AssertionError, match=complaint):
        Night(space, "serial", salt=0).live(Killer(random.Random(0), most=1, only=step), late=event)
