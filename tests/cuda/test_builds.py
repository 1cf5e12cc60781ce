"""A build compiles for the card, and a run then finds all that it made.

With --without-guards, each test runs once for each of FIXES, on a copy that lacks it, and has to fail.
"""

import shutil

import pytest
from spaces import PROJECT, metrics
from train_edits import SPIED, edited

SMALL_GRAPH = """\
import torch, torch._dynamo
from prepare import connect
from spy import report
WIDTH_SCALE = 1.0
task = connect()
torch._functorch.config.force_non_lazy_backward_lowering = True
width = int(512 * WIDTH_SCALE)
table = torch.nn.Parameter(torch.zeros(task.vocab_size, width, device=task.device, dtype=torch.bfloat16))
misaligned = torch.zeros(width, 1001, device=task.device, dtype=torch.bfloat16)
loss = torch.compile(lambda table, tokens: (table[tokens].sin() @ misaligned).float().sum(), dynamic=False)
def step(rehearsal):
    loss(table, task.batch(64)[0]).backward()
step(rehearsal=True)
report("set_up")
for progress in task.steps():
    step(rehearsal=False)
report("clock")
task.submit(lambda tokens: torch.zeros(*tokens.shape, task.vocab_size, device=task.device))
report("scoring")
"""
LAUNCHER = "autoresearch/harness/launcher.py"
FIXES = {
    "a dry run pins nothing": (LAUNCHER, '"pin_memory", lambda', '"is_pinned", lambda'),
    "paths follow the slot": ("autoresearch/harness/compile_cache.py", "spell(origin), spell(slot)", 'b"", b""'),
    "inputs have a run's classes": (LAUNCHER, "if isinstance(value, torch.Tensor):", "if False:"),
    "padding is not timed": (LAUNCHER, "force_shape_pad = True", "force_shape_pad = False"),
    "a step before the clock": ("train.py", None, "pass"),
}
WARM_UP = {"step(rehearsal=True)", "step(make_optimisers(model), lr_share=0.0, progress=0.0)"}


def pytest_generate_tests(metafunc):
    if "without" in metafunc.fixturenames:
        must_fail = pytest.mark.xfail(strict=True, raises=AssertionError)
        without = [pytest.param(fix, marks=must_fail) for fix in FIXES]
        metafunc.parametrize("without", without if metafunc.config.getoption("--without-guards") else [None])


def take_out(space, fix):
    """It raises no AssertionError, which would pass for the failure that is wanted."""
    shutil.copytree(PROJECT / "autoresearch", space.root / "autoresearch")
    space.env["PYTHONPATH"] = str(space.root)
    file, old, new = FIXES[fix]
    text = space.read(file)
    if file == "train.py":
        (old,) = [call for call in WARM_UP if call in text]
    text.index(old)
    space.write(file, text.replace(old, new))


def build_and_run_twice(space, without):
    """Returns the figures of the first run, which starts cold, and of the last."""
    if without:
        take_out(space, without)
    space.prepare()
    cold = metrics(space.prepare("run", timeout=900))
    space.edit("train.py", "WIDTH_SCALE = 1.0", "WIDTH_SCALE = 1.25")

    done = space.prepare("build", timeout=900)
    assert "Its kernels are compiled." in done.stdout, done.text
    build = metrics(done)
    assert build["set_up_inductor_misses"] > 0
    assert [build[f"set_up_{work}"] for work in ("triton", "blas", "cudnn", "timings")] == [0, 0, 0, 0]

    first, second = (metrics(space.prepare("run", timeout=900)) for _ in range(2))  # each in a slot of its own
    for run in (first, second):
        assert (run["clock_graphs"], run["scoring_graphs"], run["clock_modules"], run["clock_timings"]) == (0, 0, 0, 0)
        assert (run["set_up_autograd_misses"], run["set_up_inductor_misses"]) == (0, 0)
        assert run["set_up_autograd_hits"] == run["set_up_graphs"] == build["set_up_graphs"]
    assert second["set_up_timings"] < first["set_up_timings"] / 10  # it finds what the first has tuned
    return cold, second


def test_a_run_finds_the_small_graph_that_its_build_made(h100, without):
    h100.write("train.py", SMALL_GRAPH)
    _, run = build_and_run_twice(h100, without)
    assert run["clock_triton"] > 0


def test_a_run_of_the_shipped_file_finds_every_graph_that_its_build_made(h100, without):
    h100.write("train.py", edited(h100.read("train.py"), SPIED))
    reference, wider = build_and_run_twice(h100, without)
    assert wider["num_params_M"] > reference["num_params_M"] == pytest.approx(50.3, abs=0.1)
    assert reference["set_up_breaks"] == 0
    assert reference["clock_waits"] == 1  # as the clock starts, and in no step
    assert reference["clock_cudnn"] > 0  # for the layers that see the whole context
    assert reference["peak_vram_mb"] < 23_000


def test_a_build_that_cannot_run_dry_says_why_and_does_not_fail(h100):
    h100.write("train.py", SMALL_GRAPH)
    h100.prepare()
    h100.prepare("run")
    h100.edit("train.py", "def step", "print(table.cpu().float().numpy())\ndef step")
    assert "The build stopped early: RuntimeError: " in h100.prepare("build").stdout
