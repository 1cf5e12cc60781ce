"""The next run is started, and compiled, ahead of its turn."""

import shutil

import pytest
from spaces import metrics
from train_edits import START, SUBMIT, before, edited

AGE = "import psutil, time; print('age:', time.time() - psutil.Process().create_time())"
TINY_GRAPH = """\
import torch, torch._dynamo
from prepare import connect
task = connect()
torch._functorch.config.force_non_lazy_backward_lowering = True
table = torch.zeros(task.vocab_size, task.vocab_size, requires_grad=True)
inputs, _ = task.batch(2)
torch.compile(lambda x: (1.5 * x).sin().sum())(table[inputs]).backward()
counts = torch._dynamo.utils.counters["inductor"]
print("compiled:", counts["fxgraph_cache_miss"])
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


@pytest.mark.skipif(not shutil.which("g++"), reason="torch needs g++ to compile for a CPU")
def test_a_build_compiles_what_the_run_then_finds_and_never_fails(gpt):
    gpt.env["PATH"] += ":/usr/bin:/bin"
    gpt.write("train.py", TINY_GRAPH)
    gpt.prepare()
    assert "nothing is compiled ahead" in gpt.prepare("build").stdout
    assert metrics(gpt.prepare("run"))["compiled"] == 2

    gpt.edit("train.py", "1.5", "2.5")
    assert metrics(gpt.prepare("build"))["compiled"] == 2
    assert metrics(gpt.prepare("run"))["compiled"] == 0

    gpt.edit("train.py", "counts =", "table.tolist(), 1 / 0\ncounts =")
    assert "Its run will have to compile the rest" in gpt.prepare("build").stdout
