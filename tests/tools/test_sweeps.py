"""A reply hands ranges to the tuner, which searches them with no further turn."""

import json
import math
import random

import pytest
from forks import hold, start

from autoresearch.agents.tuning.sweep import SweepError, next_point, plan, read_request

HILL = "import params\nprint('loss:', 2 + (getattr(params, 'RATE', 0) - 2.3) ** 2 / 4 + params.A - 5)\n"


def sweeping(edit, experiments=8, **ranges):
    reply = {
        "description": "a new part",
        "hypothesis": "it helps",
        "sweep": {"ranges": ranges, "experiments": experiments},
    }
    return f"{edit}\nprint({json.dumps(reply)!r})"


NEW_PART = sweeping("open('params.py', 'a').write('RATE = 5.9\\n')", RATE=[0.5, 6.0])


@pytest.fixture
def hill(toy):
    toy.write("score.py", HILL)
    toy.commit()
    return toy


def agents_turns(toy):
    return [event["turn"] for event in toy.events("turn_began") if event["agent"] != "the runner"]


@pytest.mark.parametrize("overlap", [False, True])
def test_an_idea_that_loses_at_its_first_value_is_kept_at_its_tuned_one(hill, overlap):
    hill.configure(overlap=overlap)
    hill.run(NEW_PART, "A=6.0", experiments=10)
    assert agents_turns(hill) == [1, 10]
    assert hill.column("status")[1] == "discard"
    assert all("tuning #1: a new part" in description for description in hill.column("description")[2:10])
    assert float(hill.read("params.py").partition("RATE = ")[2]) == pytest.approx(2.3, abs=0.1)
    report = hill.prompt(10).partition("Its sweep: ")[2].partition("\n")[0]
    assert report.startswith("RATE 5.9 gave 5.24; ")
    assert report.count(" gave ") == 9
    assert "(kept, #" in report


def test_a_kill_during_it_loses_and_doubles_nothing(hill):
    hill.write(
        "score.py",
        "import os, time, params\nseed = 0\n"
        + HILL.replace("getattr(params, 'RATE', 0)", "params.A").replace(" + params.A - 5", ""),
    )
    step = sweeping("put('A', 5.9)", A=[0.5, 6.0])
    with hold(hill, 5.9) as held:
        runner = start(hill, step, experiments=9)
        held()
        runner.kill()
        runner.wait()
    for verdicts in (3, 6):
        runner = start(hill, step, experiments=9)
        while len(hill.events("judged")) < verdicts and runner.poll() is None:
            pass
        runner.kill()
        runner.wait()
    if not any(event["final"] for event in hill.events("stopped")):
        hill.run(step, experiments=9)
    assert agents_turns(hill) == [1]
    assert len(set(hill.column("description"))) == len(hill.rows()) == 10
    assert len(set(hill.runs())) == len(hill.runs())


def test_it_needs_no_edit_and_whole_numbers_run_out(toy):
    toy.edit("params.py", "A = 5.0", "A = 5")
    toy.run(sweeping("", A=[3, 5]), "B=6.0", experiments=3)
    assert toy.column("score")[1:3] == ["9.000000", "8.000000"]
    assert "A = 3\n" in toy.read("params.py")
    assert toy.column("description")[3] == "set B=6.0"


def swept_values(toy):
    proposals = [event["proposal"] for event in toy.events("turn_ended") if "proposal" in event]
    return [proposal["point"]["RATE"] for proposal in proposals if proposal["point"]]


@pytest.fixture
def peak(hill):
    """RATE is near its best value, 2.3."""
    hill.write("params.py", hill.read("params.py") + "RATE = 2.0\n")
    hill.commit()
    return hill


def test_the_parents_own_value_counts(peak):
    peak.run(sweeping("put('RATE', 1.0)", 3, RATE=[0.01, 3.0]), experiments=4)
    first, *others = swept_values(peak)
    assert len(others) == 3
    assert min(others) > first


def test_earlier_experiments_on_the_same_code_count(peak):
    peak.run("RATE=1.5", "RATE=3.0", sweeping("", 3, RATE=[0.01, 100.0]), experiments=5)
    assert [1.5 < value < 3.0 for value in swept_values(peak)] == [True] * 3


def test_results_of_other_code_do_not_count(peak):
    peak.run("RATE=1.5", "A=4.0", sweeping("", 1, RATE=[0.1, 1.0]), experiments=3)
    assert len(swept_values(peak)) == 1


def test_a_range_beyond_a_known_loser_costs_no_run(peak):
    peak.run("RATE=1.5", sweeping("", 3, RATE=[0.1, 1.0]), "A=4.0", experiments=2)
    assert swept_values(peak) == []
    assert "beyond a value that has already lost" in peak.prompt(3)


def test_only_a_loss_beyond_the_noise_closes_a_part_of_the_range():
    texts = {"a.py": "RATE = 0.6\n"}
    sweep = plan(read_request({"ranges": {"RATE": [0.01, 1.0]}}), texts)
    tried = [({"RATE": 0.6}, 0.0), ({"RATE": 0.2}, -0.1)]
    assert next_point(sweep, texts, tried, False, 1, noise=0.01)[0]["RATE"] > 0.2
    assert next_point(sweep, texts, tried, False, 1, noise=0.1)[0]["RATE"] < 0.2


def test_a_crash_calls_it_off_and_the_repair_takes_it_over(hill):
    broken = sweeping("open('params.py', 'a').write('RATE = 5.9\\nundefined\\n')", 2, RATE=[0.5, 6.0])
    repair = "Path('params.py').write_text(Path('params.py').read_text().replace('undefined', ''))"
    hill.run(broken, repair, experiments=4)
    assert hill.column("status")[1] == "crash"
    assert "Its sweep was called off" in hill.prompt(2)
    assert agents_turns(hill) == [1, 2]
    assert len(hill.rows()) == 5


def test_one_that_cannot_be_made_does_not_cost_the_edit(toy):
    toy.run(sweeping("put('A', 4.0)", MISSING=[1, 2]), "B=6.0")
    assert toy.column("status") == ["keep", "keep", "discard"]
    assert "Its sweep was not made: no editable file sets MISSING" in toy.prompt(2)


def test_it_keeps_to_the_scope(toy):
    toy.configure(strategy={"scope": {"constants": ["A"]}})
    toy.run(sweeping("put('A', 4.0)", B=[1.0, 4.0]), "A=3.0", experiments=3)
    assert "only A may change" in toy.reasons()[2]
    assert toy.column("description")[3] == "set A=3.0"


@pytest.mark.parametrize(
    ("asked", "problem"),
    [
        ("RATE", "must look like"),
        ({"ranges": {"RATE": [1]}}, "must look like"),
        ({"ranges": {"RATE": [1, float("inf")]}}, "must look like"),
        ({"ranges": {"RATE": [1, 2]}, "experiments": 0}, "must look like"),
        ({"ranges": {}}, "from 1 to 4"),
        ({"ranges": {"RATE": [2, 2]}}, "two different ends"),
        ({"ranges": {"SEED": [1, 9]}}, "is a seed"),
        ({"ranges": {"NAME": [1, 9]}}, "plain number"),
        ({"ranges": {"twice": [1, 9]}}, "in 2 places"),
    ],
)
def test_what_is_refused(asked, problem):
    text = "RATE = 1.0\nSEED = 1\nNAME = 'x'\ndef f(twice=1): pass\ndef g(twice=2): pass\n"
    with pytest.raises(SweepError, match=problem):
        plan(read_request(asked), {"a.py": text})


@pytest.mark.parametrize(
    "distance", [lambda a, b: (a - b) ** 2, lambda a, b: abs(a - b), lambda a, b: math.log(a / b) ** 2]
)
def test_eight_points_end_near_any_optimum(distance):
    for seed in range(10):
        chance = random.Random(seed)
        optimum, first = chance.uniform(1, 5.5), round(chance.uniform(0.5, 6), 2)
        texts = {"a.js": f"const RATE = {first};\r\n"}
        sweep = plan(read_request({"ranges": {"RATE": [6, 0.5]}}), texts)
        tried = [({"RATE": first}, -distance(first, optimum))]
        for left in range(8, 0, -1):
            try:
                point, changed = next_point(sweep, texts, tried, left == 1, left)
            except SweepError:  # it may end early only with the optimum to its last digit
                assert min(abs(point["RATE"] - optimum) for point, _ in tried) < 0.01
                break
            assert changed == {"a.js": f"const RATE = {point['RATE']};\r\n"}
            tried.append((point, -distance(point["RATE"], optimum)))
        assert max(tried, key=lambda pair: pair[1])[0]["RATE"] == pytest.approx(optimum, abs=0.3)
