"""The files that `init` copies: the nanoGPT workspace, the examples and the skill."""

import re
import textwrap
from collections.abc import Mapping
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.process import optional_packages
from autoresearch.process.places import save
from autoresearch.program.front_matter import split, with_keys
from autoresearch.program.program import read
from autoresearch.record import untracked
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.search.setting import nearest
from autoresearch.text import decode, decode_exactly, encode_like, with_unix_line_ends

PACKAGE = Path(__file__).resolve().parents[2]
SHIPPED = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parent  # a wheel, or the checkout
NANOGPT = "nanogpt"
IDEAS = "ideas"
SKILL = "skills/autoresearch/SKILL.md"
SKILL_HOMES = (".claude", ".agents")
STRATEGY = re.compile(r"^strategy *:.*\n(?:(?:[ \t#].*|- .*|)\n)*", re.M)  # with the lines of its value
NEEDS = {NANOGPT: optional_packages.NANOGPT, "tabular": optional_packages.TABULAR}


def starter(name: str) -> dict[str, bytes]:
    if name == NANOGPT:
        files = {file: (SHIPPED / file).read_bytes() for file in (PROGRAM, "train.py", "prepare.py")}
        header = (SHIPPED / "results.tsv").read_bytes().splitlines(keepends=True)[0]  # a checkout's log may have rows
        ideas = {f"{IDEAS}/{path.name}": path.read_bytes() for path in sorted((SHIPPED / IDEAS).iterdir())}
        return files | ideas | {"results.tsv": header}
    examples = {path.parent.name: path.parent for path in sorted(SHIPPED.glob(f"examples/*/{PROGRAM}"))}
    if name not in examples:
        raise SetupError(f"--example: {name!r} is not known. {nearest(name, [NANOGPT, *examples])}")
    paths = [path for path in examples[name].iterdir() if path.is_file() and path.name != "results.tsv"]
    return {path.name: path.read_bytes() for path in paths}


def skill() -> dict[str, bytes]:
    return {f"{home}/{SKILL}": (SHIPPED / SKILL).read_bytes() for home in SKILL_HOMES}


def write_new(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write all of the files, or none if that would overwrite anything."""
    for name, data in files.items():
        path = folder / name
        if path.is_symlink() or (path.exists() and (path.is_dir() or path.read_bytes() != data)):
            raise SetupError(f"{path} exists, and `init` overwrites nothing. Move it away, or use another folder.")
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def strategy_template(name: str) -> str:
    templates = {path.stem: path for path in sorted(Path(__file__).parent.glob("templates/strategies/*.md"))}
    if name not in templates:
        raise SetupError(f"--strategy: {name!r} is not known. {nearest(name, templates)}")
    return templates[name].read_text("utf-8")


def add_strategy(path: Path, template: str) -> None:
    """Add a template's key under the others, and its prose at the end. An earlier `strategy` becomes a comment."""
    old_keys = read(path).keys
    by_hand = f"{PROGRAM} has no front matter in which to set `strategy`. Add this by hand:\n\n{template}"
    if old_keys is None:
        raise SetupError(by_hand)
    data = path.read_bytes()
    original = decode_exactly(data)
    text = with_unix_line_ends(original)
    if "strategy" in old_keys:
        text = STRATEGY.sub(lambda match: textwrap.indent(match[0], "# "), text, count=1)
        if "strategy" in (split(decode(encode_like(text, data))).keys or {}):  # such as a quoted key
            raise SetupError(by_hand)
    _, keys, prose = template.split("---\n", 2)
    text = with_keys(text, keys)
    if prose not in text:
        text = f"{text.rstrip()}\n\n{prose}"
    if "\r\n" in original:
        text = text.replace("\n", "\r\n")
    save(path, encode_like(text, data))


def copy_starter(name: str, here: Path) -> Workspace:
    """Copy a starter into this folder if it is empty, and otherwise into a new one under it."""
    files = starter(name)
    if name in NEEDS and (advice := optional_packages.lack_of(NEEDS[name])):
        raise SetupError(advice)
    workspace = Workspace(here if untracked.is_empty(here) and here != Path.home() else here / name)
    if workspace.root != here and workspace.root.exists() and not untracked.is_empty(workspace.root):
        raise SetupError(f"{workspace.root} exists, and `init` overwrites nothing. Use an empty folder.")
    workspace.root.mkdir(exist_ok=True)
    if not (workspace.root / ".gitignore").exists():
        files[".gitignore"] = b"__pycache__/\n.venv/\n"
    untracked.ensure_repository(workspace)
    write_new(workspace.root, files)
    untracked.track(workspace, list(files))
    return workspace


def refuse_a_second_program(root: Path) -> None:
    if (root / PROGRAM).exists() and read(root / PROGRAM).keys is not None:
        raise SetupError(
            f"This folder has a {PROGRAM} already, and `init` overwrites nothing. Edit that, and test it with "
            "`autoresearch doctor`. For a second task, use another folder."
        )
