"""Two processes on one card, and drivers that refuse what the runner would like to do."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from machines import needs_landlock
from patient_night import run_patiently
from spaces import wait_until

SMALL_RUN = """\
import time, psutil, torch
from prepare import connect
SCALE = 1.5
task = connect()
print("began:", time.time())
print("age:", time.time() - psutil.Process().create_time())
print("free_mebibytes:", torch.cuda.mem_get_info()[0] >> 20)
x = torch.ones(2**24, device="cuda", requires_grad=True)
def step():
    torch.compile(lambda x: (SCALE * x).sin().sum())(x).backward()
step()
print("tuned:", time.time())
KEPT_GIBIBYTES = 1
kept = torch.empty(KEPT_GIBIBYTES * 2**30, dtype=torch.uint8, device="cuda")
for progress in task.steps():
    task.batch(1), time.sleep(0.1)
print("trained:", time.time())
def model(tokens):
    time.sleep(0 if calls.append(0) or len(calls) != 2 else 10)  # scoring outlasts the next set-up
    return torch.zeros(*tokens.shape, task.vocab_size, device=task.device)
calls = []
task.submit(model)
print("scored:", time.time())
"""
SAME_GRAPH = "Path('train.py').open('a').write(f'unused = {turn}\\n')"
NEW_GRAPH = "put('SCALE', turn + 2.5, 'train.py')"


@pytest.fixture
def shared(h100):
    h100.write("train.py", SMALL_RUN)
    del h100.env["AUTORESEARCH_TRAIN_TOKENS"]
    h100.env["AUTORESEARCH_TRAIN_SECONDS"] = "12"
    h100.configure(rigor="fast", overlap=True, check=None, strategy=None, artifacts=None)
    h100.commit()
    return h100


def figures(space):
    assert "crash" not in space.column("status"), space.reasons()
    return [event["run"]["metrics"] for event in space.events("run_ended")]


def hurry(space):
    space.edit("train.py", "else 10", "else 0")
    space.env["AUTORESEARCH_TRAIN_SECONDS"] = "3"
    space.commit()


def test_a_set_up_beside_the_scoring_sees_a_lone_runs_memory_and_tunes_only_in_its_turn(shared):
    shared.run(SAME_GRAPH, SAME_GRAPH, NEW_GRAPH, timeout=900)
    _, first, same, new = figures(shared)
    assert first["trained"] < same["began"] < same["tuned"] < first["scored"]
    assert same["trained"] < new["began"] < same["scored"] < new["tuned"]
    assert same["free_mebibytes"] == new["free_mebibytes"] == first["free_mebibytes"]


def test_a_set_up_that_finds_no_room_beside_the_scoring_is_done_again_alone(shared):
    shared.edit("train.py", "KEPT_GIBIBYTES = 1", "KEPT_GIBIBYTES = 50")
    shared.commit()
    shared.run(SAME_GRAPH, SAME_GRAPH, timeout=900)
    _, first, second = figures(shared)
    assert second["began"] > first["scored"]
    assert second["age"] < first["age"] - 5  # its standby was given up
    assert "OutOfMemory" not in (shared.session_folder() / "logs/0002-seed-1.log").read_text()


def test_memory_that_a_stranger_has_given_back_is_found_again(shared):
    hold = "import sys, torch; kept = torch.empty(2**35, dtype=torch.uint8, device='cuda'); print(); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", hold], env=shared.env, **pipes) as stranger:
        stranger.stdout.readline()
        runner = shared.start("run", *shared.agent(SAME_GRAPH), "--max-experiments", 2)
        wait_until(lambda: any("tuned" in log.read_text() for log in shared.root.glob("**/0001-seed-1.log")), 300)
    assert runner.wait(600) == 0
    _, first, second = figures(shared)
    assert second["free_mebibytes"] > first["free_mebibytes"] + 32_000


def test_a_card_in_exclusive_mode_has_nothing_beside_a_run_and_the_user_is_told(shared):
    shared.env["NULL_GPU_FAULT"] = "exclusive"
    done = shared.run(NEW_GRAPH, NEW_GRAPH, timeout=900)
    assert done.text.count("A second process cannot use the card") == 1
    assert "stopped early" not in done.text
    _, first, second = figures(shared)
    assert second["began"] > first["scored"]


@needs_landlock
def test_a_driver_that_refuses_isolation_costs_only_that_and_the_user_is_told(shared):
    hurry(shared)
    shared.env["NULL_GPU_FAULT"] = "isolation"
    told = r"is not isolated: (CUDA does not work under isolation|.*namespace)"
    assert len(re.findall(told, shared.prepare().stdout)) == 1
    shared.prepare("run")
    assert len(re.findall(told, " ".join(shared.run(SAME_GRAPH, timeout=900).text.split()))) == 1
    assert len(figures(shared)) == 2


@needs_landlock
def test_a_session_resumes_after_a_reboot(shared):
    hurry(shared)
    runner = shared.start("run", *shared.agent(SAME_GRAPH), "--max-experiments", 1)
    shared.wait_for_run(1)
    runner.kill()
    runner.wait()
    Path(shared.env["NULL_GPU_DEVICE"]).unlink()
    assert "esum" in shared.run(SAME_GRAPH, timeout=900).text
    assert len(figures(shared)) == 2


def test_a_build_that_stops_early_is_told_once_with_its_cause(shared):
    shared.edit("train.py", "def step", "x.detach().cpu().numpy()\ndef step")
    shared.edit("train.py", "else 10", "else 0")
    shared.env["AUTORESEARCH_TRAIN_TOKENS"] = "8192"
    shared.prepare()
    shared.prepare("run")  # until something has been compiled here, there are no builds
    said = run_patiently(shared, SAME_GRAPH, SAME_GRAPH)
    assert said.count("A build ahead stopped early") == 1
    assert "compiles: RuntimeError: " in said
    assert sum("stopped early" in log.read_text() for log in shared.session_folder().glob("logs/*build.log")) > 1
    assert len(figures(shared)) == 3


def test_doctor_gives_the_cards_speed_beside_upstreams(shared):
    shared.edit("train.py", "else 10", "else 0")
    shared.env["AUTORESEARCH_TRAIN_SECONDS"] = "10"
    said = " ".join(shared.cli("doctor", "--speed", timeout=900).text.split())
    ours, upstreams = re.findall(r"([\d,]+) tokens/s, ([\d.]+) untimed seconds in a run, ([\d.]+) runs an hour", said)
    assert upstreams == ("1,670,000", "26.0", "11.0")
    assert float(ours[0].replace(",", "")) == pytest.approx(10 * 2048, rel=0.3)
    assert float(ours[2]) == pytest.approx(3600 / (10 + float(ours[1])), rel=0.01)
    assert "times its tokens an hour" in said
