"""The commands `try` and `undo`, with which the user puts a change of their own to a session."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from autoresearch.cli import options
from autoresearch.errors import SetupError

if TYPE_CHECKING:
    from autoresearch.history.values import UserRequest
    from autoresearch.record.workspace import Workspace


def try_(
    message: Annotated[str | None, Option("--message", "-m", metavar="TEXT", help="What your edit does.")] = None,
    idea: Annotated[str | None, Option(metavar="TEXT", help="An idea for the agent to carry out instead.")] = None,
    agent: options.Agent = None,
    model: options.Model = None,
    agent_command: options.AgentCommand = None,
) -> None:
    """Put your own edit, or an idea in words, to the test."""
    from autoresearch.cli.view import PlainView
    from autoresearch.commands import try_edit, user_requests
    from autoresearch.record.workspace import Workspace

    if message is not None and idea is not None:
        raise SetupError("-m describes an edit that you made, and --idea asks the agent for one. Give one of them.")
    workspace = Workspace.find(Path.cwd())
    history = user_requests.session_in_hand(workspace)
    if idea is None:
        request = try_edit.edit_request(workspace, history, message or "", PlainView())
    else:
        request = try_edit.idea_request(idea)
    _put_to_the_test(workspace, request, options.given(agent=agent, model=model, agent_command=agent_command))


def undo(
    number: Annotated[str, Argument(metavar="N", help="The keep, named as for `show`.")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why; later prompts say so.")] = "",
) -> None:
    """Take back one kept change as a new commit, and measure the result."""
    from autoresearch.commands import user_requests
    from autoresearch.commands.undo import undo_request
    from autoresearch.record.workspace import Workspace
    from autoresearch.report.sources import find_experiment

    workspace = Workspace.find(Path.cwd())
    history = user_requests.session_in_hand(workspace)
    request = undo_request(workspace, history, *find_experiment(workspace, number), reason)
    _put_to_the_test(workspace, request, {})


def _put_to_the_test(workspace: "Workspace", request: "UserRequest", flags: dict[str, str]) -> None:
    from autoresearch.cli.view import watching
    from autoresearch.commands import user_requests
    from autoresearch.commands.signals import drive
    from autoresearch.commands.user_requests import try_alone
    from autoresearch.history.events import Asked
    from autoresearch.record.follower import Follower
    from autoresearch.record.pins import pinned

    with pinned(workspace.git, request), watching() as view:
        if workspace.runner and not Follower.of_runner(workspace):
            view.note(f"Waiting for process {workspace.runner}, which is setting up or has other work here.")
        follower = Follower.of_runner(workspace, wait=True)
        history = None
        if follower and follower.deliver(Asked(wish=request)):
            note = "The runner takes this next"
            if flags and not request.tree:
                note += ", with its own agent and not the one that you named"
            view.note(f"{note}. Ctrl-C stops the watching, not the test.")
            view.attach(follower.record)
            history = follower.record.history
            follower.wait(lambda: not user_requests.is_pending(follower.record.history, request))
            if user_requests.was_passed_over(history, request):
                follower.wait()
                history = None
        if not history:
            with workspace.lock():
                history = drive(try_alone(workspace, user_requests.session_in_hand(workspace), request, flags, view))
    print(user_requests.outcome(history, request))
