"""The next idea is written and gated while this one runs."""

import pytest
from llm_mock import Fault
from spaces import wait_until


@pytest.fixture
def slow(toy):
    """A run lasts until the test lets it end."""
    wait = f"while params.A != 5 and not os.path.exists({str(toy.base / 'gate')!r}): time.sleep(0.02)\n"
    # The baseline outlasts a turn, also on a busy machine, so that one proposal ahead is enough.
    wait += "time.sleep(4 * (params.A == 5 and os.environ['AUTORESEARCH_SEED'] == '1'))\n"
    toy.edit("score.py", "seed =", wait + "seed =")
    toy.configure(overlap=None)
    return toy


def finish(toy, runner):
    (toy.base / "gate").touch()
    assert runner.wait(60) == 0, toy.runner_output


def test_a_waiting_proposal_is_gated_for_both_verdicts_and_carried_over(slow):
    slow.configure(check="cat params.py")
    runner = slow.start("run", *slow.agent("A=4.0", "B=4.0", "B=3.0"), "--max-experiments", 3)
    logs = lambda: {path.name for path in slow.root.glob(".autoresearch/sessions/*/logs/turn-0002-*")}  # noqa: E731
    wait_until(lambda: logs() == {"turn-0002-on-0-check.log", "turn-0002-on-1-check.log"})
    assert len(slow.events("turn_began")) == 2  # no further ahead than is needed
    assert "running: #1 set A=4.0" in slow.prompt(2)
    finish(slow, runner)

    assert slow.column("score") == ["10.000000", "9.000000", "8.000000", "7.000000"]
    assert slow.read("params.py").startswith("A = 4.0\nB = 3.0\n")


def test_the_agent_is_asked_again_if_the_merge_fails_a_gate(slow):
    slow.configure(check="$AUTORESEARCH_PYTHON -c 'import params; assert params.A + params.B > 8'")
    # On a busy machine the runner looks further ahead, so a turn may begin before the refusal.
    repair = "if 'Repair #2' in prompt: put('B', 4.5)"
    runner = slow.start("run", *slow.agent("A=4.0", "B=3.5", repair), "--max-experiments", 3)
    wait_until(lambda: len(slow.events("turn_ended")) == 2)
    finish(slow, runner)

    assert slow.column("score") == ["10.000000", "9.000000", "nan", "8.500000"]


def test_without_overlap_one_thing_happens_at_a_time(toy):
    toy.run("A=4.0", "A=6.0", "A=3.0")
    steps = [event["type"] for event in toy.events() if event["type"].startswith(("turn", "run"))]
    assert all(ended == began.replace("began", "ended") for began, ended in zip(steps[::2], steps[1::2], strict=True))


def test_slow_turns_go_several_at_once(toy):
    toy.configure(overlap=True)
    toy.run("time.sleep(1.5); put('A', 5 + turn)", experiments=6)
    in_flight = most = 0
    for event in toy.events():
        in_flight += {"turn_began": 1, "turn_ended": -1}.get(event["type"], 0)
        most = max(most, in_flight)
    assert most == 4
    assert len(toy.events("turn_began")) == 6


def test_while_the_agent_is_limited_the_device_repeats_the_baseline(toy, mock):
    toy.edit("params.py", "NOISE = 0", "NOISE = 0.01")
    toy.configure(rigor="balanced", agent={"name": "api", "model": "m", "base_url": f"{mock.url}/v1"})
    mock.play(Fault("limit"))
    runner = toy.start("run")
    wait_until(lambda: (0, 5) in toy.runs())
    runner.terminate()
    runner.wait()
    assert toy.runs() == [(0, seed) for seed in range(1, 6)]


def test_of_two_new_files_with_one_name_the_proposals_wins(slow):
    slow.configure(edit=["params.py", "new.py"])
    plan = ["put('A', 4); open('new.py', 'w').write('X = 1')", "put('B', 4); open('new.py', 'w').write('Y = 2')"]
    runner = slow.start("run", *slow.agent(*plan), "--max-experiments", 2)
    wait_until(lambda: len(slow.events("turn_ended")) == 2)
    finish(slow, runner)
    assert slow.read("new.py") == "Y = 2"


@pytest.mark.parametrize("starved", ["time.sleep(600)", "time.sleep(1); sys.exit('my own time limit ran out')"])
def test_a_check_that_starves_at_low_priority_neither_fails_nor_holds_up_the_edit(toy, starved):
    toy.write("check.py", f"import os, sys, time\nif os.nice(0) == 19:\n    {starved}\n")
    toy.edit("score.py", "params.SLEEP", "1.5 * (seed == '1')")  # the closing check need not be slow
    toy.configure(check="$AUTORESEARCH_PYTHON -S check.py", overlap=True, timeout="10m")
    toy.commit()
    toy.run("A=4.0", timeout=60)
    assert toy.column("status") == ["keep", "keep"]
