"""Scripted serial sessions give the runs and verdicts that release 6bf53d2 gave."""

import json
from pathlib import Path

import pytest
from release.sessions import SESSIONS, course_of

RELEASED = json.loads(Path(__file__).with_name("verdicts.json").read_text())


@pytest.mark.parametrize("session", SESSIONS, ids=lambda session: session.__name__)
def test_a_session_takes_the_same_course(toy, session):
    session(toy)
    assert course_of(toy) == RELEASED[session.__name__]
