"""`stop`: end the session from another terminal, whatever its runner is doing."""

import os
import signal
import time
from contextlib import suppress

from autoresearch.history.events import StopAsked
from autoresearch.judge.closing import closing_runs, was_checked
from autoresearch.record.follower import Follower
from autoresearch.record.record import Record
from autoresearch.record.workspace import Workspace
from autoresearch.session.budget import Budget
from autoresearch.session.stopping import STOPPED


class Ending:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._runner, self._follower = workspace, workspace.runner, Follower.of_runner(workspace)
        record = self._follower.record if self._follower else None
        record = record if self._runner else Record(workspace, workspace.session())
        self.ended = record.history.tag if record and not self._runner and record.history.has_ended else None
        self.check_runs = len(closing_runs(record.history)) if record and not was_checked(record.history) else 0
        self.check_seconds = self.check_runs * Budget(record).run_seconds if record else 0.0
        self.is_at_rest = False

    def stop(self, now: bool, check: bool) -> str:
        """Returns what happened. If it ends at rest, no runner makes the check."""
        workspace, runner, follower = self._workspace, self._runner, self._follower
        offer = " The gain is unchecked: `autoresearch verify` checks it." if self.check_runs and not check else ""
        if runner and follower and follower.deliver(StopAsked(now=now, check=check)):
            if steps := ["this experiment"] * (not now) + ["the closing check"] * check:
                return f"It stops after {' and '.join(steps)}; `autoresearch status --watch` follows it.{offer}"
            follower.wait()
        elif runner and workspace.runner == runner:  # it is setting up, or is another command, such as `compare`
            self._interrupt(runner)
            return f"Interrupted process {runner}, which was not in a search. No session was ended."
        with workspace.lock():
            if not (history := workspace.session(follower.record.history.tag if follower else None)).has_ended:
                Record(workspace, history).end(STOPPED)
        self.is_at_rest = True
        return f"Session {history.tag} has ended.{offer}"

    def _interrupt(self, runner: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(runner, signal.SIGTERM)
        while self._workspace.runner == runner:
            time.sleep(0.1)
