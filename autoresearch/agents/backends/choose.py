"""Build and check the agent that an entry in program.md names. For `auto`, find the first one that works."""

from collections.abc import Callable
from pathlib import Path

from autoresearch.agents.agent import AbsentError, Agent, Options
from autoresearch.agents.backends.api import ApiAgent
from autoresearch.agents.backends.claude import Claude
from autoresearch.agents.backends.codex import Codex
from autoresearch.agents.backends.command import CommandAgent
from autoresearch.agents.backends.gemini import Gemini
from autoresearch.agents.backends.ollama import Ollama
from autoresearch.agents.backends.opencode import Opencode
from autoresearch.agents.tuning.tuner import Tuner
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
    unfit = []
    for name in AUTO_ORDER:
        try:
            return choose(options.model_copy(update={"name": name}), folder, files)
        except AbsentError:
            continue
        except SetupError as error:
            unfit.append(str(error))
    if unfit:  # someone who installed an agent would not expect a silent fallback to the tuner
        raise SetupError("\n".join([*unfit, "Or, with no language model: --agent tuner"]))
    try:
        return choose(Options(name="tuner"), folder, files)
    except SetupError as error:
        raise AbsentError(f"{NONE_FOUND} (`autoresearch doctor --agent claude` says how). {error}") from error


def announce(options: Options, agent: Agent) -> str:
    if options.name != "auto":
        return agent.options.label
    if agent.options.name == "tuner":
        return f"tuner. {NONE_FOUND}, so this session only tunes numeric constants"
    return f"{agent.options.label}, the first that is installed and logged in (--agent chooses another)"
