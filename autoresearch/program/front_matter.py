"""Split program.md into front matter and prose.

Every value stays text, and knows its line. YAML's own guesses would make a number of `22:30` and a flag of `no`.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from autoresearch.text import with_unix_line_ends

LARGEST_BYTES = 1_000_000
MOST_VALUES = 5000
DEEPEST = 8
OPENING = re.compile(r"\s*---[ \t]*\n")
CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.M)
NO_CHARACTER = re.compile(r"[\0\ud800-\udfff]")  # which no command, path or journal can hold
QUOTING = "Indent alike, and put quotes around a value that holds `: `, `?` or brackets, or starts with * & ! % @ or >"

Place = tuple[str | int, ...]


class LineError(Exception):
    """A mistake in the front matter, with its line in the file."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


@dataclass
class Document:
    """A program.md whose keys have been read, but not yet validated."""

    prose: str
    text: str = ""  # the whole file
    keys: dict[str, Any] | None = None  # None if there is no front matter
    lines: dict[Place, int] = field(default_factory=dict)

    def line_of(self, place: Place) -> int:
        """Return the line of this key or, if the file lacks it, of the nearest key that encloses it."""
        while place:
            if place in self.lines:
                return self.lines[place]
            place = place[:-1]
        return 1


def split(text: str) -> Document:
    text = with_unix_line_ends(text)
    opening = OPENING.match(text)
    if not opening:
        return Document(text.strip(), text)
    offset = opening[0].count("\n") + 1
    closing = CLOSING.search(text, opening.end())
    if not closing:
        raise LineError(offset - 1, "the front matter that starts here needs a closing line of `---`")
    source = _plain_spaces(text[opening.end() : closing.start()])
    document = Document(text[closing.end() :].strip(), text)
    try:
        node = yaml.compose(source, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, OverflowError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it cannot be read"
        line = offset + mark.line if mark else offset
        raise LineError(line, f"not valid YAML ({problem}). {QUOTING}") from error
    _refuse_tags(source, offset)
    if node and not isinstance(node, yaml.MappingNode):
        raise LineError(offset, "the front matter must be lines of the form `key: value`")
    document.keys = _convert(node, (), document.lines, offset) if node else {}
    return document


def with_keys(text: str, lines: str) -> str:
    """Return the text with `lines` added at the end of its front matter."""
    opening = OPENING.match(text)
    closing = opening and CLOSING.search(text, opening.end())
    assert closing
    return f"{text[: closing.start()]}{lines}{text[closing.start() :]}"


def _plain_spaces(source: str) -> str:
    """Replace the tabs and no-break spaces that editors and web pages leave where YAML allows only spaces."""
    source = re.sub(r"^[ \t]+", lambda indent: indent[0].expandtabs(4), source.replace("\xa0", " "), flags=re.M)
    return re.sub(r"(?<=:)\t+|(?<![ \t])[ \t]++(?=#|$)", " ", source, flags=re.M)


def _refuse_tags(source: str, offset: int) -> None:
    """Raise if an unquoted value starts with `!`, as `! grep x` and `!= 0` do.

    YAML takes the `!` for a tag and drops it, which would reverse the meaning.
    """
    for token in yaml.scan(source, yaml.BaseLoader):
        if isinstance(token, yaml.TagToken) and token.value[0] != "!!":
            assert token.start_mark
            raise LineError(offset + token.start_mark.line, "put quotes around a value that starts with `!`")


def _convert(node: yaml.Node, place: Place, lines: dict[Place, int], offset: int) -> Any:
    line = lines.setdefault(place, node.start_mark.line + offset)
    if len(place) > DEEPEST or len(lines) > MOST_VALUES:
        raise LineError(line, f"the front matter is nested over {DEEPEST} deep, or has over {MOST_VALUES} values")
    if isinstance(node, yaml.ScalarNode):
        if NO_CHARACTER.search(node.value):
            raise LineError(line, "an escape in this value stands for no character. Put the value in single quotes")
        if not node.style and node.value in ("", "~", "null"):
            return None
        return node.value
    if isinstance(node, yaml.SequenceNode):
        return [_convert(item, (*place, index), lines, offset) for index, item in enumerate(node.value)]
    mapping = {}
    for key, value in node.value:
        name = key.value
        line = key.start_mark.line + offset
        if not isinstance(name, str) or NO_CHARACTER.search(name):
            raise LineError(line, "a key must be a plain name. Put quotes around a value that starts with { or [")
        if name in mapping:
            raise LineError(line, f"`{name}` is already set on line {lines[*place, name]}. Remove one of them")
        lines[*place, name] = line
        mapping[name] = _convert(value, (*place, name), lines, offset)
    return mapping
