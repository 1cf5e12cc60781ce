"""The tool `notebook`: the agent's own notes. The journal stores them, and each turn gets them as a file to edit."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, Field

from autoresearch.history import events
from autoresearch.history.wording import printable
from autoresearch.process.secrets import redact
from autoresearch.record.record import Record
from autoresearch.text import decode
from autoresearch.tools.tool import ToolError

VARIABLE = "AUTORESEARCH_NOTEBOOK"
LONGEST = 6000  # characters
READ_BYTES = 2**20
CUT = "[Older notes were cut here. Rewrite the notebook before it is full.]\n"


class NotebookArguments(BaseModel):
    """What the agent gives."""

    text: str = Field("", description="Lines to add at the end. Leave it out to read the notebook.")
    replace: bool = Field(False, description="Make `text` the whole notebook instead.")


@dataclass
class Notebook:
    """One turn's copy of the notebook. Other turns write theirs at the same time, so saving merges the changes."""

    path: Path
    record: Record
    base: str = ""  # what the file held when it was last written

    name: ClassVar[str] = "notebook"
    arguments: ClassVar[type[BaseModel]] = NotebookArguments
    description: ClassVar[str] = (
        f"Write in your notebook, which later turns and later nights are shown. It holds {LONGEST:,} characters."
    )

    async def call(self, arguments: NotebookArguments) -> str:
        self.save()
        if not arguments.text and not arguments.replace:
            return self.base or "The notebook is empty."
        text = _as_stored(arguments.text)
        if not arguments.replace:
            text = self.base + text
        if len(text) > LONGEST:
            raise ToolError(
                f"That would make {len(text):,} characters, and it holds {LONGEST:,}. Nothing was written. "
                "Rewrite it more briefly, with `replace`."
            )
        self._adopt(text)
        return f"Noted. It has {len(text):,} of its {LONGEST:,} characters."

    def open(self) -> None:
        self._adopt(self.record.history.notebook or "")

    def save(self) -> None:
        """Merge the agent's file with what other turns have saved, and write the result to journal and file."""
        self._adopt(bounded(merge(self.base, self.record.history.notebook or "", self._read())))

    def _adopt(self, text: str) -> None:
        if text != (self.record.history.notebook or ""):
            self.record.add(events.Noted(text=text))
        self.base = text
        # The runner is not confined, so it must not follow a link that the agent has put here.
        with suppress(OSError):
            self.path.unlink(missing_ok=True)
            with self.path.open("x", encoding="utf-8") as file:
                file.write(text)

    def _read(self) -> str:
        """Return the text of the notebook's file. If that is missing or no regular file, treat it as unchanged."""
        try:
            with os.fdopen(os.open(self.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                if not file.seekable():
                    return self.base
                file.seek(max(0, file.seek(0, os.SEEK_END) - READ_BYTES))
                return _as_stored(decode(file.read(READ_BYTES)))
        except OSError:
            return self.base


def _as_stored(text: str) -> str:
    return "".join(
        f"{line.rstrip()}\n" for line in redact(printable("\n".join(text.splitlines()))).strip("\n").splitlines()
    )


def merge(base: str, theirs: str, mine: str) -> str:
    """Merge two versions of the notebook line by line.

    Lines that either added stay, and lines that either removed go.
    """
    if theirs == base:
        return mine
    before = set(base.splitlines())
    removed = before - set(mine.splitlines())
    kept = [line for line in theirs.splitlines() if line not in removed]
    added = [line for line in mine.splitlines() if line not in before and line not in kept]
    return "".join(f"{line}\n" for line in kept + added)


def bounded(text: str) -> str:
    """Cut the text to the notebook's size by dropping its beginning, since the newest notes are at the end."""
    if len(text) <= LONGEST:
        return text
    end = text[len(CUT) - LONGEST :]
    return CUT + (end.partition("\n")[2] or end)
