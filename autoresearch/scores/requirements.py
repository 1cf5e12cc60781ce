"""The conditions of `require` that one run can settle. Those in percent need the baseline, so the judge has them."""

from autoresearch.history.wording import one_line
from autoresearch.process.secrets import redact
from autoresearch.scores.conditions import CONDITION, admits, bound_of, is_relative
from autoresearch.scores.output import Output
from autoresearch.scores.quantity import Quantity, unit_in_the_name


def unprinted(output: Output) -> list[str]:
    return [name for name in output.task.require if name not in output.values]


def unmet(output: Output, only_printed: bool = False) -> str | None:
    for name, wanted in output.task.require.items():
        if only_printed and name not in output.values:
            continue
        if not _is_met(output, name, wanted):
            bound = f"{wanted} of the baseline's" if is_relative(wanted) else wanted
            if name in output.quantities and not bound_of(wanted):
                bound += '. That is no bound: write one comparison, such as "<=5" or "<110%"'
            elif name in output.quantities and not is_relative(wanted) and not _in_the_unit_of(output, name, wanted):
                bound += ". Those units cannot be compared: write the bound in the unit that is printed"
            value = one_line(redact(output.values.get(name, "not printed")), 40)
            return f"require: {name} is {value}, and must be {bound}"
    return None


def _is_met(output: Output, name: str, wanted: str) -> bool:
    condition = CONDITION.fullmatch(wanted)
    bound = bound_of(wanted)
    if not bound:
        printed = output.values.get(name, "").casefold()
        if printed and condition and condition[1] in ("==", "!="):
            return (printed == condition[2].casefold()) == (condition[1] == "==")
        return printed == wanted.casefold()
    if name not in output.quantities or is_relative(wanted):
        return name in output.quantities
    quantity = _in_the_unit_of(output, name, wanted)
    return quantity is not None and admits(wanted, quantity.value)


def _in_the_unit_of(output: Output, name: str, wanted: str) -> Quantity | None:
    """Return the printed figure in the unit of its bound, or None if it cannot be converted to that."""
    bound = bound_of(wanted)
    quantity = output.quantities[name]
    if not bound or not bound.unit:
        return quantity
    converted = Quantity(quantity.value, quantity.unit or unit_in_the_name(name)).to(bound.unit)
    return converted if converted.unit == bound.unit else None
