"""The shipped trainer on CPU against the same model written plainly, and the share of a step that waits for data.

"Plainly" undoes the tuning: float32, textbook rotary, soft cap and cross-entropy, and one matrix at a time in Muon.
Both train on the same tokens, over three seeds, so that their scores show what the tuning costs in loss.
"""

import itertools
import shutil
import statistics

from kit import PROJECT, edited, metrics, throwaway

PLAIN = [
    ("has_bf16 = computes_in_bf16(task.device)", "has_bf16 = False"),
    ("x.unflatten(-1, (2, -1)).flip(-2).flatten(-2)", "torch.cat(x.chunk(2, dim=-1)[::-1], dim=-1)"),
    (
        "2 * LOGIT_CAP * torch.sigmoid(logits * (2 / LOGIT_CAP)) - LOGIT_CAP",
        "LOGIT_CAP * torch.tanh(logits / LOGIT_CAP)",
    ),
    ("logits.exp().sum(dim=-1).log().mean() + F.nll_loss(", "F.cross_entropy("),
    (
        "Muon(matrices, config) for matrices in by_shape.values()",
        "Muon([m], config) for ms in by_shape.values() for m in ms",
    ),
]
TIMED_LOADER = [
    (
        "    optimisers = make_optimisers(model)\n",
        "    import time\n"
        "    optimisers, load, waits = make_optimisers(model), task.batch, []\n"
        "    now = time.perf_counter\n"
        "    task.batch = lambda rows: (began := now(), load(rows), waits.append(now() - began))[1]\n",
    ),
    ("    task.submit(", "    print('loader_seconds:', sum(waits))\n    task.submit("),
]

with throwaway() as space:
    shutil.copy(PROJECT / "prepare.py", space.root)
    del space.env["OMP_NUM_THREADS"]
    space.env["AUTORESEARCH_DEVICE"] = "cpu"
    space.prepare()
    shipped = edited((PROJECT / "train.py").read_text(), TIMED_LOADER)
    results: dict[str, list[dict[str, float]]] = {"shipped": [], "plain": []}
    for seed, name in itertools.product([1, 2, 3], results):
        space.write("train.py", shipped if name == "shipped" else edited(shipped, PLAIN))
        results[name].append(metrics(space.prepare("run", "--tokens", 150_000, "--seed", seed)))
tuned, plain = (statistics.median(run["tokens_per_second"] for run in runs) for runs in results.values())
waiting = max(run["loader_seconds"] / run["training_seconds"] for run in results["shipped"])
print(f"shipped {tuned:,.0f} tokens/s, plain {plain:,.0f}: {tuned / plain:.2f} times")
for name, runs in results.items():
    print(f"val_bpb, {name}:", *(f"{run['val_bpb']:.4f}" for run in runs))
print(f"waiting for data: {waiting:.2%} of the training time")
