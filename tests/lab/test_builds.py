"""The key `build`, and copies that are used again."""

import pytest
from spaces import wait_until

BUILD = """\
import os, pathlib, sys
import params
with open(os.environ["BUILDS"], "a") as log:
    print(params.A, params.B, file=log)
if params.A == 0:
    sys.exit("params.py:1: error: A may not be zero")
pathlib.Path("out").mkdir()
pathlib.Path("out/total").write_text(str(params.A + params.B))
pathlib.Path("out/place").write_text(os.getcwd())
"""
RUN = """\
import os, pathlib, time
import params
assert pathlib.Path("out/place").read_text() == os.getcwd()
assert not os.path.exists("litter") and not os.listdir(os.environ["TMPDIR"])
total = pathlib.Path("out/total").read_text()
while params.SLEEP and not os.path.exists(os.environ["BUILDS"] + ".go"):
    time.sleep(0.02)
print("loss:", total)
pathlib.Path("out/total").write_text("-1")
pathlib.Path("out/place").unlink()
pathlib.Path("litter").touch()
pathlib.Path(os.environ["TMPDIR"], "litter").touch()
"""


@pytest.fixture
def built(toy):
    (toy.base / "builds").mkdir()
    toy.write("build.py", BUILD)
    toy.write("score.py", RUN)
    log = toy.base / "builds/log"
    toy.configure(build="$AUTORESEARCH_PYTHON -S build.py", env={"BUILDS": str(log)}, writable=[str(log.parent)])
    toy.commit()
    toy.builds = lambda: log.read_text().splitlines()
    return toy


def test_each_commit_is_built_once_and_every_job_finds_it_as_the_build_left_it(built):
    built.configure(rigor="balanced", check="test -f out/total && touch litter")
    built.run("A=4.0", "A=6.0")
    assert built.column("score") == ["10.000000", "9.000000", "11.000000"]
    assert len(built.runs()) + len(built.runs("check")) > 6
    assert built.builds() == ["5.0 5.0", "4.0 5.0", "6.0 5.0"]
    assert not (built.root / "out").exists()


def test_a_failed_build_is_a_gate_and_the_agent_reads_its_message(built):
    built.run("A=0", "A=4.0")
    assert built.column("status") == ["keep", "discard", "keep"]
    assert built.reasons()[1].startswith("refused by the build gate")
    assert "A may not be zero" in built.prompt(2)
    assert [experiment for experiment, _ in built.runs()] == [0, 2]


def test_a_baseline_that_does_not_build_stops_the_start(built):
    built.edit("params.py", "A = 5.0", "A = 0")
    text = built.run("A=4.0", status=2).text
    assert "A may not be zero" in text
    assert "`build` in program.md" in text


def test_the_next_edit_is_built_during_a_run_for_both_verdicts(built):
    built.configure(overlap=True)
    runner = built.start("run", *built.agent("put('A', 4.0); put('SLEEP', 1)", "B=4.0"), "--max-experiments", 2)
    built.wait_for_run(1)
    wait_until(lambda: {"5.0 4.0", "4.0 4.0"} <= set(built.builds()))
    assert built.runs() == [(0, 1)]
    (built.base / "builds/log.go").touch()
    assert runner.wait(60) == 0, built.runner_output
    assert built.column("score") == ["10.000000", "9.000000", "8.000000"]
    assert len(built.builds()) == 4


def test_no_build_goes_beside_a_run_whose_score_is_a_time(built):
    built.edit("score.py", 'print("loss:", total)', 'print("seconds:", total)')
    built.edit("score.py", "total =", 'before = open(os.environ["BUILDS"]).read(); time.sleep(0.7)\ntotal =')
    built.edit("score.py", "print(", 'assert open(os.environ["BUILDS"]).read() == before\nprint(')
    built.configure(overlap=None, metric="seconds")
    built.commit()
    built.run("A=6.0", "B=6.0", "B=7.0")
    assert built.column("status") == ["keep", "discard", "discard", "discard"]
    assert not built.events("run_lost")


def test_a_resumed_session_builds_again(built):
    runner = built.start("run", *built.agent("put('A', 4.0); put('SLEEP', 1)"), "--max-experiments", 1)
    built.wait_for_run(1)
    runner.kill()
    runner.wait()
    (built.base / "builds/log.go").touch()
    built.run("A=1")
    assert built.column("score") == ["10.000000", "9.000000"]


def test_the_copies_of_a_large_repository_are_recycled_and_as_good_as_new(toy):
    for number in range(1100):
        toy.write(f"lib/{number // 100}/{number}.txt", f"file {number}")
    spoil = """
import pathlib, shutil
assert pathlib.Path("lib/0/1.txt").read_text() == "file 1" and os.path.exists("lib/3/300.txt")
assert not os.path.exists("lib/0/litter") and not os.access("lib/0/2.txt", os.X_OK)
print("inode:", os.stat("lib/9/900.txt").st_ino)
print("made:", os.stat("lib/9/900.txt").st_mtime_ns % 10**12)
times = os.stat("lib/0/1.txt")
pathlib.Path("lib/0/1.txt").write_text("FILE 1")
os.utime("lib/0/1.txt", ns=(times.st_atime_ns, times.st_mtime_ns))
os.chmod("lib/0/2.txt", 0o755)
pathlib.Path("lib/0/litter").touch()
shutil.rmtree("lib/3")
"""
    toy.write("score.py", toy.read("score.py") + spoil)
    toy.commit()
    toy.run("put('A', 5 + turn)", experiments=7)
    assert toy.column("score") == [f"{10 + turn}.000000" for turn in range(8)]
    files = [(run["run"]["metrics"]["inode"], run["run"]["metrics"]["made"]) for run in toy.events("run_ended")]
    assert len(set(files)) < len(files)
