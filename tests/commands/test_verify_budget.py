"""`verify --budget`: whether a gain survives a longer run."""

import pytest

SCORER = """\
import os, time
import params
budget = float(os.environ.get("AUTORESEARCH_TRAIN_SECONDS", 10))
assert budget == 10 or not os.environ.get("AUTORESEARCH_TRAIN_TOKENS")
print("training_seconds:", budget)
print("loss:", params.A if budget == 10 else params.B + int(os.environ["AUTORESEARCH_SEED"]) % 2)
"""


@pytest.mark.parametrize(
    ("value", "finding"),
    [(3, "the gain survives: loss is better by 2"), (7, "the gain does not survive: loss is worse by 2")],
)
def test_it_is_told_beside_the_ordinary_check(toy, value, finding):
    toy.write("score.py", SCORER)
    toy.configure(env={"AUTORESEARCH_TRAIN_TOKENS": "1000"})
    toy.run(f"put('A', 4); put('B', {value})")
    text = " ".join(toy.cli("verify", "--budget", "1h").text.split())
    assert "6 runs, and 6h00m in all" in text
    assert f"With both sides trained for 1h00m, {finding}" in text
    assert (toy.report()["checked"]["gain"], toy.report()["checked"]["pairs"]) == (1, 3)
    toy.cli("verify")
    session = toy.report()["session"]
    assert (session["checked"]["gain"], session["checked"]["pairs"]) == (1, 6)
    assert [(each["seconds"], each["checked"]["pairs"]) for each in session["longer_checks"]] == [(3600, 3)]


def test_a_task_that_ignores_the_budget_gets_no_finding(toy):
    toy.run("A=4")
    assert "train for $AUTORESEARCH_TRAIN_SECONDS seconds" in toy.cli("verify", "--budget", "1h", status=2).stderr
    assert toy.report()["session"]["longer_checks"] == []


@pytest.mark.parametrize(
    ("budget", "problem"), [("12s", "Give 15s or more"), ("1", "has no unit"), ("soon", "not a length of time")]
)
def test_a_budget_that_cannot_be_meant_is_refused(toy, budget, problem):
    toy.write("score.py", SCORER)
    toy.run("A=4")
    assert problem in toy.cli("verify", "--budget", budget, status=2).stderr
