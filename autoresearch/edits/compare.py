"""Work out which constants and which code an edit changes, ignoring comments and layout."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from autoresearch.edits.readers import Constant
from autoresearch.edits.regions import changed_regions
from autoresearch.edits.source import WORD, Source
from autoresearch.history.values import Edit
from autoresearch.text import ESCAPE

MOST_NAMES = 60
LONGEST_TEXT = 80  # characters of a name or a value, since both go into the journal and into prompts
WORDS_IN_A_LINE = 10
NAME = re.compile(r"\b[A-Za-z_]\w*")
ANY_VALUE = " 0"  # the space keeps YAML valid where a list was not indented

Pair = tuple[Constant, Constant]
# A name that ends in `seed`, or one of the usual ways to make a generator.
SEED_NAME = r"(?:(?<![A-Za-z])(?i:seed)|(?<=[a-z])Seed|random_state|default_rng|RandomState|PRNGKey|random\.key|Random"
SEED_NAME += r"|srand|seed_everything|seed_all|seed_from_u64|NewSource|mt19937(?:_64)?(?: +\w+)?)(?!\w)"
INTEGER = r"(?:0[xX][\da-fA-F_]+|\d[\d_]*)[uUlL]*(?![\w.])"
# As in `SEED = 1`, `"seed": 1`, `seed: int = 1`, `seed(1)` and `add_argument("--seed", type=int, default=1)`.
BETWEEN = r"""["']?(?:\s*(?::\s*\w+\s*)?[=:({]\s*|[ \t]+|,[^()]*?default\s*=\s*)"""
SEEDING = re.compile(rf"({SEED_NAME}{BETWEEN}){INTEGER}")
SEEDING_STATEMENT = re.compile(rf"(?m)^[ \t]*[\w.:]*?{SEED_NAME}\((?:{INTEGER}|\w*(?i:seed))\);?[ \t]*\n?")


@dataclass
class Line:
    """A line of code. A value that is wrapped over several lines counts as part of its first."""

    text: str = ""
    masked: str = ""  # the text with every constant's value replaced by one placeholder
    constants: list[Constant] = field(default_factory=list)


def compare(path: str, old: str, new: str) -> Edit:
    """Describe the edit between two versions of a file.

    It counts as changing code unless the versions are the same once the values of their constants are masked.
    """
    before = Source(path, old)
    after = Source(path, new)
    parts = before.changed_parts(after)
    edit = combine([_compare(*sides) for _, *sides in ([(0, before, after)] if parts is None else parts)])
    return edit.model_copy(update={"regions": sorted(changed_regions(before.text, after.text))})


def _compare(before: Source, after: Source) -> Edit:
    old_lines = _lines(before)
    new_lines = _lines(after)
    has_code = _structure(before, old_lines) != _structure(after, new_lines)
    if has_code:
        pairs, names = _align(old_lines, new_lines)
    else:
        pairs = list(zip(before.constants, after.constants, strict=True))
        names = []
    return Edit(
        settings=_settings(before, after, pairs),
        has_code=has_code,
        names=names,
        lines=(len(after.words) - len(before.words)) / WORDS_IN_A_LINE,
    )


def combine(edits: Sequence[Edit]) -> Edit:
    """Merge the edits of several files into one, cut to a size that can be stored."""
    settings = {name: values for edit in edits for name, values in edit.settings.items()}
    names = dict.fromkeys(name[:LONGEST_TEXT] for edit in edits for name in edit.names)
    is_cut = len(settings) > MOST_NAMES  # a scope could not check the names that are left out
    return Edit(
        settings=dict(list(settings.items())[:MOST_NAMES]),
        has_code=is_cut or any(edit.has_code for edit in edits),
        names=list(names)[:MOST_NAMES],
        regions=sorted({region for edit in edits for region in edit.regions}),
        lines=round(sum(edit.lines for edit in edits), 1),
    )


def _lines(source: Source) -> list[Line]:
    lines = [Line()]

    def add_code(code: str) -> None:
        first, *others = code.split("\n")
        lines[-1].text += first
        lines[-1].masked += first
        lines.extend(Line(other, other) for other in others)

    position = 0
    for constant in source.constants:
        add_code(source.code[position : constant.start])
        lines[-1].text += source.code[constant.start : constant.end]
        lines[-1].masked += ANY_VALUE
        lines[-1].constants.append(constant)
        position = constant.end
    add_code(source.code[position:])
    return lines


def _structure(source: Source, lines: list[Line]) -> object:
    masked = Source(source.path, "\n".join(line.masked for line in lines))
    return masked.essence, len(source.constants)


def _align(old: list[Line], new: list[Line]) -> tuple[list[Pair], list[str]]:
    """Return the pairs of constants on the lines that both versions share, and the names on the lines that differ."""
    old = [line for line in old if line.masked.strip()]
    new = [line for line in new if line.masked.strip()]
    matcher = SequenceMatcher(None, [line.masked.rstrip() for line in old], [line.masked.rstrip() for line in new])
    pairs: list[Pair] = []
    removed: Counter[str] = Counter()
    added: Counter[str] = Counter()
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if kind == "equal":
            for old_line, new_line in zip(old[start:end], new[new_start:new_end], strict=True):
                pairs += zip(old_line.constants, new_line.constants, strict=False)
        else:
            removed.update(_names(old[start:end]))
            added.update(_names(new[new_start:new_end]))
    return pairs, [*(added - removed), *(removed - added), *added]


def _names(lines: list[Line]) -> list[str]:
    return NAME.findall("\n".join(line.text for line in lines))


def _settings(before: Source, after: Source, pairs: Iterable[Pair]) -> dict[str, tuple[str, str]]:
    settings = {}
    for old, new in pairs:
        old_value = before.code[old.start : old.end]
        new_value = after.code[new.start : new.end]
        if old_value != new_value and _value_essence(before, old_value) != _value_essence(after, new_value):
            settings[_shown(new.name)] = (_shown(old_value), _shown(new_value))
    return settings


def _value_essence(source: Source, value: str) -> object:
    if source.suffix == ".py":
        return Source(source.path, f"({value})").essence
    return WORD.findall(_on_one_line(value))


def _on_one_line(value: str) -> str:
    if "\n" not in value:
        return value
    value = " ".join(value.split())
    return re.sub(r"(?<=[(\[{]) |,? (?=[)\]}])", "", value)


def _shown(text: str) -> str:
    """Shorten a name or a value for display. A cut text ends in a hash, so that different texts stay different."""
    shown = ESCAPE.sub("\ufffd", _on_one_line(text))
    if len(shown) <= LONGEST_TEXT:
        return shown
    digest = hashlib.sha256(ascii(text).encode()).hexdigest()[:6]
    return f"{shown[: LONGEST_TEXT - 10]}... {digest}"


def changes_only_seeds(path: str, old: str, new: str) -> bool:
    if _seedings(old) == _seedings(new):
        return False
    return _unseeded(path, old) == _unseeded(path, new)


def _seedings(text: str) -> list[str]:
    if not re.search("(?i)seed|rand|rng|NewSource|mt19937", text):
        return []
    return [match[0] for pattern in (SEEDING, SEEDING_STATEMENT) for match in pattern.finditer(text)]


def _unseeded(path: str, text: str) -> list[str]:
    """Return the file's tokens, ignoring seeds and the imports that a new call of `seed` brings along."""
    code = SEEDING.sub(r"\g<1>0", SEEDING_STATEMENT.sub("", Source(path, text).code))
    return Source(path, re.sub(r"(?m)^import (?:random|numpy as np)$", "", code)).words
