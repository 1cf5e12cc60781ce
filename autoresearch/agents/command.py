"""An agent that is a program: it gets the prompt on stdin, in the copy."""

import os
import re
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from autoresearch.agents.agent import Options, Reply, TurnInput
from autoresearch.agents.failures import classify
from autoresearch.history.values import Failure, FailureKind
from autoresearch.history.wording import one_line
from autoresearch.process.child import Command, Exit, execute, shell
from autoresearch.process.streams import Listener

NO_SCRIPT = re.compile(r"can('t|not) open", re.I)  # as Python and the shells put it


async def run_program(
    turn_input: TurnInput,
    argv: Sequence[str],
    env: Mapping[str, str],
    own_paths: Sequence[Path],
    on_line: Listener,
    on_error_line: Listener | None = None,
) -> tuple[Exit, str]:
    """Returns how it ended, and the last of its error output. It may write `own_paths` besides the copy."""
    errors: deque[str] = deque(maxlen=30)

    def on_output(line: str) -> None:
        turn_input.log.add(line)
        on_line(line)

    def on_error(line: str) -> None:
        turn_input.log.add(line)
        errors.append(line[:1000])
        if on_error_line:
            on_error_line(line)

    sandbox = turn_input.sandbox and replace(turn_input.sandbox, writable=[*turn_input.sandbox.writable, *own_paths])
    command = Command(
        argv,
        turn_input.folder,
        {**turn_input.env, **env},
        turn_input.prompt,
        sandbox=sandbox,
        low_priority=turn_input.low_priority,
    )
    return await execute(command, on_output, on_error), "\n".join(errors).strip()


class CommandAgent:
    """--agent-command: any program."""

    reads_files = reads_prompt = True
    knows_cost = is_local = False
    payer = None

    def __init__(self, options: Options) -> None:
        self.options = options

    def check(self, folder: Path, files: list[str]) -> None:
        """Only running a shell command can show whether it works."""

    async def take_turn(self, turn_input: TurnInput) -> Reply:
        lines: deque[str] = deque(maxlen=200)
        env = {"AUTORESEARCH_TURN": str(turn_input.turn)} | (
            {"AUTORESEARCH_ROLE": turn_input.role} if turn_input.role else {}
        )
        exit, errors = await run_program(turn_input, shell(self.options.command or ""), env, [], lines.append)
        text = os.linesep.join(lines)
        if exit.ok:
            return Reply(text)
        message = f"{one_line((errors or text).strip().rpartition(os.linesep)[2])} ({exit})".strip()
        if exit.status in (126, 127) or NO_SCRIPT.search(message):
            fix = "It runs in a copy of the tracked files, so name an untracked program by its absolute path"
            kind: FailureKind = "fatal" if exit.status in (126, 127) else "broken"
            return Reply(text, failure=Failure(kind=kind, message=f"{message}. {fix}"))
        if (failure := classify(message)).kind in ("limit", "transient"):
            return Reply(text, failure=failure)
        if turn_input.sandbox and "Permission denied" in errors:
            message += ". An agent writes only to its copy and to its own `writable` paths, and reads nothing `hidden`"
        return Reply(text, failure=Failure(kind="broken", message=message))
