"""The rare events that move scores far beyond their noise: outliers, jumps and blow-ups."""

from dataclasses import dataclass
from typing import Literal

from autoresearch.history.experiment import Reading


@dataclass(frozen=True)
class Anomaly:
    """One outlier, jump or blow-up, with its size.

    An outlier affects one run. A jump is a lasting change in the machine's level. A blow-up affects every run of one
    code with one seed, so the code causes it and not the machine.
    """

    kind: Literal["outlier", "jump", "blow-up"]
    before: Reading  # the last reading without a jump; for the other kinds, the same as `after`
    after: Reading
    size: float = 0.0  # added to the score

    def share_in(self, reading: Reading) -> float:
        """Return the probability that this anomaly affects the reading."""
        if reading.node != self.after.node:
            return 0.0
        if self.kind == "outlier":
            return float(reading.position == self.after.position)
        if self.kind == "blow-up":
            return float((reading.experiment, reading.seed) == (self.after.experiment, self.after.seed))
        share = (reading.position - self.before.position) / (self.after.position - self.before.position)
        return min(1.0, max(0.0, share))
