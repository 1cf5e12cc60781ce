"""The prompt that asks an agent to design a task."""

import platform
from collections.abc import Mapping, Sequence
from pathlib import Path

from autoresearch.agents.prompt import templates
from autoresearch.process.secrets import redact
from autoresearch.text import decode

NO_SCORE = "no_score.md"
SHOWN_BYTES = 60_000


def design_prompt(
    question: str, names: Sequence[str], shown: Mapping[str, str], written: Sequence[str], fault: str | None
) -> str:
    facts = {"question": question, "names": names, "shown": shown, "written": written, "fault": fault}
    return redact(
        templates().get_template("design.md.j2").render(facts, no_score=NO_SCORE, python=platform.python_version())
    )


def files_to_show(folder: Path, names: Sequence[str], written: Sequence[str], question: str) -> dict[str, str]:
    """As many as fit: the design so far, then those that the question names, then the nearest to the top."""
    shown = {}
    room = SHOWN_BYTES

    def priority(name: str) -> tuple[bool, bool, int, str]:
        return name not in written, Path(name).stem not in question, name.count("/"), name

    for name in sorted(set(names), key=priority):
        path = folder / name
        size = path.stat().st_size
        if name not in written and size > room:
            continue
        text = decode(path.read_bytes())
        if "\0" not in text:
            shown[name] = text
            room -= size
    return shown
