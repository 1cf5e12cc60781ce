"""What the machine does to scores beyond their noise."""

from dataclasses import dataclass

from autoresearch.history.reading import Reading


@dataclass(frozen=True)
class Shock:
    """A lasting jump of the level between two readings. If they are the same one, that alone is an outlier."""

    before: Reading
    after: Reading
    size: float = 0.0  # added to the score

    @property
    def outlier(self) -> Reading | None:
        return self.after if self.before is self.after else None

    def share_in(self, reading: Reading) -> float:
        """How likely it is to be in this reading."""
        if reading.position < self.before.position or reading.node != self.after.node:
            return 0.0
        if self.before is self.after:
            return float(reading.position == self.after.position)
        return min(1.0, (reading.position - self.before.position) / (self.after.position - self.before.position))
