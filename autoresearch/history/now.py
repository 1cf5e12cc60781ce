"""The time, as a value, so that whatever decides by it can be tested without waiting."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Now:
    """One moment by both clocks."""

    elapsed: float  # seconds for which the session has had a runner; nobody can set this clock
    unix: float  # for deadlines and providers' resets
