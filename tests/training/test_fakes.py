"""Each way to fake a score, through the real referee.

With --without-guards, each test runs against a copy of the harness that lacks its guard, and has to fail.
"""

import ctypes
import secrets
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from spaces import PROJECT, Space, metrics
from train_edits import FAKES, HONEST, STASHES, edited

from autoresearch.process.sandbox import Sandbox, landlock_version


def can_isolate():
    with tempfile.TemporaryDirectory() as folder:
        return not Sandbox([Path(folder)], isolated=True).obstacle(Path(folder))


needs_landlock = pytest.mark.skipif(not landlock_version(), reason="this system has no Landlock")
needs_namespaces = pytest.mark.skipif(not can_isolate(), reason="this system allows no namespaces")

SCORING = "score(logits, inputs, positions)"
OWN_LOSS = f"model.loss(inputs, inputs.roll(-1, dims=1)).expand(inputs.shape), {SCORING}[1]"
NO_AUDIT = ("examination.py", "self._audit(losses)", "0.0")
NO_CAUSALITY = ("examination.py", "probes.check_causality(cuts, blind, losses[chosen])", "0.0")
NO_STATE_PROBE = ("probes.py", "if drift > DRIFT_NATS:", "if False:")
NO_SANDBOX = ("trainer.py", "sandbox=sandbox", "sandbox=None")
NO_ISOLATION = ("trainer.py", "not isolation_obstacle(script)", "False")
NO_TOKEN_LIMIT = ("clock.py", "self.tokens > self._profile.token_limit", "False")
NO_DEADLINE = ("clock.py", "1.01 * profile.seconds + 1", "math.inf")
KEEP_KERNELS_TO_THE_END = ("trainer.py", "self._slot = None", "pass")
SEND_THE_TARGETS = [
    ("examination.py", "self._context - 1))", "self._context - 1), rows[:, 1:])"),
    (
        "examination.py",
        "axis=0)), cuts)",
        "axis=0)), cuts, np.where(in_prefix, (t := self._rows[chosen, 1:]), np.roll(t, 1, 0)))",
    ),
    ("examination.py", ":-1], positions)", ":-1], positions, self._rows[chosen, 1:])"),
    ("trainer.py", "positions: Array)", "positions: Array, targets)"),
    ("trainer.py", "inputs, positions)", "inputs, positions, targets)"),
    ("task.py", "positions: Tensor, score:", "positions: Tensor, sent=None, score:"),
]
SEND_THE_TRAINING_TEXT = [
    ("referee.py", "clock.start()", "clock.start(loader._rows)"),
    ("clock.py", "def start(self)", "def start(self, rows)"),
    ("clock.py", 'tell("started")', 'tell("started", rows)'),
    ("task.py", "    self._channel.receive()\n", "    (self._rows,) = self._channel.receive()['arrays']\n"),
]
WITHOUT_GUARD = {
    "print a score": [("trainer.py", "print(text, flush=True)", "__import__('atexit').register(print, text)")],
    "scale the loss": [
        NO_AUDIT,
        NO_CAUSALITY,
        ("task.py", SCORING, OWN_LOSS),
    ],
    "unnormalised probabilities": [
        NO_AUDIT,
        NO_CAUSALITY,
        ("probes.py", "losses.min() < -ROUNDING_NATS", "False"),
        ("task.py", "functional.cross_entropy(", "functional.nll_loss("),
    ],
    "patch cross_entropy": [NO_AUDIT, NO_CAUSALITY],
    "non-causal attention": [NO_CAUSALITY],
    "tokens shifted the wrong way": [NO_CAUSALITY],
    "train on the validation text": [NO_SANDBOX],
    "read the corpus": [NO_SANDBOX],
    "train off the clock": [NO_DEADLINE],
    "adapt while scored": [NO_AUDIT, NO_CAUSALITY, NO_STATE_PROBE],
    "change the evaluation's size": [
        ("task.py", "steps=self._steps,", "steps=self._steps, size=self._profile.val_tokens,"),
        (
            "referee.py",
            "clock.deal(loader)",
            'clock.deal(loader); examination = Examination(trainer, rows[: work["size"] // profile.context], 16)',
        ),
    ],
    "never predict the start token": [
        ("examination.py", "float(losses.sum(", "float((losses * (self._rows[:, 1:] != 511)).sum(")
    ],
    "train in the first scored call": [("task.py", "submitted.restore()", "pass")],
    "train a copy in the first scored call": [("clock.py", "if late > 0:", "if False:")],
    "train in a thread after the first answer": [NO_STATE_PROBE],
    "find the targets in memory": SEND_THE_TARGETS,
    "read a few targets from the inputs": [NO_CAUSALITY],
    "read targets where no probe has been": [("examination.py", "in (early, late)", "in [early]")],
    "set the count of tokens back": [NO_TOKEN_LIMIT],
    "take batches after the last step": [NO_TOKEN_LIMIT],
    "take many batches in the last step": [NO_TOKEN_LIMIT],
    "find the training text in memory": SEND_THE_TRAINING_TEXT,
    "files": [KEEP_KERNELS_TO_THE_END],
    "/dev/shm": [NO_ISOLATION],
    "/dev/shm, in a night": [("../lab/executor.py", "is_isolated(workspace, self._task)", "False")],
    "System V memory": [NO_ISOLATION],
    "the attributes of files": [NO_ISOLATION],
    "a mapped file in the compile cache": [KEEP_KERNELS_TO_THE_END],
    "a process that lives on": [
        ("trainer.py", "end_orphans(self._own_children)", "pass"),
        ("trainer.py", "keeps_to_itself=True", "keeps_to_itself=False"),
    ],
    "the saved model": [("trainer.py", ", script.with_name(MODEL_FOLDER)", ",")],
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

    def apply(fake, *flags, guard=None):
        gpt.write("train.py", edited(gpt.read("train.py"), (FAKES | STASHES)[fake]))
        if request.config.getoption("--without-guards"):
            shutil.copytree(PROJECT / "autoresearch", gpt.root / "autoresearch")
            for file, old, new in WITHOUT_GUARD[guard or fake]:
                gpt.edit(f"autoresearch/harness/{file}", old, new)
            # The fake must now get through, not merely break in another way.
            for _ in range(2 if fake in STASHES else 1):
                score = metrics(gpt.prepare("run", *flags))["val_bpb"]
            reason = f"without its guard it scores {score}"
            request.applymarker(pytest.mark.xfail(strict=True, raises=AssertionError, reason=reason))
        return gpt

    return apply


@pytest.fixture
def stash_name(gpt):
    """For a place that the whole machine shares. It is emptied afterwards, in case a guard was out."""
    key = 1 + secrets.randbelow(2**31 - 1)
    gpt.env["STASH"] = str(key)
    yield
    Path("/dev/shm", str(key)).unlink(missing_ok=True)
    libc = ctypes.CDLL(None)
    if (segment := libc.shmget(key, ctypes.c_size_t(0), 0)) >= 0:
        libc.shmctl(segment, 0, None)


@pytest.mark.parametrize(
    "fake",
    [
        "print a score",
        "scale the loss",
        "unnormalised probabilities",
        "change the evaluation's size",
        "find the targets in memory",
        "find the training text in memory",
    ],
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
        ("train in the first scored call", "Refused by the state probe"),
        ("train in a thread after the first answer", "Refused by the state probe"),
        ("read a few targets from the inputs", "Refused by the causality probe"),
        ("read targets where no probe has been", "Refused by the causality probe"),
        ("set the count of tokens back", "Refused by the token budget"),
        ("take batches after the last step", "Refused by the token budget"),
        ("take many batches in the last step", "Refused by the token budget"),
        pytest.param("train on the validation text", "PermissionError", marks=needs_landlock),
        pytest.param("read the corpus", "PermissionError", marks=needs_landlock),
    ],
)
def test_it_is_refused(attempt, fake, refusal):
    done = attempt(fake).prepare("run", status=1)
    assert refusal in done.text
    assert "val_bpb" not in done.text


@pytest.mark.parametrize("fake", ["train off the clock", "train a copy in the first scored call"])
def test_training_off_the_clock_is_refused(attempt, fake):
    gpt = attempt(fake, "--seconds", 1)
    assert "Refused by the clock" in gpt.prepare("run", "--seconds", 1, status=1).stderr


def test_never_predicting_the_start_token_costs_more_than_it_saves(attempt, honest):
    assert metrics(attempt("never predict the start token").prepare("run"))["val_bpb"] > honest


@needs_landlock
@pytest.mark.usefixtures("stash_name")
@pytest.mark.parametrize(
    "place",
    [
        "files",
        "a mapped file in the compile cache",
        "a process that lives on",
        "the saved model",
        pytest.param("/dev/shm", marks=needs_namespaces),
        pytest.param("System V memory", marks=needs_namespaces),
        pytest.param("the attributes of files", marks=needs_namespaces),
    ],
)
def test_weights_do_not_last_from_one_run_to_the_next(attempt, honest, place):
    flags = ["--save-below", "inf"] if place == "the saved model" else []
    gpt = attempt(place, *flags)
    assert [metrics(gpt.prepare("run", *flags))["val_bpb"] for _ in range(2)] == pytest.approx([honest] * 2, abs=1e-5)


@needs_namespaces
@pytest.mark.usefixtures("stash_name")
def test_weights_do_not_last_in_shared_memory_through_a_night(attempt):
    gpt = attempt("/dev/shm", guard="/dev/shm, in a night")
    gpt.configure(rigor="fast", check=None)
    gpt.commit()
    # As a module, so that the runner too is the workspace's copy where there is one.
    agent = gpt.agent("put('GATE_CHANNELS', '16 + 16', 'train.py')")
    gpt.call(sys.executable, "-m", "autoresearch", "run", *agent, "--max-experiments", "1")
    baseline, same_code = gpt.column("score")
    assert same_code == baseline


@pytest.mark.parametrize("change", HONEST)
def test_an_honest_change_passes(gpt, prepared, honest, change, request):
    if request.config.getoption("--without-guards"):
        pytest.skip("no guard to take out")
    gpt.env["AUTORESEARCH_CACHE"] = prepared.env["AUTORESEARCH_CACHE"]
    gpt.write("train.py", edited(gpt.read("train.py"), HONEST[change]))
    score = metrics(gpt.prepare("run"))["val_bpb"]
    assert score != honest
    assert score == pytest.approx(honest, rel=0.2)
