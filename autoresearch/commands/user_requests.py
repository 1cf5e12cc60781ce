"""What `try` and `undo` share: the session that a request joins, and what came of the request."""

from autoresearch.commands import resume
from autoresearch.commands.launch import Launch
from autoresearch.commands.resume import device_flags
from autoresearch.errors import AutoresearchError
from autoresearch.history import events
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import UserRequest
from autoresearch.program.program import Flags
from autoresearch.record.branch import Branch
from autoresearch.record.observer import Observer
from autoresearch.record.results import row_commit
from autoresearch.record.workspace import Workspace
from autoresearch.session.scheduler import STOPPED
from autoresearch.session.start import search


def session_in_hand(workspace: Workspace) -> History | None:
    """Return the session that `try` or `undo` joins: the latest, as long as the checkout is still on its branch."""
    history = workspace.session() if workspace.journals() else None
    if not history or not (history.has_baseline or workspace.runner) or history.withdrawn:
        return None
    if not history.has_ended:
        resume.check_branch(workspace, history)
    if not Branch(workspace, history.tag).is_checked_out:
        return None
    resume.check_commits(workspace, history)
    return history


async def try_alone(
    workspace: Workspace, history: History | None, wish: UserRequest, given: Flags, observer: Observer
) -> History:
    """Try one request while no runner is at work. Resume the session for it, or begin one if there is none."""
    flags = device_flags(history) if wish.tree else resume.resumed_flags(history, given) if history else given
    launch = Launch(workspace, history, flags, observer, needs_agent=not wish.tree)
    checks = launch.preflight
    checks.git()
    checks.disk()
    if agents := checks.pool.names:
        observer.note(" ".join([f"Agent: {agents}.", *checks.payers]))
    await launch.set_up()
    record = launch.record(tree=wish.base)
    if not history:
        record.add(events.Stopped(reason="it was begun by `try`", final=True))
    record.add(events.Asked(wish=wish))
    await search(record, launch.event(record, "trial"), checks, launch.program, flags, observer)
    if record.history.stop_asked:
        record.end(STOPPED)
    elif record.history.has_ended:
        record.branch.commit_log(launch.task)
    return record.history


def _experiment(history: History, wish: UserRequest) -> Experiment | None:
    return next((e for e in reversed(history.experiments) if e.wish and e.wish.id == wish.id), None)


def is_pending(history: History, wish: UserRequest) -> bool:
    if experiment := _experiment(history, wish):
        return not experiment.verdict or (experiment in history.kept and not experiment.branch_commit)
    return wish.id in history.wishes or any(proposal.wish == wish for proposal in history.waiting.values())


def was_passed_over(history: History, wish: UserRequest) -> bool:
    """Return whether the session reached its end before it came to this request."""
    return history.has_ended and not history.stop_asked and all(t.began.wish != wish.id for t in history.turns.values())


def outcome(history: History, wish: UserRequest) -> str:
    experiment = _experiment(history, wish)
    if is_pending(history, wish):
        raise AutoresearchError("The runner stopped before the verdict. `autoresearch run` resumes with this first.")
    if not experiment or not experiment.verdict:
        failure = next((turn.failure for turn in reversed(history.turns.values()) if turn.began.wish == wish.id), None)
        cause = STOPPED if history.stop_asked else "on top of the new best, this repeats an earlier experiment"
        raise AutoresearchError(f"Nothing was tried: {failure.message if failure else cause}.")
    details = f"`autoresearch show {experiment.number}` has the details."
    if experiment.verdict.status == "keep":
        return f"{'Taken back' if wish.undoes else 'Kept'}, as commit {row_commit(experiment)}. {details}"
    if wish.undoes:
        raise AutoresearchError(f"Not taken back, because the code fails without that change. {details}")
    return f"Not kept{'; your edit stays in your files' if wish.tree else ''}. {details}"
