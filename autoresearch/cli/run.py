"""The command `run`, which starts or resumes a session."""

from pathlib import Path
from typing import Annotated

from typer import Option

from autoresearch.cli import options


def run(
    tag: Annotated[
        str | None, Option(metavar="NAME", help="Names the session and its branch. By default, the date.")
    ] = None,
    new: Annotated[bool, Option("--new", help="End the open session instead of resuming it.")] = False,
    agent: options.Agent = None,
    model: options.Model = None,
    agent_command: options.AgentCommand = None,
    max_experiments: Annotated[str | None, Option(metavar="N", help="End after N, not counting the baseline.")] = None,
    for_: Annotated[str | None, Option("--for", metavar="TIME", help="End after this long, such as 8h.")] = None,
    until: Annotated[str | None, Option(metavar="HH:MM", help="End by this local time, such as 07:00.")] = None,
    max_cost: Annotated[str | None, Option(metavar="USD", help="End before the agent spends more.")] = None,
    system: Annotated[str | None, Option(metavar="NAME", help="A preset; `systems` lists them.")] = None,
    workers: Annotated[str | None, Option(metavar="N", help="Runs at once, each on a GPU of its own.")] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on a Ray cluster: local, auto or HOST:PORT.")
    ] = None,
    detach: Annotated[bool, Option("--detach", help="Go on in the background, also after you log out.")] = False,
) -> None:
    """Start a session, or resume the open one."""
    from autoresearch.cli.report import print_report
    from autoresearch.cli.view import watching
    from autoresearch.commands.run import run_to_its_end
    from autoresearch.record.workspace import Workspace

    flags = options.given(
        agent=agent,
        model=model,
        agent_command=agent_command,
        max_experiments=max_experiments,
        for_=for_,
        until=until,
        max_cost=max_cost,
        system=system,
        workers=workers,
        ray=ray,
    )
    workspace = Workspace.find(Path.cwd())
    if detach:
        from autoresearch.cli.detach import run_detached

        flags |= options.given(tag=tag)
        arguments = [f"{options.as_flag(name)}={value}" for name, value in flags.items()]
        if new:
            arguments.append("--new")
        run_detached(workspace, arguments)
        return
    with watching() as view:
        history = run_to_its_end(workspace, flags, tag, new, view)
    print_report(workspace, history)
