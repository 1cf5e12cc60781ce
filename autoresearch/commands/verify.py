"""`verify`: the closing check by itself."""

from autoresearch.commands import resume
from autoresearch.commands.resume import device_flags
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history.fold import History
from autoresearch.program.program import load
from autoresearch.record.observer import Observer
from autoresearch.record.record import Record
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.session.start import closing_check, launched, set_up


async def verify_session(workspace: Workspace, observer: Observer) -> History:
    """The closing check of the latest session that kept something. Done again, it adds three more seeds."""
    history = workspace.latest_with_a_keep()
    if not history:
        raise SetupError(
            "No session here has kept a change, so there is nothing to verify. `autoresearch run` starts one."
        )
    resume.check_commits(workspace, history)
    settings = load(workspace.root / PROGRAM, device_flags(history)).settings
    record = Record(workspace, history)
    launch = launched(record, *await set_up(workspace, history.task, history, observer), purpose="check")
    earlier = len(history.checks)
    await closing_check(record, launch, settings, observer)
    for run in history.checks[earlier:]:
        if run.fault:
            raise AutoresearchError(f"{run.tail}\n\nA run of the closing check failed: {run.error}".strip())
    return history
