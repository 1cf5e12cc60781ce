"""The files that `artifacts` names, taken from a run's copy. Only the best's are kept."""

import glob
import shutil
from pathlib import Path

from autoresearch.history.fold import History
from autoresearch.record.journal import Journal


def collect(root: Path, patterns: list[str], destination: Path) -> None:
    """The destination appears whole or not at all. Links are passed over: they could lead to what a run cannot read."""
    root = root.resolve()
    partial = destination.with_name(f"{destination.name}.partial")
    for pattern in patterns:
        for name in glob.glob(pattern, root_dir=root, recursive=True):  # noqa: PTH207 (Path.glob("a/**") lacks files)
            for path in [root / name, *(root / name).rglob("*")]:
                if path.is_file() and path.resolve() == path:
                    target = partial / path.relative_to(root)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(path, target)
    if partial.exists():
        shutil.rmtree(destination, ignore_errors=True)
        partial.rename(destination)


def prune(journal: Journal, history: History) -> None:
    wanted = {journal.artifacts(number).name for number in [history.best.number, *history.unjudged]}
    for folder in journal.artifacts(0).parent.glob("*"):
        if folder.stem not in wanted:
            shutil.rmtree(folder, ignore_errors=True)
