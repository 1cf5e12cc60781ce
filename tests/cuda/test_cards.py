"""The shipped file starts on the cards that users have, within their memory."""

import sys

import pytest
from shipped_ideas import STACK, apply
from spaces import PROJECT, metrics
from stand_in_gpu import RTX_3060, RTX_4090, T4, plug_in
from train_edits import SPIED, edited


@pytest.mark.parametrize(
    ("card", "task", "compiles"),
    [(RTX_4090, "cuda", True), (RTX_3060, "cuda-small", True), (T4, "cuda-small", False)],
    ids=["RTX 4090", "RTX 3060", "T4"],
)
def test_the_shipped_file_trains_and_is_scored(h100, driver, card, task, compiles):
    space = plug_in(h100, driver, card)
    space.write("train.py", edited(space.read("train.py"), SPIED))
    space.env["AUTORESEARCH_TRAIN_TOKENS"] = str(524_288 if task == "cuda" else 50_000)
    assert f"fingerprint: {task}, " in space.prepare().stdout
    run = metrics(space.prepare("run", timeout=900))
    assert run["val_bpb"] > 0
    assert (run["clock_triton"] > 0, run["clock_graphs"]) == (compiles, 0)
    assert 0 < run["scoring_card_mebibytes"] < 0.85 * card.mebibytes


def test_the_stack_of_ideas_compiles_whole_and_fits(h100, driver):
    """On the smallest card that gets the H100's task. benchmarks/ideas.py tries other cards, and each patch alone."""
    space = apply(plug_in(h100, driver, RTX_4090), STACK)
    space.write("train.py", edited(space.read("train.py"), SPIED))
    space.env["AUTORESEARCH_TRAIN_TOKENS"] = str(2 * 262_144)
    space.prepare()
    run = metrics(space.prepare("run", timeout=1200))
    assert run["clock_triton"] > 0
    assert (run["set_up_breaks"], run["clock_graphs"], run["scoring_graphs"]) == (0, 0, 0)
    assert run["clock_waits"] == 1  # as the clock starts, and in no step
    assert 0 < run["scoring_card_mebibytes"] < 0.85 * RTX_4090.mebibytes

    built = space.prepare("build", timeout=900)
    assert "Its kernels are compiled." in built.stdout, built.text
    assert metrics(built)["set_up_autograd_hits"] == run["set_up_graphs"]


def test_a_card_without_bfloat16_tries_no_kernel(h100, driver):
    space = plug_in(h100, driver, T4)
    del space.env["AUTORESEARCH_KERNELS"]
    assert "kernel" not in space.prepare().stdout


def test_a_step_moves_no_more_memory_than_it_did(h100):
    """The stand-in has no speed. Outside products and attention, a step's time goes by these bytes."""
    done = h100.call(sys.executable, PROJECT / "tests/cuda/traffic.py", "train.py", timeout=600)
    assert 400_000 < metrics(done)["bytes_for_a_token"] < 630_000
