"""The shipped workspace with edits to its train.py, for the trainer's benchmarks. None of them needs the network."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kit import PROJECT, Space, edited, metrics, stand_in_gpu, throwaway

Edits = Sequence[tuple[str, str]]
Figures = dict[str, float]

COMPILED_ON_CPU = [("compiled=COMPILE_ON_CPU", "compiled=task.context > 64")]  # not in `check`
STAND_IN = "stand-in"
REAL_VALIDATION_BYTES = 2 * 40 * 524_288


def gpu_name() -> str:
    """Empty if there is none. It is asked in another process, so that this one holds no memory there."""
    code = "import torch; print(torch.cuda.get_device_name() if torch.cuda.is_available() else '')"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


def add_device_option(parser: argparse.ArgumentParser) -> None:
    meaning = "the stand-in needs the environment of `make test-cuda`; its speeds and scores are not a card's"
    parser.add_argument("--device", choices=["cuda", "cpu", STAND_IN], help=meaning)


def chosen_device(options: argparse.Namespace) -> str:
    return options.device or ("cuda" if gpu_name() else "cpu")


@dataclass
class Workbench:
    """A prepared workspace, whose compile cache starts cold."""

    space: Space
    shipped: str

    def train(self, edits: Edits, seconds: float, timeout: float = 1200) -> Figures:
        """Empty if it fails, so that one candidate does not cost the others their figures."""
        self.space.write("train.py", edited(self.shipped, edits))
        began = time.monotonic()
        try:
            done = self.space.prepare("run", "--seconds", seconds, status=None, timeout=timeout)
        except subprocess.TimeoutExpired:
            print(f"It was ended after {timeout:g} s.")
            return {}
        if done.returncode:
            print(done.text[-2000:])
            return {}
        figures: Figures = metrics(done)
        losses = [line.split()[-1] for line in done.stdout.splitlines() if line.startswith("progress:")]
        untimed = time.monotonic() - began - figures["training_seconds"]
        return figures | {"untimed_seconds": untimed, "loss": float(losses[-1])}


@contextmanager
def workbench(device: str, source: Path = PROJECT, card: stand_in_gpu.Card = stand_in_gpu.H100) -> Iterator[Workbench]:
    """Unless on CPU, the embedded corpus's validation text is repeated, so that scoring takes as long as at night."""
    with throwaway(str(source)) as space:
        for name in ("train.py", "prepare.py", "program.md", ".gitignore"):
            shutil.copy(source / name, space.root)
        space.configure(try_first=None)
        toolchain = ("PATH", "LD_", "CUDA_", "NVIDIA_", "TRITON_")
        space.env |= {name: value for name, value in os.environ.items() if name.startswith(toolchain)}
        space.env |= {"AUTORESEARCH_CORPUS": "embedded", "AUTORESEARCH_DEVICE": device}
        space.env["PYTHONPATH"] += os.pathsep + os.environ.get("PYTHONPATH", "")
        del space.env["OMP_NUM_THREADS"]
        if device == STAND_IN:
            stand_in_gpu.plug_in(space, stand_in_gpu.build(space.base / "driver"), card)
            space.env["AUTORESEARCH_KERNELS"] = "plain"  # none can be faster there
        space.prepare(timeout=3600)
        if device != "cpu":
            validation = next(space.base.glob("cache/corpora/*/val.bin"))
            tokens = validation.read_bytes()
            validation.write_bytes(tokens * (1 + REAL_VALIDATION_BYTES // len(tokens)))
        yield Workbench(space, space.read("train.py"))
