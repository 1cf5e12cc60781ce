"""The folder in which agents keep their helper scripts from turn to turn.

It lies in the session's own folder, which no gate, trial or run can read. It goes with the tool `notebook`, since
both are memory: a turn that is meant to start afresh gets neither.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autoresearch.history.wording import one_line
from autoresearch.record.inventory import remove
from autoresearch.record.journal import Journal

VARIABLE = "AUTORESEARCH_SCRIPTS"
MOST_MEGABYTES = 20
LEAST_BYTES = 4096  # that an entry counts for, so that their number is bounded too
MOST_NAMED = 30


@dataclass(frozen=True)
class Scripts:
    """All turns of a session share it, also those that run at the same time."""

    folder: Path

    @classmethod
    def of(cls, journal: Journal) -> "Scripts":
        return cls(journal.folder / "scripts")

    def listing(self) -> str:
        """A section for the prompt, or nothing while the folder is empty."""
        names = [f"{entry.name}/" if entry.is_dir() else entry.name for entry in _entries(self.folder)]
        return f"\n# Your scripts\n\nThe folder ${VARIABLE} holds: {_named(names)}\n" if names else ""

    def trim(self) -> str:
        """Delete the largest entries until the rest fit. Returns what the agent should be told, if anything."""
        sizes = {entry.name: _size(entry) for entry in _entries(self.folder)}
        excess = sum(sizes.values()) - MOST_MEGABYTES * 2**20
        deleted = []
        for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
            if excess <= 0:
                break
            excess -= sizes[name]
            deleted.append(name)
        if not deleted:
            return ""
        with suppress(OSError):  # that must not cost the turn its edit
            remove(self.folder, deleted)
        return f"${VARIABLE} holds {MOST_MEGABYTES} MB, so its largest entries have been deleted: {_named(deleted)}"


def _entries(folder: Path | str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:  # no turn has made it yet, or another has just deleted it
        return []


def _size(top: os.DirEntry[str]) -> int:
    """With all that it holds. The runner is not confined, so it follows no link."""
    size = 0
    entries = [top]
    for entry in entries:
        with suppress(OSError):
            size += max(LEAST_BYTES, entry.stat(follow_symlinks=False).st_size)
            if entry.is_dir(follow_symlinks=False):
                entries += _entries(entry.path)
    return size


def _named(names: list[str]) -> str:
    rest = f", and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(one_line(name, 80) for name in names[:MOST_NAMED]) + rest
