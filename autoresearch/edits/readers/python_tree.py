"""Find the constants of a Python file in its syntax tree."""

import ast
import re
import warnings
from collections.abc import Iterator

from autoresearch.edits.languages import python_line_starts
from autoresearch.edits.parse import ParseError
from autoresearch.edits.readers import Constant

# The fields of a node that are code throughout, even where a call in them has a literal argument.
CODE_FIELDS = {"test", "ifs", "guard", "decorator_list", "annotation", "returns", "targets", "target"}
SEQUENCES = (ast.Tuple, ast.List, ast.Set)


def read(text: str) -> list[Constant]:
    # The tree counts columns in bytes. In ASCII those are characters, and no stray byte stops the parser.
    in_ascii = re.sub(r"[^\x00-\x7f]", "_", text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(in_ascii)
        return list(Reader(text).constants(tree))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ParseError(str(error)) from error


class Reader:
    """A walk over one file's tree, which takes names and positions from its text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._line_starts = python_line_starts(text)

    def constants(self, node: ast.AST) -> Iterator[Constant]:
        for name, value in self._named_values(node):
            for literal in _literals(value):
                yield Constant(name, self._start(literal), self._end(literal))
        for child in _children(node):
            yield from self.constants(child)

    def _named_values(self, node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)) if _pair_off(
                targets, values
            ):
                for target, value in zip(targets, values, strict=True):
                    yield self._target_name(target), value
            case ast.Assign():
                yield " = ".join(map(self._target_name, node.targets)), node.value
            case ast.AnnAssign(value=ast.expr() as value):
                yield self._target_name(node.target), value
            case ast.keyword(arg=str(name)):
                yield self._word_at(node, name), node.value
            case ast.arguments():
                positional = reversed(node.posonlyargs + node.args)
                defaults = [
                    *zip(positional, reversed(node.defaults), strict=False),
                    *zip(node.kwonlyargs, node.kw_defaults, strict=True),
                ]
                for parameter, default in defaults:
                    if default:
                        yield self._word_at(parameter, parameter.arg), default
            case ast.Dict():
                for key, value in zip(node.keys, node.values, strict=True):
                    if key and _is_string(key):
                        yield self._source(key).strip("\"'"), value

    def _target_name(self, target: ast.expr) -> str:
        if isinstance(target, ast.Subscript) and _is_string(target.slice):
            return self._source(target.slice).strip("\"'")
        return self._source(target)

    def _word_at(self, node: ast.arg | ast.keyword, word_in_ascii: str) -> str:
        start = self._start(node)
        return self._text[start : start + len(word_in_ascii)]

    def _source(self, node: ast.expr) -> str:
        return self._text[self._start(node) : self._end(node)]

    def _start(self, node: ast.expr | ast.arg | ast.keyword) -> int:
        return self._line_starts[node.lineno - 1] + node.col_offset

    def _end(self, node: ast.expr) -> int:
        assert node.end_lineno is not None and node.end_col_offset is not None
        return self._line_starts[node.end_lineno - 1] + node.end_col_offset


def _children(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.JoinedStr):  # before Python 3.12, positions inside an f-string are unreliable
        return
    for field, value in ast.iter_fields(node):
        if field in CODE_FIELDS:
            continue
        if isinstance(value, ast.AST):
            yield value
        elif isinstance(value, list):
            yield from (item for item in value if isinstance(item, ast.AST))


def _pair_off(targets: list[ast.expr], values: list[ast.expr]) -> bool:
    has_star = any(isinstance(node, ast.Starred) for node in targets + values)
    return len(targets) == len(values) and not has_star


def _literals(value: ast.expr) -> Iterator[ast.expr]:
    """Yield the value if it is a literal, or else the literal items of a collection that also holds code."""
    if _is_literal(value):
        yield value
    elif isinstance(value, SEQUENCES):
        for item in value.elts:
            yield from _literals(item)
    elif isinstance(value, ast.Dict):
        for key, item in zip(value.keys, value.values, strict=True):
            if not _is_string(key):  # a value under a string key is a constant with that name
                yield from _literals(item)


def _is_literal(node: ast.expr | None) -> bool:
    if isinstance(node, ast.UnaryOp):
        return _is_literal(node.operand)
    if isinstance(node, ast.BinOp):
        return _is_literal(node.left) and _is_literal(node.right)
    if isinstance(node, SEQUENCES):
        return all(map(_is_literal, node.elts))
    if isinstance(node, ast.Dict):
        return not any(map(_is_string, node.keys)) and all(map(_is_literal, [*node.keys, *node.values]))
    return isinstance(node, ast.Constant)


def _is_string(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
