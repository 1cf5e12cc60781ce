"""Kills, pauses, and a user who goes on working."""

import shutil
import signal
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest
from spaces import wait_until

from autoresearch.commands import resume
from autoresearch.program.settings import Settings

HELD = "while params.A == {held} and not os.path.exists({gate!r}): time.sleep(0.02)\n"


def hold_run(toy, held):
    """The run in which A has this value waits until the returned file exists."""
    gate = toy.base / "gate"
    toy.edit("score.py", "seed =", HELD.format(held=held, gate=str(gate)) + "seed =")
    toy.commit()
    return gate


@pytest.mark.parametrize(
    ("cause", "status", "overlap"),
    [(signal.SIGKILL, -9, False), (signal.SIGKILL, -9, True), (signal.SIGINT, 130, True), (signal.SIGHUP, 129, False)],
)
def test_resume_loses_nothing(toy, cause, status, overlap):
    toy.configure(overlap=overlap)
    gate = hold_run(toy, 3.0)
    toy.write("score.py", toy.read("score.py") + "# uncommitted\n")
    toy.write("notes.txt", "untracked")
    cue = toy.base / "cue"  # on a busy machine, the third turn could overtake the second
    third = f"while not os.path.exists({str(cue)!r}): time.sleep(0.02)\nput('B', 7.0)"
    runner = toy.start("run", *toy.agent("A=4.0", "A=3.0", third), "--max-experiments", 3)
    toy.wait_for_run(2)
    cue.touch()
    wait_until(lambda: len(toy.events("turn_ended")) == 2 + overlap and len(toy.rows()) == 2)
    before = toy.read("results.tsv")
    runner.send_signal(cause)
    assert runner.wait() == status
    wait_until(lambda: not toy.workers())

    toy.git("gc", "-q", "--prune=now")
    gate.touch()
    assert "Resuming" in toy.cli("run").stdout  # the agent and the limit are remembered

    assert toy.read("results.tsv").startswith(before)
    assert toy.column("score") == ["10.000000", "9.000000", "8.000000", "10.000000"]
    assert [event["turn"] for event in toy.events("turn_began")] == [1, 2, 3]
    assert toy.read("notes.txt") == "untracked"
    assert toy.read("score.py").endswith("# uncommitted\n")
    assert "uncommitted" not in toy.git("show", "main:score.py")
    assert "notes.txt" not in toy.git("ls-tree", "-r", "HEAD")
    toy.git("reflog", "expire", "--expire=now", "--all")
    toy.git("gc", "-q", "--prune=now")
    assert {toy.git("cat-file", "-t", commit) for commit in toy.column("commit")} == {"commit"}


def test_a_resume_appends_missing_rows_and_drops_a_torn_line(toy):
    gate = hold_run(toy, 3.0)
    runner = toy.start("run", *toy.agent("A=4.0", "A=6.0", "A=3.0"), "--max-experiments", 3)
    toy.wait_for_run(3)
    runner.kill()
    runner.wait()
    toy.write("results.tsv", "\n".join(toy.read("results.tsv").splitlines()[:2]))
    with (toy.session_folder() / "journal.jsonl").open("a") as journal:
        journal.write('{"type": "run_en')
    gate.touch()
    toy.cli("run")
    assert toy.column("score") == ["10.000000", "9.000000", "11.000000", "8.000000"]
    assert toy.events()[-1]["final"]


def test_a_second_runner_is_refused(toy):
    gate = hold_run(toy, 4.0)
    runner = toy.start("run", *toy.agent("A=4.0"), "--max-experiments", 1)
    toy.wait_for_run(1)
    assert f"Another runner (process {runner.pid})" in toy.run("A=4.0", status=2).stderr
    assert toy.report()["session"]["stopped"] is None
    gate.touch()
    assert runner.wait() == 0


def test_the_users_edits_and_commits_during_a_session_stay(toy):
    gate = hold_run(toy, 4.0)
    runner = toy.start("run", *toy.agent("A=4.0", "B=4.0"), "--max-experiments", 2)
    toy.wait_for_run(1)
    toy.write("README", "mine")
    toy.git("add", "README")
    toy.git("commit", "-qm", "My own commit")
    toy.write("params.py", "# my own edit\n")
    toy.edit("program.md", "Make the loss small.", "Now try B.")
    gate.touch()

    assert runner.wait() == 0
    assert toy.read("params.py") == "# my own edit\n"
    assert toy.git("show", "HEAD:params.py").startswith("A = 4.0\nB = 4.0")
    assert toy.git("show", "HEAD:README") == "mine"
    assert "your version stays. The best is commit" in toy.runner_output
    assert "Now try B." in toy.prompt(2)


def test_switching_branch_and_breaking_the_program_during_a_session(toy):
    gate = hold_run(toy, 4.0)
    start = toy.git("rev-parse", "main")
    runner = toy.start("run", *toy.agent("A=4.0", "B=4.0"), "--max-experiments", 2, "--tag", "t")
    toy.wait_for_run(1)
    toy.git("switch", "-q", "main")
    toy.write("program.md", "---\nedit: [\n---\nbroken")
    gate.touch()

    assert runner.wait() == 0
    assert toy.git("rev-parse", "HEAD") == start
    assert toy.read("params.py").startswith("A = 5.0")
    assert toy.git("show", "autoresearch/t:params.py").startswith("A = 4.0\nB = 4.0")
    assert "Make the loss small." in toy.prompt(2)
    assert "The last good program.md stays in use" in toy.runner_output


def test_an_open_session_is_not_resumed_from_another_branch(toy):
    toy.run("pass", flags=["--tag", "old"], status=1)
    toy.git("switch", "-q", "main")
    assert "git switch autoresearch/old" in toy.run("A=4.0", status=2).stderr
    toy.run("A=4.0", flags=["--new", "--tag", "new"])
    assert toy.column("description") == ["baseline", "baseline", "set A=4.0"]


def test_a_staged_version_survives(toy):
    toy.write("params.py", toy.read("params.py") + "# staged\n")
    toy.git("add", "params.py")
    toy.edit("params.py", "# staged", "# working")
    toy.run("A=4.0")
    assert toy.git("show", ":params.py").endswith("# staged")
    assert toy.read("params.py").endswith("# working\n")


def test_another_tag_does_not_strand_the_open_session(toy):
    toy.run("A=4.0", "pass", experiments=2, flags=["--tag", "first"], status=1)
    assert "Session first is still open" in toy.run("A=3.0", flags=["--tag", "other"], status=2).stderr
    toy.run("A=3.0", flags=["--tag", "other", "--new"])
    assert [session["stopped"] for session in toy.report()["sessions"]] == [
        "a new session replaced it",
        "reached the limit of 1 experiment",
    ]


def test_setup_runs_again_after_the_cache_was_deleted(toy):
    toy.configure(
        setup='touch "$AUTORESEARCH_CACHE/data"',
        run='cat "$AUTORESEARCH_CACHE/data" && $AUTORESEARCH_PYTHON -S score.py',
    )
    toy.run("A=4.0", "pass", experiments=2, status=1)
    shutil.rmtree(toy.base / "cache")
    toy.run("B=4.0", experiments=2)
    assert toy.column("status") == ["keep", "keep", "keep"]
    assert toy.runs() == [(0, 1), (1, 1), (2, 1)]


def test_a_new_fingerprint_measures_the_baseline_and_the_best_again(toy):
    toy.edit("score.py", "params.A + params.B", "params.A + params.B + float(os.environ['AUTORESEARCH_SHIFT'])")
    toy.configure(setup="echo once >> setup-calls")
    toy.env["AUTORESEARCH_SHIFT"] = "0"
    toy.run("A=4.0", "pass", experiments=2, status=1)
    toy.run("pass", experiments=2, status=1)
    assert toy.read("setup-calls") == "once\n"

    toy.env["AUTORESEARCH_SHIFT"] = "-3"  # another machine, on which everything scores better
    toy.run("B=5.5", experiments=2)
    assert toy.read("setup-calls") == "once\nonce\n"
    assert toy.runs() == [(0, 1), (1, 1), (0, 1), (1, 1), (2, 1)]
    assert toy.column("status")[-1] == "discard"


def test_the_users_commit_to_another_editable_file_and_their_stash_lose_nothing(toy):
    toy.write("results.tsv", "commit\tloss\tmemory_gb\tstatus\tdescription\n")
    toy.configure(edit=["params.py", "lib"])
    gate = hold_run(toy, 3.0)
    runner = toy.start("run", *toy.agent("A=4.0", "A=3.0"), "--max-experiments", 2)
    toy.wait_for_run(2)
    toy.git("stash", "-q")  # takes the rows so far with it
    toy.write("lib/mine.py", "# mine\n")
    toy.commit()
    gate.touch()

    assert runner.wait() == 0
    assert toy.git("show", "HEAD:lib/mine.py") == "# mine"
    assert "You changed lib/mine.py" in toy.runner_output
    assert toy.column("score") == ["10.000000", "9.000000", "8.000000"]
    assert toy.git("status", "--porcelain") == ""


@pytest.mark.parametrize(("hours_later", "days_later"), [(1, 0), (14, 1)])
def test_until_is_the_same_morning_or_the_next(hours_later, days_later):
    morning = datetime.now().replace(second=0, microsecond=0) - timedelta(hours=hours_later)
    settings = Settings.model_validate(
        {"edit": "a", "run": "b", "metric": "c", "direction": "minimize", "until": f"{morning:%H:%M}"}
    )
    paused = SimpleNamespace(launch=SimpleNamespace(limits=settings.limits(morning - timedelta(hours=8))))
    assert resume.limits(settings, paused, {}).until == (morning + timedelta(days=days_later)).timestamp()
