"""Run an agent's program in the turn's copy, with the prompt on stdin.

This holds the agent behind --agent-command, and the helpers that it shares with the CLI back ends.
"""

import os
import re
import shlex
import shutil
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autoresearch.agents.agent import Options, Reply, ToolStyle, TurnInput
from autoresearch.agents.backends.failures import classify
from autoresearch.history.values import Failure
from autoresearch.history.wording import one_line
from autoresearch.process.child import Command, Exit, execute, shell
from autoresearch.process.error_text import DENIED
from autoresearch.process.streams import Listener, by_line
from autoresearch.process.toolchains import installation

NAMES_A_FILE = re.compile(r"[^\n\0]{1,1000}")
SCRIPT = re.compile(r"\.(py|sh|bash|[cm]?js|ts|rb|pl|jar)$")
NO_SCRIPT = re.compile(r"can('t|not) open", re.I)  # as Python and the shells put it
NO_SCRIPT_FIX = "It runs in a copy of the tracked files, so name an untracked program by its absolute path"
DENIED_FIX = (
    "An agent writes only to its copy and to its own `writable` paths. It reads nothing `hidden`, and of your "
    "dot-files and untracked files only its own `readable` paths"
)


def files_of_command(command: str) -> list[Path]:
    """Return the files of every program and script that a shell command names, wherever they are installed."""
    with suppress(ValueError):  # the shell will report a missing quote
        words = [os.path.expandvars(word) for word in shlex.split(command)]
        return [path for word in words if NAMES_A_FILE.fullmatch(word) for path in files_of_program(word)]
    return []


def files_of_program(name: str) -> list[Path]:
    """Return a program's file, and the environment or package that it is installed in.

    The list is empty unless the name is that of a program or a script.
    """
    name = os.path.expanduser(name)  # noqa: PTH111
    found = shutil.which(name) or (name if SCRIPT.search(name) and os.path.isfile(name) else "")  # noqa: PTH113
    if not found.startswith("/"):
        return []
    real = Path(found).resolve()
    folders = [path.parent for path in (Path(found), real) if path.parent.name == "bin" or "node_modules" in path.parts]
    return [real, *(part for folder in folders for part in installation(folder) if part.exists())]


async def run_program(
    turn_input: TurnInput,
    argv: Sequence[str],
    env: Mapping[str, str],
    own_paths: Sequence[Path],
    on_line: Listener,
    on_error_line: Listener | None = None,
) -> tuple[Exit, str]:
    """Run an agent's program, and return its exit and the end of its stderr.

    The program may write to `own_paths` as well as to the copy.
    """
    errors: deque[str] = deque(maxlen=30)

    def on_output(line: str) -> None:
        turn_input.log.add(line)
        on_line(line)

    def on_error(line: str) -> None:
        turn_input.log.add(line)
        errors.append(line[:1000])
        if on_error_line:
            on_error_line(line)

    sandbox = turn_input.sandbox
    if sandbox:
        sandbox = replace(sandbox, writable=[*sandbox.writable, *own_paths])
    command = Command(
        argv,
        turn_input.folder,
        {**turn_input.env, **env},
        turn_input.prompt,
        sandbox=sandbox,
        low_priority=turn_input.low_priority,
        writes_to=[turn_input.folder],
    )
    exit = await execute(command, by_line(on_output), by_line(on_error))
    return exit, "\n".join(errors).strip()


class CommandAgent:
    """An agent that runs any shell command, as given with --agent-command."""

    reads_files = True
    reads_prompt = True
    tool_style: ToolStyle = "commands"
    can_resume = False
    knows_cost = False
    is_local = False
    payer = None

    def __init__(self, options: Options) -> None:
        self.options = options

    def check(self, folder: Path, files: list[str]) -> None:
        """Check nothing, because only running a shell command can show whether it works."""

    def needs(self) -> list[Path]:
        return files_of_command(self.options.command or "")

    async def take_turn(self, turn_input: TurnInput) -> Reply:
        lines: deque[str] = deque(maxlen=200)
        env = {"AUTORESEARCH_TURN": str(turn_input.turn)}
        if turn_input.role:
            env["AUTORESEARCH_ROLE"] = turn_input.role
        if turn_input.temperature is not None:
            env["AUTORESEARCH_TEMPERATURE"] = str(turn_input.temperature)
        if self.options.reasoning_effort:
            env["AUTORESEARCH_REASONING_EFFORT"] = self.options.reasoning_effort
        exit, errors = await run_program(turn_input, shell(self.options.command or ""), env, [], lines.append)
        text = os.linesep.join(lines)
        if exit.ok:
            return Reply(text)
        return Reply(text, failure=_failure(exit, errors or text, is_confined=bool(turn_input.sandbox)))


def _failure(exit: Exit, output: str, is_confined: bool) -> Failure:
    last_line = output.strip().rpartition("\n")[2]
    message = f"{one_line(last_line)} ({exit})".strip()
    denied = f". {DENIED_FIX}" if is_confined and DENIED.search(output) else ""
    if exit.status in (126, 127):
        return Failure(kind="fatal", message=f"{message}. {NO_SCRIPT_FIX}{denied}")
    if NO_SCRIPT.search(message):
        return Failure(kind="broken", message=f"{message}. {NO_SCRIPT_FIX}{denied}")
    failure = classify(last_line, details=output, strictly=True)
    return failure.model_copy(update={"message": message + denied if failure.kind == "broken" else message})
