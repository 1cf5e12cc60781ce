"""Columns that hold numbers, and may even follow the verdicts, but whose values show that they are not the score."""

from itertools import pairwise

from autoresearch.report.foreign import words
from autoresearch.report.foreign.statuses import Scores, Statuses

NEARLY_ALL = 0.8
UNIX_TIME = 10**9


def is_a_counter(scores: Scores, is_first_column: bool) -> bool:
    """It goes up by one. Row numbers in the first column, and the readings of a clock, may also skip."""
    values = [score for score in scores if score is not None]
    if len(values) < 3 or not all(value.is_integer() or value > UNIX_TIME for value in values):
        return False
    steps = [after - before for before, after in pairwise(values)]
    if (is_first_column or values[0] > UNIX_TIME) and min(steps) >= 0 and max(steps) > 0:
        return True
    restarts = sum(step < 0 and value <= 1 for step, value in zip(steps, values[1:], strict=True))
    return steps.count(1) > 2 * restarts and steps.count(1) + restarts >= NEARLY_ALL * len(steps)


def is_a_running_best(name: str, scores: Scores) -> bool:
    """The name does not settle it: `best_val_loss` is often the best epoch of one run."""
    values = [score for score in scores if score is not None]
    stands_still = len(set(values)) < len(values)
    return bool(words.BEST.search(words.plain(name))) and stands_still and sorted(values) in (values, values[::-1])


def trails(old: Scores, new: Scores, statuses: Statuses) -> bool:
    """Wherever the two differ, `old` repeats an earlier `new`: the last, the last kept, or the best."""
    earlier: dict[str, float] = {}
    repeats = []
    for before, after, status in zip(old, new, statuses, strict=False):
        if after is None:
            continue
        if earlier and before is not None and before != after:
            repeats.append(before in earlier.values())
        earlier["last"] = after
        earlier["lowest"] = min(after, earlier.get("lowest", after))
        earlier["highest"] = max(after, earlier.get("highest", after))
        if status == "keep":
            earlier["kept"] = after
    # Two columns of flags repeat each other by chance.
    return len(set(new) - {None}) > 2 and len(repeats) > 1 and sum(repeats) >= NEARLY_ALL * len(repeats)


def total_of(part: int, columns: dict[int, Scores]) -> int | None:
    """The column that is the sum of the columns next to it, if `part` is among those."""
    places = sorted(columns)
    for total in places:
        for side in ([p for p in reversed(places) if p < total], [p for p in places if p > total]):
            for count in range(max(2, side.index(part) + 1), len(side) + 1) if part in side else []:
                if _add_up([columns[place] for place in side[:count]], columns[total]):
                    return total
    return None


def _add_up(parts: list[Scores], total: Scores) -> bool:
    rows = [row for row in zip(total, *parts, strict=False) if all(value and value > 0 for value in row)][:20]
    sums = [(row[0] or 0.0, [value or 0.0 for value in row[1:]]) for row in rows]
    agreeing = sum(abs(sum(values) / whole - 1) < 0.02 and max(values) < 0.95 * whole for whole, values in sums)
    return len(rows) > 2 and agreeing >= NEARLY_ALL * len(rows)
