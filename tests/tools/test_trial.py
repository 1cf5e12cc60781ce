"""A trial is a job on a device, with no row and no verdict."""

import pytest
from forks import hold, replace_call, start
from llm_mock import Call, Research, use_api

from autoresearch.lab.lab import Lab
from autoresearch.tools import trial

TRIAL = "sys.stdout.flush(); print('returned', os.waitstatus_to_exitcode(os.system('autoresearch trial')))"


def reply(toy, turn=1):
    return (toy.session_folder() / f"turns/{turn:04d}/reply.md").read_text()


def test_it_runs_the_edit_as_it_stands_and_makes_no_row(toy):
    toy.run(f"put('A', 1.0); {TRIAL}; put('A', '1 / 0'); {TRIAL}; put('A', '('); {TRIAL}; put('A', 4.0)")
    good, crashed, broken, _ = reply(toy).split("returned ")
    assert "loss: 6.0" in good
    assert crashed.startswith("0")
    assert "ZeroDivisionError" in crashed
    assert broken.startswith("1")
    assert "refused by the syntax gate" in broken
    assert toy.column("score") == ["10.000000", "9.000000"]
    assert toy.runs() == [(0, 1), (1, 1)]
    assert "calls of trial 3; the trials took" in toy.cli("report").stdout


def test_it_has_a_command_and_a_seed_of_its_own_and_cannot_change_the_scorer(toy):
    toy.configure(trial="echo short, with seed $AUTORESEARCH_SEED; cat score.py")
    toy.run(f"Path('score.py').write_text('TAMPERED'); {TRIAL}; put('A', 4.0)")
    assert "short, with seed 500" in reply(toy)
    assert "TAMPERED" not in reply(toy)
    assert toy.column("status") == ["keep", "keep"]


LUCKY_SCORER = """\
import os, sys, params
luck = int(os.environ["AUTORESEARCH_SEED"]) / 10
print(f"progress: 1.0 loss: {params.A + luck}")
print(f"size: {2 * params.A}")
print(f"loss: {(params.A + luck) * (2 if sys.argv[1:] else 1)}")
print("a test runner's remark\\n" * 200)
"""


@pytest.mark.parametrize(
    ("keys", "score"),
    [
        ({}, "54, which is 1.00 better than the best's 55."),
        ({"feedback": "numbers"}, "54, which is 1.00 better than the best's 55."),
        ({"trial": "$AUTORESEARCH_PYTHON -S score.py quick"}, "108, which is 2.00 better than the best's 110."),
    ],
)
def test_its_score_and_curve_stand_beside_the_bests_on_the_same_seed(toy, keys, score):
    toy.write("score.py", LUCKY_SCORER)
    toy.configure(**keys)
    toy.commit()
    toy.run(f"put('A', 4.0); {TRIAL}")
    assert f"Its loss is {score}" in reply(toy)
    assert "size 8 (best 10)" in reply(toy)
    assert "100% 54 (-1)" in reply(toy)


def test_each_best_makes_the_trial_once_and_only_when_it_is_needed(toy):
    twice = f"put('A', 7.0); {TRIAL}; put('A', 4.0); {TRIAL}"
    unchanged_first = f"{TRIAL}; put('A', 3.0); {TRIAL}"
    toy.run(f"put('A', '1 / 0'); {TRIAL}; {twice}", unchanged_first)
    assert "12, which is 2.00 worse than the best's 10." in reply(toy, 1)
    assert "9, the same as the best's." in reply(toy, 2)
    assert "8, which is 1.00 better than the best's 9." in reply(toy, 2)
    assert [log.stem for log in toy.session_folder().glob("logs/*-best.log")] == ["turn-0001-trial-2-best"]


def test_it_says_when_the_best_fails_it_or_the_score_is_missing(toy):
    toy.edit("score.py", "time.sleep", "assert seed != '500' or params.A != 5\ntime.sleep")
    toy.commit()
    toy.run(f"put('A', '5; raise SystemExit'); {TRIAL}; put('A', 4.0); {TRIAL}")
    assert "A run like this would be a crash: it never printed" in reply(toy)
    assert "#0, fails this trial, so there is nothing to compare with.\nIts loss is 9.\n" in reply(toy)


HOLDS_THE_DEVICE = """\
if params.A == 6:
    open(os.environ["MARKS"] + "/running", "w").close()
    while not os.path.exists(os.environ["MARKS"] + "/asked"):
        time.sleep(0.05)
    time.sleep(2)
"""
ASKS_DURING_A_RUN = """\
import socket
put('A', 4.0)
while not Path({marks!r}, 'running').exists():
    time.sleep(0.05)
with socket.socket(socket.AF_UNIX) as runner:
    runner.connect(os.environ['AUTORESEARCH_TOOLS'])
    runner.sendall(json.dumps({{'tool': 'trial', 'arguments': {{}}}}).encode() + b'\\n')
    Path({marks!r}, 'asked').touch()
    print(json.loads(runner.makefile().readline())['text'])
"""


def test_a_call_says_when_it_waited_for_the_device(toy):
    toy.write("score.py", toy.read("score.py") + HOLDS_THE_DEVICE)
    toy.configure(overlap=True, confine=False, env={"MARKS": str(toy.base)})
    toy.run("A=6", ASKS_DURING_A_RUN.format(marks=str(toy.base)))
    assert "for the device, so as not to disturb a run" in reply(toy, 2)


def test_a_hang_costs_that_call_and_the_wait_is_not_the_agents(toy):
    command = toy.agent(f"put('SLEEP', 600); {TRIAL}; put('SLEEP', 0); put('A', 4.0)")[1]
    toy.configure(timeout=8, agent={"command": command, "timeout": 7})
    toy.cli("run", "--max-experiments", 1)
    assert "timed out after 8s" in reply(toy)
    assert toy.column("status") == ["keep", "keep"]


def test_the_budget(toy):
    toy.run(f"{'; '.join([TRIAL] * 5)}; put('A', 4.0)")
    assert reply(toy).count("loss: 10") == 4
    assert "had this turn's 4 trials" in reply(toy)

    def no_grace():
        trial.FREE_SECONDS = 0

    toy.configure(trial="sleep 3")
    start(toy, f"{TRIAL}; {TRIAL}; put('A', 3.0)", prepare=no_grace).finish()
    assert "have had their 20% of the device" in reply(toy)


def test_a_long_run_is_no_trial(toy):
    def any_run_is_long():
        trial.SHORT_RUN = 1e-6

    start(toy, f"{TRIAL}; put('A', 5 - turn)", experiments=2, prepare=any_run_is_long).finish()
    assert "autoresearch trial" not in toy.prompt(2)
    assert "returned 1" in reply(toy, 2)
    assert not list(toy.session_folder().glob("logs/*trial*"))


def test_outside_a_turn_the_command_says_what_it_is_for(toy):
    assert "use `autoresearch try`" in toy.cli("trial", status=2).stderr


def test_a_kill_during_it_loses_no_result_and_no_note(toy):
    note = "Path(os.environ['AUTORESEARCH_NOTEBOOK']).write_text('before the trial')"
    plan = ["A=4.0", f"{note}; put('A', 1.0); {TRIAL}", "A=3.0"]
    with hold(toy, 1.0) as held:
        runner = start(toy, *plan, experiments=2)
        held()
        runner.kill()
        runner.wait()
        toy.run(*plan, experiments=2)
    assert toy.column("score") == ["10.000000", "9.000000", "8.000000"]
    assert "before the trial" in toy.prompt(3)
    assert not toy.workers()


def test_it_never_shares_the_device(toy):
    def watch():
        busy = []

        async def alone(call, lab, job, *rest):
            assert not busy
            busy.append(job)
            try:
                return await call()
            finally:
                busy.pop()

        replace_call(Lab, "execute", alone)

    toy.edit("params.py", "SLEEP = 0", "SLEEP = 0.5")
    toy.configure(overlap=True)
    start(toy, f"put('A', 5 + turn); {TRIAL}", experiments=3, prepare=watch).finish()
    assert toy.report()["session"]["tool_calls"] == {"trial": 3}


def test_the_api_edits_before_its_trial(toy, mock):
    use_api(toy, mock)
    blocks = "params.py\n<<<<<<< SEARCH\nA = 5.0\n=======\nA = 2.0\n>>>>>>> REPLACE"
    mock.play(Research([Call("edit", {"blocks": blocks}), Call("trial", {})], '{"description": "tried first"}'))
    toy.cli("run", "--max-experiments", 1)
    assert "loss: 7.0" in mock.requests[-1].conversation
    assert toy.rows()[1]["description"] == "tried first"
    assert toy.rows()[1]["score"] == "7.000000"
