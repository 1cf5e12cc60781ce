"""One condition under `require`, such as `<=5`, `PASS` or `<110%`."""

import math
import operator
import re

from autoresearch.scores.quantity import NUMBER, Quantity, read_whole

CONDITION = re.compile(rf"(<=|>=|<|>|==|!=)\s*(.+)|({NUMBER})")
COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "!=": operator.ne}


def bound_of(wanted: str) -> Quantity | None:
    condition = CONDITION.fullmatch(wanted)
    return read_whole(condition[2] or condition[3]) if condition else None


def is_relative(wanted: str) -> bool:
    """Whether its bound is in percent of the baseline's figure."""
    bound = bound_of(wanted)
    return bound is not None and bound.unit == "%"


def admits(wanted: str, value: float) -> bool:
    """Whether a value, in the bound's own unit, meets the condition."""
    condition = CONDITION.fullmatch(wanted)
    bound = bound_of(wanted)
    assert condition and bound
    return bool(COMPARISONS.get(condition[1], operator.eq)(value, bound.value))


def percent(value: float, baseline: float) -> float:
    """Return the value in percent of the baseline's. A larger one is over 100, also if that is negative or zero."""
    if value == baseline:
        return 100.0
    if not baseline:
        return math.copysign(math.inf, value)
    return round(100 + 100 * (value - baseline) / abs(baseline), 9)
