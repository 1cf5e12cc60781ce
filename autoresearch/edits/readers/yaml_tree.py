"""Find the constants of a YAML file in its tree of nodes."""

from collections.abc import Iterator
from typing import Any

import yaml

from autoresearch.edits.parse import ParseError
from autoresearch.edits.readers import Constant
from autoresearch.text import ESCAPE


class Loader(yaml.BaseLoader):
    """A loader that leaves an alias as None, so that each value is found once, where it is written."""

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            self.get_event()  # type: ignore[no-untyped-call]
            return None
        return super().compose_node(parent, index)


def read(text: str) -> list[Constant]:
    constants: list[Constant] = []
    try:
        for document in yaml.compose_all(ESCAPE.sub("_", text), Loader):
            constants += _constants(text, None, document)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        raise ParseError(str(error)) from error
    return constants


def _constants(text: str, name: str | None, node: yaml.Node | None) -> Iterator[Constant]:
    if node and name and _is_literal(node):
        start = node.start_mark.index
        value = text[start : _end(node)].rstrip()
        yield Constant(name, start, start + len(value))
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _constants(text, name, item)
    elif isinstance(node, yaml.MappingNode):
        for key, item in node.value:
            if isinstance(key, yaml.ScalarNode):
                yield from _constants(text, key.value, item)


def _is_literal(node: yaml.Node | None) -> bool:
    if isinstance(node, yaml.SequenceNode):
        return all(map(_is_literal, node.value))
    return isinstance(node, yaml.ScalarNode)


def _end(node: yaml.Node) -> int:
    """Return the offset at which a node's value ends.

    A block sequence's own end mark lies past the comments that follow it, so the end of its last item is used.
    """
    if isinstance(node, yaml.SequenceNode) and not node.flow_style:
        return _end(node.value[-1])
    return int(node.end_mark.index)
