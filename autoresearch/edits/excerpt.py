"""Extract the parts of a large file that an edit touches. Parsing all of it for one changed line would take seconds."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

from autoresearch.edits.languages import WITH_SLASH_COMMENTS, suffix_of

LARGE = 50_000  # characters; a smaller file is always taken whole
# A block begins with a word in the first column. Strings and comments are matched only so that they are skipped.
ONE_LINE_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
IN_PYTHON = re.compile(
    rf'''"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\'|{ONE_LINE_STRING}|#[^\n]*|\\\n'''
    r"|\n(?P<start>(?=@|(?!(?:else|elif|except|finally)\b)[A-Za-z_]))",
    re.S,
)
WITH_BRACES = re.compile(
    rf'/\*.*?\*/|//[^\n]*|R"(\w*)\(.*?\)\1"|r(#+)".*?"\2|""".*?"""|`[^`]*`|{ONE_LINE_STRING}|\\\n'
    r"|\n(?P<start>(?=[A-Za-z_#]))",
    re.S,
)


@dataclass(frozen=True)
class Excerpt:
    """Consecutive top-level blocks of the old version, and the text that replaces them in the new one."""

    start: int  # the number of the first of those blocks
    old: str
    new: str


def is_large(path: str, text: str) -> bool:
    return len(text) > LARGE and suffix_of(path) in (".py", *WITH_SLASH_COMMENTS)


def excerpts(path: str, old: str, new: str) -> list[Excerpt]:
    before, after = _blocks(path, old), _blocks(path, new)
    start = _common(before, after)
    end = _common(before[start:][::-1], after[start:][::-1])
    before, after = before[start : len(before) - end], after[start : len(after) - end]
    return [
        Excerpt(start + first, "".join(before[first:last]), "".join(after[new_first:new_last]))
        for kind, first, last, new_first, new_last in SequenceMatcher(None, before, after).get_opcodes()
        if kind != "equal"
    ]


def _common(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((number for number, (ours, theirs) in pairs if ours != theirs), min(len(one), len(other)))


def _blocks(path: str, text: str) -> list[str]:
    scanner = IN_PYTHON if suffix_of(path) == ".py" else WITH_BRACES
    starts = [0, *(match.end() for match in scanner.finditer(text) if match["start"] is not None), len(text)]
    blocks: list[str] = []
    is_decorated = False
    for start, end in pairwise(starts):
        if is_decorated:
            blocks[-1] += text[start:end]
        else:
            blocks.append(text[start:end])
        is_decorated = text.startswith("@", start)
    return blocks
