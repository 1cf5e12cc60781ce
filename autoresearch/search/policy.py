"""A policy chooses where the next turn starts from. The agent chooses the idea."""

from dataclasses import dataclass
from typing import Protocol

from autoresearch.history.fold import Experiment, History


@dataclass(frozen=True)
class Assignment:
    parent: Experiment  # what the result should improve on
    repairs: Experiment | None = None  # a failed child of that parent, to start from instead
    idea: str | None = None  # the user's, to be carried out

    @property
    def start(self) -> Experiment:
        return self.repairs or self.parent


class Policy(Protocol):
    def assign(self, history: History, can_repair: bool) -> Assignment: ...
