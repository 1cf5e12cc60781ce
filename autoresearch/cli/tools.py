"""The commands with which an agent calls its tools during a turn: `trial`, `shell` and `similar`."""

import shlex
from typing import Annotated, Any

import typer
from typer import Argument, Option


def trial() -> None:
    """For an agent, in its copy: run `trial` on the present edit, and print the output."""
    _call("trial", {})


def shell(
    command: Annotated[list[str], Argument(metavar="COMMAND", help="One quoted line, or its words after `--`.")],
    seconds: Annotated[float, Option(help="Its time limit, 300 at most.")] = 60,
) -> None:
    """For an agent, in its copy: run a command so that it cannot disturb a timed run."""
    line = command[0] if len(command) == 1 else shlex.join(command)
    _call("shell", {"command": line, "seconds": seconds})


def similar(
    ideas: Annotated[list[str], Argument(metavar="IDEA...", help="Each in quotes, or on a line of its own.")],
) -> None:
    """For an agent, in its copy: show the past outcomes that are most like each idea."""
    _call("archive", {"ideas": "".join(f"{idea}\n" for idea in ideas)})


def _call(tool: str, arguments: dict[str, Any]) -> None:
    import asyncio

    from autoresearch.tools.channel import ask

    answer = asyncio.run(ask({"tool": tool, "arguments": arguments}))
    print(answer["text"])
    raise typer.Exit(int(answer["has_failed"]))
