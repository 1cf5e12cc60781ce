"""The files that `init` copies: the nanoGPT workspace, the examples and the skill."""

from collections.abc import Mapping
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.program import values
from autoresearch.record.workspace import PROGRAM

PACKAGE = Path(__file__).resolve().parents[1]
SHIPPED = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parent  # a wheel, or the checkout
NANOGPT = "nanogpt"
SKILL = "skills/autoresearch/SKILL.md"
SKILL_HOMES = (".claude", ".agents")


def starter(name: str) -> dict[str, bytes]:
    folders = {NANOGPT: SHIPPED} | {p.parent.name: p.parent for p in sorted(SHIPPED.glob(f"examples/*/{PROGRAM}"))}
    if name not in folders:
        raise SetupError(f"--example: {name!r} is not known. {values.nearest(name, folders)}")
    paths = [SHIPPED / n for n in (PROGRAM, "train.py", "prepare.py")] if name == NANOGPT else folders[name].iterdir()
    files = {path.name: path.read_bytes() for path in paths if path.is_file() and path.name != "results.tsv"}
    if name == NANOGPT:  # the header alone: a checkout's own log may have rows
        files["results.tsv"] = (SHIPPED / "results.tsv").read_bytes().splitlines(keepends=True)[0]
    return files


def skill() -> dict[str, bytes]:
    return {f"{home}/{SKILL}": (SHIPPED / SKILL).read_bytes() for home in SKILL_HOMES}


def write_new(folder: Path, files: Mapping[str, bytes]) -> None:
    """All of them, or none if that would overwrite anything."""
    for name, data in files.items():
        path = folder / name
        if path.is_symlink() or (path.exists() and (path.is_dir() or path.read_bytes() != data)):
            raise SetupError(f"{path} exists, and `init` overwrites nothing. Move it away, or use another folder.")
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
