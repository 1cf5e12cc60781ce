"""Propose an edit, train, score, keep or revert: all night.

The names in `__all__` are the public ones. They are loaded when they are first used, so that `--help` stays quick.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from autoresearch.api import Assignment, AutoresearchError, Policy, Report, SetupError, Situation, load, run

__all__ = ["Assignment", "AutoresearchError", "Policy", "Report", "SetupError", "Situation", "load", "run"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'autoresearch' has no attribute {name!r}")
    from autoresearch import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
