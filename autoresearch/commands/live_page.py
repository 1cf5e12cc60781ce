"""This module answers the live page from the journal of the latest session. It writes nothing."""

import secrets
import threading
from typing import Any

from autoresearch.agents.feedback import Feedback
from autoresearch.commands import status
from autoresearch.commands.sealing import Censor, Seal, withholds_text
from autoresearch.history import events, wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.record.journal import Journal, Reader
from autoresearch.record.record import Record
from autoresearch.record.workspace import Workspace
from autoresearch.report.digits import Digits
from autoresearch.report.experiment import NO_COMMIT, diff_lines
from autoresearch.report.page import head, parts
from autoresearch.report.page.rows import RowFeed
from autoresearch.report.sources import gather_session

MOST_LISTED = 8  # of the runs, the proposals and the turns in progress


class SealedSession:
    """This is a session as the page may see it under one seal. Another seal takes another of these."""

    def __init__(self, workspace: Workspace, began: events.Began, seal: Seal) -> None:
        self.seal = seal
        self.edition = secrets.token_hex(4)  # a page that holds another edition's rows drops them
        self.applied = 1  # events
        self.history = History(began)
        self._workspace = workspace
        self._record = Record(workspace, self.history)
        self._censor = Censor(self.history, seal)
        self._progress = status.Progress(self._record)
        self._feed = RowFeed(workspace, self.history)
        self._diffs: dict[int, list[tuple[str, str]]] = {}
        self._findings: tuple[int, dict[str, Any]] = (0, {})

    def follow(self, journal: list[events.Event]) -> None:
        for event in journal[self.applied :]:
            self._record.follow(self._censor.censored(event))
            self.applied += 1

    def news(self, edition: str, revisions: int) -> dict[str, Any]:
        self._feed.update()
        return {
            "edition": self.edition,
            "events": self.applied,
            "revisions": len(self._feed.revisions),
            "rows": self._feed.revisions[revisions if edition == self.edition else 0 :],
            "head": self._head(),
        }

    def _head(self) -> dict[str, Any]:
        history = self.history
        now = status.status_of(self._record, self._progress)
        state: str = now.state
        lines = _lines(history, now)
        if now.state != "running" and (runner := self._workspace.runner):
            state = "starting"
            lines = [status.setting_up(runner), *lines]
        elif now.state == "running" and history.stop_asked:
            state = "stopping"
        running = [
            {"name": str(run.experiment), "progress": run.progress, "text": text, "time": _time_of(run, history)}
            for run, request in zip(now.running[:MOST_LISTED], history.running, strict=False)
            for text in [status.activity(request, history)]
        ]
        return head.of_a_session(history, now.seconds, now.seconds_left) | {
            "state": state,
            "stateName": status.STATE_NAMES[state],
            "place": f"{self._workspace.root.name} · {history.branch}",
            "opened": len(history.experiments),
            "now": lines,
            "running": running,
        }

    def part(self, path: str) -> object:
        match path.split("/"):
            case ["findings"]:
                if self._findings[0] != self.applied:
                    self._findings = (self.applied, parts.findings(gather_session(self._workspace, self.history)))
                return self._findings[1]
            case ["experiment", number] if number.isdecimal():
                return self._experiment(self.history.experiments[int(number)])
            case ["curves", number] if number.isdecimal():
                return self._curves(self.history.experiments[int(number)])
        raise LookupError(path)

    def _experiment(self, member: Experiment) -> dict[str, Any]:
        history = self.history
        if self._diffs.get(member.number, NO_COMMIT) is NO_COMMIT:
            self._diffs[member.number] = diff_lines(self._workspace, history, member, parts.MOST_DIFF_LINES)
        hides_text = self.seal.hides_text
        output = self._record.journal.end_of_output(member)
        output = Feedback(history, not hides_text).output(output, parts.has_failed(member))
        described = parts.experiment(history, member, self._diffs[member.number], Digits.of(history))
        return described | parts.evidence(history, member, output, hides_text)

    def _curves(self, member: Experiment) -> list[dict[str, Any]]:
        by_seed = {curve["seed"]: curve for curve in parts.curves(member.runs)}
        is_running = any(request.experiment == member.number for request in self.history.running)
        for run in status.status_of(self._record, self._progress).running if is_running else []:
            if run.experiment == member.number and len(run.curve) > 1:
                by_seed[run.seed] = {"seed": run.seed, "points": run.curve, "isRunning": True}
        return list(by_seed.values())


def _lines(history: History, now: status.Status) -> list[str]:
    """Say all that the terminal's `status` says besides the runs, the most pressing first."""
    trouble = [f"The last turn failed. {now.trouble}"] if now.trouble and now.state != "ended" else []
    drift = [f"Machine drift: the same code scores {wording.change(history.largest_drift)}."] if history.drifts else []
    if now.state != "running":
        return [status.state_sentence(history, now.state), *trouble, *drift]
    lines = [status.STOPPING] if history.stop_asked else []
    if retry := status.next_attempt(history):
        lines.append(f"Next: {retry}.")
    lines += trouble
    if len(now.running) > MOST_LISTED:
        lines.append(f"{wording.count(len(now.running) - MOST_LISTED, 'more run')} in progress.")
    lines += [f"Waiting: {proposal.description}" for proposal in now.waiting[:MOST_LISTED]]
    lines += [
        f"{turn.agent} is thinking, {wording.duration(round(turn.seconds))}" for turn in now.thinking[:MOST_LISTED]
    ]
    if status.is_unproven(history):
        lines.append(status.STAY)
    return [*lines, *drift] or ([] if now.running else [status.BETWEEN_RUNS])


def _time_of(run: status.Running, history: History) -> str:
    expected = f" of ~{wording.duration(history.run_seconds)}" if history.run_seconds else ""
    return wording.duration(round(run.seconds)) + expected


class LivePage:
    """This follows the workspace's latest session. Each request may come from a thread of its own."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._lock = threading.Lock()
        self._reader: Reader | None = None
        self._events: list[events.Event] = []
        self._has_ended = False
        self._session: SealedSession | None = None

    def news(self, edition: str = "", revisions: int = 0) -> dict[str, Any]:
        """Return what a page lacks that has so many revisions of that edition's rows."""
        with self._lock:
            if session := self._latest():
                return session.news(edition, revisions)
        runner = self._workspace.runner
        state = "starting" if runner else "idle"
        line = status.setting_up(runner) if runner else "It shows here once `autoresearch run` has begun one."
        top = {"state": state, "stateName": status.STATE_NAMES[state], "place": self._workspace.root.name}
        return {"edition": "", "events": 0, "revisions": 0, "rows": [], "head": top | {"now": [line], "running": []}}

    def part(self, path: str) -> object:
        with self._lock:
            if session := self._latest():
                return session.part(path)
        raise LookupError(path)

    def _latest(self) -> SealedSession | None:
        journals = self._workspace.journals()
        began = journals[-1].began if journals else None
        if not began:
            return None
        self._read_on(journals[-1])
        # What is withheld from the agent is not served either, while an agent may be at work.
        is_open = not self._has_ended
        seal = Seal(hides_checks=is_open, hides_text=is_open and withholds_text(self._workspace, began.task))
        if not self._session or self._session.seal != seal:
            self._session = SealedSession(self._workspace, began, seal)
        self._session.follow(self._events)
        return self._session

    def _read_on(self, journal: Journal) -> None:
        if not self._reader or self._events[:1] != [journal.began]:
            self._reader = Reader(journal)
            self._events = []
            self._has_ended = False
            self._session = None
        for event in self._reader.news():
            self._events.append(event)
            if isinstance(event, events.Stopped):
                self._has_ended = event.final
            elif isinstance(event, events.Launched) and event.purpose == "search":
                self._has_ended = False
