"""Find the sections and the lists of a Markdown text, as a renderer would see them."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

LONE_TAG = re.compile(r"(?m)^ *</?\w+> *$")  # such as `<ideas>`, which would make the lines after it HTML
FENCE_OR_INDENT = re.compile(r"(?m)^[ \t]*```.*|^[ \t]+")


def sections(text: str, title: str) -> Iterator[str]:
    """Yield each section whose heading matches the pattern `title`, with that heading and with its subsections."""
    lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
    headings = [node for node in _blocks(text) if node.type == "heading"]
    end = 0
    for heading in headings:
        start = _first_line(heading)
        if start >= end and re.search(title, heading.children[0].content.strip("*_` "), re.I):
            later = (_first_line(other) for other in headings if other.tag <= heading.tag)
            end = next((line for line in later if line > start), len(lines))
            yield "".join(lines[start:end])


def list_items(text: str) -> list[str]:
    """Return the items of the outermost lists, each on one line and with all that is nested in it."""
    blocks = _blocks(LONE_TAG.sub("", text))
    items = [item for node in blocks if node.type in ("bullet_list", "ordered_list") for item in node.children]
    if not items and (plain := FENCE_OR_INDENT.sub("", text)) != text:  # as a model may write its answer
        return list_items(plain)
    texts = (" ".join(node.content for node in item.walk() if node.type in ("inline", "fence")) for item in items)
    return [" ".join(text.split()) for text in texts if text.strip()]


def _blocks(text: str) -> list[SyntaxTreeNode]:
    """Parse the text into blocks. An indented line is not taken for code, since people indent their lists."""
    return SyntaxTreeNode(MarkdownIt().disable(["inline", "code"]).parse(text)).children


def _first_line(node: SyntaxTreeNode) -> int:
    assert node.map
    return node.map[0]
