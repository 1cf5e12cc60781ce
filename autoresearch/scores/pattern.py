"""The key `pattern`: a regular expression whose group is the score."""

from dataclasses import dataclass, field

import regex

from autoresearch.history.wording import printable
from autoresearch.scores.quantity import Quantity, read_start

UNIT_GROUP = "unit"  # for a unit that does not follow its number, as in the header of a table
NAME_GROUP = "name"  # of a row, where the metric names several
LONGEST_SEARCH = 10.0  # seconds
LARGEST = 2_000_000  # characters that are held
OVERLAP = 200_000  # of those, that are searched again with what comes next


@dataclass(frozen=True)
class Found:
    """What a pattern's last match holds."""

    text: str
    quantity: Quantity | None
    line: str
    start: int  # in the text that was searched
    matches: int
    is_changing: bool  # an earlier match holds something else


def check(pattern: str) -> str:
    try:
        groups = _score_groups(regex.compile(pattern))
    except regex.error as error:
        raise ValueError(f"it is not a regular expression: {error}. In YAML, put it in single quotes.") from error
    if not groups:
        raise ValueError(r"it has no group. Put the score in brackets, as in 'took (\S+)'.")
    return pattern


def find(pattern: str, text: str) -> Found | None:
    """Return the pattern's last match. Raise TimeoutError where it would backtrack for ever."""
    compiled = regex.compile(pattern, regex.MULTILINE)
    matches = list(compiled.finditer(text, timeout=LONGEST_SEARCH, concurrent=True))
    groups = [group for match in matches[-1:] for group in _score_groups(compiled) if match[group] is not None]
    if not groups:
        return None
    match = matches[-1]
    start, end = match.span(groups[0])
    following = text[end : end + 200].partition("\n")[0]
    quantity = read_start(text[start:end].strip(), following)
    if quantity and (unit := match.groupdict().get(UNIT_GROUP)):
        quantity = Quantity(quantity.value, unit)
    line = text[text.rfind("\n", 0, start) + 1 : end] + following
    is_changing = any(other[groups[0]] != match[groups[0]] for other in matches)
    return Found(text[start:end], quantity, line, start, len(matches), is_changing)


def _score_groups(compiled: "regex.Pattern[str]") -> list[int]:
    others = [compiled.groupindex.get(name) for name in (UNIT_GROUP, NAME_GROUP)]
    return [group for group in range(1, compiled.groups + 1) if group not in others]


@dataclass
class Window:
    """The latest text of a stream. A pattern may span lines, so it is searched here, and not line by line."""

    _blocks: list[str] = field(default_factory=list)
    _size: int = 0

    @property
    def text(self) -> str:
        return printable("\n".join(self._blocks))

    @property
    def is_full(self) -> bool:
        return self._size > LARGEST

    def add(self, lines: str) -> None:
        self._blocks.append(lines)
        self._size += len(lines) + 1

    def move_on(self) -> None:
        kept = "\n".join(self._blocks)[-OVERLAP:].partition("\n")[2]
        self._blocks = [kept]
        self._size = len(kept)
