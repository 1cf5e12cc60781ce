"""Bounds against the baseline, further objectives, and the ends that depend on the score."""

import random

import pytest

from autoresearch.history import events
from autoresearch.history.fold import History
from autoresearch.history.values import Run, Task
from autoresearch.judge.tradeoffs import Objectives
from autoresearch.program.values import duration
from autoresearch.scores.output import Output
from autoresearch.scores.requirements import unmet


@pytest.fixture
def sized(toy):
    toy.write("params.py", toy.read("params.py") + "SIZE = '100 kB'\n")
    toy.write("score.py", toy.read("score.py") + "print('size:', params.SIZE)\n")
    toy.commit()
    return toy


def step(a, size):
    return f"put('A', {a}); put('SIZE', repr({size!r})); print('A {a}, size {size}')"


def test_a_bound_in_percent_stays_with_the_baseline_and_its_unit(sized):
    sized.configure(require={"size": "<110%"})
    sized.run(step(4, "109 kB"), step(3, "0.115 MB"), step(2, "90,000 B"))
    assert sized.column("status") == ["keep", "keep", "discard", "keep"]
    assert sized.reasons()[2] == "require: size is 115, and must be <110% of the baseline's 100"
    assert "`size` is <110% of the baseline's." in sized.prompt(1)


def test_further_objectives_are_kept_listed_and_drawn(sized):
    sized.configure(also={"size": "minimize"})
    plan = [
        step(5.0, "90 kB"),
        step(7, "20 kB"),
        step(8, "30 kB"),
        step(4, "1 MB"),
        step(4.0, "2 MB"),
        step(6, "95 kB"),
    ]
    sized.run(*plan)
    assert sized.column("status") == ["keep", "keep", "discard", "discard", "keep", "discard", "discard"]
    assert sized.reasons()[1] == "no change: kept for its size; size better by 10.00"
    assert sized.reasons()[2] == "worse by 2.00; a trade-off, with size better by 70.00"
    front = [(each["experiment"], each["is_best"], each["objectives"]) for each in sized.report()["tradeoffs"]]
    assert front == [
        ("4", True, {"loss": 9, "size": 1000}),
        ("1", False, {"loss": 10, "size": 90}),
        ("2", False, {"loss": 12, "size": 20}),
    ]
    assert "Trade-offs" in sized.cli("report", "--plot", "p.svg", "--html", "p.html").stdout
    assert "size, lower is better" in sized.read("p.svg")
    assert sized.read("p.html").partition('"tradeoffs":')[2].partition("</script>")[0].count("true]") == 3
    assert "minimize `size`" in sized.prompt(1)


def test_the_noise_of_a_further_objective_is_not_taken_for_a_gain():
    task = Task(edit=["a"], run="", metric="loss", direction="minimize", also={"ms": "minimize"})
    chance = random.Random(0)

    def run(mean, seed=1):
        return Run(experiment=0, seed=seed, score=1, metrics={"ms": chance.gauss(mean, 1)})

    def share_found(mean):
        found = 0
        for _ in range(300):
            history = History(events.Began(tag="t", task=task, commit=""))
            for seed in range(1, 6):
                history.apply(events.RunEnded(run=run(100, seed)))
            found += Objectives(history).clear_gains([run(mean)], history.baseline.runs).get("ms", 0) > 0
        return found / 300

    assert share_found(100) < 0.03
    assert share_found(92) > 0.9


def test_the_target_ends_the_night_and_the_gain_is_checked(toy):
    toy.configure(target=8)
    assert "reached the target of 8" in toy.run("A=4.0", "A=3.0", "A=2.0").stdout
    assert (toy.column("score")[-1], toy.report()["checked"]["gain"]) == ("8.000000", 2)
    toy.run("A=1.0")
    assert len(toy.events("judged")) == 1


@pytest.mark.parametrize(
    ("target", "experiments", "words"),
    [("0.06 MB", 2, "reached the target of 0.06 MB"), ("500ms", 3, "cannot be converted to ms")],
)
def test_a_target_is_converted_to_the_unit_of_the_score(sized, target, experiments, words):
    sized.configure(metric="size", target=target, rigor="fast")
    assert words in sized.run(step(4, "70 kB"), step(3, "50,000 B"), step(2, "1 kB")).stdout
    assert len(sized.column("status")) == 1 + experiments


@pytest.mark.parametrize(
    ("line", "wanted", "reason"),
    [
        ("x: pass", "== PASS", None),
        ("x: PASS", "!= FAIL", None),
        ("x: FAIL", "!= FAIL", "x is FAIL, and must be != FAIL"),
        ("y: PASS", "!= FAIL", "x is not printed, and must be != FAIL"),
        ("x: <eos>", "<eos>", None),
        ("x: 5", ">1, <9", "That is no bound"),
        ("x: 5", "≤9", "That is no bound"),
        ("x: 30s", "<2m", None),
        ("x: 2m30s", "<2m", "must be <2m"),
        ("x: 1500 ms", "<1h30m", None),
        ("x: 25h", "<1d", "must be <1d"),
        ("x: 30 MB", "<2m", "cannot be compared"),
        ("x: 30", "<2s", "cannot be compared"),
    ],
)
def test_conditions_that_are_not_bounds(line, wanted, reason):
    output = Output(Task(edit=["a"], run="", metric="loss", direction="minimize", require={"x": wanted}))
    output.read(line)
    found = unmet(output)
    assert reason in found if reason else found is None


def test_a_bound_on_the_runners_clock_may_have_a_unit(toy):
    toy.configure(require={"wall_seconds": "<2m"})
    toy.run("A=4.0")
    assert toy.column("status") == ["keep", "keep"]


@pytest.mark.parametrize("overlap", [False, True])
def test_a_keep_renews_the_patience(toy, overlap):
    toy.configure(patience=2, overlap=overlap)
    assert "after 2 experiments with no keep." in toy.run("A=6.0", "A=4.0", "A=7.0", "A=8.0", "A=1.0").stdout
    assert toy.column("status") == ["keep", "discard", "keep", "discard", "discard"]
    assert len(toy.events("turn_began")) == 4


@pytest.mark.parametrize("text", ["1,5h", "1.5.5h", "5 5m", "1h 30", "5 parsecs"])
def test_what_is_no_length_of_time(text):
    with pytest.raises(ValueError, match="not a length of time"):
        duration(text)
