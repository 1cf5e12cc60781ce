"""What `autoresearch doctor --speed` leaves out of the trainer's speed. Run it as `python benchmarks/gpu.py PART`.

start  start-up and speed when cold, warm and after an edit, against compiling the whole model as one graph
night  ten experiments in a row through `autoresearch run`, every other one at a new depth or width

Without a GPU, the same steps run uncompiled on the CPU profile, which shows only that the benchmark works.
"""

import argparse
from statistics import fmean

import ahead
from nanogpt import Figures, add_device_option, chosen_device, workbench

from autoresearch.commands.speed import UPSTREAM, Pace, beside_upstream

GOAL = Pace(tokens_per_second=1.75e6, untimed_seconds=11, training_seconds=UPSTREAM.training_seconds)

DEEPER = [("DEPTH_SCALE = 1.0", "DEPTH_SCALE = 1.5")]
WIDER = [("WIDTH_SCALE = 1.0", "WIDTH_SCALE = 1.25")]
WHOLE_MODEL = [
    ("return lambda module, *inputs: fuse_once(module.config)(module, *inputs)", "return method"),
    ("    batch_rows = ", "    whole_loss = fuse(model.loss, config)\n    batch_rows = "),
    ("model.loss(*task", "whole_loss(*task"),
    ("whole=False", "whole=True"),
]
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


def start(device: str, seconds: float) -> None:
    show_header("Start-up, by hand")
    with workbench(device) as bench:
        show("cold", bench.train([], seconds))
        show("warm", bench.train([], seconds))
        show("deeper", bench.train(DEEPER, seconds))
        show("wider", bench.train(WIDER, seconds))
    with workbench(device) as bench:
        show("whole model, cold", bench.train(WHOLE_MODEL, seconds))


def night(device: str, seconds: float) -> None:
    runs = ahead.night(device, 9 * seconds, experiments=10, edit=NEW_SHAPE, on_cpu=False)
    runs.show("Ten experiments")
    pace = Pace(runs.runs[0]["tokens_per_second"], fmean(runs.idle_seconds), UPSTREAM.training_seconds)
    print(f"With runs of {pace.training_seconds:g} s: {pace}.\nThe goal on an H100: {GOAL}.")
    print(beside_upstream(pace, is_the_reference_task=device == "cuda"))


if __name__ == "__main__":
    parts = {"start": start, "night": night}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seconds", type=float, default=10, help="of the shortest trainings")
    add_device_option(parser)
    options = parser.parse_args()
    parts[options.part](chosen_device(options), options.seconds)
