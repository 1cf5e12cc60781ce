"""The tool `shell`: a command in the agent's copy, which can harm neither a run nor the machine."""

import os
import shutil
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, Field

from autoresearch.agents.choose import login_paths
from autoresearch.history import wording
from autoresearch.lab.confinement import confine_setting, has_referee, is_confined
from autoresearch.lab.environment import locate, locate_writable, task_environment, with_interpreter_quoted
from autoresearch.lab.quiet import would_disturb_a_run
from autoresearch.process.child import Command, execute
from autoresearch.process.priority import usable_cores
from autoresearch.process.sandbox import CONFINE_VARIABLE, Sandbox
from autoresearch.process.secrets import KEY_FILES, without_secrets
from autoresearch.process.streams import by_line
from autoresearch.process.threads import aside
from autoresearch.record import drafts
from autoresearch.record.scratch import NO_GPU
from autoresearch.tools.tool import ToolError, Workplace
from autoresearch.tools.trial import TRIAL_SEED

USUAL_SECONDS = 60
LONGEST_SECONDS = 300
HEAD_CHARACTERS = 8000
TAIL_CHARACTERS = 8000
LONGEST_LINE = 2000
FLOOD_LINES = 200_000  # reading more would slow the runner
FLOOD_CHARACTERS = 20_000_000
LARGEST_FILE_BLOCKS = 2**21  # one or two gigabytes, by the shell
GPU_DEVICES = ["/dev/nvidia*", "/dev/kfd", "/dev/dri", "/dev/dxg"]


class ShellArguments(BaseModel):
    """What the agent gives."""

    command: str = Field(description="The command line, for bash.", pattern=r"^[^\x00]+$", max_length=100_000)
    seconds: float = Field(USUAL_SECONDS, gt=0, description=f"Its time limit, {LONGEST_SECONDS} at most.")


class FloodError(Exception):
    """Ends the command from inside the listener of its output."""


@dataclass
class Excerpt:
    """The beginning and the end of a command's output."""

    head: list[str] = field(default_factory=list)
    tail: deque[str] = field(default_factory=deque)
    lines: int = 0
    characters: int = 0
    tail_characters: int = 0

    def add(self, line: str) -> None:
        self.lines += 1
        self.characters += len(line) + 1
        line = line[:LONGEST_LINE]
        if self.characters <= HEAD_CHARACTERS:
            self.head.append(line)
        else:
            self.tail.append(line)
            self.tail_characters += len(line) + 1
        while self.tail_characters > TAIL_CHARACTERS:
            self.tail_characters -= len(self.tail.popleft()) + 1
        if self.lines > FLOOD_LINES or self.characters > FLOOD_CHARACTERS:
            raise FloodError

    def __str__(self) -> str:
        left_out = self.lines - len(self.head) - len(self.tail)
        gap = [f"[{left_out:,} lines left out]"] if left_out else []
        return "\n".join([*self.head, *gap, *self.tail])


@dataclass(frozen=True)
class Shell:
    """Runs it as a gate is run, but with no hidden paths and none of the user's keys."""

    place: Workplace
    paths: dict[str, Path]  # of the other tools, by their variables

    name: ClassVar[str] = "shell"
    arguments: ClassVar[type[BaseModel]] = ShellArguments
    description: ClassVar[str] = (
        "Run a command in your copy of the files: read code, profile, run tests, try a snippet. It has the task's "
        "environment, and no GPU. Scratch files belong in $TMPDIR, or in $AUTORESEARCH_SCRIPTS if that is set, which "
        "later turns get too. Whatever it leaves running is ended. It may wait for a timed run to finish, so do "
        "several things in one call."
    )

    async def call(self, arguments: ShellArguments) -> str:
        if would_disturb_a_run(self.place.record.history, usable_cores()):
            async with self.place.device():
                return await self._run(arguments, low_priority=False)
        return await self._run(arguments, low_priority=True)

    async def _run(self, arguments: ShellArguments, low_priority: bool) -> str:
        seconds = min(arguments.seconds, LONGEST_SECONDS)
        line = f"ulimit -f {LARGEST_FILE_BLOCKS} 2>/dev/null; {with_interpreter_quoted(arguments.command)}"
        argv = [shutil.which("bash") or "/bin/sh", "-c", line]
        command = Command(argv, self.place.copy.root, self._env, "", seconds, self._sandbox, low_priority=low_priority)
        output = Excerpt()
        trouble = "It was ended for printing too much."
        with suppress(FloodError):
            exit = await execute(command, by_line(output.add))
            trouble = "" if exit.ok else f"It failed: {exit}."
            if exit.timed_out:
                trouble = f"It was ended after {wording.duration(seconds)}. `seconds` allows up to {LONGEST_SECONDS}."
        remarks = [trouble, *await aside(self._tidy)]
        answer = "\n".join(filter(None, [str(output), *remarks])) or "It printed nothing."
        if trouble:
            raise ToolError(answer)
        return answer

    def _tidy(self) -> list[str]:
        """Otherwise what a command leaves behind would get the edit refused, or go into git with it."""
        place = self.place
        workspace = place.record.workspace
        task = place.record.history.task
        remarks = []
        if restored := drafts.restore_frozen(place.copy, workspace, task):
            remarks.append(f"These may not be changed, and have been put back: {', '.join(restored[:10])}")
        if new := drafts.new_files(place.copy, workspace, task):
            remarks.append(f"These new files count as part of your edit until you delete them: {', '.join(new[:10])}")
        if place.scripts:
            remarks.append(place.scripts.trim())
        return remarks

    @property
    def _env(self) -> dict[str, str]:
        place = self.place
        task = place.record.history.task
        env = without_secrets(task_environment(task, place.copy.root)) | NO_GPU
        env |= {name: str(path) for name, path in self.paths.items()}
        env |= {"AUTORESEARCH_SEED": str(TRIAL_SEED), "PYTHONDONTWRITEBYTECODE": "1"}
        env[CONFINE_VARIABLE] = confine_setting(place.record.workspace, task)
        return place.copy.environment(env)

    @property
    def _sandbox(self) -> Sandbox | None:
        workspace = self.place.record.workspace
        task = self.place.record.history.task
        if not is_confined(workspace, task):
            return None
        sealed = [path.resolve() for path in locate(task.hidden, workspace.root)]
        writable = self.place.writable
        if not has_referee(workspace.root):  # which guards its compile cache against the trainer, and not against this
            shared = locate_writable(task.writable, workspace.root)
            writable += [path for path in shared if not any(map(path.resolve().is_relative_to, sealed))]
        off_limits = [
            path
            for path in [*locate([*KEY_FILES, *GPU_DEVICES], workspace.root), *login_paths()]
            if os.path.lexists(path)
        ]
        hidden = [*workspace.private_paths, *sealed, *off_limits]
        return Sandbox(
            writable, hidden, readable=[path for path in self.paths.values() if path.is_dir()], keeps_to_itself=True
        )
