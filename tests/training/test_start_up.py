"""The next run is started, and compiled, ahead of its turn."""

import secrets
import shutil

import pytest
from spaces import metrics
from train_edits import START, STEP, SUBMIT, before, edited, when_scored

from autoresearch.process.sandbox import landlock_version

AGE = "import psutil, time; print('age:', time.time() - psutil.Process().create_time())"
WATCHED = [
    before(
        START,
        "import os, socket, time",
        "print('began:', time.time()), print('seed:', task.seed)",
        "address, client, server = chr(0) + os.environ['ADDRESS'], socket.socket(1), socket.socket(1)",
        "print('reached_a_neighbour:', int(client.connect_ex(address) == 0))",
        "pause = 'AUTORESEARCH_HANDOVER' in os.environ",
    ),
    before(STEP, "progress or print('first_step:', time.time())"),
    before(SUBMIT, "time.sleep(5 * pause), server.bind(address), server.listen()", "print('trained:', time.time())"),
    before(SUBMIT, "calls = []"),
    *when_scored("calls.append(0), time.sleep(8 * pause * (len(calls) == 2)), print('scored:', time.time())"),
]
TINY_GRAPH = """\
import torch, torch._dynamo
from prepare import connect
task = connect()
torch._functorch.config.force_non_lazy_backward_lowering = True
table = torch.zeros(task.vocab_size, task.vocab_size, requires_grad=True)
inputs, _ = task.batch(2)
torch.compile(lambda x: (1.5 * x).sin().sum())(table[inputs]).backward()
counts = torch._dynamo.utils.counters
print("compiled:", counts["inductor"]["fxgraph_cache_miss"])
print("traced:", counts["aot_autograd"]["autograd_cache_miss"])
for progress in task.steps():
    task.batch(64)
task.submit(lambda tokens: table[tokens])
"""


def test_a_standby_runs_the_right_code_on_the_right_seed_and_its_wait_is_not_counted(gpt):
    waits = [before(START, AGE, "print('seed:', task.seed)"), before(SUBMIT, "time.sleep(6)")]
    gpt.write("train.py", edited(gpt.read("train.py"), waits))
    gpt.configure(rigor="fast", check=None, overlap=True, min_gain=100)
    gpt.commit()
    gpt.run("put('HEAD_LR', 0.005, 'train.py')")
    first, second = (event["run"] for event in gpt.events("run_ended"))
    assert second["metrics"]["age"] > second["metrics"]["startup_seconds"] + 1
    assert first["metrics"]["age"] < first["metrics"]["startup_seconds"] + 1

    gpt.edit("train.py", "HEAD_LR = 0.004", "HEAD_LR = 0.005")
    assert metrics(gpt.prepare("run", "--seed", int(second["metrics"]["seed"])))["val_bpb"] == second["score"]
    assert second["score"] != first["score"]
    assert second["metrics"]["seed"] == first["metrics"]["seed"]
    assert not gpt.workers()


def test_workers_that_share_the_processor_never_share_a_standby(gpt):
    """Their runs end at the same tick of the clock, so they ask for the next at once."""
    tick = before(SUBMIT, "import time", "print('mark:', GATE_CHANNELS)", "time.sleep(12 - time.time() % 8)")
    gpt.write("train.py", edited(gpt.read("train.py"), [tick]))
    gpt.configure(rigor="fast", check=None, build=None, overlap=True, strategy=None, min_gain=100)
    gpt.commit()
    gpt.run("put('GATE_CHANNELS', 32 + turn, 'train.py')", experiments=4, flags=["--workers", 2], timeout=400)
    marks = {event["run"]["experiment"]: event["run"]["metrics"]["mark"] for event in gpt.events("run_ended")}
    assert marks == {0: 32} | {event["number"]: 32 + event["turn"] for event in gpt.events("opened")}
    assert not gpt.workers()


@pytest.mark.parametrize("first_edit", ["discarded", "kept"])
def test_the_next_run_sets_itself_up_beside_the_scoring_and_never_beside_the_clock(gpt, first_edit):
    """Either way, each run has the code, the seed and so the score that it has alone."""
    gpt.write("train.py", edited(gpt.read("train.py"), WATCHED))
    gpt.env["ADDRESS"] = secrets.token_hex()
    gpt.edit("train.py", "MATRIX_LR = 0.04", "MATRIX_LR = 0.0")
    gpt.configure(rigor="fast", check=None, build=None, overlap=True, strategy=None)
    gpt.commit()
    rate = {"discarded": "0.0 + 0", "kept": "0.04"}[first_edit]
    gpt.run(f"put('MATRIX_LR', {rate!r}, 'train.py')", "put('EMBEDDING_LR', 0.5, 'train.py')", timeout=400)
    assert gpt.column("status")[1] == {"discarded": "discard", "kept": "keep"}[first_edit]

    runs = [event["run"] for event in gpt.events("run_ended")][:3]
    _, first, second = (run["metrics"] for run in runs)
    assert first["trained"] < second["began"]
    assert first["scored"] < second["first_step"]
    assert (second["began"] < first["scored"]) == (first_edit == "discarded")
    assert second["reached_a_neighbour"] == (landlock_version() < 6 and first_edit == "discarded")

    gpt.write("train.py", gpt.git("show", f"{gpt.column('commit')[2]}:train.py") + "\n")
    assert metrics(gpt.prepare("run", "--seed", int(second["seed"])))["val_bpb"] == runs[2]["score"]
    assert not gpt.workers()


@pytest.mark.skipif(not shutil.which("g++"), reason="torch needs g++ to compile for a CPU")
def test_a_build_compiles_what_the_run_then_finds_and_never_fails(gpt):
    gpt.env["PATH"] += ":/usr/bin:/bin"
    gpt.write("train.py", TINY_GRAPH)
    gpt.prepare()
    assert "nothing is compiled ahead" in gpt.prepare("build").stdout
    assert metrics(gpt.prepare("run"))["compiled"] == 2

    gpt.edit("train.py", "1.5", "2.5")
    assert metrics(gpt.prepare("build"))["compiled"] == 2
    run = metrics(gpt.prepare("run"))
    assert (run["compiled"], run["traced"]) == (0, 0)

    gpt.edit("train.py", "counts =", "table.tolist(), 1 / 0\ncounts =")
    assert "The build stopped early: " in gpt.prepare("build").stdout
