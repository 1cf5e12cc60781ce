"""The parts of the live page, from the journal of the latest session. It writes nothing."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from autoresearch.agents.feedback import Feedback
from autoresearch.commands.status import Progress, Status, standing, status_of
from autoresearch.errors import SetupError
from autoresearch.history.values import Run
from autoresearch.history.wording import printable
from autoresearch.program.program import load
from autoresearch.record.follower import Follower
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.report import outline, page
from autoresearch.report.experiment import diff_lines
from autoresearch.report.sources import gather_session
from autoresearch.report.summary import Summary

MOST_RUNS = 8
RESTING = 5  # times as long as the last overview took, before the next is made
STATES = {"running": "is running", "paused": "is paused", "dead": "has lost its runner", "ended": "has ended"}


@dataclass(frozen=True)
class Overview:
    """The part that changes only with a verdict."""

    version: str
    summary: Summary
    html: str
    rests_until: float


@dataclass
class Watched:
    """One session. Its closing check is kept out of its history until it has ended."""

    follower: Follower
    progress: Progress
    sealed: list[Run] = field(default_factory=list)
    overview: Overview | None = None

    def catch_up(self) -> None:
        self.follower.catch_up()
        history = self.follower.record.history
        checks = self.sealed + history.checks
        history.checks, self.sealed = (checks, []) if history.has_ended else ([], checks)


class LivePage:
    """Answers the page's script. Each request may come from a thread of its own."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._watched: Watched | None = None
        self._lock = threading.Lock()

    def frame(self) -> str:
        return page.frame(["page.js", "live.js"], summary=None)

    def news(self, session: str, version: str, rows: int) -> dict[str, str | None]:
        """What a page lacks that has this version of that session, with so many rows."""
        with self._lock:
            watched = self._latest()
            if not watched:
                now = "<h1>No session yet</h1><p>It shows here once <code>autoresearch run</code> has begun one.</p>"
                return {"title": "autoresearch", "now": now, "session": "", "version": "", "overview": "", "rows": ""}
            history = watched.follower.record.history
            status = status_of(watched.follower.record, watched.progress)
            overview = self._overview(watched, status)
            own = f"{history.tag} {history.began.at}"
            is_new = (session, version) != (own, overview.version)
            trials = overview.summary.trials[rows if session == own else 0 :] if is_new else []
            return {
                "title": f"{standing(history, None)}  ·  {self._workspace.root.name}",
                "now": self._now(watched, status, overview.summary),
                "session": own,
                "version": overview.version,
                "overview": overview.html if is_new else None,
                "rows": _parts().rows(trials),
            }

    def experiment(self, number: int) -> str:
        with self._lock:
            watched = self._latest()
            if not watched:
                raise LookupError(number)
            record = watched.follower.record
            history = record.history
            member = history.experiments[number]
            details = page.Details.of(
                history, member, diff_lines(self._workspace, history, member, page.MOST_DIFF_LINES)
            )
            feedback = Feedback(history, self._shows_text(watched))
            output = feedback.output(printable(record.journal.end_of_output(member)), has_failed=bool(details.output))
            facts = [fact for fact in details.facts if feedback.shows_text or fact[0] != "Metrics"]
            return str(_parts().details(replace(details, facts=facts, output=output)))

    def _shows_text(self, watched: Watched) -> bool:
        """What is withheld from the agent is not served either, while an agent may be at work."""
        history = watched.follower.record.history
        with suppress(SetupError, OSError):
            return history.has_ended or load(self._workspace.root / PROGRAM).settings.shows_text(history.task)
        return history.has_ended

    def _latest(self) -> Watched | None:
        journals = self._workspace.journals()
        if not journals:
            return None
        if not self._watched or self._watched.follower.record.history.began != journals[-1].began:
            follower = Follower(self._workspace, journals[-1].tag)
            self._watched = Watched(follower, Progress(follower.record))
        self._watched.catch_up()
        return self._watched

    def _overview(self, watched: Watched, status: Status) -> Overview:
        history = watched.follower.record.history
        version = f"{len(history.judged)} {len(history.checks)} {status.state}"
        old = watched.overview
        began = time.monotonic()
        if old and (old.version == version or began < old.rests_until):
            return old
        summary = gather_session(self._workspace, history)
        html = page.templates().get_template("overview.html.j2").render(page.overview(summary))
        watched.overview = Overview(version, summary, html, began + (1 + RESTING) * (time.monotonic() - began))
        return watched.overview

    def _now(self, watched: Watched, status: Status, summary: Summary) -> str:
        history = watched.follower.record.history
        title = f"Session {status.tag} {STATES[status.state]}" + (f": {status.reason}" if status.reason else "")
        line = standing(history, status.seconds_left)
        runs = [
            (run, page.Curves.of(run.curve, history, history.experiments[run.experiment]))
            for run in status.running[:MOST_RUNS]
        ]
        claim = {"claim": summary.claim, "headline": outline.headline(summary)}
        template = page.templates().get_template("now.html.j2")
        return template.render(claim, status=status, title=title, standing=line, runs=runs)


def _parts() -> Any:
    return page.templates().get_template("parts.html.j2").module
