"""The shipped trainer on CPU against the same model written plainly, and the share of a step that waits for data.

"Plainly" undoes the tuning: textbook rotary, soft cap and cross-entropy, and one matrix at a time in Muon.
"""

import shutil
import statistics

from kit import PROJECT, edited, metrics, throwaway

PLAIN = [
    ("x.unflatten(-1, (2, -1)).flip(-2).flatten(-2)", "torch.cat(x.chunk(2, dim=-1)[::-1], dim=-1)"),
    (
        "2 * LOGIT_CAP * torch.sigmoid(logits.float() * (2 / LOGIT_CAP)) - LOGIT_CAP",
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
    for name in ["shipped", "plain"] * 3:
        space.write("train.py", shipped if name == "shipped" else edited(shipped, PLAIN))
        results[name].append(metrics(space.prepare("run", "--seconds", 5)))
tuned, plain = (statistics.median(run["tokens_per_second"] for run in runs) for runs in results.values())
waiting = max(run["loader_seconds"] / run["training_seconds"] for run in results["shipped"])
print(f"shipped {tuned:,.0f} tokens/s, plain {plain:,.0f}: {tuned / plain:.2f} times")
print(f"waiting for data: {waiting:.2%} of the training time")
