"""How long an agent is waited for, and when it is given up."""

from itertools import pairwise

import pytest

from autoresearch.agents.pool import LONGEST_BACKOFF, AgentState
from autoresearch.history.values import Failure, Now


def attempts(kind, has_worked, seconds=8 * 3600):
    """The times at which an agent that always fails so is asked."""
    member = AgentState(agent=None, prompter=None, has_worked=has_worked)
    times = [0.0]
    while not member.is_given_up and times[-1] < seconds:
        now = Now(times[-1], 10**9 + times[-1])
        failure = Failure(kind=kind, message="")
        member.note(failure.model_copy(update={"retry_at": member.retry_at(failure, now)}), now.elapsed, now)
        times.append(max(now.elapsed, member.free_at))
    return times[:-1]


@pytest.mark.parametrize("kind", ["transient", "fatal", "broken", "hung"])
def test_one_that_has_worked_is_waited_for_all_night_on_any_error(kind):
    times = attempts(kind, has_worked=True)
    waits = [later - earlier for earlier, later in pairwise(times)]
    assert waits[:3] == [0.5, 1, 2]
    assert max(waits) == LONGEST_BACKOFF
    assert times[-1] > 8 * 3600 - LONGEST_BACKOFF


@pytest.mark.parametrize(("kind", "count"), [("fatal", 1), ("transient", 5), ("broken", 5), ("hung", 5), ("empty", 5)])
def test_one_that_has_never_worked_is_given_up_within_seconds(kind, count):
    times = attempts(kind, has_worked=False)
    assert len(times) == count
    assert times[-1] < 10


@pytest.mark.parametrize("has_worked", [False, True])
def test_a_limit_with_no_reset_time_is_asked_about_less_and_less(has_worked):
    assert attempts("limit", has_worked, seconds=5000) == [0, 60, 660, 2460, 4260]
