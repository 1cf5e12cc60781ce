"""Watch a session: plain lines in a pipe, and under them, in a terminal, a few that are redrawn."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.rule import Rule
from rich.text import Text

from autoresearch.cli import lines
from autoresearch.history import events, wording
from autoresearch.history.fold import History
from autoresearch.lab.lab import Lab
from autoresearch.lab.output import Output
from autoresearch.record.record import Record
from autoresearch.session.budget import Budget

BAR_WIDTH, SPARK_WIDTH, SPARKS = 24, 20, "▁▂▃▄▅▆▇█"
SECONDS_BETWEEN_PASSING_LINES = 5


class PlainView:
    def __init__(self) -> None:
        self._last_passing_line = -math.inf

    def show(self, text: Text) -> None:
        with suppress(OSError):  # a closed pipe is no reason to lose the night
            print(wording.printable(text.plain), flush=True)

    def note(self, text: str) -> None:
        self.show(Text(text))

    def doing(self, text: str) -> None:
        if time.monotonic() - self._last_passing_line > SECONDS_BETWEEN_PASSING_LINES:
            self._last_passing_line = time.monotonic()
            self.note(text)

    def attach(self, record: Record, lab: Lab) -> None:
        record.listeners.append(lambda event: self.on_event(event, record.history))

    def on_event(self, event: events.Event, history: History) -> None:
        if text := lines.describe(event, history):
            self.show(text)
        elif isinstance(event, events.RunBegan):
            self.note(lines.activity(history) or "")


class LiveView(PlainView):
    """Verdicts scroll above it, so they stay in the terminal's history."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._session: tuple[Record, Lab] | None = None
        self._passing = "Checking"
        self._run_began = 0.0
        self._first_turn = 1  # earlier ones died with their runner

    def show(self, text: Text) -> None:
        with suppress(OSError):
            self._console.print(text)

    def doing(self, text: str) -> None:
        self._passing = wording.one_line(text)

    def attach(self, record: Record, lab: Lab) -> None:
        super().attach(record, lab)
        self._session, self._first_turn = (record, lab), len(record.history.turns) + 1

    def on_event(self, event: events.Event, history: History) -> None:
        if text := lines.describe(event, history):
            self.show(text)
        if isinstance(event, events.RunBegan | events.TurnBegan):
            self._passing = "Waiting for the next idea"
        if isinstance(event, events.RunBegan):
            self._run_began = time.monotonic()

    def __rich__(self) -> RenderableType:
        if not self._session:
            return _clipped(self._passing, "dim")
        record, lab = self._session
        history, budget = record.history, Budget(record)
        activity = lines.activity(history)
        progress = _progress(lab.output, time.monotonic() - self._run_began, budget.run_seconds) if activity else ""
        return Group(
            Rule(Text(history.branch), align="left", style="dim"),
            _clipped(activity or self._passing, "bold"),
            _clipped(progress, "cyan"),
            _clipped(self._next(record)),
            _clipped(_standing(history, budget)),
        )

    def _next(self, record: Record) -> str:
        history = record.history
        if history.running and history.running.purpose == "check":
            return ""
        for proposal in list(history.waiting.values()):
            return f"Next: {proposal.description}"
        turns = [history.turns[number] for number in range(self._first_turn, len(history.turns) + 1)[-8:]]
        for turn in turns:
            if turn.seconds is None:
                return f"Next: {turn.agent} is thinking, {wording.duration(round(record.elapsed - turn.began))}"
        if turns and turns[-1].failure and (until := turns[-1].failure.retry_at):
            return f"Next: {turns[-1].agent} is asked again at {time.strftime('%H:%M', time.localtime(until))}"
        return ""


def _clipped(text: str, style: str = "") -> Text:
    return Text(text, style, no_wrap=True, overflow="ellipsis")


def _progress(output: Output, seconds: float, expected: float) -> str:
    share = output.progress if output.progress is not None else 0.0
    filled = round(BAR_WIDTH * min(1, max(0, share)))
    bar = f"{'━' * filled}{'·' * (BAR_WIDTH - filled)} {share:4.0%}  " if output.progress is not None else ""
    text = bar + wording.duration(round(seconds)) + (f" of ~{wording.duration(expected)}" if expected else "")
    if losses := [loss for _, loss in list(output.curve) if math.isfinite(loss)]:
        shown = losses[:: math.ceil(len(losses) / SPARK_WIDTH)]
        low, span = min(shown), max(shown) - min(shown) or 1
        text += f"  loss {losses[-1]:.4g} {''.join(SPARKS[round(7 * (loss - low) / span)] for loss in shown)}"
    return text


def _standing(history: History, budget: Budget) -> str:
    verdict, most = history.best.verdict, history.launch.limits.experiments
    done = max(0, len(history.judged) - 1)
    parts = [
        f"Best {wording.score(verdict.score)} (#{history.best.number})"
        if verdict and verdict.score is not None
        else "",
        f"{done}{'' if most is None else f' of {most}'} tried, {len(history.kept)} kept",
        f"${cost:.2f}" if (cost := history.cost) else "",
        f"{wording.duration(max(0, round(budget.seconds_left)))} left" if math.isfinite(budget.seconds_left) else "",
    ]
    return "  ·  ".join(filter(None, parts))


@contextmanager
def watching() -> Iterator[PlainView]:
    console = Console(highlight=False)
    if not sys.stdout.isatty() or console.is_dumb_terminal:
        yield PlainView()
        return
    view = LiveView(console)
    live = Live(view, console=console, transient=True, refresh_per_second=2)
    live.start()
    try:
        yield view
    finally:
        with suppress(OSError):  # the terminal was closed
            live.stop()
