"""Read and write the journal, a session's only source of truth.

It is JSON Lines, and each line is appended and synced before the step that it announces.
"""

import io
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import BinaryIO

from autoresearch.errors import SetupError
from autoresearch.history.events import EVENT, FORMAT_VERSION, Began, Event, with_its_cause
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import RunRequest
from autoresearch.process.places import replacing
from autoresearch.text import decode

OUTPUT_BYTES = 8000


@dataclass(frozen=True)
class Journal:
    """A session's folder: its events, and the prompts, logs and artifacts beside them."""

    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / "journal.jsonl"

    @property
    def tag(self) -> str:
        return self.folder.name

    @cached_property
    def began(self) -> Began | None:
        first = next(self.events(), None)
        return first if isinstance(first, Began) else None

    def events(self) -> Iterator[Event]:
        if self.path.exists():
            yield from Reader(self).news()

    def parse(self, number: int, line: bytes) -> Event:
        try:
            version = json.loads(line).get("version", 0) if b'"version"' in line else 0
            if version > FORMAT_VERSION:
                raise SetupError(f"{self.path} has format {version}, from a newer autoresearch. Upgrade to open it.")
            return with_its_cause(EVENT.validate_json(line))
        except (ValueError, AttributeError, TypeError, RecursionError) as error:
            raise self._damaged(f"line {number} is not an event") from error

    def history(self) -> History:
        try:
            return History.of(self.events())
        except (ValueError, LookupError) as error:
            raise self._damaged("its events do not follow from one another") from error

    def history_to_read(self) -> History:
        """Return a cached history. All callers share it while the file is unchanged, so apply no event to it."""
        status = self.path.stat()
        return _folded(self, status.st_size, status.st_mtime_ns)

    def _damaged(self, how: str) -> SetupError:
        return SetupError(f"{self.path} is damaged: {how}. Restore it, or move its folder away to go on without it.")

    def begin(self, began: Began) -> None:
        """Write a new journal with its first event.

        It atomically replaces that of a start that never got its baseline.
        """
        self.restore(io.BytesIO(_line(began)))

    def restore(self, content: BinaryIO) -> None:
        with replacing(self.path) as partial, partial.open("wb") as file:
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())

    def append(self, event: Event) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
                file.truncate(self.path.read_bytes().rfind(b"\n") + 1)
            file.write(_line(event))
            file.flush()
            os.fsync(file.fileno())

    def program(self, version: str) -> Path:
        return self.folder / "programs" / f"{version}.md"

    def artifacts(self, experiment: int) -> Path:
        return self.folder / "artifacts" / str(experiment)

    def turn_folder(self, turn: int) -> Path:
        return self.folder / "turns" / f"{turn:04d}"

    def run_log(self, request: RunRequest) -> Path:
        node = request.node and "-on-" + re.sub(r"\W+", "-", request.node)
        repeat = f"-run-{request.repeat + 1}" if request.repeat else ""
        return self.log(f"{request.experiment:04d}-seed-{request.seed}{repeat}{node}")

    def end_of_output(self, experiment: Experiment) -> str:
        """Return the end of the output of the experiment's latest search run, or else of the gate that refused it."""
        for run in experiment.runs[-1:]:
            with suppress(OSError), self.run_log(run).open("rb") as log:
                log.seek(max(0, log.seek(0, os.SEEK_END) - OUTPUT_BYTES))
                return decode(log.read())
        return experiment.verdict.tail if experiment.verdict else ""

    def check_log(self, turn: int, parent: int) -> Path:
        return self.log(f"turn-{turn:04d}-on-{parent}-check")

    def build_log(self, turn: int, parent: int) -> Path:
        return self.log(f"turn-{turn:04d}-on-{parent}-build")

    def trial_log(self, turn: int, number: int) -> Path:
        return self.log(f"turn-{turn:04d}-trial-{number}")

    def screen_log(self, experiment: int) -> Path:
        return self.log(f"{experiment:04d}-screen")

    def log(self, name: str) -> Path:
        return self.folder / "logs" / f"{name}.log"


@dataclass
class Reader:
    """A reader that keeps its place in a journal that may still grow."""

    journal: Journal
    _offset: int = 0
    _line: int = 0

    def news(self) -> Iterator[Event]:
        with self.journal.path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):  # a torn last line announced a step that never began
                    return
                self._offset += len(line)
                self._line += 1
                if line.strip():
                    yield self.journal.parse(self._line, line)


def _line(event: Event) -> bytes:
    return event.model_dump_json(exclude_none=True).encode() + b"\n"


@lru_cache(1)
def _folded(journal: Journal, _size: int, _time: int) -> History:
    return journal.history()
