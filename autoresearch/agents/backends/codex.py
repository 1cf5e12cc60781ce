"""The back end for OpenAI's Codex CLI."""

import json
import os
from pathlib import Path

from autoresearch.agents.agent import TurnInput, beyond
from autoresearch.agents.backends.cli import (
    MCP_CALL_SECONDS,
    MCP_NAME,
    MCP_START_SECONDS,
    CliAgent,
    Event,
    Transcript,
)
from autoresearch.history.values import Failure, Usage
from autoresearch.process.places import home_path

UNWANTED = ("shell_tool", "plugins", "apps", "unbounded_connection_retries")
SETTINGS = ("approval_policy=never", "sandbox_workspace_write.exclude_slash_tmp=true")
PATCH_FAILED = Failure(
    kind="broken", message="it could not apply its patch. If this repeats, its own sandbox cannot start on this system"
)


class Codex(CliAgent):
    """An agent that runs `codex exec` with Codex's own shell turned off."""

    program = "codex"
    provider = "openai"
    package = "@openai/codex"
    oldest_version = "0.148.0"
    login = "Run `codex login`, or set CODEX_API_KEY"
    reads_files = False  # it reads through its shell, which is off

    def find_login(self) -> str | None:
        if os.environ.get("CODEX_API_KEY"):  # `login status` does not mention it
            return "the key from CODEX_API_KEY, by the token. It outranks a ChatGPT login, so unset it to use one"
        status = self.ask("login", "status")
        if status is None:
            return None
        if "ChatGPT" in status:
            return "your ChatGPT subscription"
        return "its stored key, by the token"

    def own_paths(self) -> list[Path]:
        return [home_path("CODEX_HOME", ".codex")]

    def arguments(self, turn_input: TurnInput) -> list[str]:
        # Codex's sandbox cannot start inside Landlock, and Landlock does the same job.
        sandbox = "danger-full-access" if turn_input.sandbox else "workspace-write"
        arguments = ["exec", "--json", "--skip-git-repo-check", "--sandbox", sandbox]
        if not turn_input.conversation:
            arguments.append("--ephemeral")
        search = "live" if turn_input.may_search else "disabled"
        for setting in [*SETTINGS, f"web_search={search}", *_mcp_settings(turn_input.mcp_server)]:
            arguments += ["-c", setting]
        if self.options.reasoning_effort:
            arguments += ["-c", f"model_reasoning_effort={self.options.reasoning_effort}"]
        for feature in UNWANTED:
            arguments += ["--disable", feature]
        resume = ["resume", turn_input.session_id] if turn_input.session_id else []
        return [*arguments, *self.model_flag(), *resume, "-"]

    def read(self, event: Event, transcript: Transcript) -> None:
        if event["type"] == "thread.started":
            transcript.session_id = event["thread_id"]
        elif event["type"] == "item.completed":
            item = event["item"]
            if item["type"] == "agent_message":
                transcript.text = item["text"]
                transcript.is_at_work = not item["text"].strip()
            elif item["type"] == "file_change":  # a failed change is the only sign that its sandbox cannot start
                transcript.failure = PATCH_FAILED if item["status"] == "failed" else None
                transcript.is_at_work = True
        elif event["type"] == "turn.completed":
            tokens = event["usage"]
            transcript.is_complete = True
            cached = tokens.get("cached_input_tokens", 0)
            fresh = tokens["input_tokens"] - cached
            so_far = Usage(input_tokens=fresh, cached_tokens=cached, output_tokens=tokens["output_tokens"])
            transcript.usages.append(beyond(so_far, transcript.earlier))
        elif event["type"] == "turn.failed":  # its `error` events only announce a retry
            transcript.is_complete = True
            transcript.failure = self.failure(event["error"]["message"])


def _mcp_settings(command: list[str]) -> list[str]:
    if not command:
        return []
    server = {
        "command": command[0],
        "args": command[1:],
        "required": True,  # otherwise the turn may begin before the tools are there
        "default_tools_approval_mode": "approve",
        "omit_tools_from": ["code_mode", "deferred"],  # so that the model sees them, and waits for their answers
        "startup_timeout_sec": MCP_START_SECONDS,
        "tool_timeout_sec": MCP_CALL_SECONDS,
    }
    return [f"mcp_servers.{MCP_NAME}.{key}={json.dumps(value, ensure_ascii=False)}" for key, value in server.items()]
