"""The command `init`, which makes a workspace."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from autoresearch.cli import options
from autoresearch.errors import SetupError

STRATEGIES = "scope, hypotheses, diversity, simplicity, curriculum or recommended"


def init(
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="MORE_TO_EDIT")] = None,  # from --edit *.py
    edit: Annotated[
        list[str] | None, Option(metavar="PATH", help="A file or glob that the agent may change. Repeat it for more.")
    ] = None,
    run: Annotated[str | None, Option(metavar="CMD", help="The command that prints the score.")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="The score's name in that output.")] = None,
    direction: Annotated[str | None, Option(metavar="WAY", help="minimize or maximize.")] = None,
    check: Annotated[str | None, Option(metavar="CMD", help="What each edit must pass, such as your tests.")] = None,
    build: Annotated[str | None, Option(metavar="CMD", help="What compiles each edit, untimed.")] = None,
    pattern: Annotated[str | None, Option(metavar="REGEX", help="Its group is the score.")] = None,
    score_file: Annotated[str | None, Option(metavar="PATH", help="Read the score from this file.")] = None,
    example: Annotated[
        str | None, Option(metavar="NAME", help="Copy one of: speed, circles, tabular, prompt, nanogpt.")
    ] = None,
    ask: Annotated[str | None, Option(metavar="QUESTION", help="Have the agent design the task.")] = None,
    strategy: Annotated[str | None, Option(metavar="NAME", help=f"Add a template: {STRATEGIES}.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="With --ask: test and adopt the design without asking.")] = False,
    agent: options.Agent = None,
    model: options.Model = None,
    agent_command: options.AgentCommand = None,
    skill: Annotated[bool, Option("--skill", help="Add the skill that teaches a coding agent this CLI.")] = False,
    quick: options.Quick = False,
) -> None:
    """Make a workspace: for your own task, from an example, or in an empty folder for nanoGPT."""
    from autoresearch.cli.terminal import Terminal
    from autoresearch.commands.init import guide, starters
    from autoresearch.record.untracked import is_empty

    if more and not edit:
        raise SetupError(f"`init` takes no argument such as {more[0]!r}. It works in this folder; see `init --help`.")
    here = Path.cwd().resolve()
    own: dict[str, Any] = {}
    if edit:
        own["edit"] = edit + (more or [])
    own |= options.given(run=run, metric=metric, direction=direction, check=check)
    own |= options.given(build=build, pattern=pattern, score_file=score_file)
    flags = options.given(agent=agent, model=model, agent_command=agent_command)
    ways = sum([bool(own), example is not None, ask is not None, skill])
    if ways > 1:
        raise SetupError("Choose one: --example, --ask, --skill, or the flags of your own task, such as --run.")
    if skill:
        starters.write_new(here, starters.skill())
        print(f"Wrote {' and '.join(starters.skill())}.")
        return
    template = starters.strategy_template(strategy.lower()) if strategy else None
    root = here
    if ask is not None:
        guide.design(Terminal(), here, ask.strip(), flags, yes, quick)
    elif example is not None:
        root = guide.copy(Terminal(), here, example.lower(), quick)
    elif is_empty(here) and not own:
        root = guide.copy(Terminal(), here, starters.NANOGPT, quick)
    elif own or not template or not (here / "program.md").exists():
        guide.adapt(Terminal(), here, own, quick)
    if template:
        starters.add_strategy(root / "program.md", template)
        print(f"program.md now has the strategy {strategy}.")
    command = ["autoresearch", "run"]
    for name, value in flags.items():
        command += [options.as_flag(name), value]
    move = "" if root == here else f"cd {root.name} && "
    print(f"Next: {move}{shlex.join(command)}")
