"""Collect the files that `artifacts` names from a run's copy. Only those of the best experiment are kept."""

import glob
import os
import shutil
from pathlib import Path

from autoresearch.history.fold import History
from autoresearch.process.limits import RESERVE_BYTES
from autoresearch.record.journal import Journal


def collect(root: Path, patterns: list[str], destination: Path) -> None:
    """Move the files that match the patterns to the destination, which appears whole or not at all.

    Links are skipped, since they could lead to something that a run may not read.
    """
    root = root.resolve()
    partial = destination.with_name(f"{destination.name}.partial")
    for pattern in patterns:
        for name in glob.glob(pattern, root_dir=root, recursive=True):  # noqa: PTH207 (Path.glob("a/**") lacks files)
            for path in [root / name, *(root / name).rglob("*")]:
                if path.is_file() and path.resolve() == path:
                    target = partial / path.relative_to(root)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    if _would_fill_the_disk(path, target.parent):  # `export` can make them again
                        shutil.rmtree(partial)
                        return
                    shutil.move(path, target)
    if partial.exists():
        shutil.rmtree(destination, ignore_errors=True)
        partial.rename(destination)


def collect_events(root: Path, destination: Path) -> None:
    """Move TensorBoard's event files from anywhere in a run's copy to the destination, beside those already there."""
    for folder, _, names in os.walk(root):
        for path in (Path(folder, name) for name in names if ".tfevents." in name):
            if path.is_file() and not path.is_symlink():
                target = destination / path.relative_to(root)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, target)


def _would_fill_the_disk(file: Path, folder: Path) -> bool:
    status = file.stat()
    return status.st_dev != folder.stat().st_dev and status.st_size > max(
        2**20, shutil.disk_usage(folder).free - RESERVE_BYTES
    )


def prune(journal: Journal, history: History) -> None:
    """Delete the artifacts of experiments that have lost or been beaten.

    Verdicts may arrive meanwhile, so those of an experiment without a verdict stay.
    """
    outdated = [history.baseline, *history.kept][:-1]
    for folder in journal.artifacts(0).parent.glob("*"):
        number = int(folder.stem) if folder.stem.isdecimal() else len(history.experiments)
        if number < len(history.experiments):
            experiment = history.experiments[number]
            if not experiment.verdict or (experiment.is_kept and experiment not in outdated):
                continue
        shutil.rmtree(folder, ignore_errors=True)
