"""What the coding agents' command-line programs share: one process for a turn, printing JSON events."""

import json
import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoresearch.agents.agent import Brief, Options, Reply, priced, total
from autoresearch.agents.failures import classify, status_in
from autoresearch.agents.program import run_program
from autoresearch.errors import SetupError
from autoresearch.history.values import Failure, Usage

MOST_STEPS = 40  # calls of the model in one turn

Event = dict[str, Any]


@dataclass
class Transcript:
    text: str = ""
    usages: list[Usage] = field(default_factory=list)
    failure: Failure | None = None
    complaint: str | None = None  # an error whose kind shows only in the error output
    is_complete: bool = False


class EndTurnError(Exception):
    """Raised while reading events, to end a program that would otherwise go on."""


class CliAgent(ABC):
    program: str
    package: str  # on npm
    login: str  # how to log in
    reads_files = reads_prompt = True
    is_local = False

    def __init__(self, options: Options) -> None:
        self.options = options

    @property
    def knows_cost(self) -> bool:
        return self.options.prices is not None

    @abstractmethod
    def is_logged_in(self) -> bool: ...

    @abstractmethod
    def own_paths(self) -> list[Path]:
        """Its configuration, which it must be able to write to renew a login."""

    @abstractmethod
    def arguments(self, brief: Brief) -> list[str]: ...

    @abstractmethod
    def read(self, event: Event, transcript: Transcript) -> None: ...

    def read_error(self, line: str, transcript: Transcript) -> None:  # noqa: B027 (most have nothing to find there)
        """Called for each line of its error output."""

    def variables(self, brief: Brief) -> dict[str, str]:
        return {}

    def check(self, folder: Path, files: list[str]) -> None:
        if not shutil.which(self.program):
            raise SetupError(f"{self.program} is not on PATH. Install it with: npm install -g {self.package}")
        if not self.is_logged_in():
            raise SetupError(f"{self.program} is not logged in. {self.login}.")

    async def take_turn(self, brief: Brief) -> Reply:
        transcript = Transcript()

        def on_line(line: str) -> None:
            with suppress(ValueError, LookupError, TypeError, AttributeError):  # a line that is no event of ours
                self.read(json.loads(line), transcript)
            spent = priced(total(transcript.usages), self.options).cost or 0
            if brief.allowance is not None and spent > brief.allowance and not transcript.is_complete:
                transcript.failure = Failure(kind="budget", message="the turn reached --max-cost")
                raise EndTurnError

        for path in self.own_paths():
            if not path.suffix:
                path.mkdir(parents=True, exist_ok=True)
        argv, env = [self.program, *self.arguments(brief)], self.variables(brief)
        with suppress(EndTurnError):
            exit, errors = await run_program(
                brief, argv, env, self.own_paths(), on_line, lambda line: self.read_error(line, transcript)
            )
            if transcript.complaint:
                transcript.failure = self.failure(transcript.complaint, status_in(errors))
            elif not transcript.failure and not (exit.ok and transcript.is_complete):
                transcript.failure = self.failure(errors[-600:] or f"its output stream ended early ({exit})")
        return Reply(transcript.text, priced(total(transcript.usages), self.options), transcript.failure)

    def failure(self, message: str, status: int | None = None, details: str = "") -> Failure:
        return classify(message, status, details, self.login)

    def model_flag(self) -> list[str]:
        return ["--model", self.options.model] if self.options.model else []

    def ask(self, *arguments: str) -> str | None:
        """The output of a quick command that calls no model, or None if it fails."""
        try:
            command = [self.program, *arguments]
            return subprocess.check_output(
                command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, text=True, timeout=60
            )
        except (OSError, subprocess.SubprocessError):
            return None


def home_path(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)
