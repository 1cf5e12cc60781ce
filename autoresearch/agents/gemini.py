"""Google's Gemini CLI."""

import json
import os
from pathlib import Path

from autoresearch.agents.agent import Brief, Reply
from autoresearch.agents.cli import MOST_STEPS, CliAgent, Event, Transcript, home_path
from autoresearch.history.values import Usage

SETTINGS = {
    "tools": {"core": ["read_file", "list_directory", "glob", "grep_search", "replace", "write_file"]},
    "model": {"maxSessionTurns": MOST_STEPS},
    "general": {"maxAttempts": 2},  # longer waits are the runner's, which can turn to another agent
    "privacy": {"usageStatisticsEnabled": False},
}
LOGIN_VARIABLES = ("GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA")


class Gemini(CliAgent):
    program = "gemini"
    package = "@google/gemini-cli"
    login = "Run `gemini` once and sign in, or set GEMINI_API_KEY"

    def is_logged_in(self) -> bool:
        settings = self.own_paths()[0] / "settings.json"
        has_chosen_a_login = settings.is_file() and "selectedType" in settings.read_text(errors="replace")
        return has_chosen_a_login or any(map(os.environ.get, LOGIN_VARIABLES))

    def own_paths(self) -> list[Path]:
        return [home_path("GEMINI_CLI_HOME", "") / ".gemini"]

    def arguments(self, brief: Brief) -> list[str]:
        return ["--skip-trust", "--approval-mode", "auto_edit", "--output-format", "stream-json", *self.model_flag()]

    def variables(self, brief: Brief) -> dict[str, str]:
        return {"GEMINI_CLI_TRUST_WORKSPACE": "true"}

    async def take_turn(self, brief: Brief) -> Reply:
        """It is set up through the copy's own settings, so that the user's stay as they are, login included."""
        path = brief.folder / ".gemini" / "settings.json"
        original = path.read_bytes() if path.exists() else None
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(SETTINGS))
        try:
            return await super().take_turn(brief)
        finally:
            path.unlink(missing_ok=True)
            if original is not None:
                path.write_bytes(original)

    def read(self, event: Event, transcript: Transcript) -> None:
        if event["type"] == "tool_use":
            transcript.text = ""
        elif event["type"] == "message" and event["role"] == "assistant":
            transcript.text += event["content"]
        elif event["type"] == "result":
            transcript.is_complete = True
            if event["status"] == "error":
                transcript.complaint = event.get("error", {}).get("message", "its stream was not valid")
            stats = event["stats"]
            output = stats["total_tokens"] - stats["input_tokens"]  # with its thinking, which is billed as output
            transcript.usages.append(
                Usage(input_tokens=stats["input"], cached_tokens=stats["cached"], output_tokens=output)
            )
