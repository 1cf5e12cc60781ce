"""The packages that the light install leaves out, and how to get them."""

import shlex
import sys
from importlib.util import find_spec

# Each part's packages, by the names under which they are imported.
PARTS = {
    "The nanoGPT task": {name: name for name in ("torch", "tiktoken", "pyarrow", "huggingface_hub")},
    "The example `tabular`": {"sklearn": "scikit-learn"},
    "`report --plot`": {"matplotlib": "matplotlib"},
}
NANOGPT, TABULAR, PLOT = PARTS


def lack_of(part: str) -> str | None:
    """Return a message that says how to install this part's packages, or None if its first package is installed."""
    packages = PARTS[part]
    if find_spec(next(iter(packages))):
        return None
    names = " ".join(package for module, package in packages.items() if not find_spec(module))
    python = shlex.quote(sys.executable)
    installer = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    return f"{part} needs packages that the light install leaves out. Add them with:\n\n  {installer} {names}"
