"""Decide whether agents and runs are confined here. A sandbox is tested first, as it must not break an honest run."""

import tempfile
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history.values import Task
from autoresearch.process import per_command
from autoresearch.process.isolation import not_isolated
from autoresearch.process.sandbox import FIRST_VERSION, Network, Sandbox
from autoresearch.record.workspace import PROGRAM, Workspace


def is_confined(workspace: Workspace, task: Task) -> bool:
    return _why_not(workspace, task) is None


def is_isolated(workspace: Workspace, task: Task) -> bool:
    """Return whether the task's jobs get namespaces of their own, in addition to Landlock.

    The referee cannot isolate its trainer from inside our Landlock, so we isolate both. Tasks without a referee are not
    isolated, since they may share memory with a server.
    """
    return task.has_referee and _obstacle(workspace, isolated=True) is None


def without_a_network(workspace: Workspace) -> Network:
    """Return the best way to cut off the network that works here. Before Linux 6.7, "no TCP" has no effect."""
    return "no TCP" if _obstacle(workspace, network="own loopback") else "own loopback"


def unisolated(workspace: Workspace, task: Task) -> str | None:
    """Return a warning for the user if the referee is confined but cannot be isolated, and otherwise None."""
    if not task.has_referee or not is_confined(workspace, task):
        return None
    obstacle = _obstacle(workspace, isolated=True)
    return obstacle and not_isolated(obstacle)


def confine_setting(workspace: Workspace, task: Task) -> str:
    """Return the `confine` value to pass to a command that confines a child of its own, as the referee does."""
    if not is_confined(workspace, task):
        return "false"
    return "true" if task.confine else "auto"


def unprotected(workspace: Workspace, task: Task) -> str | None:
    cause = _why_not(workspace, task)
    if cause is None:
        return None
    return (
        f"Not confined, because {cause}: agents and runs can read and write all that you can, hidden paths and "
        "validation data included. Frozen files are still checked by hash around each run."
    )


def _why_not(workspace: Workspace, task: Task) -> str | None:
    if task.confine is False:
        return "`confine` is false"
    obstacle = _obstacle(workspace)
    if not obstacle or not task.confine:
        return obstacle
    if obstacle == FIRST_VERSION:  # many tasks move no file, and this user would rather fail than be unconfined
        return None
    raise SetupError(f"`confine: true` cannot be kept, because {obstacle}. Set `confine: auto` to run without.")


@per_command.cached
def _obstacle(workspace: Workspace, isolated: bool = False, network: Network = "open") -> str | None:
    """Return why a sandbox does not work here, or None if it does.

    The test writes beside the scratch copies and reads in the checkout, since Landlock does not work on every file
    system.
    """
    try:
        workspace.scratch.parent.mkdir(parents=True, exist_ok=True)
        place = tempfile.TemporaryDirectory(dir=workspace.scratch.parent)
    except OSError:  # the preflight's test of the disk reports the cause
        place = tempfile.TemporaryDirectory()
    with place as folder:
        program = workspace.root / PROGRAM
        files = [program] if program.is_file() else []
        sandbox = Sandbox([Path(folder)], workspace.private_paths, files, isolated=isolated, network=network)
        return sandbox.obstacle(Path(folder), files)
