"""A night in a Slurm job, which its variables and a stand-in for squeue play. benchmarks/requeue.py has a real one."""

import json
import signal
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime

import psutil
import pytest
from filelock import FileLock
from spaces import install, wait_until

DAY = 24 * 3600


@pytest.fixture
def job(toy):
    toy.env |= {"SLURM_JOB_ID": "77", "SLURMD_NODENAME": "one"}
    return toy


def ends_in(job, seconds):
    end = int(time.time() + seconds)
    job.env["SLURM_JOB_END_TIME"] = str(end)
    return end


def limits(job):
    return [event.get("limits", {}) for event in job.events("launched")]


def pause_in_the_second_experiment(job, *flags):
    """As Slurm does it: every process of the job gets the signal. Returns the command."""
    gate = job.base / "gate"
    job.edit(
        "score.py", "seed =", f"while params.A == 3 and not os.path.exists({str(gate)!r}): time.sleep(0.02)\nseed ="
    )
    command = ["run", *job.agent("A=4.0", "A=3.0"), "--max-experiments", 2, *flags]
    runner = job.start(*command)
    job.wait_for_run(2)
    wait_until(lambda: any("score.py" in process.cmdline() for process in job.workers()))
    workers = job.workers()
    runner.send_signal(signal.SIGTERM)
    for process in workers:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    assert runner.wait() == 143
    gate.touch()
    job.env["SLURM_RESTART_COUNT"] = "1"
    return command


@pytest.mark.parametrize(("left", "seconds"), [("2-03:04:05", 2 * DAY + 11045), ("3:04:05", 11045), ("59:30", 3570)])
def test_squeue_outranks_the_variable(job, left, seconds):
    ends_in(job, 9 * DAY)
    install(job, "squeue", f"echo 78 1:00; echo 77 {left}")
    before = time.time()
    output = job.run("A=4.0").stdout
    end = limits(job)[0]["job_ends"]
    assert before <= end - seconds <= time.time()
    assert f"before its Slurm job does, on {datetime.fromtimestamp(end, UTC):%a %H:%M}" in output
    assert "salloc" not in output


@pytest.mark.parametrize(
    ("squeue", "seconds", "words"),
    [("echo 77 UNLIMITED", 365 * DAY, "has no time limit"), ("exit 1", -DAY, "give a shorter `--for`")],
)
def test_a_job_with_no_end_ahead_sets_no_deadline(job, squeue, seconds, words):
    ends_in(job, seconds)
    install(job, "squeue", squeue)
    assert words in job.run("A=4.0").stdout
    assert not limits(job)[0].get("job_ends")
    assert job.column("status") == ["keep", "keep"]


def test_the_session_ends_before_its_job_whatever_the_users_limit(job):
    install(job, "squeue", "echo 77 0:50")
    assert "ended: its Slurm job ends at" in job.run("A=4.0", flags=["--for", "8h"]).stdout
    assert len(job.rows()) == 1


def test_the_users_limit_holds_if_it_comes_first(job):
    ends_in(job, DAY)
    del job.env["SLURMD_NODENAME"]
    output = job.run("put('A', 5 + turn)", experiments=1000, flags=["--for", "1s"]).stdout
    assert "reached the time limit" in output
    assert "as after a plain `salloc`" in output


def test_a_requeued_job_waits_for_the_lock_and_resumes_elsewhere_with_its_own_deadline(job):
    first = ends_in(job, DAY)
    command = pause_in_the_second_experiment(job)
    second = ends_in(job, 2 * DAY)
    job.env["CUDA_VISIBLE_DEVICES"] = "1"
    (job.root / ".autoresearch/pid").write_text("1234")
    with FileLock(job.root / ".autoresearch/lock"):
        runner = job.start(*command)
        wait_until(lambda: "still locked" in job.runner_output)
    assert runner.wait() == 0, job.runner_output
    assert "job 77 has been requeued" in job.runner_output
    assert [each["job_ends"] for each in limits(job)] == [first, second]
    assert job.column("score") == ["10.000000", "9.000000", "8.000000"]
    assert job.runs().count((1, 1)) == 2  # the best, once on each card
    assert job.report()["checked"]["pairs"] == 3


def test_a_job_that_is_requeued_after_its_until_does_not_take_another_day(job):
    ends_in(job, 2 * DAY)
    command = pause_in_the_second_experiment(
        job, "--until", f"{datetime.fromtimestamp(time.time() + DAY / 2, UTC):%H:%M}"
    )
    until = limits(job)[0]["until"]
    journal = job.session_folder() / "journal.jsonl"
    journal.write_text(journal.read_text().replace(json.dumps(until), json.dumps(until - DAY)))
    job.cli(*command)
    assert limits(job)[1]["until"] == until - DAY


def test_a_resume_outside_slurm_drops_the_jobs_deadline(job):
    ends_in(job, DAY)
    pause_in_the_second_experiment(job)
    job.env = {name: value for name, value in job.env.items() if not name.startswith("SLURM")}
    assert "Slurm" not in job.cli("run").stdout
    assert not limits(job)[1].get("job_ends")


def test_stop_on_a_login_node_signals_no_process_that_has_the_runners_number(toy):
    bystander = subprocess.Popen(["sleep", "600"], env=toy.env)
    toy.runners.append(bystander)
    toy.write(".autoresearch/pid", str(bystander.pid))
    with FileLock(toy.root / ".autoresearch/lock"):
        assert "is on another machine" in toy.cli("stop", status=2).stderr
    assert bystander.poll() is None


def test_stop_still_interrupts_the_setup_of_a_runner_on_this_machine(toy):
    toy.configure(setup="touch began; sleep 600")
    runner = toy.start("run", *toy.agent("A=4.0"))
    wait_until((toy.root / "began").exists)
    assert f"Interrupted process {runner.pid}" in toy.cli("stop").stdout
    assert runner.wait() == 143
