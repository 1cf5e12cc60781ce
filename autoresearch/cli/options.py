"""Options that several commands share. Values stay text here, and program/ parses them as it does program.md."""

from typing import Annotated

from typer import Option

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
WithUncommitted = Annotated[
    bool, Option("--with-uncommitted", help="Include the uncommitted edits that a session began with.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Quick = Annotated[bool, Option("--quick", help="Do not test the evaluator.")]


def as_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def given(**flags: object) -> dict[str, str]:
    return {name.rstrip("_"): str(value) for name, value in flags.items() if value is not None}
