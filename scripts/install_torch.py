"""Install the build of torch that this machine can run, unless it is there. Start it from the top of the checkout."""

import importlib.util
import runpy
import subprocess
import sys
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


def main() -> None:
    cards = gpus.working_cards()
    builds = gpus.torch_builds(cards) if cards else []
    installed = installed_build()
    if builds and installed not in builds:
        print(f"Installing torch's {builds[0]} build, of several GB, for {cards[0]}.", flush=True)
        if installed:  # as after installing on a login node, or in `docker build`
            pip("uninstall", "--yes", "--quiet", "torch")
        if not pip("install", *gpus.pip_arguments(builds[0])):
            sys.exit(
                f"That build could not be installed. Check the network, and that it exists for this Python: "
                f"if not, delete .venv and name an older one, as in `make run PYTHON=python3.12`, "
                f"or update the driver. The card is {cards[0]}."
            )
    elif not installed:
        install_for_cpu()


if __name__ == "__main__" and sys.platform == "linux":
    main()
