from pathlib import Path
from typing import Annotated

import typer

from autoresearch.cli import options

STYLES = {"ok": "green", "warning": "yellow", "failed": "red"}


def doctor(
    agent: options.Agent = None,
    model: options.Model = None,
    agent_command: options.AgentCommand = None,
    edit: Annotated[
        bool, typer.Option("--edit", help="Also have the agent make one tiny edit, which costs a little.")
    ] = False,
) -> None:
    """Check git, disk, device, data, confinement and the agent."""
    from rich.text import Text

    from autoresearch.cli.view import watching
    from autoresearch.session.doctor import Finding, examine
    from autoresearch.session.launch import drive

    states = []

    def tell(finding: Finding) -> None:
        states.append(finding.state)
        view.show(
            Text.assemble(
                (f"{finding.state:<8}", STYLES[finding.state]), (f"{finding.subject:<12}", "bold"), finding.text
            )
        )

    with watching() as view:
        drive(
            examine(
                Path.cwd(), options.given(agent=agent, model=model, agent_command=agent_command), edit, tell, view.doing
            )
        )
    if "failed" in states:
        raise typer.Exit(2)
