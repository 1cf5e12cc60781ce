"""End a child before it fills a disk, since the journal and git need room too."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

RESERVE_BYTES = 200 * 2**20
LEAST_BLAME_BYTES = 20 * 2**20  # on a disk that was as full before, a child may still write this much
FASTEST_BYTES_A_SECOND = 10 * 2**30
SHORTEST_WAIT = 0.01


class Disks:
    """Those that hold some folders, from when a child that may write there starts."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._floors = {folder: min(RESERVE_BYTES, free - LEAST_BLAME_BYTES) for folder, free in _free(folders).items()}

    @property
    def room(self) -> float:
        """The bytes that the child may still write, which are negative once it has written too many."""
        rooms = [free - self._floors[folder] for folder, free in _free(list(self._floors)).items()]
        return min(rooms, default=float("inf"))

    @property
    def seconds_until_full(self) -> float:
        return max(SHORTEST_WAIT, self.room / FASTEST_BYTES_A_SECOND)


def _free(folders: Sequence[Path]) -> dict[Path, int]:
    free = {}
    for folder in folders:
        with suppress(OSError):  # the cache has been cleared
            free[folder] = shutil.disk_usage(folder).free
    return free
