"""Run the task's `setup` command, in the checkout, unconfined and untimed."""

import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from autoresearch.errors import SetupError
from autoresearch.history.values import Task
from autoresearch.history.wording import printable
from autoresearch.lab.confinement import confine_setting
from autoresearch.lab.environment import find_venv, task_environment, with_interpreter_quoted
from autoresearch.process.child import Command, Exit, execute, shell
from autoresearch.process.log import Log
from autoresearch.process.sandbox import CONFINE_VARIABLE
from autoresearch.process.secrets import redact
from autoresearch.process.setup_protocol import FINGERPRINT, HELD_STATUS, HOLD_VARIABLE, NOTE
from autoresearch.process.streams import Listener, by_line
from autoresearch.record.observer import Observer
from autoresearch.record.scratch import up_to_the_top
from autoresearch.record.workspace import Workspace

HUB_LOGIN = ("HF_TOKEN", "HF_TOKEN_PATH", "HUGGING_FACE_HUB_TOKEN")  # without it, downloads are limited by address


def setup_command(workspace: Workspace, task: Task) -> str | None:
    """Return the task's `setup`, or `uv sync` for a uv project that has neither that nor a .venv.

    Without a .venv to link, `uv run` would install the project's packages again in every copy.
    """
    if task.setup:
        return task.setup
    is_project = any((folder / "pyproject.toml").is_file() for folder in up_to_the_top(workspace.root))
    if is_project and re.search(r"\buv run\b", task.run) and not find_venv(workspace.root):
        return "uv sync"
    return None


async def run_setup(
    workspace: Workspace,
    task: Task,
    observer: Observer,
    before_download: Callable[[], Awaitable[None]] | None = None,
) -> str:
    """Run the setup command, and return the text of its `fingerprint:` line.

    `before_download` is called before a large download, and may raise to prevent it.
    """
    command = setup_command(workspace, task)
    if not command:
        return ""
    login = {name: os.environ[name] for name in HUB_LOGIN if name in os.environ}
    env = login | task_environment(task, workspace.root)
    env[CONFINE_VARIABLE] = confine_setting(workspace, task)
    path = workspace.state / "setup.log"
    with Log(path) as log:
        output = SetupOutput(log, observer.doing, observer.note, notes=set())

        async def attempt(variables: dict[str, str]) -> Exit:
            argv = shell(with_interpreter_quoted(command))
            return await execute(
                Command(argv, workspace.root, env | variables), by_line(output.read), by_line(output.read)
            )

        exit = await attempt({HOLD_VARIABLE: "1"} if before_download else {})
        if before_download and exit.status == HELD_STATUS:
            await before_download()
            exit = await attempt({})
    if not exit.ok:
        what = "`setup` in program.md" if task.setup else f"`{command}`"
        raise SetupError(f"{log.tail(12)}\n\n{what} failed ({exit}). Its whole output is in {path}.")
    return output.fingerprint


@dataclass
class SetupOutput:
    """A reader that sorts the setup command's lines into progress, notes and the fingerprint."""

    log: Log
    doing: Listener
    note: Listener
    notes: set[str]  # those already shown, since a second attempt repeats them
    fingerprint: str = ""

    def read(self, line: str) -> None:
        self.log.add(line)
        line = redact(printable(line))  # nested progress bars move the cursor
        if line.startswith(FINGERPRINT):
            self.fingerprint = line.removeprefix(FINGERPRINT).strip()
        elif line.startswith(NOTE):
            if line not in self.notes:
                self.notes.add(line)
                self.note(line.removeprefix(NOTE).strip())
        elif line.strip():
            self.doing(line)
