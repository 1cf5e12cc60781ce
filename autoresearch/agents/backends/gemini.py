"""The back end for Google's Gemini CLI."""

import json
import os
import re
from pathlib import Path
from typing import Any

from autoresearch.agents.agent import MOST_STEPS, Options, Reply, TurnInput
from autoresearch.agents.backends.cli import MCP_CALL_SECONDS, MCP_NAME, CliAgent, Event, Transcript, google_login
from autoresearch.errors import SetupError
from autoresearch.history.values import Failure, Usage
from autoresearch.process.places import home_path
from autoresearch.text import decode

ALLOWED = ["read_file", "list_directory", "glob", "grep_search", "replace", "write_file", f"mcp_{MCP_NAME}_*"]
WEB = ["google_web_search", "web_fetch"]
SETTINGS: dict[str, Any] = {
    "model": {"maxSessionTurns": MOST_STEPS},
    "general": {"maxAttempts": 2},  # the runner handles longer waits, as it can switch agents
    "privacy": {"usageStatisticsEnabled": False},
}
LOGINS = {  # in the order in which Gemini looks for them
    "GOOGLE_GENAI_USE_GCA": "oauth-personal",
    "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai",
    "GEMINI_API_KEY": "gemini-api-key",
}
PAYERS = {
    "oauth-personal": "your Code Assist licence",
    "vertex-ai": "your Google Cloud project, by the token",
    "gemini-api-key": "a Gemini API key, by the token",
}


class Gemini(CliAgent):
    """An agent that runs `gemini` with only the tools that read and edit files, plus the runner's tools."""

    program = "gemini"
    provider = "google"
    package = "@google/gemini-cli"
    oldest_version = "0.39.1"
    login = "Set GEMINI_API_KEY, or run `gemini` once and choose a key, Vertex AI or a company's Code Assist licence"

    def find_login(self) -> str | None:
        kind = self._login_kind()
        if not kind:
            return None
        if kind == "oauth-personal" and "GOOGLE_CLOUD_PROJECT" not in " ".join([*os.environ, self._own_text(".env")]):
            raise SetupError(
                "gemini uses a personal Google login, and Google no longer serves those. Set GEMINI_API_KEY, and "
                "choose it with /auth in `gemini`. For a company's licence, set GOOGLE_CLOUD_PROJECT."
            )
        return PAYERS.get(kind, f"its login `{kind}`")

    def _login_kind(self) -> str | None:
        chosen = re.search(r'"selectedType"\s*:\s*"([^"]+)"', self._own_text("settings.json"))  # JSON with comments
        if chosen:
            return chosen[1]
        return next((kind for name, kind in LOGINS.items() if os.environ.get(name)), None)

    def _own_text(self, name: str) -> str:
        path = self.own_paths()[0] / name
        return decode(path.read_bytes()) if path.is_file() else ""

    def own_paths(self) -> list[Path]:
        return [home_path("GEMINI_CLI_HOME", "") / ".gemini"]

    def other_logins(self) -> list[Path]:
        return google_login() if self._login_kind() not in ("gemini-api-key", "oauth-personal") else []

    def arguments(self, turn_input: TurnInput) -> list[str]:
        arguments = ["--skip-trust", "--approval-mode", "auto_edit", "--output-format", "stream-json"]
        if turn_input.session_id:
            arguments += ["--resume", turn_input.session_id]
        return [*arguments, "--allowed-mcp-server-names", MCP_NAME, *self.model_flag()]

    def variables(self, turn_input: TurnInput) -> dict[str, str]:
        return {"GEMINI_CLI_TRUST_WORKSPACE": "true"}

    async def take_turn(self, turn_input: TurnInput) -> Reply:
        """Take a turn with a temporary settings file in the copy.

        That leaves the user's own settings, including the login, as they are.
        """
        path = turn_input.folder / ".gemini" / "settings.json"
        if path.is_symlink() or path.parent.is_symlink():  # the runner is not confined, and would write through it
            fix = "Take that link out of git, or choose another agent"
            return Reply("", failure=Failure(kind="fatal", message=f".gemini/settings.json is behind a link. {fix}"))
        original = path.read_bytes() if path.exists() else None
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(_settings(turn_input) | _thinking(self.options)))
        try:
            return await super().take_turn(turn_input)
        finally:
            if not path.parent.is_symlink():  # the agent's shell could have made it a link to anywhere
                path.unlink(missing_ok=True)
                if original is not None and path.parent.is_dir():
                    path.write_bytes(original)

    def read(self, event: Event, transcript: Transcript) -> None:
        if event["type"] == "init":
            transcript.session_id = event["session_id"]
        elif event["type"] == "tool_use":
            transcript.text = ""
        elif event["type"] == "message" and event["role"] == "assistant":
            transcript.text += event["content"]
        elif event["type"] == "result":
            transcript.is_complete = True
            transcript.is_at_work = not transcript.text.strip()
            if event["status"] == "error":
                transcript.complaint = event.get("error", {}).get("message", "its stream was not valid")
            stats = event["stats"]
            output = stats["total_tokens"] - stats["input_tokens"]  # includes thinking, which is billed as output
            transcript.usages.append(
                Usage(input_tokens=stats["input"], cached_tokens=stats["cached"], output_tokens=output)
            )


def _thinking(options: Options) -> dict[str, Any]:
    if not options.reasoning_effort:
        return {}
    config = {"generateContentConfig": {"thinkingConfig": {"thinkingLevel": options.reasoning_effort.upper()}}}
    return {"modelConfigs": {"customOverrides": [{"match": {"model": "chat-base-3"}, "modelConfig": config}]}}


def _settings(turn_input: TurnInput) -> dict[str, Any]:
    settings = SETTINGS | {"tools": {"core": ALLOWED + WEB if turn_input.may_search else ALLOWED}}
    if command := turn_input.mcp_server:
        server = {"command": command[0], "args": command[1:], "trust": True, "timeout": 1000 * MCP_CALL_SECONDS}
        settings["mcpServers"] = {MCP_NAME: server}
    return settings
