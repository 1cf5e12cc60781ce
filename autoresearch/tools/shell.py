"""The tool `shell`: it runs a command in the agent's copy, in a way that harms neither a run nor the machine."""

import shutil
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, Field

from autoresearch.history import wording
from autoresearch.lab.confinement import confine_setting, is_confined, without_a_network
from autoresearch.lab.contention import would_disturb_a_run
from autoresearch.lab.environment import locate, locate_writable, task_environment, with_interpreter_quoted
from autoresearch.lab.privacy import Privacy, seals_the_caches, without_logins
from autoresearch.process.child import Command, execute
from autoresearch.process.priority import usable_cores
from autoresearch.process.sandbox import CONFINE_VARIABLE, Sandbox
from autoresearch.process.secrets import VARIABLE, is_a_proxy, without_secrets
from autoresearch.process.streams import by_line
from autoresearch.process.threads import in_thread
from autoresearch.process.toolchains import is_ordinary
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
LARGEST_FILE_BYTES = 2**30
GPU_DEVICES = ["/dev/nvidia*", "/dev/kfd", "/dev/dri", "/dev/dxg"]


class ShellArguments(BaseModel):
    """What the agent gives."""

    command: str = Field(description="The command line, for bash.", pattern=r"^[^\x00]+$", max_length=100_000)
    seconds: float = Field(USUAL_SECONDS, gt=0, description=f"Its time limit, {LONGEST_SECONDS} at most.")


class FloodError(Exception):
    """Raised by the output listener to end a command that prints too much."""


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
    """The tool that runs a command.

    The command is run like a gate, but it cannot read hidden paths, gets few of the user's variables, and has no
    network unless `web` is allowed.
    """

    place: Workplace
    paths: dict[str, Path]  # the other tools' files and folders, by the environment variables that name them
    has_network: bool

    name: ClassVar[str] = "shell"
    arguments: ClassVar[type[BaseModel]] = ShellArguments
    description: ClassVar[str] = (
        "Run a command in your copy of the files: read code, profile, run tests, try a snippet. It has the task's "
        "toolchain, no GPU and usually no network. Scratch files belong in $TMPDIR, or in $AUTORESEARCH_SCRIPTS "
        "if that is set, which later turns get too. Whatever it leaves running is ended. "
        "It may wait for a timed run to finish, so do "
        "several things in one call."
    )

    async def call(self, arguments: ShellArguments) -> str:
        if would_disturb_a_run(self.place.record.history, usable_cores()):
            async with self.place.device():
                return await self._run(arguments, low_priority=False)
        return await self._run(arguments, low_priority=True)

    async def _run(self, arguments: ShellArguments, low_priority: bool) -> str:
        seconds = min(arguments.seconds, LONGEST_SECONDS)
        bash = shutil.which("bash")
        blocks = LARGEST_FILE_BYTES // (1024 if bash else 512)
        line = f"ulimit -f {blocks} 2>/dev/null; {with_interpreter_quoted(arguments.command)}"
        argv = [bash or "/bin/sh", "-c", line]
        sandbox = await in_thread(self._sandbox)
        root = self.place.copy.root
        command = Command(
            argv, root, self._env(sandbox), "", seconds, sandbox, low_priority=low_priority, writes_to=[root]
        )
        output = Excerpt()
        trouble = "It was ended for printing too much."
        with suppress(FloodError):
            exit = await execute(command, by_line(output.add))
            trouble = "" if exit.ok else f"It failed: {exit}."
            if exit.timed_out:
                trouble = f"It was ended after {wording.duration(seconds)}. `seconds` allows up to {LONGEST_SECONDS}."
        remarks = [trouble, *await in_thread(self._tidy)]
        answer = "\n".join(filter(None, [str(output), *remarks])) or "It printed nothing."
        if trouble:
            raise ToolError(answer)
        return answer

    def _tidy(self) -> list[str]:
        """Restore frozen files and trim the scripts after a command, and return remarks on that and on any new files.

        Otherwise what a command leaves behind would get the edit refused, or go into git with it.
        """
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

    def _env(self, sandbox: Sandbox | None) -> dict[str, str]:
        """Return the command's environment.

        A variable that `env` in program.md passes through by name alone is the user's, so it is left out like the
        user's other variables.
        """
        place = self.place
        task = place.record.history.task
        env = {
            name: value
            for name, value in without_secrets(task_environment(task, place.copy.root)).items()
            if is_ordinary(name) or _is_a_plain_setting(task.env.get(name)) or (self.has_network and is_a_proxy(name))
        }
        env |= NO_GPU | {name: str(path) for name, path in self.paths.items()}
        env |= {"AUTORESEARCH_SEED": str(TRIAL_SEED), "PYTHONDONTWRITEBYTECODE": "1"}
        env[CONFINE_VARIABLE] = confine_setting(place.record.workspace, task)
        if sandbox:
            env |= without_logins(sandbox)
        if seals_the_caches(task):
            env |= {name: str(place.copy.temporary / name) for name in ("GOCACHE", "CCACHE_DIR", "NPM_CONFIG_CACHE")}
        return place.copy.environment(env)

    def _sandbox(self) -> Sandbox | None:
        workspace = self.place.record.workspace
        task = self.place.record.history.task
        if not is_confined(workspace, task):
            return None
        writable = self.place.writable
        # A referee guards its compile cache against the trainer, but not against this shell.
        if not task.has_referee and not seals_the_caches(task):
            writable += locate_writable(task.writable, workspace.root)
        sandbox = Privacy(workspace, task).for_an_agent(writable, hidden=locate(GPU_DEVICES, workspace.root))
        return replace(
            sandbox,
            readable=[path for path in self.paths.values() if path.is_dir()],
            keeps_to_itself=True,
            network="open" if self.has_network else without_a_network(workspace),
        )


def _is_a_plain_setting(value: str | None) -> bool:
    return value is not None and all(map(is_ordinary, VARIABLE.findall(value)))
