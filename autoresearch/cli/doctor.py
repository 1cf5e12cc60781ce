from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autoresearch.cli import options

if TYPE_CHECKING:
    from autoresearch.cli.view import PlainView
    from autoresearch.session.bench import Finding

STYLES = {"ok": "green", "warning": "yellow", "failed": "red"}

Quick = Annotated[bool, typer.Option("--quick", help="Do not test the evaluator.")]


def doctor(
    agent: options.Agent = None,
    model: options.Model = None,
    agent_command: options.AgentCommand = None,
    edit: Annotated[
        bool, typer.Option("--edit", help="Also have the agent make one tiny edit, which costs a little.")
    ] = False,
    quick: Quick = False,
    full: Annotated[bool, typer.Option("--full", help="Measure the noise even if a run takes over 30 s.")] = False,
) -> None:
    """Check git, disk, device, data, confinement and the agent, and test the evaluator."""
    from autoresearch.cli.view import watching
    from autoresearch.session.doctor import examine
    from autoresearch.session.driver import drive

    if quick and full:
        raise typer.BadParameter("Give --quick or --full, not both.")
    flags, states = options.given(agent=agent, model=model, agent_command=agent_command), []

    def tell(finding: "Finding") -> None:
        states.append(finding.state)
        show_finding(view, finding)

    with watching() as view:
        drive(examine(Path.cwd(), flags, edit, "quick" if quick else "full" if full else "usual", tell, view.doing))
    if "failed" in states:
        raise typer.Exit(2)


def show_finding(view: "PlainView", finding: "Finding") -> None:
    from rich.text import Text

    state, subject = (f"{finding.state:<8}", STYLES[finding.state]), (f"{finding.subject:<12}", "bold")
    view.show(Text.assemble(state, subject, finding.text))
