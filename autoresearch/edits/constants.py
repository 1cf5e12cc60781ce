"""The numeric constants of a file, and the range over which each can be tuned."""

import math
import re
from dataclasses import dataclass

from autoresearch.edits.regions import region_at
from autoresearch.errors import SetupError

NUMBER = r"[-+]?(?:\d[\d_]*(?:\.(?!\.)\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
ASSIGNMENT = re.compile(
    rf"""^\ufeff?(?P<lead>[\w \t]*?)["']?(?P<name>[A-Za-z_]\w*)["']?"""
    rf"""[ \t]*(?::[ \t]*\w+[ \t]*=|[=:])[ \t]*(?P<value>{NUMBER})"""
    r"[ \t]*[,;]?[ \t]*(?P<comment>(?:#|//).*)?\r?$",
    re.M,
)
MARK = re.compile(r"(?:#|//)[ \t]*tune:[ \t]*(\S[^\r\n]*)")
RANGE = re.compile(rf"({NUMBER})\s*\.\.\s*({NUMBER})(\s|$)")


@dataclass(frozen=True)
class Constant:
    name: str
    value: float
    span: tuple[int, int]  # of the value in the text
    low: float
    high: float
    is_integer: bool
    is_marked: bool
    region: str

    @property
    def is_logarithmic(self) -> bool:
        return self.low > 0 and self.high >= 8 * self.low

    def spell(self, value: float) -> str:
        """With three digits, or as many more as a narrow range needs."""
        if self.is_integer:
            return str(round(value))
        digits = 3 + max(0, round(math.log10(max(abs(self.low), abs(self.high)) / (self.high - self.low))))
        text = repr(min(self.high, max(self.low, float(f"{value:.{digits}g}"))))
        return text if "." in text else text.replace("e", ".0e")  # YAML reads 1e-05 as text


def find_constants(path: str, text: str) -> list[Constant]:
    """Those marked `# tune: LOW..HIGH`, and the unmarked ones at the top level."""
    constants, understood = [], set()
    for match in ASSIGNMENT.finditer(text):
        value, mark = _number(match["value"]), MARK.search(match["comment"] or "")
        written = [match["value"]]
        if mark and (bounds := RANGE.match(mark[1])) and _number(bounds[1]) < _number(bounds[2]):
            low, high = _number(bounds[1]), _number(bounds[2])
            written += [bounds[1], bounds[2]]
            understood.add(match.start("comment") + mark.start())
        elif match["lead"][:1].isspace() or "seed" in match["name"].lower():  # tuning a seed only harvests luck
            continue
        else:
            low, high = _guess_range(value, _is_integer(match["value"]))
        is_integer = all(map(_is_integer, written))
        region = region_at(text, match.start())
        constants.append(Constant(match["name"], value, match.span("value"), low, high, is_integer, bool(mark), region))
    for mark in MARK.finditer(text):
        line_start = text.rfind("\n", 0, mark.start()) + 1
        if mark.start() not in understood and re.search("[=:]", text[line_start : mark.start()].partition("#")[0]):
            number = text.count("\n", 0, mark.start()) + 1
            raise SetupError(
                f"{path}, line {number}: write a tuned constant as `NAME = 0.9  # tune: 0.5..0.99`, low end first."
            )
    return constants


def _guess_range(value: float, is_integer: bool) -> tuple[float, float]:
    if value == 0:
        return (0, 1) if is_integer else (0, 0.1)
    if value < 0:
        return 2 * value, 0
    if is_integer:
        return max(1, value // 2), 2 * value
    if 0.75 <= value < 1:  # such as a momentum, whose distance from one is what matters
        return max(0.5, 1 - 3 * (1 - value)), 1 - (1 - value) / 3
    return value / 3, min(3 * value, 1) if value < 1 else 3 * value


def _number(text: str) -> float:
    return float(text.replace("_", ""))


def _is_integer(text: str) -> bool:
    return not set(text) & set(".eE")
