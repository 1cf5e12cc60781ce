"""Parse Python, JSON, TOML and YAML files into a form that ignores comments and layout."""

import ast
import functools
import json
import tomllib
import warnings
from collections.abc import Callable

import yaml

from autoresearch.edits.languages import suffix_of


class ParseError(Exception):
    """A file is not valid in the language that its suffix names."""


def _python(source: bytes) -> str:
    compile(source, "", "exec", dont_inherit=True)  # it finds more than the parser does, such as a stray `return`
    return ast.dump(ast.parse(source))


def _yaml(source: bytes) -> str:
    return str(yaml.serialize_all(yaml.compose_all(source), canonical=True))


PARSERS: dict[str, Callable[[bytes], object]] = {
    ".py": _python,
    ".json": json.loads,
    ".toml": lambda source: tomllib.loads(source.decode("utf-8-sig")),
    ".yaml": _yaml,
    ".yml": _yaml,
}


@functools.lru_cache(16)
def meaning(path: str, source: bytes) -> str | None:
    """Return a string that is equal for files that differ only in comments and layout.

    Return None for a language that has no parser here, and raise ParseError for an invalid file.
    """
    parser = PARSERS.get(suffix_of(path))
    if not parser:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ascii(parser(source))
    except SyntaxError as error:
        raise ParseError(f"line {error.lineno}: {error.msg}") from error
    except (ValueError, RecursionError, MemoryError, yaml.YAMLError) as error:
        raise ParseError(str(error) or type(error).__name__) from error
