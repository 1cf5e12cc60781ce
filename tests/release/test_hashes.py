"""Hashes that a journal stores. If one changed, a resumed night would measure its best again, or see a new program.

The values were given by release 6187528.
"""

import pytest

from autoresearch.history.values import Task
from autoresearch.lab.machine import fingerprint
from autoresearch.record.workspace import Workspace
from autoresearch.session.program_watcher import SPELLINGS

TASK = {"edit": ["params.py"], "run": "sh score.sh", "metric": "loss", "direction": "minimize"}
EVERY_KEY = {
    "timeout": 90,
    "setup": "make data",
    "env": {"SIZE": "größer", "TOKEN": None},
    "build": "make",
    "check": "make test",
    "screen": "make quick",
    "holdout": "make holdout",
    "pattern": r"loss=(\S+)",
    "score_file": "score.json",
}
EVERY_FAMILY = {
    "scope": {"constants": ["A", "B"]},
    "hypotheses": ["A's größer"],
    "diversity": {"streak": 4, "categories": 2},
    "simplicity": {"large_gain": 0.5},
    "curriculum": {"thresholds": [0.3, 0.1, 0.01]},
    "categories": {"knobs": ["A", "B"]},
}


@pytest.mark.parametrize(("keys", "stored"), [({}, "2f1e27e723c9cd68"), (EVERY_KEY, "7538e0abdbc29ba0")])
def test_a_fingerprint(space, keys, stored):
    space.write("params.py", "A = 1\n")
    space.write("score.sh", "echo loss: 1\n")
    space.write("it's größer.txt", "data\n")
    space.commit()
    assert fingerprint(Workspace(space.root), Task(**TASK, **keys), "HEAD", "a machine", "a line") == stored


@pytest.mark.parametrize(("strategy", "stored"), [(None, "df06b42"), (EVERY_FAMILY, "138822e")])
def test_a_programs_version(toy, strategy, stored):
    toy.configure(strategy=strategy)
    toy.run("A=4.0")
    assert toy.events("turn_began")[0]["program"] == stored


def test_no_key_of_a_strategy_is_left_out_of_its_version():
    for kind, (_, keys) in SPELLINGS.items():
        assert set(keys.split()) == set(kind.model_fields)
