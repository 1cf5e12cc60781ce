"""status, stop, try, undo, export and --detach."""

import re

import psutil
import pytest
from spaces import wait_until

# A run with SLEEP = -1 waits until the test opens the gate.
GATED = "time.sleep(max(0, params.SLEEP))\nprint('progress: 0.5 loss: 3.25', flush=True)\n"
GATED += "while params.SLEEP < 0 and not os.path.exists({gate!r}):\n    time.sleep(0.02)"
HELD = "put('A', 4.0); put('SLEEP', -1); print('held')"


@pytest.fixture
def gate(toy):
    gate = toy.base / "gate"
    toy.edit("score.py", "time.sleep(params.SLEEP)", GATED.format(gate=str(gate)))
    toy.commit()
    return gate


def test_status_and_stop_after_this_run(toy, gate):
    assert "no session here" in toy.cli("status", status=2).stderr
    runner = toy.start("run", *toy.agent(HELD, "B=1.0"))
    toy.wait_for_run(1)
    wait_until(lambda: "loss 3.25" in toy.cli("status").stdout)
    assert "Running #1, seed 1: held" in toy.cli("status").stdout
    assert toy.report()["session"]["stopped"] is None
    assert "after this experiment and the closing check" in toy.cli("stop", "--check").stdout
    gate.touch()
    assert "The gain repeats exactly" in toy.cli("status", "--watch").stdout
    assert runner.wait() == 0
    assert "has ended: you stopped it" in toy.cli("status").stdout
    assert (toy.column("status"), toy.report()["checked"]["gain"]) == (["keep", "keep"], 1)
    assert "already ended" in toy.cli("stop").stdout


def test_a_detached_session_stopped_now(toy, gate):
    done = toy.cli("run", "--detach", "--until", "23:59", *toy.agent("B=4.0", HELD))
    runner = psutil.Process(int(re.search(r"process (\d+)", done.stdout)[1]))
    try:
        assert "23:59 UTC" in done.stdout
        toy.wait_for_run(2)
        assert "Another runner" in toy.cli("run", "--detach", status=2).stderr
        assert "`autoresearch verify`" in toy.cli("stop", "--now").stdout
    finally:
        gate.touch()
    wait_until(lambda: not runner.is_running() or runner.status() == "zombie")
    assert [(row["status"], row["score"]) for row in toy.rows()[1:]] == [("keep", "9.000000"), ("discard", "nan")]
    assert not toy.workers()
    assert not toy.runs("check")


def test_detach_passes_a_fault_of_set_up_on(toy):
    toy.configure(run="exit 3")
    assert "could not be scored" in toy.cli("run", "--detach", *toy.agent("A=1"), status=2).stdout


def test_stop_ends_a_session_whose_runner_died(toy, gate):
    runner = toy.start("run", *toy.agent(HELD))
    toy.wait_for_run(1)
    runner.kill()
    runner.wait()
    assert "`autoresearch run` resumes it" in toy.cli("status").stdout
    assert "has ended" in toy.cli("stop").stdout
    assert toy.events()[-1]["final"]


def test_try_after_a_session(toy):
    toy.run("A=4.0")
    assert "no edit to try" in toy.cli("try", status=2).stderr
    toy.edit("params.py", "B = 5.0", "B = 6.0")
    assert "your edit stays in your files" in toy.cli("try", "-m", "more B").stdout
    assert "B = 6.0" in toy.read("params.py")
    assert "repeats #2 more B" in toy.cli("try", status=1).stderr
    toy.edit("params.py", "B = 6.0", "B = (")
    assert "syntax gate" in toy.cli("try", "-m", "broken").stdout
    toy.edit("params.py", "B = (", "B = 2.0")
    assert "Kept, as commit" in toy.cli("try").stdout
    assert toy.column("description")[2:] == ["more B", "broken", "B 5.0 -> 2.0"]
    assert toy.git("status", "--porcelain", "params.py") == ""
    assert "unchecked" in toy.cli("report").stdout
    toy.cli("try", "--idea", "make A one", *toy.agent("assert 'make A one' in prompt; put('A', 1.0)"))
    assert (toy.report()["best"], toy.report()["session"]["stopped"]) == (3, "reached the limit of 1 experiment")
    assert "Make the edit yourself" in toy.cli("try", "--idea", "anything", "--agent", "tuner", status=1).stderr


def test_try_with_no_session_measures_the_committed_code_as_the_baseline(toy):
    toy.edit("params.py", "B = 5.0", "B = 2.0")
    toy.cli("try", "-m", "less B")
    assert [(row["status"], row["score"]) for row in toy.rows()] == [("keep", "10.000000"), ("keep", "7.000000")]
    assert toy.git("status", "--porcelain", "params.py") == ""


@pytest.mark.parametrize("overlap", [False, True])
def test_try_in_a_running_session_is_carried_onto_the_new_best(toy, gate, overlap):
    toy.configure(overlap=overlap)
    runner = toy.start("run", *toy.agent(HELD, "A=8.0"), "--max-experiments", 2)
    toy.wait_for_run(1)
    toy.edit("params.py", "B = 5.0", "B = 2.0")
    trial = toy.start("try", "-m", "mine")
    wait_until(lambda: toy.events("asked"))
    gate.touch()
    assert (trial.wait(), runner.wait()) == (0, 0)
    assert [(row["description"], row["score"]) for row in toy.rows()[1:]] == [
        ("held", "9.000000"),
        ("mine", "6.000000"),
    ]
    assert toy.read("params.py").startswith("A = 4.0\nB = 2.0")
    assert toy.git("status", "--porcelain", "params.py") == ""


def test_undo(toy):
    toy.run("A=4.0", "B=4.0", "B=3.0", "B=9.0")
    assert "not a kept change" in toy.cli("undo", 4, status=2).stderr
    assert "Undo the later keep first" in toy.cli("undo", 2, status=2).stderr
    head = toy.git("rev-parse", "HEAD")
    assert "worse by 1.00" in toy.cli("undo", 1, "--reason", "it is a hack").stdout
    assert toy.git("rev-parse", "HEAD^") == head
    assert toy.read("params.py").startswith("A = 5.0\nB = 3.0")
    assert "no longer hold" in toy.cli("undo", 1, status=2).stderr
    report = toy.report()
    assert (report["best"], [change["experiment"] for change in report["changes"]]) == (8, ["2", "3"])
    toy.cli("try", "--idea", "any", *toy.agent("A=9.0"))
    assert "undo #1: set A=4.0. Their reason: it is a hack" in toy.prompt(6)
    for number in (3, 2):  # back to the very files of the baseline
        toy.cli("undo", number)
    assert toy.report()["best"] == 10


@pytest.mark.parametrize(
    ("change", "is_the_same_session"), [("put('A', 4.0)", True), ("open('params.py', 'a').write('A -= 1\\n')", False)]
)
def test_what_was_taken_back_is_not_kept_again_unless_the_user_tries_it(toy, change, is_the_same_session):
    toy.run(change, "B=4.0", "pass", experiments=3 if is_the_same_session else 2, status=int(is_the_same_session))
    changed = toy.read("params.py")
    toy.cli("undo", 1)
    plan = ["B=3.0", change, "A=3.0"]
    if is_the_same_session:
        toy.run(*["pass"] * len(toy.events("turn_began")), *plan, experiments=6)
    else:
        toy.run(*plan)
    assert toy.column("status")[-3:] == ["keep", "discard", "keep"]
    assert "it brings back a change that the user took back" in toy.reasons()[-2]
    toy.write("params.py", changed.replace("B = 4.0", "B = 0.0"))
    assert "Kept" in toy.cli("try").stdout


def test_a_session_says_when_it_starts_from_an_edit_that_was_not_kept(toy):
    toy.run("A=4.0", flags=["--tag", "first"])
    toy.edit("params.py", "B = 5.0", "B = 9.0")
    toy.cli("try")
    said = toy.run("A=3.0").stdout
    assert "uncommitted edits to params.py. They were tried as #2 and not kept; `git switch autoresearch/first`" in said
    assert "uncommitted" not in toy.run("A=2.0").stdout


def test_an_undo_that_breaks_the_code_is_not_made(toy):
    toy.run("put('A', '4.0\\nC = 1.0')", "B=C")
    assert "Not taken back" in toy.cli("undo", 1, status=1).stderr
    assert "C = 1.0" in toy.read("params.py")


def test_export(toy):
    saves = "os.mkdir('out'); os.symlink('/etc/passwd', 'out/link')\n"
    saves += "open('out/a.txt', 'w').write(f\"{params.A} {os.environ.get('AUTORESEARCH_TRAIN_SECONDS')}\")\n"
    toy.write("score.py", toy.read("score.py") + saves)
    toy.configure(artifacts="out/**")
    toy.run("A=4.0", "A=6.0", flags=["--tag", "t"])
    assert [str(p)[-11:] for p in toy.session_folder().glob("artifacts/*/*/*")] == ["1/out/a.txt"]
    assert "Running" not in toy.cli("export").stdout
    assert toy.read("autoresearch-export/t-1/out/a.txt") == "4.0 None"
    assert "A = 4.0" in toy.read("autoresearch-export/t-1/params.py")
    assert "export" not in toy.git("status", "--porcelain")
    assert "in the way" in toy.cli("export", status=2).stderr
    toy.cli("export", 2, "--to", "../two")
    assert toy.read("../two/out/a.txt") == "6.0 None"
    assert "must read AUTORESEARCH_TRAIN_SECONDS" in toy.cli("export", "--budget", "1h", "--to", "../long").stdout
    assert toy.read("../long/out/a.txt") == "4.0 3600"
    assert len(toy.rows()) == 3


def test_an_idea_does_not_wait_past_the_deadline_for_an_agent(toy):
    cue = toy.base / "cue"
    outage = f"while not os.path.exists({str(cue)!r}): time.sleep(0.02)\nsys.exit('API Error: 529 overloaded')"
    runner = toy.start("run", *toy.agent(outage), "--for", "3s")
    wait_until(lambda: toy.events("turn_began"))
    asker = toy.start("try", "--idea", "anything")
    wait_until(lambda: toy.events("asked"))
    cue.touch()
    wait_until(lambda: runner.poll() is not None)
    assert (runner.returncode, toy.events()[-1]["final"]) == (0, True)
    asker.kill()


def test_stop_ends_the_runners_session_and_not_a_later_one(toy):
    def is_thinking():
        return [event["type"] for event in toy.events() if event["type"] in ("launched", "turn_began")][
            -1
        ] != "launched"

    def start(tag):
        runner = toy.start("run", "--tag", tag, *toy.agent("time.sleep(60)"))
        wait_until(lambda: f"autoresearch/{tag}" in toy.runner_output and is_thinking())
        return runner

    for tag in "ab":  # both stay open, as when `sync` has brought one from another machine
        runner = start(tag)
        runner.terminate()
        runner.wait()
        (toy.root / ".autoresearch/sessions" / tag).rename(toy.base / tag)
    for tag in "ab":
        (toy.base / tag).rename(toy.root / ".autoresearch/sessions" / tag)
    toy.git("switch", "autoresearch/a")
    start("a")
    assert "Session a has ended" in toy.cli("stop", "--now").stdout
    assert toy.report("--tag", "b")["session"]["stopped"] != "you stopped it"
