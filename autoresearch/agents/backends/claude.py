"""The back end for Claude Code."""

import json
import os
import re
from pathlib import Path
from typing import Any

from autoresearch.agents.agent import MOST_STEPS, TurnInput
from autoresearch.agents.backends.cli import (
    MCP_CALL_SECONDS,
    MCP_NAME,
    MCP_START_SECONDS,
    CliAgent,
    Event,
    Transcript,
    aws_login,
    google_login,
)
from autoresearch.agents.backends.command import files_of_command
from autoresearch.history.values import Failure, Usage
from autoresearch.process.places import home_path
from autoresearch.text import decode

UNFINISHED = ("tool_use", "max_tokens", "pause_turn", "model_context_window_exceeded")
LOGIN_SETTINGS = ("env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport")


class Claude(CliAgent):
    """An agent that runs `claude -p` with only the tools that read and edit files, plus the runner's tools."""

    program = "claude"
    package = "@anthropic-ai/claude-code"
    oldest_version = "2.1.248"
    login = "Run `claude auth login`, or set ANTHROPIC_API_KEY"
    reply_limit_variable = "CLAUDE_CODE_MAX_OUTPUT_TOKENS"

    @property
    def knows_cost(self) -> bool:
        return True

    def find_login(self) -> str | None:
        text = self.ask("auth", "status")
        if text is None:
            return None
        status = dict(re.findall(r'"(\w+)": *"([^"]*)"', text))  # warnings may surround the JSON
        source = status.get("apiKeySource")
        if source and source in os.environ:
            return f"the key from {source}, by the token. It outranks a subscription, so unset it to use one"
        if source:
            return f"the key from {source}, by the token"
        if status.get("authMethod") == "third_party":
            return f"your {status.get('apiProvider', 'cloud')} account, by the token"
        if status.get("subscriptionType"):
            return f"your Claude {status['subscriptionType'].capitalize()} subscription"
        variables = os.environ | self._login_settings().get("env", {})
        for name in ("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"):
            if variables.get(name):
                return f"the token in {name}"
        return "its stored login"

    def _login_settings(self) -> dict[str, Any]:
        """Return the part of the user's Claude settings that is needed to log in.

        --restricted ignores the user's settings, but a gateway's address and key may be there.
        """
        try:
            settings = json.loads(decode((self.own_paths()[0] / "settings.json").read_bytes()))
            return {key: settings[key] for key in LOGIN_SETTINGS if key in settings}
        except (OSError, ValueError, TypeError):
            return {}

    def own_paths(self) -> list[Path]:
        return [home_path("CLAUDE_CONFIG_DIR", ".claude"), Path.home() / ".claude.json"]

    def other_logins(self) -> list[Path]:
        settings = self._login_settings()
        variables = os.environ | settings.pop("env", {})
        clouds = {"BEDROCK": aws_login(), "VERTEX": google_login(), "FOUNDRY": [Path.home() / ".azure"]}
        paths = [path for name, login in clouds.items() if variables.get(f"CLAUDE_CODE_USE_{name}") for path in login]
        return paths + [path for helper in settings.values() for path in files_of_command(str(helper))]

    def arguments(self, turn_input: TurnInput) -> list[str]:
        editable = [
            f"Edit(./{pattern.rstrip('/')}{below})" for pattern in turn_input.history.task.edit for below in ("", "/**")
        ]
        helpers = {key: value for key, value in self._login_settings().items() if key != "env"}
        arguments = ["--settings", json.dumps(helpers)] if helpers else []
        web = ["WebSearch", "WebFetch"] if turn_input.may_search else []
        allowed = [*editable, *web]
        if turn_input.mcp_server:
            server = {"command": turn_input.mcp_server[0], "args": turn_input.mcp_server[1:], "alwaysLoad": True}
            arguments += ["--mcp-config", json.dumps({"mcpServers": {MCP_NAME: server}})]
            allowed.append(f"mcp__{MCP_NAME}")
        else:
            arguments += ["--safe-mode"]  # this turns off every MCP server, even one that is named
        if turn_input.session_id:
            arguments += ["--resume", turn_input.session_id]
        elif not turn_input.conversation:
            arguments += ["--no-session-persistence"]
        arguments += ["-p", "--output-format", "stream-json", "--verbose", "--restricted", "--disable-slash-commands"]
        arguments += ["--strict-mcp-config", "--tools", ",".join(["Read", "Edit", "Write", "Glob", "Grep", *web])]
        arguments += ["--permission-mode", "dontAsk", "--allowedTools", *allowed, "--max-turns", str(MOST_STEPS)]
        if turn_input.allowance is not None:
            arguments += ["--max-budget-usd", f"{turn_input.allowance:.6f}"]
        if self.options.reasoning_effort:
            arguments += ["--effort", self.options.reasoning_effort]
        return arguments + self.model_flag()

    def variables(self, turn_input: TurnInput) -> dict[str, str]:
        # These are not passed through --settings, since anyone can read a command line.
        own = {name: str(value) for name, value in self._login_settings().get("env", {}).items()}
        return own | {
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "2",  # the runner handles longer waits, as it can switch agents
            "CLAUDE_CODE_TMPDIR": str(turn_input.temporary),
            "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",  # the answer of a long call would come after the turn's end
            "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": str(1000 * MCP_CALL_SECONDS),
            "MCP_TIMEOUT": str(1000 * MCP_START_SECONDS),
            "MCP_CONNECT_TIMEOUT_MS": str(1000 * MCP_START_SECONDS),
            "MCP_TOOL_TIMEOUT": str(1000 * MCP_CALL_SECONDS),
        }

    def read(self, event: Event, transcript: Transcript) -> None:
        transcript.session_id = event.get("session_id") or transcript.session_id
        if event["type"] == "rate_limit_event" and event["rate_limit_info"]["status"] == "rejected":
            reset = event["rate_limit_info"].get("resetsAt")
            transcript.failure = Failure(kind="limit", message="usage limit", retry_at=reset)
        elif event["type"] == "result":
            transcript.text = event.get("result") or ""
            transcript.is_complete = True
            transcript.is_at_work = event.get("stop_reason") in UNFINISHED or not transcript.text.strip()
            tokens = event.get("usage") or {}
            usage = Usage(
                input_tokens=tokens.get("input_tokens", 0) + tokens.get("cache_creation_input_tokens", 0),
                cached_tokens=tokens.get("cache_read_input_tokens", 0),
                output_tokens=tokens.get("output_tokens", 0),
                cost=_own_cost(event, transcript.earlier),
            )
            transcript.usages.append(usage)
            # A limit is no failure if paid overage covered it. `subtype` says "success" even after an API error.
            if not event["is_error"]:
                transcript.failure = None
            elif not transcript.failure:
                transcript.failure = self._failure(event)

    def _failure(self, result: Event) -> Failure:
        if result["subtype"] == "error_max_budget_usd":
            return Failure(kind="budget", message="the turn reached --max-cost")
        return self.failure(result.get("result") or result["subtype"], result.get("api_error_status"))


def _own_cost(result: Event, earlier: Usage) -> float | None:
    """Return the cost of this turn alone.

    After a resume, Claude's `total_cost_usd` and `modelUsage` cover the whole conversation, while `usage` covers only
    the turn.
    """
    cost: float | None = result.get("total_cost_usd")
    own = (result.get("usage") or {}).get("output_tokens", 0)
    counted = sum(model["outputTokens"] for model in (result.get("modelUsage") or {}).values())
    if cost is None or counted < own + earlier.output_tokens:
        return cost
    return max(0.0, cost - (earlier.cost or 0.0))
