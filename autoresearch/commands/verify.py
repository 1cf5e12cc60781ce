"""`verify`: the closing check by itself."""

import math

from autoresearch.commands import resume
from autoresearch.commands.launch import Launch
from autoresearch.commands.resume import device_flags
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history.fold import History
from autoresearch.history.wording import duration
from autoresearch.judge.claim import should_be_withdrawn
from autoresearch.judge.closing import PAIRS
from autoresearch.record.observer import Observer
from autoresearch.record.workspace import Workspace
from autoresearch.report.claim import withdrawal_line
from autoresearch.session.start import closing_check, end_session

LEAST_FACTOR = 1.5


async def verify_session(workspace: Workspace, observer: Observer, budget: float | None = None) -> History:
    """Make the closing check of the latest session that kept something. Each further call adds three more seeds."""
    history = workspace.latest_with_a_keep()
    if not history:
        raise SetupError(
            "No session here has kept a change, so there is nothing to verify. `autoresearch run` starts one."
        )
    resume.check_commits(workspace, history)
    if budget:
        observer.note(_plan_for(budget, history))
    launch = Launch(workspace, history, device_flags(history), observer, needs_agent=False)
    await launch.set_up()
    record = launch.record()
    earlier = len(history.checks)
    await closing_check(record, launch.event(record, "check", budget=budget), launch.settings, observer)
    if should_be_withdrawn(history):
        end_session(record, history.stop.reason if history.stop and history.has_ended else "the check went against it")
    for run in history.checks[earlier:]:
        if run.fault:
            lines = [run.tail, "", f"A run of the closing check failed: {run.error}"]
            if history.withdrawn:
                lines.append(withdrawal_line(history.tag, history.withdrawn))
            raise AutoresearchError("\n".join(lines).strip())
    return history


def _plan_for(budget: float, history: History) -> str:
    """Describe the runs that `--budget` will take, and refuse a budget that is not clearly longer than usual.

    Only with a clearly longer budget does a run's time show that the task has used it.
    """
    usual = max((run.trained_seconds for run in history.baseline.runs if not run.fault), default=0.0)
    if budget < LEAST_FACTOR * usual:
        raise SetupError(
            f"--budget is for longer runs, and this session's trained for {duration(usual)}. "
            f"Give {duration(math.ceil(LEAST_FACTOR * usual))} or more, or leave it out."
        )
    runs = 2 * PAIRS
    return f"Both sides train for {duration(budget)} on new seeds: {runs} runs, and {duration(runs * budget)} in all."
