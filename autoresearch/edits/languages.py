"""Recognise a file's language by its suffix, and blank out its comments."""

import re
import tokenize
from collections.abc import Iterator
from pathlib import PurePath

Span = tuple[int, int]

# The names of Pygments' lexers.
WITH_HASH_COMMENTS = {
    ".py": "python",
    ".sh": "bash",
    ".rb": "ruby",
    ".r": "r",
    ".jl": "julia",
    ".pl": "perl",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".toml": "toml",
    ".cfg": "ini",
    ".ini": "ini",
    ".conf": "ini",
}
WITH_SLASH_COMMENTS = {
    ".c": "c",
    ".h": "cpp",
    ".cc": "cpp",
    ".cpp": "cpp",
    ".hpp": "cpp",
    ".cu": "cuda",
    ".cuh": "cuda",
    ".rs": "rust",
    ".go": "go",
    ".java": "java",
    ".kt": "kotlin",
    ".cs": "csharp",
    ".swift": "swift",
    ".js": "javascript",
    ".ts": "typescript",
    ".zig": "zig",
}
LEXERS = WITH_HASH_COMMENTS | WITH_SLASH_COMMENTS
DIRECTIVES = ("#!", "//go:")  # written as comments, but they take effect
MOST_LEXED_CHARACTERS = 500_000  # a larger file is generated data, and Pygments would take many seconds on it


def suffix_of(path: str) -> str:
    return PurePath(path).suffix.lower()


def python_line_starts(text: str) -> list[int]:
    """Return the offset at which each line starts. As in Python's parser, a carriage return ends a line too."""
    return [0, *(match.end() for match in re.finditer(r"[\r\n]", text))]


def blank_comments(suffix: str, text: str) -> str:
    """Return the text with its comments replaced by spaces, so that all positions stay the same."""
    pieces = []
    position = 0
    for start, end in _comments(suffix, text):
        pieces.append(text[position:start])
        pieces.append(re.sub(r"[^\r\n]", " ", text[start:end]))
        position = end
    pieces.append(text[position:])
    return "".join(pieces)


def _comments(suffix: str, text: str) -> list[Span]:
    if suffix == ".py":
        try:
            return list(_python_comments(text))
        except (tokenize.TokenError, SyntaxError, ValueError):
            pass  # fall back to Pygments, which accepts invalid code
    if suffix in LEXERS and len(text) <= MOST_LEXED_CHARACTERS:
        return sorted(_lexed_comments(suffix, text))
    return []


def _python_comments(text: str) -> Iterator[Span]:
    starts = python_line_starts(text)
    lines = (line + "\n" for line in re.split(r"[\r\n]", text))
    for token in tokenize.generate_tokens(lines.__next__):
        if token.type == tokenize.COMMENT and not token.string.startswith(DIRECTIVES):
            row, column = token.start
            start = starts[row - 1] + column
            yield start, start + len(token.string)


def _lexed_comments(suffix: str, text: str) -> Iterator[Span]:
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, String

    text += "\n"
    for start, kind, value in get_lexer_by_name(LEXERS[suffix]).get_tokens_unprocessed(text):
        # Pygments' kind `Comment` also covers the preprocessor and attributes, which are code.
        if suffix in WITH_HASH_COMMENTS:
            is_comment = kind in Comment and value.lstrip().startswith("#")
        elif kind in (Comment.Single, Comment.Multiline, String.Doc):
            is_comment = True
        else:
            is_comment = kind in Comment and value.lstrip().startswith("//")
        is_in_place = text.startswith(value, start)  # some lexers report wrong offsets in a here-document
        if is_comment and is_in_place and not value.startswith(DIRECTIVES):
            yield start, start + len(value)
