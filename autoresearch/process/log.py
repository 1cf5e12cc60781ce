"""Write a child's output to disk, with secrets masked and a limit on its size."""

import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Self

from autoresearch.history.wording import printable
from autoresearch.process.secrets import redact

HEAD_CHARACTERS = 2_000_000  # past this, only the last lines are kept
TAIL_LINES = 200
SHOWN_LINES = 25
TAIL_LINE_CHARACTERS = 2000


class Log:
    """A log file that also keeps its last lines in memory for messages. A full disk only leaves gaps in the file."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("w", encoding="utf-8", errors="replace", buffering=1)
        self._last: deque[str] = deque(maxlen=TAIL_LINES)
        self._written = 0
        self._held_back = 0
        self._lock = threading.Lock()

    def add(self, lines: str) -> None:
        text = redact(printable(lines))
        with self._lock, suppress(OSError):
            self._last.extend(line[:TAIL_LINE_CHARACTERS] for line in text.rsplit("\n", TAIL_LINES)[-TAIL_LINES:])
            self._held_back += text.count("\n") + 1
            if self._written < HEAD_CHARACTERS:
                room = HEAD_CHARACTERS - self._written
                head = text[:room] + text[room : room + TAIL_LINE_CHARACTERS].partition("\n")[0] + "\n"
                self._written += self._file.write(head)
                self._held_back -= head.count("\n")

    def tail(self, lines: int = SHOWN_LINES) -> str:
        return "\n".join([line[:300] for line in self._last if line.strip()][-lines:])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock, suppress(OSError), self._file:
            if self._held_back:
                last = list(self._last)[-self._held_back :]
                print(f"[{self._held_back - len(last):,} lines left out]", *last, sep="\n", file=self._file)
