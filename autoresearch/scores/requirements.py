"""The key `require`: conditions on what a run prints."""

import math
import operator
import re
from collections.abc import Mapping

from autoresearch.history.wording import one_line
from autoresearch.process.secrets import redact
from autoresearch.scores.output import Output
from autoresearch.scores.quantity import NUMBER, Quantity, read_whole

CONDITION = re.compile(rf"(<=|>=|<|>|==|!=)\s*(.+)|({NUMBER})")
COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "!=": operator.ne}


def is_relative(wanted: str) -> bool:
    return bool(CONDITION.fullmatch(wanted)) and wanted.endswith("%")


def unprinted(output: Output) -> list[str]:
    return [name for name in output.task.require if name not in output.values]


def unmet(output: Output, baseline: Mapping[str, float], only_printed: bool = False) -> str | None:
    """A bound in percent holds only where `baseline` has that name."""
    for name, wanted in output.task.require.items():
        if only_printed and name not in output.values:
            continue
        if not _is_met(output, name, wanted, baseline):
            bound = f"{wanted} of the baseline's" if is_relative(wanted) else wanted
            if is_relative(wanted) and name in baseline:
                bound += f" {baseline[name]:.6g}"
            if name in output.quantities and not _bound(wanted):
                bound += '. That is no bound: write one comparison, such as "<=5" or "<110%"'
            value = one_line(redact(output.values.get(name, "not printed")), 40)
            return f"require: {name} is {value}, and must be {bound}"
    return None


def _is_met(output: Output, name: str, wanted: str, baseline: Mapping[str, float]) -> bool:
    condition = CONDITION.fullmatch(wanted)
    bound = _bound(wanted)
    if not condition or not bound:
        printed = output.values.get(name, "").casefold()
        if printed and condition and condition[1] in ("==", "!="):
            return (printed == condition[2].casefold()) == (condition[1] == "==")
        return printed == wanted.casefold()
    quantity = output.quantities.get(name)
    if not quantity:
        return False
    compare = COMPARISONS.get(condition[1], operator.eq)
    if is_relative(wanted):
        return name not in baseline or compare(_percent(quantity.value, baseline[name]), bound.value)
    if bound.unit:
        quantity = quantity.to(bound.unit)
    return bound.unit in ("", quantity.unit) and compare(quantity.value, bound.value)


def _bound(wanted: str) -> Quantity | None:
    condition = CONDITION.fullmatch(wanted)
    return read_whole(condition[2] or condition[3]) if condition else None


def _percent(value: float, baseline: float) -> float:
    """More is over 100 also where the baseline is negative or zero."""
    if value == baseline:
        return 100.0
    if not baseline:
        return math.copysign(math.inf, value)
    return round(100 + 100 * (value - baseline) / abs(baseline), 9)
