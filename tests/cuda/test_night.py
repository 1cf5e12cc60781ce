"""The main job, whole, on the stand-in H100. Its scores mean nothing."""

import re

from hub_mock import Hub, shards_of
from patient_night import run_patiently
from train_edits import SPIED, edited

PLAN = ["put('WIDTH_SCALE', 1.25, 'train.py')", "put('HEAD_LR', 0.005, 'train.py')"]


def test_a_night_downloads_chooses_kernels_builds_ahead_and_is_reported(h100, corpus):
    texts = [path.read_text() for path in sorted(corpus.iterdir())]
    del h100.env["AUTORESEARCH_CORPUS"], h100.env["AUTORESEARCH_KERNELS"]
    h100.env["NULL_GPU_KERNELS"] = "triton_tem=10000,_relu_=10000"  # those of the plain code, so both rivals win
    h100.write("train.py", edited(h100.read("train.py"), SPIED))
    with Hub(shards_of(12 * texts, each=len(texts))) as hub:
        h100.env["HF_ENDPOINT"] = hub.url
        said = run_patiently(h100, *PLAN)
    assert len(hub.downloads) == 12
    assert "The kernel cudnn-window is used" in said
    assert "The kernel fused-relu2 is used" in said
    assert "kernels cudnn-window+fused-relu2 on NVIDIA H100 80GB HBM3" in said
    assert "CUDA does not work" not in said
    assert "stopped early" not in said
    assert h100.column("status") == ["keep", "discard", "discard"]
    assert h100.report()["rows"] == 3

    logs = h100.session_folder() / "logs"
    assert re.search("set_up_inductor_misses: [1-9]", (logs / "turn-0001-on-0-build.log").read_text())
    for number, event in enumerate(h100.events("run_ended")):
        assert len(re.findall("The kernel .* stands in", (logs / f"{number:04d}-seed-1.log").read_text())) == 2
        figures = event["run"]["metrics"]
        assert (figures["set_up_autograd_misses"], figures["set_up_inductor_misses"]) == (0, 0)
        assert (figures["clock_graphs"], figures["clock_modules"], figures["scoring_graphs"]) == (0, 0, 0)
    assert not h100.workers()
