"""This module chooses the range of scores that a chart shows, so that one wild score cannot flatten the rest."""

import math
import statistics
from dataclasses import dataclass

from autoresearch.history.values import Direction, Status
from autoresearch.report.log import Entry


@dataclass(frozen=True)
class Axis:
    """An axis runs from its lowest value to its highest."""

    low: float
    high: float

    @classmethod
    def of(cls, entries: list[Entry], direction: Direction | None) -> "Axis | None":
        """Span the keeps and most of the discards. What lies beyond is drawn at the edge."""
        scores = [entry.score for entry in entries if entry.score is not None]
        if not scores:
            return None
        keeps = sorted({e.score for e in entries if e.status == "keep" and e.score is not None}) or [scores[0]]
        middle = statistics.median(scores)
        spread = statistics.median(abs(score - middle) for score in scores)
        if len(keeps) > 3:
            worst, *others = sorted(keeps, reverse=direction != "maximize")
            if abs(worst - others[0]) > 10 * max(abs(others[0] - others[-1]), spread):
                keeps = sorted(others)
        reach = max(6 * spread, (keeps[-1] - keeps[0]) / 4)
        noise = max(entry.noise or 0.0 for entry in entries)
        edges = [keeps[0] - noise, keeps[-1] + noise]
        shown = edges + [s for s in scores if min(edges[0], middle - reach) <= s <= max(edges[1], middle + reach)]
        margin = 0.06 * (max(shown) - min(shown)) or 0.01 * abs(middle) or 1
        margin = max(margin, 1e-13 * abs(middle), 1e-150)
        return cls(min(shown) - margin, max(shown) + margin)

    @classmethod
    def around(cls, values: list[float]) -> "Axis":
        margin = 0.12 * (max(values) - min(values)) or 0.01 * abs(values[0]) or 1
        margin = max(margin, 1e-13 * abs(values[0]), 1e-150)
        return cls(min(values) - margin, max(values) + margin)

    def clamp(self, score: float) -> float:
        return min(self.high, max(self.low, score))

    def mark(self, score: float, status: Status | None) -> str:
        if score > self.high:
            return "above"
        if score < self.low:
            return "below"
        if status == "keep":
            return "keep"
        return "other"

    def share(self, score: float) -> float:
        """Return the score's height, from 0 at the bottom to 1 at the top."""
        return (self.clamp(score) - self.low) / (self.high - self.low)

    def spell(self, score: float) -> str:
        digits = 2 - math.floor(math.log10(self.high - self.low))
        if -8 < digits < 16:
            return f"{score:.{max(0, digits)}f}"
        return f"{score:.4g}"
