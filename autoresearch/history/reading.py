"""A run's score with its place in the night, which is all that the statistics need of it."""

from typing import NamedTuple


class Reading(NamedTuple):
    """One score of the search."""

    position: int  # among the session's runs, from 1; the machine drifts by this clock
    experiment: int
    seed: int
    node: str
    fingerprint: str
    score: float

    @property
    def place(self) -> tuple[str, str]:
        """Scores are compared only within one."""
        return self.node, self.fingerprint
