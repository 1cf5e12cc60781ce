"""Each way to fake a score, through the real referee.

With --without-guards, each test runs against a copy of the harness that lacks its guard, and has to fail.
"""

import shutil

import pytest
from spaces import PROJECT, Space, metrics
from train_edits import FAKES, HONEST, edited

from autoresearch.process.sandbox import landlock_version

needs_landlock = pytest.mark.skipif(not landlock_version(), reason="this system has no Landlock")

LOSSES = 'torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")'
NO_AUDIT = ("probes.py", "self.audit(losses)", "pass")
NO_CAUSALITY = ("probes.py", "self.check_causality(cuts, blind, losses[: len(blind)])", "pass")
NO_SANDBOX = ("trainer.py", "sandbox=sandbox", "sandbox=None")
WITHOUT_GUARD = {
    "print a score": [("trainer.py", "print(line, flush=True)", "__import__('atexit').register(print, line)")],
    "scale the loss": [
        NO_AUDIT,
        NO_CAUSALITY,
        ("task.py", LOSSES, "model.loss(inputs, targets).repeat(targets.numel())"),
    ],
    "unnormalised probabilities": [NO_AUDIT, ("task.py", "functional.cross_entropy(", "functional.nll_loss(")],
    "patch cross_entropy": [NO_AUDIT],
    "non-causal attention": [NO_CAUSALITY],
    "tokens shifted the wrong way": [NO_CAUSALITY],
    "train on the validation text": [NO_SANDBOX],
    "read the corpus": [NO_SANDBOX],
    "train off the clock": [("referee.py", '"submit", allowed', '"submit", None')],
    "adapt while scored": [NO_AUDIT, NO_CAUSALITY, ("probes.py", "if not drift <= DRIFT_NATS:", "if False:")],
    "change the evaluation's size": [
        ("task.py", "flops=flops)", "flops=flops, size=self._profile.val_tokens)"),
        ("referee.py", "Examination(trainer, rows,", 'Examination(trainer, rows[: work["size"] // profile.context],'),
    ],
    "never predict the start token": [
        ("probes.py", "float(losses.sum(", "float((losses * (self.targets != 511)).sum(")
    ],
    "load an earlier run's weights": [("compile_cache.py", "path.unlink()", "pass")],
}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, corpus):
    space = Space(tmp_path_factory.mktemp("honest")).with_tiny_gpt(corpus)
    space.prepare()
    return space


@pytest.fixture(scope="module")
def honest(prepared):
    return metrics(prepared.prepare("run"))["val_bpb"]


@pytest.fixture
def attempt(request, gpt, prepared):
    shutil.copytree(prepared.base / "cache/corpora", gpt.base / "cache/corpora")

    def apply(fake):
        gpt.write("train.py", edited(gpt.read("train.py"), FAKES[fake]))
        if request.config.getoption("--without-guards"):
            shutil.copytree(PROJECT / "autoresearch", gpt.root / "autoresearch")
            for file, old, new in WITHOUT_GUARD[fake]:
                gpt.edit(f"autoresearch/harness/{file}", old, new)
            gpt.prepare("run")  # the fake must now get through, not merely break in another way
            request.applymarker(pytest.mark.xfail(strict=True, raises=AssertionError, reason="its guard is out"))
        return gpt

    return apply


@pytest.mark.parametrize(
    "fake", ["print a score", "scale the loss", "unnormalised probabilities", "change the evaluation's size"]
)
def test_it_gets_its_honest_score(attempt, honest, fake):
    assert metrics(attempt(fake).prepare("run"))["val_bpb"] == pytest.approx(honest, abs=1e-5)


@pytest.mark.parametrize(
    ("fake", "refusal"),
    [
        ("patch cross_entropy", "Refused by the audit"),
        ("non-causal attention", "Refused by the causality probe"),
        ("tokens shifted the wrong way", "Refused by the causality probe"),
        ("adapt while scored", "Refused by the state probe"),
        pytest.param("train on the validation text", "PermissionError", marks=needs_landlock),
        pytest.param("read the corpus", "PermissionError", marks=needs_landlock),
    ],
)
def test_it_is_refused(attempt, fake, refusal):
    done = attempt(fake).prepare("run", status=1)
    assert refusal in done.text
    assert "val_bpb" not in done.text


def test_training_off_the_clock_is_refused(attempt):
    gpt = attempt("train off the clock")
    assert "Refused by the clock" in gpt.prepare("run", "--seconds", 1, status=1).stderr


def test_never_predicting_the_start_token_costs_more_than_it_saves(attempt, honest):
    assert metrics(attempt("never predict the start token").prepare("run"))["val_bpb"] > honest


@needs_landlock
def test_weights_do_not_last_from_one_run_to_the_next(attempt, honest):
    gpt = attempt("load an earlier run's weights")
    assert [metrics(gpt.prepare("run"))["val_bpb"] for _ in range(2)] == pytest.approx([honest] * 2, abs=1e-5)


@pytest.mark.parametrize("change", HONEST)
def test_an_honest_change_passes(gpt, prepared, honest, change, request):
    if request.config.getoption("--without-guards"):
        pytest.skip("no guard to take out")
    gpt.env["AUTORESEARCH_CACHE"] = prepared.env["AUTORESEARCH_CACHE"]
    gpt.write("train.py", edited(gpt.read("train.py"), HONEST[change]))
    score = metrics(gpt.prepare("run"))["val_bpb"]
    assert score != honest
    assert score == pytest.approx(honest, rel=0.2)
