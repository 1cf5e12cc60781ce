"""The live panel that shows where a session stands.

It is drawn from the journal and the run's log, so any terminal can show it.
"""

import math

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.text import Text

from autoresearch.commands.status import (
    BETWEEN_RUNS,
    STAY,
    STOPPING,
    Progress,
    activity,
    is_unproven,
    next_attempt,
    standing,
)
from autoresearch.history import wording
from autoresearch.history.values import RunRequest
from autoresearch.record.record import Record
from autoresearch.session.budget import Budget

MOST_RUNS = 7
BAR_WIDTH = 24
SPARK_WIDTH = 20
SPARKS = "▁▂▃▄▅▆▇█"


def clipped(text: str, style: str = "") -> Text:
    return Text(text, style, no_wrap=True, overflow="ellipsis")


class Panel:
    """The live lines at the foot of the terminal."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._history = record.history
        self._logs = Progress(record)

    @property
    def _budget(self) -> Budget:
        return Budget(self._history, self._record.now)

    def render(self, passing: str = BETWEEN_RUNS) -> RenderableType:
        running = dict(self._history.running)  # the live view reads it from a thread
        run, *others = running or [None]
        return Group(
            Rule(Text(self._history.branch), align="left", style="dim"),
            clipped(activity(run, self._history) if run else passing, "bold"),
            clipped(self._progress(run, running[run]) if run else "", "cyan"),
            *(clipped(activity(other, self._history)) for other in others[:MOST_RUNS] if other),
            clipped(self._next()),
            *([clipped(STAY, "yellow")] if is_unproven(self._history) else []),
            clipped(standing(self._history, self._budget.seconds_left)),
        )

    def _next(self) -> str:
        history = self._history
        if any(request.purpose == "check" for request in list(history.running)):
            return ""
        if history.stop_asked:
            return STOPPING
        for proposal in sorted(list(history.waiting.values()), key=lambda proposal: not proposal.wish):  # noqa: C414
            return f"Next: {proposal.description}"
        for turn in list(history.open_turns.values())[-1:]:
            seconds = wording.duration(round(self._record.elapsed - turn.began.elapsed))
            return f"Next: {turn.began.role or turn.agent} is thinking, {seconds}"
        retry = next_attempt(history)
        return f"Next: {retry}" if retry else ""

    def _progress(self, run: RunRequest, began: float) -> str:
        output = self._logs.of(run, began)
        expected = self._budget.run_seconds
        share = output.progress or 0.0
        filled = round(BAR_WIDTH * min(1, max(0, share)))
        text = f"{'━' * filled}{'·' * (BAR_WIDTH - filled)} {share:4.0%}  " if output.progress is not None else ""
        text += wording.duration(max(0, round(self._record.elapsed - began)))
        text += f" of ~{wording.duration(expected)}" if expected else ""
        if losses := [loss for _, loss in output.curve if math.isfinite(loss)]:
            shown = losses[:: math.ceil(len(losses) / SPARK_WIDTH)]
            low = min(shown)
            span = max(shown) - low or 1
            text += f"  loss {losses[-1]:.4g} {''.join(SPARKS[round(7 * (loss - low) / span)] for loss in shown)}"
        return text
