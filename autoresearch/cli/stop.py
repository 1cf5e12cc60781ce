import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option


def stop(
    now: Annotated[bool, Option("--now", help="Do not wait for the experiment that is running.")] = False,
    check: Annotated[
        bool | None, Option("--check/--no-check", help="Run the closing check first. A terminal is asked.")
    ] = None,
) -> None:
    """End the session, after this experiment or now."""
    from autoresearch.cli.verify import verify
    from autoresearch.history import events, wording
    from autoresearch.judge.closing import closing_runs, was_checked
    from autoresearch.record.record import Record
    from autoresearch.record.workspace import Workspace
    from autoresearch.session.budget import Budget
    from autoresearch.session.follower import Follower
    from autoresearch.session.hand import end_at_rest, interrupt

    workspace = Workspace.find(Path.cwd())
    runner, follower = workspace.runner, Follower.of_runner(workspace)
    if not runner and (history := workspace.session()).has_ended:
        return print(f"Nothing is running, and session {history.tag} has already ended.")
    record = follower.record if follower else None if runner else Record(workspace, history)
    runs = closing_runs(record.history) if record and not was_checked(record.history) else []
    if check is None and record and runs and sys.stdin.isatty():
        length = wording.duration(len(runs) * Budget(record).run_seconds)
        check = typer.confirm(f"Check the gain first? That takes {len(runs)} runs, about {length}.", default=not now)
    offer = " The gain is unchecked: `autoresearch verify` checks it." if runs and not check else ""
    if runner and follower and follower.deliver(events.StopAsked(now=now, check=bool(check))):
        if not now or check:
            steps = ["this experiment"] * (not now) + ["the closing check"] * bool(check)
            return print(f"It stops after {' and '.join(steps)}; `autoresearch status --watch` follows it.{offer}")
        follower.wait()
    elif runner and workspace.runner == runner:  # it is setting up, or is another command, such as `compare`
        interrupt(workspace, runner)
        return print(f"Interrupted process {runner}, which was not in a search. No session was ended.")
    print(end_at_rest(workspace) + offer)
    return verify() if check and runs else None
