"""The rows that a report is made from, whether they come from a journal or from a file."""

from dataclasses import dataclass, field

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Direction, Status

BETTER: dict[Direction, str] = {"minimize": "lower", "maximize": "higher"}


@dataclass
class Row:
    """One experiment, as a log lists it."""

    commit: str
    score: float | None
    status: Status | None
    description: str
    is_baseline: bool = False
    source: tuple[History, Experiment] | None = None  # where a journal knows more
    is_misdirected: bool = False  # it was judged under the opposite `direction`


@dataclass
class Log:
    """The rows of a report, with what they measure and any doubts about them."""

    metric: str | None
    direction: Direction | None
    rows: list[Row] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    displaced: set[tuple[str, int]] = field(default_factory=set)  # keeps that the best lacks, by tag and number

    @property
    def histories(self) -> list[History]:
        return list(dict.fromkeys(row.source[0] for row in self.rows if row.source))
