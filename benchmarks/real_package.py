"""The source of `packaging` from PyPI, with its src/ layout and an editable .venv. It needs the network.

A scripted agent makes `canonicalize_name` faster and wrong, which the package's own tests must refuse, and then faster
and right, which must be kept.
"""

import shutil
import subprocess
import sys
import tarfile

from kit import throwaway

PACKAGE = "packaging==24.2"
FILE, LINE = "src/packaging/utils.py", 'value = _canonicalize_regex.sub("-", name).lower()'
WRONG = "value = name.lower()"
RIGHT = """value = name.lower().replace("_", "-").replace(".", "-")
    while "--" in value:
        value = value.replace("--", "-")"""
BENCH = """\
import timeit
from packaging.utils import canonicalize_name
names = ["Django", "zope.interface", "typing_extensions", "scikit-learn", "Flask_SQL.Alchemy"] * 200
print("ms:", 1000 * min(timeit.repeat(lambda: list(map(canonicalize_name, names)), number=20, repeat=15)))
"""


def step(new: str, description: str) -> str:
    return (
        f"file = Path({FILE!r}); file.write_text(file.read_text().replace({LINE!r}, {new!r})); print({description!r})"
    )


with throwaway() as space:
    download = ["download", "-q", "--no-deps", "--no-binary", "packaging", PACKAGE]
    subprocess.run([sys.executable, "-m", "pip", *download], cwd=space.base, check=True)
    with tarfile.open(next(space.base.glob("packaging-*.tar.gz"))) as archive:
        archive.extractall(space.base / "source", filter="data")
    shutil.copytree(next((space.base / "source").iterdir()), space.root, dirs_exist_ok=True)
    space.write(".gitignore", ".venv/\n__pycache__/\n")
    space.commit()
    subprocess.run([sys.executable, "-m", "venv", ".venv"], cwd=space.root, check=True)
    subprocess.run(
        [space.root / ".venv/bin/python", "-m", "pip", "install", "-q", "-e", space.root, "pytest"], check=True
    )
    space.write("bench.py", BENCH)

    original = space.read(FILE)
    space.edit(FILE, LINE, WRONG)
    wrong_ms = float(space.call(".venv/bin/python", "bench.py").stdout.split()[1])
    space.write(FILE, original)

    task = ["--edit", FILE, "--run", "python bench.py", "--metric", "ms", "--direction", "minimize"]
    print(space.cli("init", *task, "--check", "python -m pytest -q tests/test_utils.py").stdout)
    print(space.run(step(WRONG, "only lower the case"), step(RIGHT, "replace, with no regular expression")).stdout)
    print(f"By hand, the wrong edit takes {wrong_ms:.2f} ms.")
    report = space.report()
    assert space.column("status") == ["keep", "discard", "keep"]
    assert "refused by the check gate" in space.reasons()[1] and wrong_ms < report["baseline"]
    assert RIGHT in space.read(FILE) and report["checked"]["low"] > 0
