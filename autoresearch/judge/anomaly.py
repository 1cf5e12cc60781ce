"""What moves scores far beyond their noise."""

from dataclasses import dataclass
from typing import Literal

from autoresearch.history.experiment import Reading


@dataclass(frozen=True)
class Anomaly:
    """An outlier is in one run, and a jump of the machine's level lasts.

    A blow-up is in every run of one code with one seed, so it is the code's doing and not the machine's.
    """

    kind: Literal["outlier", "jump", "blow-up"]
    before: Reading  # the last reading without a jump; for the other kinds, the same as `after`
    after: Reading
    size: float = 0.0  # added to the score

    def share_in(self, reading: Reading) -> float:
        """How likely it is to be in this reading."""
        if reading.node != self.after.node:
            return 0.0
        if self.kind == "outlier":
            return float(reading.position == self.after.position)
        if self.kind == "blow-up":
            return float((reading.experiment, reading.seed) == (self.after.experiment, self.after.seed))
        share = (reading.position - self.before.position) / (self.after.position - self.before.position)
        return min(1.0, max(0.0, share))
