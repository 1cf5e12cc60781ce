"""The live panel that shows where a session stands.

It is drawn from the journal and the run's log, so any terminal can show it.
"""

import math

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.text import Text

from autoresearch.cli import lines
from autoresearch.commands.status import Progress, standing
from autoresearch.history import wording
from autoresearch.history.values import RunRequest
from autoresearch.record.record import Record
from autoresearch.session.budget import Budget

BETWEEN_RUNS = "Waiting for the next idea"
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
            clipped(lines.activity(run, self._history) if run else passing, "bold"),
            clipped(self._progress(run, running[run]) if run else "", "cyan"),
            *(clipped(lines.activity(other, self._history)) for other in others[:MOST_RUNS] if other),
            clipped(self._next()),
            *([clipped(lines.STAY, "yellow")] if self._is_unproven else []),
            clipped(standing(self._history, self._budget.seconds_left)),
        )

    @property
    def _is_unproven(self) -> bool:
        history = self._history
        return history.launch.purpose == "search" and not history.is_safe_to_leave and not history.stop_asked

    def _next(self) -> str:
        history = self._history
        if any(request.purpose == "check" for request in list(history.running)):
            return ""
        if history.stop_asked:
            return "Next: it stops, as you asked"
        for proposal in sorted(list(history.waiting.values()), key=lambda proposal: not proposal.wish):  # noqa: C414
            return f"Next: {proposal.description}"
        for turn in list(history.open_turns.values())[-1:]:
            seconds = wording.duration(round(self._record.elapsed - turn.began.elapsed))
            return f"Next: {turn.began.role or turn.agent} is thinking, {seconds}"
        last = history.turns.get(len(history.turns))
        if last and last.failure and (until := last.failure.retry_at):
            return f"Next: {last.agent} is asked again at {lines.clock(until)}"
        return ""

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
