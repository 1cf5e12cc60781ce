"""A task whose command is torchrun, with two ranks on CPU."""

TRAINER = """\
import torch, torch.distributed as dist
import params
dist.init_process_group("gloo")
loss = torch.tensor(params.A / (params.B - dist.get_rank()))
dist.all_reduce(loss)
if dist.get_rank() == 0:
    print(f"loss: {loss.item()}")
dist.destroy_process_group()
"""


def test_ranks_meet_under_confinement_and_a_crash_is_told_in_the_failed_ranks_words(toy):
    toy.write("score.py", TRAINER)
    toy.configure(run="$AUTORESEARCH_PYTHON -m torch.distributed.run --standalone --nproc-per-node 2 score.py")
    toy.run("B=1.0", "B=3.0", timeout=400)
    assert toy.column("status") == ["keep", "crash", "discard"]
    assert toy.reasons()[1].startswith("ZeroDivisionError")
    assert "params.A / (params.B - dist.get_rank())" in toy.prompt(2)
    assert not toy.workers()
