"""Numbers and text as people read them, worded the same wherever they appear."""

import math
import re
from collections.abc import Iterable, Mapping
from decimal import ROUND_HALF_UP, Decimal, localcontext

MOST_DECIMALS = 12
CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]"
)


def printable(text: str) -> str:
    """Return the text without escape codes and other control characters, but for tabs and newlines."""
    return CONTROL.sub("", text)


def one_line(text: str, longest: int = 200) -> str:
    line = " ".join(printable(" ".join(text.split())).split())
    return line if len(line) <= longest else line[: longest - 1] + "…"


def decimals_for(noise: float | None) -> int | None:
    """Return how many decimals reach the second digit of the noise, or None if no noise is known."""
    decimals = max(0, 1 - math.floor(math.log10(noise))) if noise else None
    return decimals if decimals is not None and decimals <= MOST_DECIMALS else None


def score(value: float, decimals: int | None = None) -> str:
    """Write a score with that many decimals. By default it has six, as upstream's do, or more if it needs them."""
    if decimals is not None:
        with localcontext(rounding=ROUND_HALF_UP):  # as a browser rounds the scores in the page's table
            return f"{Decimal(repr(value)):,.{decimals}f}"
    usual = f"{value:.6f}" if value == 0 or abs(value) >= 0.01 else f"{value:.6g}"
    return usual if float(usual) == value else repr(float(value))


def rounded_like(mean: float, scores: Iterable[float]) -> float:
    """Round a mean to no more digits than `score` shows of the scores that it comes from."""
    decimals = [-int(Decimal(score(value)).as_tuple().exponent) for value in scores]
    if 0 < abs(mean) < 0.01:
        decimals.append(5 - Decimal(mean).adjusted())
    return round(mean, max([6, *decimals]))


def amount(value: float) -> str:
    """Write a gain or a deviation with two digits at least, and with no exponent unless it is tiny."""
    if not 1e-6 <= abs(value) < 1e12:
        return f"{value:.2g}"
    exponent = int(f"{value:.1e}".partition("e")[2])  # after rounding, so that 0.0999 counts as 0.10
    return f"{value:.{max(1 - exponent, 2) if exponent < 2 else 0}f}"


def figure(value: float, unit: str = "") -> str:
    """Write a measurement to four digits or to its whole number."""
    return f"{f'{value:,.0f}' if 1000 <= abs(value) < 1e15 else f'{value:.4g}'} {unit}".strip()


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minute:02d}m"
    if minute:
        return f"{minute}m{second:02d}s"
    return f"{second}s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def point(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.10g}" for name, value in values.items())


def says_more(changes: str, description: str) -> bool:
    """Whether `changes` has a name or a number that the description lacks. 1 and 1.0 are the same."""
    return not _words(changes) <= _words(description)


def _words(text: str) -> set[str]:
    return {word.removesuffix(".0") for word in re.findall(r"[\w.]*\w", text)}


def gist(message: str, longest: int) -> str:
    """Return an error's last paragraph, which comes after any output that it quotes."""
    return one_line(message.rpartition("\n\n")[2], longest)


def change(gain: float) -> str:
    return f"{amount(abs(gain))} {'better' if gain > 0 else 'worse'}"
