"""What the coding agents' command-line programs share: one process for a turn, printing JSON events."""

import json
import os
import re
import shutil
import subprocess
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoresearch.agents.agent import AbsentError, Options, Reply, ToolStyle, TurnInput, priced, total
from autoresearch.agents.command import run_program
from autoresearch.agents.failures import classify, status_in, telling_line
from autoresearch.errors import SetupError
from autoresearch.history.values import Failure, Usage

MCP_NAME = "autoresearch"
MCP_START_SECONDS = 300  # at low priority, on a busy machine
MCP_CALL_SECONDS = 86_400  # a call may wait for a whole run, and the runner has its own limits

VERSION = re.compile(r"(?<![\w.:/])\d+\.\d+\.\d+")

Event = dict[str, Any]


@dataclass
class Transcript:
    """What a program's events have told so far about its turn."""

    earlier: Usage  # of the conversation's earlier turns, which some programs count again
    text: str = ""
    usages: list[Usage] = field(default_factory=list)
    failure: Failure | None = None
    complaint: str | None = None  # an error whose kind shows only in the error output
    is_complete: bool = False
    session_id: str | None = None


class EndTurnError(Exception):
    """Raised while reading events, to end a program that would otherwise go on."""


class CliAgent(ABC):
    """A coding agent's program. A subclass gives its arguments, finds its login and reads its events."""

    program: str
    package: str  # on npm
    oldest_version: str  # that has all the flags which a turn uses
    login: str  # how to log in
    reads_files = True
    reads_prompt = True
    tool_style: ToolStyle = "functions"
    can_resume = True
    is_local = False

    def __init__(self, options: Options) -> None:
        self.options = options
        self.payer: str | None = None

    @property
    def knows_cost(self) -> bool:
        return self.options.prices is not None

    @abstractmethod
    def find_login(self) -> str | None:
        """The one that will pay, in words."""

    @abstractmethod
    def own_paths(self) -> list[Path]:
        """Its configuration, which it must be able to write to renew a login."""

    @abstractmethod
    def arguments(self, turn_input: TurnInput) -> list[str]: ...

    @abstractmethod
    def read(self, event: Event, transcript: Transcript) -> None: ...

    def read_error(self, line: str, transcript: Transcript) -> None:  # noqa: B027 (most have nothing to find there)
        """Called for each line of its error output."""

    def variables(self, turn_input: TurnInput) -> dict[str, str]:
        return {}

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
            raise SetupError(
                f"{self.program} does not start: {telling_line(done.stdout) or f'exit status {done.returncode}'}\n"
                f"It may need Node 20 or newer (`node --version`). Then install it again: {update}"
            )
        found = VERSION.search(done.stdout)
        # A build from source calls itself 0.0.0.
        if found and (0, 0, 0) < _numbers(found[0]) < _numbers(self.oldest_version):
            raise SetupError(f"{self.program} {found[0]} is too old: a turn needs {self.oldest_version}. Run: {update}")

    async def take_turn(self, turn_input: TurnInput) -> Reply:
        conversation = turn_input.conversation
        transcript = Transcript(conversation.usage if conversation and conversation.session_id else Usage())

        def on_line(line: str) -> None:
            with suppress(ValueError, LookupError, TypeError, AttributeError):  # a line that is no event of ours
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
        with suppress(EndTurnError):
            exit, errors = await run_program(
                turn_input, argv, env, self.own_paths(), on_line, lambda line: self.read_error(line, transcript)
            )
            if transcript.complaint:
                transcript.failure = self.failure(transcript.complaint, status_in(errors))
            elif not transcript.failure and not (exit.ok and transcript.is_complete):
                transcript.failure = self.failure(
                    telling_line(errors) or f"its output stream ended early ({exit})", status_in(errors[-600:])
                )
        if conversation:
            conversation.session_id = transcript.session_id
        return Reply(transcript.text, priced(total(transcript.usages), self.options), transcript.failure)

    def failure(self, message: str, status: int | None = None, details: str = "") -> Failure:
        return classify(message, status, details, self.login)

    def model_flag(self) -> list[str]:
        return ["--model", self.options.model] if self.options.model else []

    def ask(self, *arguments: str) -> str | None:
        """The output of a quick command that calls no model, or None if it fails."""
        done = self._call(*arguments)
        return None if done.returncode else done.stdout

    def _call(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        command = [self.program, *arguments]
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        try:
            return subprocess.run(command, text=True, errors="replace", timeout=60, **streams)
        except (OSError, subprocess.TimeoutExpired) as error:
            return subprocess.CompletedProcess(command, 1, str(error))


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def home_path(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)
