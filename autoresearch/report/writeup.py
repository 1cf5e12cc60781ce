"""One document about a session. A model writes the prose; every figure and table comes from the journal."""

import re
from pathlib import Path

from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.process.optional_packages import PLOT, lack_of
from autoresearch.record.workspace import Workspace
from autoresearch.report import markdown
from autoresearch.report.sources import gather_session

FIGURE = re.compile(r"(?<![\w#.])\d[\d,]*(?:\.\d+)?(?:e-?\d+)?%?")
TABLE_OR_PICTURE = re.compile(r"\s*(\||<|!\[|```|[-|: ]{3,}$)|.*\|.*\|")
NOT_IN_THE_JOURNAL = "(figure left out)"


def write_up(workspace: Workspace, history: History, writers: list[str]) -> Path:
    summary = gather_session(workspace, history)
    folder = workspace.journal(history.tag).folder
    report = markdown.render(summary)
    verdicts = [f"{trial.description} {trial.reason} {wording.score(trial.score or 0)}" for trial in summary.trials]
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
    """A model's text, without its tables, its pictures and any figure that it made up."""

    def checked(figure: re.Match[str]) -> str:
        if figure[0].rstrip(",") in known_figures:
            return figure[0]
        return NOT_IN_THE_JOURNAL

    lines = [line.lstrip("# ") for line in note.splitlines() if not TABLE_OR_PICTURE.match(line)]
    return "\n".join(markdown.escape(FIGURE.sub(checked, line)) for line in lines)
