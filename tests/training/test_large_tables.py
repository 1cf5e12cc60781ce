"""What the harness does for a model that is mostly tables."""

import pytest
import torch
from spaces import metrics
from train_edits import SUBMIT, before, edited

from autoresearch.harness import snapshot


def test_a_large_parameter_is_not_copied_and_still_may_not_change(monkeypatch):
    monkeypatch.setattr(snapshot, "LARGEST_COPY_BYTES", 100)
    small, large = torch.nn.Parameter(torch.zeros(4)), torch.nn.Parameter(torch.zeros(1000, 4))
    submitted = snapshot.Snapshot()
    small.data += 1
    submitted.restore()
    assert not small.any()

    submitted = snapshot.Snapshot()
    large.data[617, 2] = 0.01
    with pytest.raises(RuntimeError, match=r"shape \(1000, 4\) changed while the model was scored"):
        submitted.restore()


def test_a_run_whose_weights_do_not_fit_on_the_disk_keeps_its_score(gpt):
    small_disk = ["import resource", "resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))"]
    gpt.write("train.py", edited(gpt.read("train.py"), [before(SUBMIT, *small_disk)]))
    gpt.prepare()
    done = gpt.prepare("run", "--save-below", "inf")
    assert "No weights are saved, because they could not be written ([Errno 27] File too large)" in done.stdout
    assert metrics(done)["val_bpb"] > 0
    assert not (gpt.root / "model").exists()


def test_a_run_that_is_killed_while_it_saves_keeps_its_score(gpt):
    killed = before(SUBMIT, "import os", "torch.save = lambda *_: os.kill(os.getpid(), 9)")
    gpt.write("train.py", edited(gpt.read("train.py"), [killed]))
    gpt.prepare()
    done = gpt.prepare("run", "--save-below", "inf")
    assert "The score stands, but the model may not be saved: the trainer stopped (ended by SIGKILL)" in done.stdout
    assert metrics(done)["val_bpb"] > 0
    assert metrics(done)["peak_vram_mb"] > 0


def test_a_run_that_repeats_its_text_says_so(gpt):
    tokens = int(gpt.prepare().stdout.split("Ready: ")[1].split()[0].replace(",", ""))
    assert "through the training text" not in gpt.prepare("run").stdout
    skim = before(SUBMIT, f"task.batch({2 * tokens} // task.context)")
    gpt.write("train.py", edited(gpt.read("train.py"), [skim]))
    assert " times through the training text" in gpt.prepare("run", "--seconds", "1").stdout
