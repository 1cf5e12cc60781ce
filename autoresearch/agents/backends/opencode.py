"""The back end for the opencode CLI."""

import json
import os
import re
from pathlib import Path

from autoresearch.agents.agent import MOST_STEPS, AbsentError, TurnInput
from autoresearch.agents.backends.cli import (
    MCP_CALL_SECONDS,
    MCP_NAME,
    CliAgent,
    EndTurnError,
    Event,
    Transcript,
    aws_login,
    google_login,
)
from autoresearch.agents.backends.failures import classify
from autoresearch.errors import SetupError
from autoresearch.history.values import Failure, Usage
from autoresearch.process.places import home_path

ALLOWED = ("read", "glob", "grep", "edit", f"{MCP_NAME}_*")
WEB = ("webfetch", "websearch")
SETTINGS = {
    "snapshot": False,
    "share": "disabled",
    "formatter": False,
    "lsp": False,
}
STREAM_ERROR = re.compile(r'message="stream error".*error\.error="(?:\w+: )?(.*)"')
HOMES = {"DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache", "CONFIG": ".config"}


class Opencode(CliAgent):
    """An agent that runs `opencode run` with only the tools that read and edit files, plus the runner's tools."""

    program = "opencode"
    package = "opencode-ai"
    oldest_version = "1.3.3"
    login = "Run `opencode auth login`, or set the provider's key; `opencode models --pure` lists what you can use"
    reply_limit_variable = "OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX"

    def check(self, folder: Path, files: list[str]) -> None:
        if "/" not in (self.options.model or ""):  # left to itself, it sends the code to a free hosted model
            raise AbsentError("opencode needs its model named: --model PROVIDER/MODEL. `opencode models` lists them.")
        super().check(folder, files)

    def find_login(self) -> str | None:
        model = self.options.model or ""
        if model not in (self.ask("models", "--pure") or "").split():
            return None
        return f"opencode's login for {model.partition('/')[0]}"

    def own_paths(self) -> list[Path]:
        return [home_path(f"XDG_{kind}_HOME", default) / "opencode" for kind, default in HOMES.items()]

    def other_logins(self) -> list[Path]:
        provider = (self.options.model or "").partition("/")[0]
        own = [Path.home() / ".opencode", *map(Path, filter(None, [os.environ.get("OPENCODE_CONFIG")]))]
        return own + (aws_login() if "bedrock" in provider else google_login() if "vertex" in provider else [])

    def arguments(self, turn_input: TurnInput) -> list[str]:
        arguments = ["run", "--pure", "--format", "json", "--title", "turn", "--print-logs", "--log-level", "ERROR"]
        if turn_input.session_id:
            arguments += ["--session", turn_input.session_id]
        if self.options.reasoning_effort:
            arguments += ["--variant", self.options.reasoning_effort]
        return [*arguments, "--dir", str(turn_input.folder), *self.model_flag()]

    def variables(self, turn_input: TurnInput) -> dict[str, str]:
        try:
            settings = json.loads(os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}") | SETTINGS
        except (ValueError, TypeError) as error:
            raise SetupError("OPENCODE_CONFIG_CONTENT must be one object of plain JSON, with no comments.") from error
        variables = {"OPENCODE_DISABLE_AUTOUPDATE": "1"}
        settings["permission"] = {"*": "deny"} | dict.fromkeys(ALLOWED, "allow")
        if turn_input.may_search:
            settings["permission"] |= dict.fromkeys(WEB, "allow")
            variables["OPENCODE_ENABLE_EXA"] = "1"  # turns on its web search
        if turn_input.mcp_server:
            server = {"type": "local", "command": turn_input.mcp_server, "timeout": 1000 * MCP_CALL_SECONDS}
            settings["mcp"] = {MCP_NAME: server}
        return variables | {"OPENCODE_CONFIG_CONTENT": json.dumps(settings)}

    def read(self, event: Event, transcript: Transcript) -> None:
        transcript.session_id = event.get("sessionID") or transcript.session_id
        if event["type"] == "text":
            transcript.text = event["part"]["text"]
            transcript.is_at_work = not transcript.text.strip()
        elif event["type"] == "step_start":
            transcript.is_complete = False
        elif event["type"] == "step_finish":
            self._count_step(event["part"], transcript)
        elif event["type"] == "error":
            error = event["error"].get("data", {})
            message = error.get("message") or event["error"]["name"]
            transcript.failure = self.failure(message, error.get("statusCode"), json.dumps(error))

    def read_error(self, line: str, transcript: Transcript) -> None:
        """End the turn if opencode logs a limit, which it would otherwise wait out silently for hours.

        A brief rate limit in the middle of a turn is left for opencode to handle.
        """
        logged = STREAM_ERROR.search(line)
        if not logged or (transcript.usages and "usage limit" not in logged[1].lower()):
            return
        failure = classify(logged[1])
        if failure.kind == "limit":
            transcript.failure = failure
            raise EndTurnError

    def _count_step(self, step: Event, transcript: Transcript) -> None:
        tokens = step["tokens"]
        usage = Usage(
            input_tokens=tokens["input"] + tokens["cache"]["write"],
            cached_tokens=tokens["cache"]["read"],
            output_tokens=tokens["output"] + tokens["reasoning"],
            cost=step.get("cost") or None,  # it reports zero for a model whose prices it does not know
        )
        transcript.usages.append(usage)
        transcript.is_complete = step["reason"] != "tool-calls"
        if step["reason"] in ("tool-calls", "length"):
            transcript.is_at_work = True
        if len(transcript.usages) > MOST_STEPS:  # its own `steps` setting only asks the model to stop
            transcript.failure = Failure(kind="broken", message=f"it took more than {MOST_STEPS} steps")
            raise EndTurnError
