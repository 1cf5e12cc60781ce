"""Verdicts on a machine that moves or fails, through the CLI. The agent sets the machine's state as it edits."""

import pytest

SCORER = """\
import os, random, sys
from pathlib import Path
import params
machine = Path(os.environ["MACHINE"])
with (machine / "runs").open("a") as runs:
    runs.write("x")
run = len((machine / "runs").read_text())
if str(run) in (machine / "fails").read_text().split():
    sys.exit("the evaluator had a bad day")
level = float((machine / "level").read_text())
print("loss:", params.A + params.B + level + random.Random(run).gauss(0, 0.01))
"""


@pytest.fixture
def machine(toy):
    folder = toy.base / "machine"
    folder.mkdir()
    (folder / "level").write_text("0")
    (folder / "fails").write_text("")
    toy.write("score.py", SCORER)
    toy.configure(rigor="balanced", confine=False, env={"MACHINE": str(folder)})
    toy.commit()
    return folder


def level(machine, value):
    return f"Path({str(machine / 'level')!r}).write_text('{value}')"


def test_a_gain_on_a_machine_that_has_slowed_is_kept_and_everyone_is_told_why(toy, machine):
    done = toy.run("A=5.3", f"{level(machine, 1)}; put('A', 4.8); print('a smaller A')", "B=5.2")
    assert toy.column("status") == ["keep", "discard", "keep", "discard"]
    assert float(toy.column("score")[2]) > float(toy.column("score")[0])

    why = "#0's score is from other seeds or another time"
    assert why in toy.column("description")[2]
    assert why in toy.prompt(3)
    toy.cli("report", "--plot", "plot.svg", "--html", "page.html")
    assert "keep: better by 0." in toy.read("plot.svg")
    assert "score is from other seeds" in toy.read("page.html")

    assert "The machine has drifted: the same code now scores" in done.stdout
    assert "machine drift: " in toy.cli("status").stdout
    report = toy.report()
    assert report["session"]["drift"] == pytest.approx(-1, abs=0.05)
    assert any("the machine drifted 1 time" in warning for warning in report["warnings"])
    assert report["checked"]["low"] < 0.2 < report["checked"]["high"]
    assert report["session"]["search_gain"] == pytest.approx(0.2, abs=0.05)


def test_a_keep_that_proves_a_loss_is_rolled_back_with_a_row(toy, machine):
    toy.edit("score.py", "+ level", "+ level - (run == 4)")
    toy.configure(reruns=1)
    toy.commit()
    toy.run("put('A', 5.3); print('a larger A')", "put('B', 5 + turn / 10)", experiments=4)
    assert toy.column("status")[1] == "keep"
    rollback = next(row for row in toy.rows() if row["description"].startswith("roll back #1: a larger A"))
    assert rollback["status"] == "keep"
    assert "A = 5.0" in toy.read("params.py")
    assert toy.report()["changes"] == []
    assert "Taken back" in toy.cli("show", 1).stdout


@pytest.mark.parametrize("failing_run", [2, 5, 6, 11], ids=["the baseline", "the best", "the winner", "the check"])
def test_code_that_has_scored_and_fails_once_is_run_again(toy, machine, failing_run):
    (machine / "fails").write_text(str(failing_run))
    toy.run("A=4.8")
    assert len(toy.events("run_lost")) == 1
    assert toy.column("status") == ["keep", "keep"]
    assert toy.report()["checked"]["pairs"] == 3


def test_no_check_reuses_the_seeds_of_an_earlier_night(toy, machine):
    seeds = []
    for edit in ("A=4.8", "A=4.6"):
        toy.run(edit)
        toy.cli("verify")
        seeds.append({seed for _, seed in toy.runs("check")})
    assert [len(night) for night in seeds] == [6, 6]
    assert not seeds[0] & seeds[1]
