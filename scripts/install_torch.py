"""Install the build of torch that this machine can run, unless it is there. Start it from the top of the checkout."""

import importlib.util
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

from autoresearch.process import gpus


def pip(*arguments: str, quietly: bool = False) -> bool:
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments]
    return subprocess.run(command, capture_output=quietly).returncode == 0


def installed_build() -> str | None:
    torch = importlib.util.find_spec("torch")
    if not torch or not torch.origin:
        return None
    version = runpy.run_path(str(Path(torch.origin).with_name("version.py")))  # importing torch takes seconds
    return gpus.build_of(version.get("cuda"), version.get("hip"))


def install_for_cpu() -> None:
    """The default build brings gigabytes of CUDA libraries, so it is only the last resort."""
    torch = ["install", "--no-deps", "--constraint", "constraints.txt", "torch"]
    if not pip(*torch, "--retries", "0", "--timeout", "15", "--index-url", f"{gpus.BUILDS_URL}/cpu", quietly=True):
        pip(*torch, "--quiet")


def install_for_card(card: gpus.Card, builds: list[str], installed: str | None) -> None:
    """The torch that is there stays until another has arrived."""
    for build in builds:
        print(f"Installing torch's {build} build, of several GB, for {card}.", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            if not pip("download", "--no-deps", "--dest", folder, *gpus.pip_arguments(build)):
                continue
            if installed:  # as after installing on a login node, or in `docker build`
                pip("uninstall", "--yes", "--quiet", "torch")
            if not pip("install", *map(str, Path(folder).iterdir()), *gpus.pip_arguments(build)):
                sys.exit("torch could not be installed. Check the disk and the network, and run this again.")
            return
    sys.exit(
        "No build of torch for this card could be downloaded. Check the network, and that one exists for this Python: "
        "if not, delete .venv and name an older one, as in `make run PYTHON=python3.12`, or update the driver. "
        "To train the small CPU task instead, set AUTORESEARCH_DEVICE=cpu."
    )


def main() -> None:
    cards = [] if os.environ.get("AUTORESEARCH_DEVICE") == "cpu" else gpus.working_cards()
    builds = gpus.torch_builds(cards) if cards else []
    installed = installed_build()
    if builds and installed not in builds:
        install_for_card(cards[0], builds, installed)
    elif not installed:
        install_for_cpu()
    if builds and cards[0].vendor == "NVIDIA" and not importlib.util.find_spec("cudnn"):
        # For a kernel that set-up tries. It uses none of the package's large requirements, and set-up can do without.
        pip("install", "--no-deps", "--retries", "0", "--timeout", "15", "nvidia-cudnn-frontend", quietly=True)


if __name__ == "__main__" and sys.platform == "linux":
    main()
