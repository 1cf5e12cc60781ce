import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autoresearch.cli import options
from autoresearch.cli.doctor import Quick
from autoresearch.errors import SetupError


def init(
    more: Annotated[
        list[str] | None, Argument(hidden=True, metavar="MORE_TO_EDIT")
    ] = None,  # the shell expanded --edit *.py
    edit: Annotated[
        list[str] | None, Option(metavar="PATH", help="A file or glob that the agent may change. Repeat it for more.")
    ] = None,
    run: Annotated[str | None, Option(metavar="CMD", help="The command that prints the score.")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="The score's name in that output.")] = None,
    direction: Annotated[str | None, Option(metavar="WAY", help="minimize or maximize.")] = None,
    check: Annotated[str | None, Option(metavar="CMD", help="What each edit must pass, such as your tests.")] = None,
    goal: Annotated[str | None, Option(metavar="TEXT", help="The goal in your own words, for the agent.")] = None,
    example: Annotated[
        str | None, Option(metavar="NAME", help="Copy one of: speed, circles, tabular, prompt, nanogpt.")
    ] = None,
    ask: Annotated[str | None, Option(metavar="QUESTION", help="Have the agent design the task.")] = None,
    strategy: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Add a template: scope, hypotheses, diversity, simplicity, curriculum or recommended."
        ),
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="With --ask: test and adopt the design without asking.")] = False,
    agent: options.Agent = None,
    model: options.Model = None,
    agent_command: options.AgentCommand = None,
    skill: Annotated[bool, Option("--skill", help="Add the skill that teaches a coding agent this CLI.")] = False,
    quick: Quick = False,
) -> None:
    """Make a workspace: for your own task, from an example, or in an empty folder for nanoGPT."""
    from autoresearch.cli import guide
    from autoresearch.program import starters
    from autoresearch.record.adoption import is_empty

    if more and not edit:
        raise SetupError(f"`init` takes no argument such as {more[0]!r}. It works in this folder; see `init --help`.")
    here, edit = Path.cwd().resolve(), [*(edit or []), *(more or [])]
    own = options.given(run=run, metric=metric, direction=direction, check=check, goal=goal)
    flags = options.given(agent=agent, model=model, agent_command=agent_command)
    options.given(ask=ask, edit="".join(edit))
    if sum([bool(own or edit), example is not None, ask is not None, skill]) > 1:
        raise SetupError("Choose one: --example, --ask, --skill, or the flags of your own task, such as --run.")
    if skill:
        starters.write_new(here, starters.skill())
        return print(f"Wrote {' and '.join(starters.skill())}.")
    root, template = here, strategy and starters.strategy_template(strategy.lower())
    is_new = not (template and (here / "program.md").exists() and ask is None and example is None and not (own or edit))
    if not is_new:
        print(f"Adding the strategy {strategy} to program.md.")
    elif ask is not None:
        guide.design(here, ask.strip(), flags, yes, quick)
    elif example is not None or (is_empty(here) and not (own or edit)):
        root = guide.copy(here, starters.NANOGPT if example is None else example.lower(), quick)
    else:
        guide.adapt(here, own.pop("goal", None), {**own, **({"edit": edit} if edit else {})}, quick)
    if template:
        starters.add_strategy(root / "program.md", template, replace=is_new)
    words = [word for name, value in flags.items() for word in (f"--{name.replace('_', '-')}", value)]
    move = "" if root == here else f"cd {root.name} && "
    return print(f"Next: {move}{shlex.join(['autoresearch', 'run', *words])}")
