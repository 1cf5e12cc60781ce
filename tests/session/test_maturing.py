"""Ideas that need more than one turn or one run: groundwork, stacks of near misses, and fresh strands."""

import asyncio
from types import SimpleNamespace

import pytest

from autoresearch.judge.estimator import Estimate
from autoresearch.judge.noise import Noise
from autoresearch.record.record import Record
from autoresearch.record.workspace import Workspace
from autoresearch.search.categories import Categories
from autoresearch.session.follow_ups import FollowUps
from autoresearch.session.proposals import Proposals

GROUNDWORK = "put('A', {}); print(json.dumps({{'description': 'prepare', 'groundwork': True}}))"


@pytest.mark.parametrize("overlap", [False, True])
def test_the_next_turn_starts_from_groundwork_that_lost(toy, overlap):
    toy.configure(overlap=overlap)
    experiments = 2 if overlap else 3  # with overlap, a third turn would race the second
    toy.run(GROUNDWORK.format(6), "B=1", "B=9", experiments=experiments)
    assert toy.column("score")[1:] == ["11.000000", "7.000000", "15.000000"][:experiments]
    assert toy.column("description")[2] == "set B=1, on the groundwork of #1"
    assert "The files hold your groundwork, #1 (prepare)" in toy.prompt(2)
    assert "#1 ended as a discard" in toy.prompt(2)
    assert toy.git("log", "--format=%s", "--", "params.py").count("\n") == 1


def test_groundwork_ends_after_three_steps(toy):
    toy.run(*(GROUNDWORK.format(value) for value in (6, 7, 8, 9)), "B=4")
    assert ["cannot be groundwork again" in toy.prompt(turn) for turn in (3, 4, 5)] == [False, True, False]
    assert toy.column("score")[-1] == "9.000000"


def test_groundwork_that_crashed_is_built_on_once(toy):
    toy.run(GROUNDWORK.format("'missing'"), "A=6", "B=4")
    assert "NameError" in toy.prompt(2)
    assert "The files hold the best" in toy.prompt(3)


def test_groundwork_that_won_or_broke_the_rules_is_no_special_start(toy):
    toy.run(GROUNDWORK.format(4), "open('score.py', 'a').write('#'); " + GROUNDWORK.format(3), "B=4")
    assert toy.column("status") == ["keep", "keep", "discard", "keep"]
    assert all("The files hold the best" in toy.prompt(turn) for turn in (2, 3))


def test_near_misses_are_stacked_at_once_without_an_agent(toy):
    toy.configure(min_gain=1)
    toy.run("A=4.4", "B=4.3", "A=9", experiments=4)
    assert toy.column("description")[3:] == ["stack #2 and #1: set B=4.3; set A=4.4", "set A=9"]
    assert (toy.column("status")[3], toy.column("score")[3]) == ("keep", "8.700000")
    assert toy.report()["session"]["turns"] == 3


@pytest.mark.parametrize("plan", [["A=4.4", "A=4.3"], ["A=4.6", "B=4.6"]], ids=["one line", "too little"])
def test_near_misses_that_collide_or_cannot_win_cost_no_run(toy, plan):
    toy.configure(min_gain=1)
    toy.run(*plan, "A=9")
    assert toy.column("description")[-1] == "set A=9"
    assert not toy.failures()


def test_three_are_stacked_where_two_are_too_few(toy):
    toy.edit("score.py", "+ luck", "+ luck + getattr(params, 'C', 0)")
    toy.configure(min_gain=1)
    toy.run("A=4.6", "B=4.6", "open('params.py', 'a').write('C = -0.4')", experiments=4)
    assert (toy.column("status")[-1], float(toy.column("score")[-1])) == ("keep", pytest.approx(8.8))


def test_a_near_miss_that_a_keep_holds_is_not_stacked_onto_it(toy):
    toy.configure(min_gain=1)
    at_the_end = "open('params.py', 'a').write('BONUS = 0.6\\nA -= BONUS\\n')"
    in_a_keep = "put('B', '3.0\\nBONUS = 0.6\\nA -= BONUS')"
    toy.run(at_the_end, in_a_keep, "put('A', 4.4)", "A=9")
    assert toy.column("description")[-1] == "set A=9"
    assert toy.read("params.py").count("A -= BONUS") == 1


@pytest.mark.parametrize(
    ("keep", "is_retried"),
    [("3.0", True), ("3.0\nBONUS = 0.6\nA -= BONUS", False), ("3.0\nBONUS = 0.7\nA = A - BONUS", False)],
    ids=["another change", "the same lines elsewhere", "the same idea in other lines"],
)
def test_a_retry_is_never_merged_onto_a_best_that_holds_it(toy, keep, is_retried):
    toy.configure(min_gain=1)
    toy.run("open('params.py', 'a').write('BONUS = 0.6\\nA -= BONUS\\n')", f"put('B', {keep!r})")
    assert toy.column("status") == ["keep", "discard", "keep"]
    workspace = Workspace(toy.root)
    record = Record(workspace, workspace.journals()[0].history())
    watcher = SimpleNamespace(categories=Categories())
    follow_ups = FollowUps(record, Proposals(record, watcher))
    asyncio.run(follow_ups.revise(record.history.experiments[1], Estimate(1.5, 0.1, 3, Noise(0.02, 2))))

    ending = toy.events("turn_ended")[-1]
    assert ("proposal" in ending) == is_retried
    if is_retried:
        merged = toy.git("show", f"{ending['proposal']['draft']}:params.py")
        assert (merged.count("A -= BONUS"), merged.count("B = 3.0")) == (1, 1)
    else:
        assert "a later keep holds its change already" in ending["failure"]["message"]


def test_a_sweep_of_groundwork_is_no_further_step_of_it(toy):
    sweep = "print(json.dumps({'description': 'tune', 'sweep': {'ranges': {'B': [1.0, 7.0]}, 'experiments': 1}}))"
    toy.run(GROUNDWORK.format(6), f"put('B', 6.0); {sweep}", experiments=3)
    assignments = [event["assignment"] for event in toy.events("turn_began")]
    assert [(each["operator"], each.get("builds_on")) for each in assignments[1:]] == [("improve", 1), ("sweep", None)]


def test_a_fresh_strand_sees_the_results_but_not_the_reasoning(toy):
    toy.configure(system={"policy": {"name": "greedy", "fresh_every": 2}})
    first = "put('A', 4); open(os.environ['AUTORESEARCH_NOTEBOOK'], 'w').write('my belief')"
    toy.run(first + "; print(json.dumps({'description': 'less', 'hypothesis': 'my hunch'}))", "A=6", "A=7", "A=8")
    for words in ("my belief", "my hunch"):
        assert [words in toy.prompt(turn) for turn in (2, 3, 4)] == [True, False, True]
    assert "#1 less" in toy.prompt(3)


def test_the_prompt_states_the_setting_the_noise_and_what_has_paid(toy):
    toy.edit("params.py", "NOISE = 0", "NOISE = 0.01")
    toy.configure(rigor="balanced", min_gain=0.5, timeout="3m", setup="echo 'fingerprint: toy, 1,000 tokens'")
    toy.run("A=3", "A=abs(9)", "A=8")
    prompt = toy.prompt(3)
    assert "CPU core" in prompt
    assert "The task is set up as: toy, 1,000 tokens." in prompt
    assert "and is ended after 3m00s" in prompt
    assert "The noise of a run is 0.0" in prompt
    assert "A turn is ended after 20m" in prompt
    assert "A gain under 0.50 is not kept" in prompt
    assert "- changes of constants alone: 1 tried, 1 kept, together " in prompt
    assert "- changes of code that add or remove under 10 lines: 1 tried, 0 kept\n" in prompt
    assert "smallest edit" not in prompt
