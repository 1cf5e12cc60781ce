"""This module writes a session up. A model writes the prose, and every figure and table comes from the journal."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.process.optional_packages import PLOT, lack_of
from autoresearch.record.workspace import Workspace
from autoresearch.report import markdown
from autoresearch.report.sources import gather_session

FIGURE = re.compile(r"(?<![\w#.])\d[\d,]*(?:\.\d+)?(?:e-?\d+)?%?")
PROSE = ("text", "code_inline", "softbreak", "hardbreak")
NOT_IN_THE_JOURNAL = "(figure left out)"


def write_up(workspace: Workspace, history: History, writers: list[str]) -> Path:
    summary = gather_session(workspace, history)
    folder = workspace.journal(history.tag).folder
    report = markdown.render(summary)
    verdicts = [f"{entry.description} {entry.reason} {wording.score(entry.score or 0)}" for entry in summary.entries]
    known = set(FIGURE.findall(" ".join([report.replace("\\", ""), *verdicts])))
    parts = [f"# Session {markdown.escape(history.tag)}", report]
    if not lack_of(PLOT):
        from autoresearch.report.plot import save

        save(summary, folder / "progress.png")
        parts.append("![The score of each experiment](progress.png)")
    for name in writers:
        notes = history.notes.get(name)
        if notes:
            parts += [f"## By the {markdown.escape(name)}, a model", _prose(notes[-1], known)]
    path = folder / "write-up.md"
    path.write_text("\n\n".join(part.strip() for part in parts) + "\n", "utf-8")
    return path


def _prose(note: str, known_figures: set[str]) -> str:
    """Return a model's text without its tables, its code, its pictures and any figure that it made up."""

    def checked(figure: re.Match[str]) -> str:
        if figure[0].rstrip(",") in known_figures:
            return figure[0]
        return NOT_IN_THE_JOURNAL

    return "\n\n".join(markdown.escape(FIGURE.sub(checked, paragraph)) for paragraph in _paragraphs(note))


def _paragraphs(note: str) -> Iterator[str]:
    """Yield the plain text of each heading, paragraph and item of a list."""
    tokens = MarkdownIt("commonmark").enable("table").parse(note)
    for opening, token in pairwise(tokens):
        if opening.type not in ("paragraph_open", "heading_open"):
            continue
        pieces = [
            "\n" if part.type.endswith("break") else part.content for part in token.children or [] if part.type in PROSE
        ]
        # Rows that lack the rule under their header are a paragraph to the parser, and still a table to a reader.
        lines = [line for line in "".join(pieces).splitlines() if not line.startswith("|")]
        if text := " ".join(lines).strip():
            yield text
