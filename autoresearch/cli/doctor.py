"""The command `doctor`, which tests whether this workspace and machine are ready for a night."""

from pathlib import Path
from typing import Annotated

import typer

from autoresearch.cli import options


def doctor(
    agent: options.Agent = None,
    model: options.Model = None,
    agent_command: options.AgentCommand = None,
    edit: Annotated[
        bool, typer.Option("--edit", help="Also have the agent make one tiny edit, which costs a little.")
    ] = False,
    quick: options.Quick = False,
    full: Annotated[bool, typer.Option("--full", help="Measure the noise even if a run takes over 30 s.")] = False,
    speed: Annotated[
        bool, typer.Option("--speed", help="Instead, measure the nanoGPT task's speed here, in a few minutes.")
    ] = False,
) -> None:
    """Check git, disk, device, data, confinement and the agent, and test the evaluator."""
    from autoresearch.cli.terminal import Terminal
    from autoresearch.commands.doctor import examine, examine_speed

    if quick and full:
        raise typer.BadParameter("Give --quick or --full, not both.")
    flags = options.given(agent=agent, model=model, agent_command=agent_command)
    if not speed:
        findings = Terminal().show_findings(
            lambda view: examine(Path.cwd(), flags, view, edit=edit, quick=quick, full=full)
        )
    elif flags or edit or quick or full:
        raise typer.BadParameter("--speed takes no other option, since it checks nothing else.")
    else:
        findings = Terminal().show_findings(lambda view: examine_speed(Path.cwd(), view))
    if any(finding.state == "failed" for finding in findings):
        raise typer.Exit(2)
