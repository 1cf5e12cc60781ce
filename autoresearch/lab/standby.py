"""The nanoGPT task's next run, started early. It imports torch, and then waits to be told its code and its seed."""

import asyncio
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from autoresearch.history.values import WALL_SECONDS, Task
from autoresearch.lab.confinement import has_referee
from autoresearch.lab.output import OutputListener, Source
from autoresearch.process.announcement import STANDBY_FLAG, is_ready_file
from autoresearch.process.child import Child
from autoresearch.record.scratch import Copy

# With anything more in the command, that would run early too, and on the wrong code.
ONLY_THE_REFEREE = re.compile(r"\S+ prepare\.py run( +--[\w-]+[= ][\w./-]+)*")
POLL_SECONDS = 0.02
LONGEST_START = 120.0


def can_stand_by(task: Task, root: Path, editable: list[str]) -> bool:
    is_frozen = not any(Path(path).name == "prepare.py" for path in editable)
    if task.score_file or WALL_SECONDS in task.names:  # both go by the command's own start
        return False
    return bool(ONLY_THE_REFEREE.fullmatch(task.run)) and has_referee(root) and is_frozen


@dataclass(eq=False)
class Standby:
    """A waiting run, in a copy of the session's first commit."""

    copy: Copy
    device_env: Mapping[str, str]
    child: Child = field(init=False)
    listener: OutputListener | None = None  # once it has a job

    @property
    def _orders(self) -> Path:
        return self.copy.temporary / "orders.json"

    def command(self, task: Task) -> str:
        return f'{task.run} {STANDBY_FLAG} "$TMPDIR/{self._orders.name}"'

    def hear(self, text: str, source: Source) -> None:
        if self.listener:
            self.listener(text, source)

    async def is_ready(self) -> bool:
        """False if it has failed, as a referee does that knows no standby."""
        for _ in range(round(LONGEST_START / POLL_SECONDS)):
            if self.child.has_exited or not self.copy.is_whole:
                break
            if is_ready_file(self._orders).exists():
                return True
            await asyncio.sleep(POLL_SECONDS)
        return False

    def release(self, variables: Mapping[str, str], listener: OutputListener) -> None:
        self.listener = listener
        partial = self._orders.with_suffix(".partial")
        partial.write_text(json.dumps(dict(variables)))
        partial.rename(self._orders)
