"""The trainer on a GPU, and the candidates for making it faster. Run it as `python benchmarks/gpu.py PART`.

start    start-up when cold, warm and after an edit, against compiling the whole model; and attention's kernels alone
kernels  ReLU² and the loss alone; and each candidate in the trainer
ahead    the next edit compiled during a run; and max-autotune
night    ten experiments in a row through `autoresearch run`, every other one at a new depth or width

The first three are meant to take under ten minutes each on an H100. Without a GPU, the same steps run uncompiled on the
CPU profile, which shows only that the benchmark works.
"""

import argparse

import ahead
import torch
from kernels import time_attention, time_loss, time_relu2
from nanogpt import Edits, Figures, gpu_name, workbench

UPSTREAM_TOKENS_PER_SECOND = 1.67e6  # as published, on an H100
GOAL_TOKENS_PER_SECOND = 1.84e6
GOAL_UNTIMED_SECONDS = 13
AUTOTUNE_SECONDS = 170

IMPORT = ("from prepare import connect\n", "from benchmarks import kernels\nfrom prepare import connect\n")
DEEPER = [("DEPTH_SCALE = 1.0", "DEPTH_SCALE = 1.5")]
WIDER = [("WIDTH_SCALE = 1.0", "WIDTH_SCALE = 1.25")]
SHORT_WINDOW = [("WINDOW_SHARE = 0.5", "WINDOW_SHARE = 0.125")]
WHOLE_MODEL = [
    ("return lambda module, *inputs: fuse_once(module.config)(module, *inputs)", "return method"),
    ("    batch_rows = ", "    whole_loss = fuse(model.loss, config)\n    batch_rows = "),
    ("model.loss(*task", "whole_loss(*task"),
    ("whole=False", "whole=True"),
]
FROZEN_COLLECTOR = [
    (
        "    for progress in task.steps():",
        "    import gc\n    gc.collect()\n    gc.freeze()\n    for progress in task.steps():",
    )
]
CUDNN_WINDOW = [
    ("        self.mask = window_mask", "        self.window = config.window(layer)\n        self.mask = window_mask"),
    ("if isinstance(self.mask, BlockMask):", "if self.mask is not None:"),
    ("flex_attention(q, k, v, block_mask=self.mask)", "kernels.ATTENTION['cudnn'](q, k, v, self.window)"),
]
FUSED_RELU2 = [
    (
        "        hidden = F.relu(self.expand(norm(x)))\n        return x + self.contract(hidden * hidden)\n",
        "        return x + kernels.relu2_mlp(norm(x), self.expand.weight, self.contract.weight)\n",
    )
]
FUSED_LOSS = [
    (
        "        logits = self.capped_logits(x).flatten(0, 1)\n",
        "        return kernels.capped_head_loss(norm(x), self.head.weight, targets, LOGIT_CAP)\n",
    )
]
AUTOTUNED = [
    (
        "torch.compile(function, dynamic=False)",
        "torch.compile(function, dynamic=False, "
        "mode='max-autotune-no-cudagraphs' if function.__qualname__ == 'Block.forward' else None)",
    )
]
CANDIDATES: dict[str, Edits] = {
    "shipped": [],
    "window / 4": SHORT_WINDOW,
    "frozen collector": FROZEN_COLLECTOR,
    "cuDNN window": [IMPORT, *CUDNN_WINDOW],
    "fused ReLU²": [IMPORT, *FUSED_RELU2],
    "fused loss": [IMPORT, *FUSED_LOSS],
    "all": [IMPORT, *FROZEN_COLLECTOR, *CUDNN_WINDOW, *FUSED_RELU2, *FUSED_LOSS],
    "all, window / 4": [IMPORT, *FROZEN_COLLECTOR, *CUDNN_WINDOW, *FUSED_RELU2, *FUSED_LOSS, *SHORT_WINDOW],
}
COLUMNS = {
    "tokens_per_second": ("tokens/s", ",.0f"),
    "mfu_percent": ("MFU %", ".1f"),
    "peak_vram_mb": ("peak MB", ",.0f"),
    "untimed_seconds": ("untimed s", ".1f"),
    "startup_seconds": ("start-up s", ".1f"),
    "eval_seconds": ("scoring s", ".1f"),
    "probe_seconds": ("probes s", ".1f"),
    "loss": ("last loss", ".3f"),
}
NEW_SHAPE = (
    "name = ['HEAD_LR', 'DEPTH_SCALE', 'MATRIX_LR', 'WIDTH_SCALE'][turn % 4]; "
    "put(name, 0.25 * [3, 5, 6][turn // 4] if 'SCALE' in name else 0.003 * turn, 'train.py')"
)


def show_header(title: str) -> None:
    print(f"\n{title:<24}", *(f"{name:>10}" for name, _ in COLUMNS.values()))


def show(label: str, run: Figures) -> None:
    cells = [format(run[name], style) if name in run else "-" for name, (_, style) in COLUMNS.items()]
    print(f"  {label:<22}", *(f"{cell:>10}" for cell in cells), flush=True)


def show_goals(speed: float, untimed: float) -> None:
    print(f"{speed:,.0f} tokens/s, against a goal of {GOAL_TOKENS_PER_SECOND:,.0f} on an H100", end=" ")
    print(f"and upstream's {UPSTREAM_TOKENS_PER_SECOND:,.0f}.")
    print(f"At most {untimed:.1f} untimed seconds, against a goal of {GOAL_UNTIMED_SECONDS}.")
    print(f"With runs of 300 s, that makes {3600 / (300 + untimed):.1f} an hour.")


def start(device: str, seconds: float) -> None:
    show_header("Start-up, by hand")
    with workbench(device) as bench:
        show("cold", bench.train([], seconds))
        show("warm", bench.train([], seconds))
        show("deeper", bench.train(DEEPER, seconds))
        show("wider", bench.train(WIDER, seconds))
    with workbench(device) as bench:
        show("whole model, cold", bench.train(WHOLE_MODEL, seconds))
    if device == "cuda":
        time_attention(torch.device(device), rows=64, heads=4, context=2048, head_size=128, windows=[1024, 256])
    else:
        time_attention(torch.device(device), rows=2, heads=4, context=128, head_size=32, windows=[64, 16])


def kernels(device: str, seconds: float) -> None:
    show_header("Trials of the trainer")
    with workbench(device) as bench:
        for name, edits in CANDIDATES.items():
            show(name, bench.train(edits, 10 * seconds, "trial"))
    print("Where a kernel is unavailable, as below and under `start`, those rows have its plain fallback.")
    tokens = 64 * 2048 if device == "cuda" else 256
    time_relu2(torch.device(device), tokens, width=512)
    time_loss(torch.device(device), tokens, vocabulary=8192)


def compile_ahead(device: str, seconds: float) -> None:
    runs = ahead.night(device, 5 * seconds, experiments=2, on_cpu=False)
    runs.show("Each edit changes the graph")
    ahead.show_the_loss_of_speed(runs)
    show_header("A trial of the trainer")
    with workbench(device) as bench:
        show("max-autotune", bench.train(AUTOTUNED, 10 * seconds, "trial", AUTOTUNE_SECONDS))


def night(device: str, seconds: float) -> None:
    runs = ahead.night(device, 6 * seconds, experiments=10, edit=NEW_SHAPE, on_cpu=False)
    runs.show("Ten experiments")
    show_goals(runs.runs[0]["tokens_per_second"], max(runs.idle_seconds))


if __name__ == "__main__":
    parts = {"start": start, "kernels": kernels, "ahead": compile_ahead, "night": night}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seconds", type=float, default=10, help="of the shortest trainings")
    options = parser.parse_args()
    card = gpu_name()
    print(f"{card or 'No GPU'}, torch {torch.__version__}")
    parts[options.part]("cuda" if card else "cpu", options.seconds)
