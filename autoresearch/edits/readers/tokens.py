"""Find the constants of a file from its tokens, when there is no syntax tree with positions for it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from autoresearch.edits.readers import Constant

QUOTED = r""""(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'|`[^`\n]+`"""
TOKEN = re.compile(rf"{QUOTED}|[^\W\d][\w.]*(?:-\w+)*|[\w.]+|[=!<>:]=|=>|::|<-|//|\n|\S")
LITERAL_WORDS = {"true", "false", "none", "null", "nil", "inf", "nan"}
OPERATORS = {"+", "-", "*", "/", "<", ">", "&", "|"}
OPENING = {"(", "[", "{"}
CLOSING = {")", "]", "}"}
LINE_ENDS = {"\n", "#", "//"}  # in plain text, the comments are still there
VALUE_ENDS = LINE_ENDS | {",", ";", ")", "}", "\\"}
CLAUSE_STARTS = {"\n", "(", "{", ",", ";", "=", "?"}
CONTROL_WORDS = {"for", "if", "while"}
WITH_BARE_VALUES = {".cfg", ".ini", ".yaml", ".yml", ".toml"}  # as in `optimiser = adam`
LONGEST_DECLARATION = 30  # in tokens


@dataclass(frozen=True)
class Token:
    """A word, a string, a punctuation mark or a line end."""

    text: str
    start: int
    end: int

    @property
    def is_quoted(self) -> bool:
        return len(self.text) > 1 and self.text[0] in "\"'`"

    @property
    def is_number(self) -> bool:
        return self.text.removeprefix(".")[:1].isdigit()

    @property
    def is_literal(self) -> bool:
        return self.is_quoted or self.is_number or self.text.lower() in LITERAL_WORDS

    @property
    def is_name(self) -> bool:
        return self.is_quoted or self.text[0].isidentifier()


def read(suffix: str, code: str) -> Iterator[Constant]:
    tokens = [Token(match[0], match.start(), match.end()) for match in TOKEN.finditer(code + "\n")]
    line_start = 0
    index = 0
    while index < len(tokens):
        if tokens[index].text == "\n":
            line_start = index + 1
        elif tokens[line_start].text not in CONTROL_WORDS or suffix in WITH_BARE_VALUES:
            name = _name_given_at(suffix, tokens, index)
            value = name and _value(suffix, tokens, index + 1)
            if name and value:
                yield Constant(name.text.strip("\"'"), tokens[value.start].start, tokens[value[-1]].end)
                index = value[-1]
        index += 1


def _name_given_at(suffix: str, tokens: list[Token], index: int) -> Token | None:
    """Return the name that is being assigned to, if its value would start after the token at `index`."""
    token = tokens[index]
    if token.text in ("=", ":", ":=") or (token.text == "<-" and suffix == ".r"):
        return _declared_name(tokens[max(0, index - LONGEST_DECLARATION) : index])
    is_macro = index >= 2 and tokens[index - 2].text == "#" and tokens[index - 1].text == "define"
    if is_macro and tokens[index + 1].start > token.end:  # with no space, parameters follow
        return token
    return None


def _declared_name(before: list[Token]) -> Token | None:
    """Return the name that the tokens before an assignment declare.

    For example, that is RATE in `double RATE`, `double RATE[2]` and `const RATE: [f64; 2]`.
    """
    clause: list[Token] = []
    depth = 0
    for token in reversed(before):
        if token.text == "]":
            depth += 1
        elif token.text == "[" and depth:
            depth -= 1
        elif token.text == "?":  # what follows is a branch of a condition
            return None
        elif token.text == "\n" or (token.text in CLAUSE_STARTS and not depth):
            break
        elif not depth:
            clause.insert(0, token)
    texts = [token.text for token in clause]
    if not clause or texts[-1] in OPERATORS - {">"}:  # as in `+=`
        return None
    name = clause[-1]
    if ":" in texts[1:]:
        name = clause[texts.index(":", 1) - 1]
    return name if name.is_name else None


def _value(suffix: str, tokens: list[Token], first: int) -> range | None:
    """Return the indices of the value's tokens, if a literal value starts at `first`."""
    literal = _literal_value(tokens, first)
    if literal or suffix not in WITH_BARE_VALUES or tokens[first].text in OPENING:
        return literal
    end = first
    while tokens[end].text != "\n":
        end += 1
    return range(first, end)


def _literal_value(tokens: list[Token], first: int) -> range | None:
    if tokens[first].text == "\n" and tokens[first - 1].text == "=":  # a formatter has wrapped the line
        first += 1
    depth = 0
    for index in range(first, len(tokens)):
        text = tokens[index].text
        if text in VALUE_ENDS and not depth and not _goes_on(tokens, index):
            return range(first, index)
        if text in OPENING:
            depth += 1
        elif text in CLOSING and depth:
            depth -= 1
        elif not (tokens[index].is_literal or text in OPERATORS or text in (",", "\n")):
            return None
    return None


def _goes_on(tokens: list[Token], index: int) -> bool:
    """Return whether a value continues past this token, as `0.9, 0.99` does past its comma.

    It also continues past a line end that follows an operator.
    """
    if tokens[index].text == ",":
        return tokens[index + 1].is_number
    return tokens[index].text == "\n" and tokens[index - 1].text in OPERATORS
