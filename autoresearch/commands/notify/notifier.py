"""The key `notify`: decide which events of a session are worth a notice, and pass them to the sender process."""

import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from autoresearch.commands.notify.sender import PATIENCE, Order
from autoresearch.commands.signals import PausedError
from autoresearch.history import events, wording
from autoresearch.history.fold import History
from autoresearch.process.child import python_module
from autoresearch.process.secrets import redact
from autoresearch.program.program import Flags, load
from autoresearch.program.settings import Settings
from autoresearch.record.observer import Observer
from autoresearch.record.record import Record
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.report import outline
from autoresearch.report.sources import gather_session
from autoresearch.text import decode

STALL_SECONDS = 30 * 60  # with no verdict
STALL_RUNS = 12  # or the time of this many runs, if that is longer
RESUME = "`autoresearch run` resumes it."


class Notices:
    """Turns a session's events into orders for the sender process."""

    def __init__(self, history: History, place: str, agents: int) -> None:
        self.heading = f"{place}, session {history.tag}"
        self._history = history
        self._agents = agents
        self._stalls_at = 0.0
        self._back_at: dict[int, float] = {}  # by agent: when it may be asked again after a failed turn, or 0

    def order_for(self, event: events.Event) -> Order:
        history = self._history
        match event:
            case events.Launched():
                return self._watch(event.at) | Order(last_words=f"{self.heading}: the runner has died. {RESUME}")
            case events.Judged() if history.kept == [history.experiments[event.number]]:
                return self._watch(event.at) | Order(message=self._first_keep())
            case events.Judged():
                return self._watch(event.at)
            case events.RunEnded(run=run) if run.purpose == "check" or not history.baseline.verdict:
                return self._watch(event.at)
            case events.TurnEnded():
                return self._after_a_turn(event)
        return Order()

    def _watch(self, now: float) -> Order:
        """Restart the timer that reports a stall. It stays off until the baseline has shown how long a run takes."""
        history = self._history
        if not history.has_baseline:
            return Order()
        seconds = max(STALL_SECONDS, STALL_RUNS * history.run_seconds)
        self._stalls_at = now + seconds
        alarm = f"{self.heading} has stalled: no verdict for {wording.duration(seconds)}."
        return Order(alarm=alarm, alarm_at=self._stalls_at)

    def _after_a_turn(self, event: events.TurnEnded) -> Order:
        turn = self._history.turns[event.turn]
        failure = event.failure
        if turn.began.member is None:
            return Order()
        self._back_at[turn.began.member] = (failure and failure.retry_at) or 0.0
        if not failure:
            return Order()
        alarm = f"{self.heading} has stalled. {turn.agent}: {wording.one_line(failure.message).rstrip('.')}."
        back_at = min(self._back_at.values())
        if len(self._back_at) < self._agents or back_at < event.at + STALL_SECONDS:
            return Order(alarm=alarm)
        # No agent will be back within STALL_SECONDS, so report the stall now.
        self._stalls_at = min(self._stalls_at or event.at, event.at)
        alarm += f" It is asked again at {time.strftime('%a %H:%M', time.localtime(back_at))}."
        return Order(alarm=alarm, alarm_at=self._stalls_at)

    def _first_keep(self) -> str:
        best = self._history.best
        assert best.verdict and best.score is not None
        result = f"{self._history.task.metric} {wording.score(best.score)}, {best.verdict.reason}"
        return f"{self.heading}: the first keep, which is not checked yet.\n#{best.number} {best.description}\n{result}"


class Notifier:
    """An observer that wraps another, and also feeds the sender process once the session is under way."""

    def __init__(self, view: Observer, workspace: Workspace, settings: Settings) -> None:
        self._view = view
        self._settings = settings
        self._workspace = workspace
        self._sender: subprocess.Popen[bytes] | None = None

    def note(self, text: str) -> None:
        self._view.note(text)

    def doing(self, text: str) -> None:
        self._view.doing(text)

    def attach(self, record: Record) -> None:
        self._view.attach(record)
        settings = self._settings
        if not settings.notify:
            return
        self._history = record.history
        self._notices = notices = Notices(record.history, self._workspace.root.name, len(settings.agent))
        argv = python_module("autoresearch.commands.notify.sender")
        pipe = subprocess.PIPE
        self._sender = subprocess.Popen(
            argv,
            0,
            cwd=self._workspace.root,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._listener = threading.Thread(target=self._pass_on_troubles, daemon=True)
        self._listener.start()
        self._order(Order(targets=settings.notify), is_redacted=False)
        assert self._sender.stdin
        os.set_blocking(self._sender.stdin.fileno(), False)
        record.listeners.append(lambda event: self._order(notices.order_for(event)))

    def _pass_on_troubles(self) -> None:
        assert self._sender and self._sender.stdout
        for line in self._sender.stdout:
            self.note(redact(f"A notice was not delivered: {decode(line).strip()}."))

    def _order(self, order: Order, is_redacted: bool = True) -> None:
        assert self._sender and self._sender.stdin
        line = json.dumps(order, ensure_ascii=False)
        with suppress(OSError):
            if order:
                self._sender.stdin.write(f"{redact(line) if is_redacted else line}\n".encode(errors="replace"))

    def close(self, error: BaseException | None) -> None:
        """Send the last notice and wait for its delivery, since the machine may be switched off next."""
        if not self._sender or not self._sender.stdin:
            return
        self._order(Order(last_words=self._last_words(error)))
        self._sender.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._sender.wait(PATIENCE + 2)
            self._listener.join(1)

    def _last_words(self, error: BaseException | None) -> str:
        heading = self._notices.heading
        history = self._history
        if history.stop and history.has_ended:
            summary = gather_session(self._workspace, history)
            wanted = ("Best", "Experiments", "Cost")
            facts = [f"{name}: {text}" for name, text in outline.facts(summary) if name in wanted]
            return "\n".join([f"{heading} has ended: {history.stop.reason}.", *outline.headline(summary), *facts])
        if isinstance(error, PausedError) and error.exit_status == 128 + signal.SIGINT:  # so the user is there
            return ""
        cause = wording.gist(str(error), 500)
        return f"{heading} has stopped, and is not finished. {cause}"


@contextmanager
def notifying(view: Observer, workspace: Workspace, flags: Flags) -> Iterator[Observer]:
    notifier = Notifier(view, workspace, load(workspace.root / PROGRAM, flags).settings)
    try:
        yield notifier
    except BaseException as error:
        notifier.close(error)
        raise
    notifier.close(None)
