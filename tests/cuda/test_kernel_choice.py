"""A kernel is used only where it has proved right and faster, and one that goes wrong costs only itself."""

import shutil

import pytest
from spaces import metrics

from autoresearch.harness.kernels import FUSED_RELU2

ONE_LAYER = f"""\
import torch, torch.nn.functional as F
from prepare import connect
{FUSED_RELU2.plain_code}
task = connect()
layer = torch.compile(task.kernel_for(mlp), dynamic=False)
shapes = [(256, 64), (256, 64), (64, 256)]
x, expand, contract = (torch.ones(shape, device="cuda", requires_grad=True) for shape in shapes)
def step():
    task.batch(1)
    with torch.autocast("cuda", torch.bfloat16):
        layer(x, expand, contract).sum().backward()
step()
for progress in task.steps():
    step()
task.submit(lambda tokens: torch.zeros(*tokens.shape, task.vocab_size, device=task.device))
"""
STANDS_IN = "The kernel fused-relu2 stands in for `mlp`."
IMPATIENT = "    import autoresearch.harness.clock as clock\n    clock.SETUP_SECONDS = 60\n    profiles ="


@pytest.fixture
def contest(h100):
    h100.write("train.py", ONE_LAYER)
    h100.env["AUTORESEARCH_TRAIN_TOKENS"] = "8192"
    del h100.env["AUTORESEARCH_KERNELS"]
    return h100


def fingerprint(done):
    return done.stdout.partition("fingerprint: ")[2].strip()


def test_a_faster_kernel_is_printed_stored_fingerprinted_and_used(contest):
    contest.env["NULL_GPU_KERNELS"] = "_relu_=10000"
    first = contest.prepare(timeout=600)
    assert "The kernel fused-relu2 is used: " in first.stdout
    assert "cudnn-window is not used: train.py does not have the shipped `window_attention`" in first.stdout
    assert fingerprint(first).endswith(", kernels fused-relu2 on NVIDIA H100 80GB HBM3")
    again = contest.prepare()
    assert "Timing" not in again.stdout
    assert fingerprint(again) == fingerprint(first)
    assert STANDS_IN in contest.prepare("run").stdout
    assert STANDS_IN not in contest.prepare("run", "--kernels", "plain").stdout

    # A session keeps what it began with, whatever becomes of the stored verdicts.
    contest.env["AUTORESEARCH_FINGERPRINT"] = fingerprint(first).partition(", kernels")[0]
    assert STANDS_IN not in contest.prepare("run").stdout
    shutil.rmtree(contest.base / "cache/kernels")
    contest.env["AUTORESEARCH_FINGERPRINT"] = fingerprint(first)
    assert STANDS_IN in contest.prepare("run").stdout

    contest.edit("train.py", "hidden * hidden", "hidden")
    edited = contest.prepare("run").stdout
    assert STANDS_IN not in edited
    assert "feedback: This run computed `mlp` by your code." in edited


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ("2000", "It has to gain 2%."),
        ("crash", "the trainer stopped (ended by SIGABRT)"),
        ("hang", "took over 60 s"),
        ("wrong", "its results differ from the plain code's by nan%"),
    ],
)
def test_a_kernel_that_is_slow_or_goes_wrong_costs_only_itself(contest, how, reason):
    contest.edit("prepare.py", "    profiles =", IMPATIENT if how == "hang" else "    profiles =")
    contest.env["NULL_GPU_KERNELS"] = f"relu2_kernel={how}"
    done = contest.prepare(timeout=600)
    (verdict,) = [line for line in done.stdout.splitlines() if "fused-relu2 is not used" in line]
    assert reason in verdict
    assert "kernels" not in fingerprint(done)
    assert metrics(contest.prepare("run"))["num_steps"] == 4
    assert "Timing" not in contest.prepare().stdout


def test_no_verdict_is_stored_while_compiling_is_off(contest):
    contest.edit("train.py", "task = connect()", "COMPILE = False\ntask = connect()")
    assert "fused-relu2 is not used: train.py has COMPILE = False." in contest.prepare().stdout
    assert not (contest.base / "cache/kernels").exists()


def test_a_broken_train_py_condemns_no_kernel(contest):
    contest.edit("train.py", "step()\nfor", "1 / 0\nfor")
    assert "because train.py fails without them: ZeroDivisionError" in contest.prepare().stdout
    assert not (contest.base / "cache/kernels").exists()
