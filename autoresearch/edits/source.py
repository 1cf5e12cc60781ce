"""Analyse one version of one file: its code without comments, its constants and its `# tune:` marks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from autoresearch.edits.excerpt import excerpts, is_large
from autoresearch.edits.languages import LEXERS, WITH_SLASH_COMMENTS, blank_comments, suffix_of
from autoresearch.edits.parse import ParseError, meaning
from autoresearch.edits.readers import Constant, python_tree, tokens, yaml_tree
from autoresearch.text import BYTE_ORDER_MARK, encode_like

TREE_READERS = {".py": python_tree.read, ".yaml": yaml_tree.read, ".yml": yaml_tree.read}
MARK = re.compile(r"(?:#|//)[ \t]*tune:[ \t]*(\S[^\r\n]*)")
# An edit's size is counted in these tokens. Sessions store sizes, so they must not vary with a lexer's version.
STRING = r'''"""(?s:.*?)"""|\'\'\'(?s:.*?)\'\'\'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`'''
WORD = re.compile(rf"{STRING}|[\w.]+(?:(?<=\de)[-+]\d+)?|[-+*/<>=!&|]+|\S")


@dataclass(frozen=True)
class Mark:
    """A `# tune:` comment."""

    line_start: int
    start: int
    bounds: str  # all that follows `tune:`

    def covers(self, constant: Constant) -> bool:
        return self.line_start <= constant.start and constant.end <= self.start


class Source:
    """A file's text, analysed on demand. Positions count in `text`, which has no byte order mark and no CRLF."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.suffix = suffix_of(path)
        self.text = text.removeprefix(BYTE_ORDER_MARK).replace("\r\n", "\n")

    @cached_property
    def code(self) -> str:
        """The text with its comments replaced by spaces."""
        return blank_comments(self.suffix, self.text)

    @property
    def lines(self) -> list[str]:
        return [line.rstrip() for line in self.code.split("\n") if line.strip()]

    @property
    def words(self) -> list[str]:
        return WORD.findall("\n".join(self.lines))

    @property
    def essence(self) -> str | list[str]:
        """A value that is equal for versions of the file that differ only in comments and layout."""
        with suppress(ParseError):
            if parsed := meaning(self.path, encode_like(self.text, b"")):
                return parsed
        if self.suffix in WITH_SLASH_COMMENTS:
            return self.words
        if self.suffix in LEXERS:
            return self.lines
        return self.text  # in plain text, such as a prompt, layout may be the very thing that is tried

    @property
    def is_valid(self) -> bool:
        try:
            meaning(self.path, encode_like(self.text, b""))
        except ParseError:
            return False
        return True

    def changed_parts(self, new: "Source") -> list[tuple[int, "Source", "Source"]] | None:
        """Return the changed parts of a large file, each as its position, its old source and its new source.

        Return None if the file is small, or if a part cannot be parsed alone.
        """
        if not is_large(self.path, self.text):
            return None
        parts = [
            (each.start, Source(self.path, each.old), Source(self.path, each.new))
            for each in excerpts(self.path, self.text, new.text)
        ]
        return parts if all(old.is_valid and changed.is_valid for _, old, changed in parts) else None

    @cached_property
    def marks(self) -> list[Mark]:
        """The `# tune:` comments that are on a line with code."""
        marks = []
        for match in MARK.finditer(self.text):
            line_start = self.text.rfind("\n", 0, match.start()) + 1
            code = self.code[line_start : match.start()].strip()
            is_commented_out = code.startswith(("#", "//")) and not code.startswith("#define")  # in plain text
            if code and not is_commented_out:
                marks.append(Mark(line_start, match.start(), match[1]))
        return marks

    @cached_property
    def constants(self) -> list[Constant]:
        """The file's constants, in the order of the text. No two overlap."""
        constants = self._read_constants()
        for mark in self.marks:
            if any(map(mark.covers, constants)):
                continue
            # A mark also makes a constant inside a decorator, or inside a string that holds a kernel.
            for marked in self._read_line(mark):
                constants = [other for other in constants if other.end <= marked.start or marked.end <= other.start]
                constants.append(marked)
        return sorted(constants, key=lambda constant: constant.start)

    def _read_constants(self) -> list[Constant]:
        if self.suffix in TREE_READERS:
            with suppress(ParseError):
                return TREE_READERS[self.suffix](self.text)
        return list(tokens.read(self.suffix, self.code))

    def _read_line(self, mark: Mark) -> Iterator[Constant]:
        for found in tokens.read("", self.code[mark.line_start : mark.start]):
            yield Constant(found.name, mark.line_start + found.start, mark.line_start + found.end)
