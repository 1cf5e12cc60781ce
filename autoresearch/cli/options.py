"""Options that several commands share. Values stay text here: program/ reads them as it reads program.md."""

from typing import Annotated

from typer import Option

from autoresearch.errors import SetupError

Agent = Annotated[
    str | None,
    Option(
        metavar="NAME", envvar="AUTORESEARCH_AGENT", help="auto, claude, codex, opencode, gemini, api, ollama or tuner."
    ),
]
Model = Annotated[str | None, Option("--model", metavar="NAME", help="The agent's model.")]
AgentCommand = Annotated[
    str | None, Option(metavar="CMD", help="Any program as the agent: it gets the prompt on stdin.")
]
Session = Annotated[str | None, Option("--tag", metavar="NAME", help="The session. By default, the latest.")]


def given(**flags: str | None) -> dict[str, str]:
    for name, value in flags.items():
        if any("\ud800" <= character <= "\udfff" for character in value or ""):
            raise SetupError(f"--{name.strip('_').replace('_', '-')} is not valid UTF-8. Type it again.")
    return {name.rstrip("_"): value for name, value in flags.items() if value is not None}
