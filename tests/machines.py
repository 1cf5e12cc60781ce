"""Stand-ins for the cards and kernels that users have."""

import json

import pytest

from autoresearch.process.sandbox import landlock_version

needs_landlock = pytest.mark.skipif(landlock_version() < 2, reason="needs Landlock, version 2 or newer")
RTX = "NVIDIA GeForce RTX 4090, 24564 MiB, GPU-1"
AMD = json.dumps({f"card{number}": {"Card Series": "Radeon RX 7900 XTX"} for number in range(2)})
# What Triton does with each file of its cache.
RENAME = """\
import os
folder = os.environ.get("TRITON_CACHE_DIR") or os.environ["TMPDIR"]
os.makedirs(f"{folder}/inner", exist_ok=True)
open(f"{folder}/inner/kernel", "w").close()
os.replace(f"{folder}/inner/kernel", f"{folder}/kernel")
"""


def cap_landlock(space, version):
    """The kernel then applies that version's rules, as an older one would."""
    site = space.base / "site"
    site.mkdir()
    code = f"import autoresearch.process.sandbox as sandbox\nsandbox.landlock_version = lambda: {version}\n"
    (site / "sitecustomize.py").write_text(code)
    space.env["PYTHONPATH"] = str(site)
