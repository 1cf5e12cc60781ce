"""This module writes a summary as Markdown, for a pull request."""

import re

from autoresearch.report import outline
from autoresearch.report.summary import Summary

# GitHub links and notifies for these even when they are escaped. It leaves a code span alone.
LINKED = re.compile(r"((?<![\w/])@[\w/-]+|(?:\w[\w./-]*)?#\d+|\w+://[^\s`|\\<>]+|www\.[^\s`|\\<>]+|:[a-z_+]+:)")
MARKUP = re.compile(r"[\\`*\[\]|$~#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )")
ENTITIES = str.maketrans({"<": "&lt;", ">": "&gt;", "&": "&amp;"})


def escape(text: str) -> str:
    pieces = LINKED.split(text)
    pieces[::2] = [MARKUP.sub(r"\\\g<0>", piece).translate(ENTITIES) for piece in pieces[::2]]
    pieces[1::2] = [f"`{piece}`" for piece in pieces[1::2]]
    escaped = "".join(pieces)
    if len(pieces) > 3:  # two code spans may touch
        return escaped.replace("``", "` `")
    return escaped


def render(summary: Summary) -> str:
    finding, *details = outline.headline(summary)
    lines = [f"## {escape(finding)}", ""]
    if details:
        lines += [" ".join(map(escape, details)), ""]
    lines += [f"- **{name}:** {escape(text)}" for name, text in outline.facts(summary)]
    for section in outline.sections(summary):
        lines += ["", *section_lines(section)]
    return "\n".join(lines)


def section_lines(section: outline.Section) -> list[str]:
    lines = [f"### {section.title}", ""]
    if not section.columns:
        return lines + [f"- {escape(line)}" for (line,) in section.rows]
    header = [name if name == "#" else escape(name) for name in (each.lstrip(">") for each in section.columns)]
    rule = ["---:" if name.startswith(">") else "---" for name in section.columns]
    rows = [[escape(cell) for cell in row] for row in section.rows]
    return lines + [f"| {' | '.join(cells)} |" for cells in [header, rule, *rows]]
