"""One document about a session. A model writes the prose; every figure and table comes from the journal."""

import re
from pathlib import Path

from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.record.workspace import Workspace
from autoresearch.report import markdown
from autoresearch.report.sources import gather_session

FIGURE = re.compile(r"(?<![\w#.])\d[\d,]*(?:\.\d+)?(?:e-?\d+)?%?")
TABLE_OR_PICTURE = re.compile(r"\s*(\||<|!\[|```|[-|: ]{3,}$)|.*\|.*\|")
NOT_IN_THE_JOURNAL = "(figure left out)"


def write_up(workspace: Workspace, history: History, writers: list[str]) -> Path:
    from autoresearch.report.plot import save

    summary, folder = gather_session(workspace, history), workspace.journal(history.tag).folder
    report = markdown.render(summary)
    verdicts = [f"{trial.description} {trial.reason} {wording.score(trial.score or 0)}" for trial in summary.trials]
    known = set(FIGURE.findall(" ".join([report.replace("\\", ""), *verdicts])))
    save(summary, folder / "progress.png")
    parts = [f"# Session {markdown.escape(history.tag)}", report, "![The score of each experiment](progress.png)"]
    for name in writers:
        for note in history.notes.get(name, [])[-1:]:
            lines = [line.lstrip("# ") for line in note.splitlines() if not TABLE_OR_PICTURE.match(line)]
            prose = FIGURE.sub(
                lambda figure: figure[0] if figure[0].rstrip(",") in known else NOT_IN_THE_JOURNAL, "\n".join(lines)
            )
            parts += [
                f"## By the {markdown.escape(name)}, a model",
                "\n".join(map(markdown.escape, prose.splitlines())),
            ]
    (folder / "write-up.md").write_text("\n\n".join(part.strip() for part in parts) + "\n", "utf-8")
    return folder / "write-up.md"
