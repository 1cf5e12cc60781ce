"""How long the device is idle between two trainings of a night, when each edit changes the model's graph.

It also gives each run's speed. The last one has no build beside it, and so shows what the others lost to theirs.
On CPU, the trainer is compiled and has one thread. Processor time is the whole machine's, less that at low priority.
"""

import argparse
import statistics
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from kit import PROJECT, edited
from nanogpt import COMPILED_ON_CPU, Figures, add_device_option, chosen_device, workbench

TIMED = [
    (
        "    for progress in task.steps():\n",
        "    import psutil, time\n"
        "    def mark(name):\n"
        "        print(f'{name}: {time.time()}\\n{name}_busy: {psutil.cpu_times().user + psutil.cpu_times().system}')\n"
        "    began = False\n"
        "    for progress in task.steps():\n"
        "        began = began or not mark('began')\n",
    ),
    ("    task.submit(", "    mark('ended')\n    task.submit("),
]
RELEASE_COMPILED_ON_CPU = [
    ("compiled=COMPILE and has_bf16", "compiled=task.context > 64"),
    ("    if config.compiled:\n        return create_block_mask", "    if False:\n        return create_block_mask"),
]
# Each gives every block a new graph, at the same cost in arithmetic.
NEW_GRAPH = (
    "file = Path('train.py'); file.write_text(file.read_text().replace('1.001 * hidden', f'1.{turn + 1:03d} * hidden'))"
)
SCALED = [("hidden * hidden", "1.001 * hidden * hidden")]


@dataclass
class Night:
    """The figures of its runs, the baseline's first."""

    runs: list[Figures]

    @property
    def idle_seconds(self) -> list[float]:
        """From the second experiment on: until the baseline has shown that a core is free, nothing is built ahead."""
        return [later["began"] - earlier["ended"] for earlier, later in pairwise(self.runs[1:])]

    @property
    def processor_seconds(self) -> list[float]:
        return [later["began_busy"] - earlier["ended_busy"] for earlier, later in pairwise(self.runs[1:])]

    def show(self, title: str) -> None:
        print(title)
        print("  idle between trainings:", *(f"{seconds:.1f} s" for seconds in self.idle_seconds))
        print("  processor time in that:", *(f"{seconds:.1f} s" for seconds in self.processor_seconds))
        print("  start-up:", *(f"{run['startup_seconds']:.1f} s" for run in self.runs))
        print("  tokens/s:", *(f"{run['tokens_per_second']:,.0f}" for run in self.runs), flush=True)


def night(
    device: str, seconds: float, experiments: int, source: Path = PROJECT, edit: str = NEW_GRAPH, on_cpu: bool = True
) -> Night:
    """`on_cpu` says whether to compile there."""
    with workbench(device, source) as bench:
        space = bench.space
        edits = [*TIMED, *(SCALED if edit == NEW_GRAPH else [])]
        if device == "cpu":
            space.env["OMP_NUM_THREADS"] = "1"
        if device == "cpu" and on_cpu:
            edits += COMPILED_ON_CPU if "COMPILE_ON_CPU" in bench.shipped else RELEASE_COMPILED_ON_CPU
        space.write("train.py", edited(bench.shipped, edits))
        space.env["AUTORESEARCH_TRAIN_SECONDS"] = str(seconds)
        space.configure(rigor="fast", min_gain=100, strategy=None, artifacts=None)  # no keep, so no closing check
        space.configure(overlap=True)  # as with many cores, where a run that compiles still leaves one free
        space.commit()
        space.run(edit, experiments=experiments, timeout=7200)
        assert space.column("status") == ["keep", *["discard"] * experiments], space.reasons()
        return Night([event["run"]["metrics"] for event in space.events("run_ended")])


def show_the_loss_of_speed(ours: Night) -> None:
    *beside_a_build, alone = (run["tokens_per_second"] for run in ours.runs[1:])
    print(f"Beside a build, a run had {statistics.mean(beside_a_build) / alone:.1%} of its speed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=90, help="of a run; it has to outlast a build")
    parser.add_argument("--experiments", type=int, default=3)
    parser.add_argument("--release", type=Path, metavar="FOLDER", help="of a release, to measure that too")
    parser.add_argument("--release-seconds", type=float, default=15, help="0.1 does nothing ahead that takes longer")
    add_device_option(parser)
    options = parser.parse_args()
    device = chosen_device(options)
    ours = night(device, options.seconds, options.experiments)
    ours.show("Today")
    show_the_loss_of_speed(ours)
    if options.release:
        theirs = night(device, options.release_seconds, options.experiments, options.release.resolve())
        theirs.show("The release")
        idle = statistics.median(ours.idle_seconds) / statistics.median(theirs.idle_seconds)
        busy = statistics.median(ours.processor_seconds) / statistics.median(theirs.processor_seconds)
        print(f"The idle time is {idle:.2f} of the release's, and the processor time in it {busy:.2f}.")
