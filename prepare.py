"""The frozen half of the task: the data, the clock and the score. The agent may read this file, never edit it.

python prepare.py          prepare the data, and choose the kernels for this card, once
python prepare.py run      train with train.py, and print val_bpb
python prepare.py trial    the first tenth of a run: its speed, memory and loss
python prepare.py build    compile its kernels ahead of a run
python prepare.py check    try train.py for a few seconds on CPU
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from autoresearch.harness.channel import SOCKET_VARIABLE
from autoresearch.harness.profile import Profile

if TYPE_CHECKING:
    from autoresearch.harness.task import Task

CUDA = Profile(
    device="cuda",
    corpus="climbmix",
    seconds=300,
    context=2048,
    vocab_size=8192,
    val_tokens=40 * 524_288,
    eval_rows=16,
    depth=8,
    width=512,
    head_size=128,
    batch_tokens=524_288,
)
# For cards such as an RTX 3060 or a T4, which would take only a few steps of the task above.
SMALL_CUDA = replace(CUDA, context=512, val_tokens=3 * 524_288, depth=6, width=384, head_size=64, batch_tokens=16_384)
MPS = Profile(
    device="mps",
    corpus="embedded",
    seconds=120,
    context=512,
    vocab_size=4096,
    val_tokens=524_288,
    eval_rows=16,
    depth=4,
    width=256,
    head_size=64,
    batch_tokens=16_384,
)
CPU = Profile(
    device="cpu",
    corpus="embedded",
    seconds=20,
    context=128,
    vocab_size=1024,
    val_tokens=65_536,
    eval_rows=16,
    depth=2,
    width=128,
    head_size=32,
    batch_tokens=2048,
)
TRIAL = replace(CPU, tokens=2048, context=64, vocab_size=512, val_tokens=4096, depth=4, width=64, batch_tokens=512)


def connect() -> "Task":
    """Called by train.py. Started by hand, train.py hands over to the referee here, which starts it again."""
    if SOCKET_VARIABLE not in os.environ:
        os.execv(sys.executable, [sys.executable, __file__, "run", *sys.argv[1:]])
    from autoresearch.harness.task import Task

    return Task()


if __name__ == "__main__":
    from autoresearch.harness.commands import main

    profiles = {"cuda": CUDA, "cuda-small": SMALL_CUDA, "mps": MPS, "cpu": CPU}
    main(Path(__file__).resolve().with_name("train.py"), profiles, TRIAL)
