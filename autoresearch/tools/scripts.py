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
LEAST_BYTES = 4096  # each entry counts for at least this, so that their number is bounded too
MOST_NAMED = 30


@dataclass(frozen=True)
class Scripts:
    """The folder of helper scripts. All turns of a session share it, including those that run at the same time."""

    folder: Path

    @classmethod
    def of(cls, journal: Journal) -> "Scripts":
        return cls(journal.folder / "scripts")

    def listing(self) -> str:
        """Return a section for the prompt that lists the scripts, or "" if there are none."""
        names = [f"{entry.name}/" if entry.is_dir() else entry.name for entry in _entries(self.folder)]
        return f"\n# Your scripts\n\nThe folder ${VARIABLE} holds: {_named(names)}\n" if names else ""

    def trim(self) -> str:
        """Delete the largest entries until the rest fit.

        Return a message for the agent, or "" if nothing was deleted.
        """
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
        with suppress(OSError):  # a failure here must not cost the turn its edit
            remove(self.folder, deleted)
        return f"${VARIABLE} holds {MOST_MEGABYTES} MB, so its largest entries have been deleted: {_named(deleted)}"


def _entries(folder: Path | str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:  # no turn has made it yet, or another has just deleted it
        return []


def _size(top: os.DirEntry[str]) -> int:
    """Return the size of an entry, including everything inside it.

    The runner is not confined, so it follows no links.
    """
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
