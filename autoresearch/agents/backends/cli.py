"""The base class of the coding agents' command-line programs. Each turn is one process that prints JSON events."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoresearch.agents.agent import AbsentError, Options, Reply, ToolStyle, TurnInput, priced, total
from autoresearch.agents.backends.command import files_of_program, run_program
from autoresearch.agents.backends.failures import affordable_tokens, classify, status_in
from autoresearch.agents.backends.prices import with_published_prices
from autoresearch.errors import SetupError
from autoresearch.history.values import Failure, Usage
from autoresearch.history.wording import one_line
from autoresearch.process.child import Exit
from autoresearch.process.error_text import telling_line
from autoresearch.process.places import home_path

MCP_NAME = "autoresearch"
MCP_START_SECONDS = 300  # generous, since the server may start at low priority on a busy machine
MCP_CALL_SECONDS = 86_400  # a call may wait for a whole run, and the runner has its own limits

LINGER_SECONDS = 5.0  # time to save the conversation after the turn's last event
CUT_SHORT = Failure(kind="empty", message="it stopped in the middle of its work, so its edit was dropped")

VERSION = re.compile(r"(?<![\w.:/])\d+\.\d+\.\d+")

Event = dict[str, Any]


@dataclass
class Transcript:
    """What a program's events have reported so far about the current turn."""

    earlier: Usage  # the usage of the conversation's earlier turns, which some programs count again
    text: str = ""
    usages: list[Usage] = field(default_factory=list)
    failure: Failure | None = None
    complaint: str | None = None  # an error message that can be classified only with the help of stderr
    is_complete: bool = False  # the program has reported the end of its turn
    is_at_work: bool = False  # the model has said nothing since its last tool call, or was cut off
    heard_at: float = 0.0
    session_id: str | None = None


class EndTurnError(Exception):
    """Raised while reading events, to end a program that would otherwise go on."""


class CliAgent(ABC):
    """An agent that is a coding agent's CLI. A subclass builds the arguments, finds the login and reads the events."""

    program: str
    package: str  # its name on npm
    oldest_version: str  # the first version with all the flags that a turn uses
    login: str  # how to log in
    reply_limit_variable: str | None = None
    reads_files = True
    reads_prompt = True
    tool_style: ToolStyle = "functions"
    can_resume = True
    is_local = False
    provider: str | None = None  # whose published prices apply, if the program reports no cost itself

    def __init__(self, options: Options) -> None:
        self.options = with_published_prices(options, self.provider) if self.provider else options
        self.payer: str | None = None
        self._affordable_tokens: int | None = None  # the limit on a reply, once a host has refused longer ones

    @property
    def knows_cost(self) -> bool:
        return self.options.prices is not None

    @abstractmethod
    def find_login(self) -> str | None:
        """Describe the login that will pay for the turns, or return None if the program is not logged in."""

    @abstractmethod
    def own_paths(self) -> list[Path]:
        """Return the paths of the program's configuration, which it must be able to write to renew a login."""

    @abstractmethod
    def arguments(self, turn_input: TurnInput) -> list[str]: ...

    @abstractmethod
    def read(self, event: Event, transcript: Transcript) -> None: ...

    def read_error(self, line: str, transcript: Transcript) -> None:  # noqa: B027 (most have nothing to find there)
        """Read one line of the program's stderr. By default, ignore it."""

    def variables(self, turn_input: TurnInput) -> dict[str, str]:
        return {}

    def needs(self) -> list[Path]:
        return [*files_of_program(self.program), *self.other_logins()]

    def other_logins(self) -> list[Path]:
        """Return the paths outside `own_paths` that the program reads to log in, such as those of a cloud account."""
        return []

    def check(self, folder: Path, files: list[str]) -> None:
        if not shutil.which(self.program):
            raise AbsentError(f"{self.program} is not on PATH. Install it with: npm install -g {self.package}")
        self._check_version()
        self.payer = self.find_login()
        if not self.payer:
            raise AbsentError(f"{self.program} is not logged in. {self.login}.")

    def _check_version(self) -> None:
        update = f"npm install -g {self.package}@latest"
        done = self._call("--version")
        if done.returncode:
            cause = one_line(telling_line(done.stdout), 600) or f"exit status {done.returncode}"
            raise SetupError(
                f"{self.program} does not start: {cause}\n"
                f"It may need Node 20 or newer (`node --version`). Then install it again: {update}"
            )
        found = VERSION.search(done.stdout)
        # A build from source reports version 0.0.0.
        if found and (0, 0, 0) < _numbers(found[0]) < _numbers(self.oldest_version):
            raise SetupError(f"{self.program} {found[0]} is too old: a turn needs {self.oldest_version}. Run: {update}")

    async def take_turn(self, turn_input: TurnInput) -> Reply:
        conversation = turn_input.conversation
        transcript = Transcript(conversation.usage if conversation and conversation.session_id else Usage())

        def on_line(line: str) -> None:
            transcript.heard_at = time.monotonic()
            with suppress(ValueError, LookupError, TypeError, AttributeError):  # skip lines that are not known events
                self.read(json.loads(line), transcript)
            spent = priced(total(transcript.usages), self.options).cost or 0
            if turn_input.allowance is not None and spent > turn_input.allowance and not transcript.is_complete:
                transcript.failure = Failure(kind="budget", message="the turn reached --max-cost")
                raise EndTurnError

        for path in self.own_paths():
            if not path.suffix:
                path.mkdir(parents=True, exist_ok=True)
        argv = [self.program, *self.arguments(turn_input)]
        env = self.variables(turn_input)
        if self.reply_limit_variable and (limit := self._affordable_tokens):
            env[self.reply_limit_variable] = str(limit)
        with suppress(EndTurnError):
            program = run_program(
                turn_input, argv, env, self.own_paths(), on_line, lambda line: self.read_error(line, transcript)
            )
            exit, errors = await _unless_it_lingers(program, transcript)
            if transcript.complaint:
                transcript.failure = self.failure(transcript.complaint, status_in(errors))
            elif not transcript.failure and not (exit.ok and transcript.is_complete):
                transcript.failure = self.failure(
                    one_line(telling_line(errors), 600) or f"its output stream ended early ({exit})",
                    status_in(errors[-600:]),
                )
            elif not transcript.failure and transcript.is_at_work:
                transcript.failure = CUT_SHORT
        if conversation:
            conversation.session_id = transcript.session_id
        return Reply(transcript.text, priced(total(transcript.usages), self.options), transcript.failure)

    def failure(self, message: str, status: int | None = None, details: str = "") -> Failure:
        fewer = affordable_tokens(f"{message}\n{details}") if self.reply_limit_variable else None
        if fewer and fewer != self._affordable_tokens:
            self._affordable_tokens = fewer
            return Failure(kind="transient", message=f"the account's credit covers replies of only {fewer:,} tokens")
        return classify(message, status, details, self.login)

    def model_flag(self) -> list[str]:
        return ["--model", self.options.model] if self.options.model else []

    def ask(self, *arguments: str) -> str | None:
        """Run a quick subcommand that calls no model. Return its output, or None if it fails."""
        done = self._call(*arguments)
        return None if done.returncode else done.stdout

    def _call(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        command = [self.program, *arguments]
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        try:
            return subprocess.run(command, text=True, errors="replace", timeout=60, **streams)
        except (OSError, subprocess.TimeoutExpired) as error:
            return subprocess.CompletedProcess(command, 1, str(error))


async def _unless_it_lingers(program: Awaitable[tuple[Exit, str]], transcript: Transcript) -> tuple[Exit, str]:
    """Wait for the program, and return its exit and error output.

    If it has finished its turn but does not exit, end it and report a successful exit.
    """
    running = asyncio.ensure_future(program)
    try:
        while not (await asyncio.wait([running], timeout=1))[0]:
            if transcript.is_complete and time.monotonic() - transcript.heard_at > LINGER_SECONDS:
                return Exit(0), ""
        return running.result()
    finally:
        running.cancel()
        await asyncio.wait([running])


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def aws_login() -> list[Path]:
    moved = [
        os.environ.get(name)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE")
    ]
    return [Path.home() / ".aws", *map(Path, filter(None, moved))]


def google_login() -> list[Path]:
    key = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    return [home_path("CLOUDSDK_CONFIG", ".config/gcloud"), *([Path(key)] if key else [])]
