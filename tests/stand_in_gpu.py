"""Puts the GPU of cuda/null_gpu/ into a workspace. It needs Linux, gcc and a CUDA 13 build of torch."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from spaces import PROJECT, install

TOOLCHAIN = ("gcc", "as", "ld", "file")  # Triton compiles its launchers


class Card(NamedTuple):
    name: str
    major: int
    minor: int
    processors: int
    mebibytes: int
    shared_bytes: int


H100 = Card("NVIDIA H100 80GB HBM3", 9, 0, 132, 81079, 232448)
RTX_4090 = Card("NVIDIA GeForce RTX 4090", 8, 9, 128, 24080, 101376)
RTX_3060 = Card("NVIDIA GeForce RTX 3060", 8, 6, 28, 11900, 101376)
T4 = Card("Tesla T4", 7, 5, 40, 14900, 65536)


def build(folder):
    subprocess.run(["sh", PROJECT / "tests/cuda/null_gpu/build.sh", sys.executable, folder], check=True)
    return Path(folder)


def plug_in(space, driver, card=H100):
    """`driver` is what `build` gave. The machine is as after a reboot: nothing has used the card yet."""
    space.env |= {
        "LD_PRELOAD": str(driver / "libcuda.so.1"),
        "LD_LIBRARY_PATH": str(driver),
        "CUDNN_FRONTEND_CUDART_LIB_NAME": "libcuda.so.1",
        "NULL_GPU": ",".join(map(str, card)),
        "NULL_GPU_DEVICE": str(space.base / "nvidia-uvm"),
    }
    space.env.pop("AUTORESEARCH_DEVICE", None)
    install(space, "nvidia-smi", f"echo '{card.name}, {card.mebibytes} MiB, GPU-1, 580.95, {card.major}.{card.minor}'")
    for name in TOOLCHAIN:
        link = space.base / "tools" / name
        if (found := shutil.which(name)) and not os.path.lexists(link):
            link.symlink_to(found)
    return space
