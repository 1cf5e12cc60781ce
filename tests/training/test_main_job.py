"""The shipped task: its score, its check and its exported model."""

import math
import os
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from corpora import stored
from spaces import metrics, wait_until

from autoresearch.process.sandbox import landlock_version

BIGRAM = """\
import torch
from prepare import connect
task = connect()
table = torch.from_numpy(__import__("numpy").load("table.npy"))
for progress in task.steps():
    task.batch(64)
task.submit(lambda tokens: table[tokens])
"""


def test_val_bpb_equals_a_float64_computation_and_a_uniform_model_scores_the_formula(gpt):
    gpt.edit("prepare.py", "val_tokens=8192", "val_tokens=10**6, eval_rows=1")
    gpt.write("train.py", BIGRAM)
    gpt.prepare()
    vocabulary, splits = stored(gpt)
    table = np.random.default_rng(0).normal(0, 2, (512, 512)).astype(np.float32)

    for command, split, logits in [("run", "val", table), ("holdout", "holdout", table), ("run", "val", 0 * table)]:
        tokens = splits[split][: (len(splits[split]) - 1) // 32 * 32 + 1]
        text = b"".join(vocabulary[token] for token in tokens[1:])
        assert len(text) < len(
            "".join(vocabulary[t].decode(errors="replace") for t in tokens[1:]).encode()
        )  # split characters
        totals = [math.fsum(math.exp(float(logit)) for logit in row) for row in logits]
        bits = math.fsum(-math.log2(math.exp(float(logits[a, b])) / totals[a]) for a, b in pairwise(tokens))
        np.save(gpt.root / "table.npy", logits)
        score = metrics(gpt.prepare(command))["val_bpb"]
        assert score == pytest.approx(bits / len(text), abs=2e-6)
    assert score == pytest.approx(math.log2(512) * (len(tokens) - 1) / len(text), abs=2e-6)


def test_check_needs_no_data_and_fails_on_a_broken_model(gpt):
    assert "The check passed" in gpt.prepare("check").stdout
    gpt.edit("train.py", "hidden * hidden", "hidden @ hidden")
    assert "RuntimeError" in gpt.prepare("check", status=1).stdout


def test_the_exported_model_loads_without_the_package(gpt):
    gpt.configure(rigor="fast", check=None)
    gpt.run("A=1", experiments=0)
    gpt.cli("export", "--to", "out")
    assert len(gpt.read("out/model/sample.txt")) > 50
    script = (
        "import sys, torch; sys.modules['autoresearch'] = None; sys.path.insert(0, 'out/model'); import load\n"
        "tokens = torch.tensor([load.tokenizer().encode('the cat sees a small bird near the old river and sings')])\n"
        "padded = torch.nn.functional.pad(tokens, (0, 32 - tokens.shape[1]))\n"
        "logits = load.load()(padded)[0, : tokens.shape[1] - 1]\n"
        "print(torch.nn.functional.cross_entropy(logits, tokens[0, 1:]).item(), load.continue_text('the cat', 3))"
    )
    loss, text = gpt.call(sys.executable, "-P", "-c", script).stdout.split(" ", 1)
    assert float(loss) < 4  # an untrained model has ln 512 = 6.2
    assert text.startswith("the cat")


@pytest.mark.skipif(not Path("/proc/self/autogroup").exists(), reason="only Linux weighs whole sessions")
def test_the_trainer_of_a_check_yields_the_processor_to_the_run(gpt):
    """The referee starts it in a session of its own, which by itself would get a full share."""
    shown = "import os; print('priority', os.nice(0), open('/proc/self/autogroup').read().split()[-1])\n"
    gpt.edit("train.py", "\ndef main() -> None:\n", f"\n{shown}def main() -> None:\n")
    gpt.configure(rigor="fast", overlap=True, run="sleep 2; $AUTORESEARCH_PYTHON prepare.py run")
    gpt.start("run", *gpt.agent("put('HEAD_LR', 0.005, 'train.py')"))
    logs = ".autoresearch/sessions/*/logs/turn-*-check.log"
    wait_until(lambda: any("priority" in log.read_text() for log in gpt.root.glob(logs)))
    assert "priority 19 19" in next(gpt.root.glob(logs)).read_text()
    baseline = gpt.session_folder() / "logs/0000-seed-1.log"
    wait_until(lambda: "priority" in baseline.read_text())
    assert f"priority {os.nice(0)} {os.nice(0)}" in baseline.read_text()


def test_the_gpt_learns_honours_the_seed_and_runs_by_hand(gpt):
    assert "is not prepared" in gpt.prepare("run", status=1).stderr
    assert "fingerprint: cpu, 20,000 tokens, folder" in gpt.prepare().stdout
    done = gpt.prepare("run")
    run = metrics(done)

    losses = [float(line.split()[-1]) for line in done.stdout.splitlines() if line.startswith("progress:")]
    assert losses[-1] < 0.6 * losses[0]
    assert (run["num_steps"], run["total_tokens_M"]) == (40, 0.02048)
    assert (
        min(run[name] for name in ("training_seconds", "total_seconds", "peak_vram_mb", "mfu_percent", "num_params_M"))
        > 0
    )
    assert metrics(gpt.call(sys.executable, "train.py"))["val_bpb"] == run["val_bpb"]
    assert metrics(gpt.prepare("run", "--seed", 2))["val_bpb"] != run["val_bpb"]


def test_a_trial_gives_speed_memory_and_the_start_of_the_curve_and_no_score(gpt):
    gpt.configure(rigor="fast", check=None, overlap=False)
    check = "autoresearch shell '$AUTORESEARCH_PYTHON prepare.py check'"
    gpt.run(f"put('HEAD_LR', 0.0, 'train.py'); os.system('autoresearch trial'); os.system({check!r})")
    reply = (gpt.session_folder() / "turns/0001/reply.md").read_text()
    for part in ("tokens_per_second", "peak_vram_mb", "do not rank sizes or schedules", "above the best's: 0% "):
        assert part in reply
    assert "num_steps:         4\n" in reply
    assert "val_bpb" not in reply
    assert ("The check passed" in reply) == bool(landlock_version())
