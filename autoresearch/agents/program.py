"""An agent that is a program: it gets the prompt on stdin, in the copy."""

import os
import re
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from autoresearch.agents.agent import Brief, Options, Reply
from autoresearch.agents.failures import classify
from autoresearch.history.values import Failure, FailureKind
from autoresearch.history.wording import one_line
from autoresearch.process.child import Command, Exit, execute, shell
from autoresearch.process.streams import Listener

NO_SCRIPT = re.compile(r"can('t|not) open", re.I)  # as Python and the shells put it


async def run_program(
    brief: Brief,
    argv: Sequence[str],
    env: Mapping[str, str],
    own_paths: Sequence[Path],
    on_line: Listener,
    on_error_line: Listener | None = None,
) -> tuple[Exit, str]:
    """Returns how it ended, and the last of its error output. It may write `own_paths` besides the copy."""
    errors: deque[str] = deque(maxlen=30)

    def on_output(line: str) -> None:
        brief.log.add(line)
        on_line(line)

    def on_error(line: str) -> None:
        brief.log.add(line)
        errors.append(line[:1000])
        if on_error_line:
            on_error_line(line)

    sandbox = brief.sandbox and replace(brief.sandbox, writable=[*brief.sandbox.writable, *own_paths])
    command = Command(
        argv, brief.folder, {**brief.env, **env}, brief.prompt, sandbox=sandbox, low_priority=brief.low_priority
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

    async def take_turn(self, brief: Brief) -> Reply:
        lines: deque[str] = deque(maxlen=200)
        env = {"AUTORESEARCH_TURN": str(brief.turn)} | ({"AUTORESEARCH_ROLE": brief.role} if brief.role else {})
        exit, errors = await run_program(brief, shell(self.options.command or ""), env, [], lines.append)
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
        if brief.sandbox and "Permission denied" in errors:
            message += ". An agent writes only to its copy and to its own `writable` paths, and reads nothing `hidden`"
        return Reply(text, failure=Failure(kind="broken", message=message))
