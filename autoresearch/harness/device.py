"""Choose the profile for this machine, and show before any download that the machine can train it."""

import functools
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import warnings
from collections.abc import Container
from pathlib import Path

from autoresearch.harness.profile import HarnessError, Profile
from autoresearch.process import gpus
from autoresearch.process.sandbox import CONFINE_VARIABLE, FIRST_VERSION, landlock_version

SMALL_CUDA = "cuda-small"
LARGE_CARD_PROCESSORS = 100  # an A100 has 108 and an RTX 4090 128; an RTX 3090 has 82, an RTX 3060 28
GIVE_WORK = """\
import torch
try:
    (torch.ones(1, device="cuda") + 1).item()
except RuntimeError as error:
    print(error)
    raise
"""
OR_THE_CPU = "To train the small CPU task instead, set AUTORESEARCH_DEVICE=cpu"


def detect_profile(names: Container[str]) -> str:
    """Return the name of the profile that suits this machine.

    If `names` lacks the profile for small cards, every CUDA card gets the same task.
    """
    import torch

    problem = _cuda_problem()
    if problem is None:
        return SMALL_CUDA if SMALL_CUDA in names and _is_small_card() else "cuda"
    if torch.backends.mps.is_available():
        return "mps"
    if os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and _has_a_card():
        raise _unusable(problem)
    return "cpu"


def compiling_card(profile: Profile) -> str | None:
    """Return the name of the profile's card, or None unless our kernels can be compiled for it."""
    return _nvidia_card_with_bf16() if profile.device == "cuda" else None


@functools.cache
def _nvidia_card_with_bf16() -> str | None:
    import torch

    if not torch.version.cuda or _cuda_problem() or not _has_bf16():
        return None
    return torch.cuda.get_device_name()


def check_machine(profile: Profile, script: Path) -> None:
    import torch

    if profile.device == "mps" and not torch.backends.mps.is_available():
        raise HarnessError(f"torch finds no Apple GPU here. {OR_THE_CPU}.")
    if profile.device != "cuda":
        return
    if problem := _cuda_problem() or _kernel_problem():
        raise _unusable(problem)
    if _has_bf16() and not is_compiling_off(script):
        check_compiler()


def is_compiling_off(script: Path) -> bool:
    return script.is_file() and bool(re.search(rb"(?m)^COMPILE\s*=\s*False", script.read_bytes()))


def check_compiler() -> None:
    """Raise HarnessError unless Triton can work here. At its first use it builds a C file against Python's headers."""
    instead = "or set COMPILE = False in train.py, which is about three times slower"
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if not compiler or not shutil.which(compiler):
        raise HarnessError(
            f"torch.compile needs a C compiler, and {compiler or 'gcc'} is not installed. "
            f"Run `apt install build-essential` or `dnf install gcc`, {instead}."
        )
    headers = Path(sysconfig.get_path("include", "posix_prefix"))
    if not (headers / "Python.h").is_file():
        package = f"python{sysconfig.get_python_version()}-dev"
        raise HarnessError(
            f"torch.compile needs Python's headers, and {headers} has no Python.h. "
            f"Run `apt install {package}` or `dnf install {package}el`, {instead}."
        )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "proof.c").write_text("#include <Python.h>\n")
        command = [compiler, "proof.c", "-shared", "-fPIC", f"-I{headers}", "-o", "proof.so"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise HarnessError(
            f"{done.stderr.strip()[-600:]}\ntorch.compile needs a C compiler, and {compiler} fails on Python.h. "
            f"Run `apt install build-essential`, {instead}."
        )
    if os.environ.get(CONFINE_VARIABLE) == "true" and landlock_version() == 1:
        raise HarnessError(f"torch.compile cannot work under `confine: true`: {FIRST_VERSION}. Set `confine: auto`.")


def _cuda_problem() -> str | None:
    import torch

    # Torch gives the cause only as a warning.
    with warnings.catch_warnings(record=True, action="always") as heard:
        if torch.cuda.is_available():
            return None
    if not torch.version.cuda and not torch.version.hip:
        return "it is the build for CPUs"
    return _first_line(heard[0].message) if heard else "it finds no device"


def _kernel_problem() -> str | None:
    """Give the card a tiny computation, and return the error if it fails.

    A card that is too old or too new for this build of torch fails only when it is given work.
    """
    # In a process of its own, so that we hold nothing on the card while the kernels are timed.
    done = subprocess.run([sys.executable, "-P", "-c", GIVE_WORK], capture_output=True, text=True, errors="replace")
    return _first_line(done.stdout or f"it crashes, with exit status {done.returncode}") if done.returncode else None


def _has_bf16() -> bool:
    import torch

    return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def _is_small_card() -> bool:
    import torch

    return not _has_bf16() or torch.cuda.get_device_properties(0).multi_processor_count < LARGE_CARD_PROCESSORS


def _has_a_card() -> bool:
    try:
        return bool(gpus.list_cards())
    except gpus.DriverError:
        return True


def _unusable(problem: str) -> HarnessError:
    import torch

    what = f"torch {torch.__version__} cannot use the GPU: {problem}"
    try:
        cards = gpus.list_cards()
    except gpus.DriverError as error:
        return HarnessError(f"{what}, and {error}. Reboot, or install the driver again. {OR_THE_CPU}.")
    if not cards:
        return HarnessError(f"{what}, and no card is listed. In Docker, pass `--gpus all`. {OR_THE_CPU}.")
    builds = gpus.torch_builds(cards)
    if not builds:
        fix = "No build of torch 2.11 or newer drives it. Update the driver to 580, if the card allows."
    elif gpus.build_of(torch.version.cuda, torch.version.hip) in builds:
        fix = "This build suits it, so check CUDA_VISIBLE_DEVICES, and that no other process holds the card."
    else:
        fix = f"`make run` installs the build that suits it, and so does:\n  {_install_command(builds[0])}"
    return HarnessError(f"{what}. The card is {cards[0]}.\n{fix}\n{OR_THE_CPU}.")


def _install_command(build: str) -> str:
    if importlib.util.find_spec("pip") or not shutil.which("uv"):
        installer = [sys.executable, "-m", "pip", "install", "--force-reinstall"]
    else:  # uv's environments have no pip
        installer = ["uv", "pip", "install", "--python", sys.executable, "--reinstall-package", "torch"]
    return shlex.join([*installer, *gpus.pip_arguments(build)])


def _first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".")
