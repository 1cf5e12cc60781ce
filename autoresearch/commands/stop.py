"""`stop`: end the session from another terminal, whatever its runner is doing."""

import os
import signal
import time
from contextlib import suppress

import psutil

from autoresearch.errors import SetupError
from autoresearch.history.events import StopAsked
from autoresearch.judge.closing import closing_runs, was_checked
from autoresearch.record.follower import Follower
from autoresearch.record.record import Record
from autoresearch.record.workspace import Workspace
from autoresearch.session.budget import Budget
from autoresearch.session.scheduler import STOPPED
from autoresearch.session.start import end_session


class Ending:
    """A stop in two steps: first find out what a closing check would cost, so the user can be asked, then stop."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._runner = workspace.runner
        self._follower = Follower.of_runner(workspace)
        self.ended: str | None = None  # the session's tag, if it has ended already
        self.check_runs = 0
        self.check_seconds = 0.0
        self.is_at_rest = False
        if self._follower:
            record = self._follower.record
        elif self._runner:
            return
        else:
            record = Record(workspace, workspace.session())
            if record.history.has_ended:
                self.ended = record.history.tag
        if not was_checked(record.history):
            self.check_runs = len(closing_runs(record.history))
            self.check_seconds = self.check_runs * Budget(record.history, record.now).run_seconds

    def stop(self, now: bool, check: bool) -> str:
        """Stop the session, and return a message that says what happened.

        If this sets `is_at_rest`, no runner is left to make the closing check, so the caller has to.
        """
        workspace = self._workspace
        runner = self._runner
        follower = self._follower
        offer = " The gain is unchecked: `autoresearch verify` checks it." if self.check_runs and not check else ""
        if runner and follower and follower.deliver(StopAsked(now=now, check=check)):
            steps = [] if now else ["this experiment"]
            if check:
                steps.append("the closing check")
            if steps:
                return f"It stops after {' and '.join(steps)}; `autoresearch status --watch` follows it.{offer}"
            follower.wait()
        elif runner and workspace.runner == runner:  # it is setting up, or is another command, such as `compare`
            self._interrupt(runner)
            return f"Interrupted process {runner}, which was not in a search. No session was ended."
        with workspace.lock():
            history = workspace.session(follower.record.history.tag if follower else None)
            if not history.has_ended:
                end_session(Record(workspace, history), STOPPED)
        self.is_at_rest = True
        return f"Session {history.tag} has ended.{offer}"

    def _interrupt(self, runner: int) -> None:
        if not self._is_on_this_machine(runner):
            raise SetupError(
                f"The runner (process {runner}) is on another machine, and is not in a search yet. "
                "Try again once it is, or end it there, as `scancel` does for a Slurm job."
            )
        with suppress(ProcessLookupError):
            os.kill(runner, signal.SIGTERM)
        while self._workspace.runner == runner:
            time.sleep(0.1)

    def _is_on_this_machine(self, runner: int) -> bool:
        """Return whether the process with this id on this machine has the workspace's lock file open.

        On a shared file system the runner may be elsewhere, and its id may belong to an unrelated process here.
        """
        lock = str((self._workspace.state / "lock").resolve())
        with suppress(psutil.Error):
            return any(file.path == lock for file in psutil.Process(runner).open_files())
        return False
