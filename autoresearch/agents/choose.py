"""From the options in program.md to agents that are ready to work."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autoresearch.agents.agent import Agent, Options
from autoresearch.agents.api import ApiAgent
from autoresearch.agents.claude import Claude
from autoresearch.agents.codex import Codex
from autoresearch.agents.gemini import Gemini
from autoresearch.agents.ollama import Ollama
from autoresearch.agents.opencode import Opencode
from autoresearch.agents.program import CommandAgent
from autoresearch.agents.tuner import Tuner
from autoresearch.errors import SetupError

BACK_ENDS: dict[str, Callable[[Options], Agent]] = {
    "claude": Claude,
    "codex": Codex,
    "opencode": Opencode,
    "gemini": Gemini,
    "api": ApiAgent,
    "ollama": Ollama,
    "tuner": Tuner,
    "command": CommandAgent,
}
AUTO_ORDER = ("claude", "codex", "opencode", "gemini", "api")
NONE_FOUND = "No coding agent is installed and logged in"


def choose(options: Options, folder: Path, files: list[str]) -> Agent:
    if options.name != "auto":
        agent = BACK_ENDS[options.name](options)
        agent.check(folder, files)
        return agent
    for name in AUTO_ORDER:
        with suppress(SetupError):
            return choose(options.model_copy(update={"name": name}), folder, files)
    try:
        return choose(Options(name="tuner"), folder, files)
    except SetupError as error:
        raise SetupError(f"{NONE_FOUND} (`autoresearch doctor --agent claude` says how). {error}") from error


def announce(options: Options, agent: Agent) -> str:
    if options.name != "auto":
        return agent.options.label
    if agent.options.name == "tuner":
        return f"tuner. {NONE_FOUND}, so this session only tunes numeric constants"
    return f"{agent.options.label}, the first that is installed and logged in (--agent chooses another)"
