"""A summary for the terminal. All of it is Text, never markup, since descriptions come from agents and logs."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from autoresearch.history import wording
from autoresearch.history.values import gain
from autoresearch.report.summary import Session, Summary

MOST_CHANGES = MOST_WARNINGS = 15
TIME_NAMES = {
    "training": "training",
    "running": "running",
    "startup": "start-up",
    "evaluation": "evaluation",
    "agent": "waiting for the agent",
    "limits": "waiting out limits",
    "other": "other",
}


def render(summary: Summary) -> RenderableType:
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="dim", no_wrap=True)
    facts.add_column(overflow="fold")
    for name, text in _facts(summary):
        facts.add_row(name, Text(text))
    parts: list[RenderableType] = [headline(summary), "", facts]
    if summary.changes:
        parts += ["", _changes(summary)]
    if warnings := summary.warnings:
        more = [f"and {len(warnings) - MOST_WARNINGS} more, in --json"] if len(warnings) > MOST_WARNINGS else []
        parts += ["", *(Text(f"Note: {warning}", "yellow") for warning in warnings[:MOST_WARNINGS] + more)]
    return Group(*parts)


def headline(summary: Summary) -> Text:
    session, checked = summary.session, summary.checked
    if not checked or not session:
        if session and session.search_gain is not None:
            return Text("The gain is unchecked: run `autoresearch verify`.", "bold yellow")
        return Text(f"{summary.metric}, {'lower' if summary.direction == 'minimize' else 'higher'} is better", "bold")
    low, middle, high = map(wording.amount, (checked.low, checked.gain, checked.high))
    text = Text(f"Checked gain in {summary.metric}: {middle} (95% interval {low} to {high})", "bold")
    finding = "It is real" if checked.is_real else "It may be luck" if checked.high > 0 else "The best is no better"
    text.append(f"\n{finding}, on {checked.pairs} seeds that the search never used.", "not bold")
    if session.search_gain is not None:
        luck = session.search_gain - checked.gain
        excess = f", of which {wording.amount(luck)} did not hold" if luck > 1e-12 else ""
        text.append(f"\nThe search itself measured {wording.amount(session.search_gain)}{excess}.", "not bold")
    return text


def _facts(summary: Summary) -> Iterator[tuple[str, str]]:
    counts = f"{summary.kept} kept, {summary.discarded} discarded, {summary.crashed} crashed"
    yield "Rows", f"{summary.rows}: {counts}" if summary.rows else "none yet: `autoresearch run` starts a session"
    if summary.baseline is not None and summary.best is not None:
        change = gain(summary.direction, summary.baseline, summary.best)
        share = f", {abs(change / summary.baseline):.1%}" if summary.baseline else ""
        words = f"  ({wording.amount(abs(change))} {'better' if change > 0 else 'worse'}{share})"
        yield "Baseline", wording.score(summary.baseline)
        yield (
            "Best",
            wording.score(summary.best)
            + (words if wording.score(summary.baseline) != wording.score(summary.best) else ""),
        )
    if session := summary.session:
        if session.noise:
            yield "Noise", f"{wording.amount(session.noise)} between seeds"
        yield (
            "Session",
            f"{session.tag}, {wording.count(session.experiments, 'experiment')}; {session.stopped or 'still open'}",
        )
        total = session.seconds["total"] or 1
        shares = [
            f"{part:.0%} {name}" for key, name in TIME_NAMES.items() if (part := session.seconds[key] / total) >= 0.005
        ]
        yield "Time", f"{wording.duration(total)}: {', '.join(shares)}"
        yield "Cost", _cost(session)


def _cost(session: Session) -> str:
    work = wording.count(session.turns, "turn") + (f", {session.tokens:,} tokens" if session.tokens else "")
    if session.cost is None:
        return f"unknown, for {work}"
    unknown = session.turns_of_unknown_cost
    return f"${session.cost:.2f} for {work}" + (f"; unknown for {unknown} of the turns" if unknown else "")


def _changes(summary: Summary) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("Gain", justify="right", style="green", no_wrap=True)
    table.add_column("Commit", style="dim", no_wrap=True)
    table.add_column("Kept change", overflow="fold")
    for change in summary.changes[:MOST_CHANGES]:
        table.add_row(wording.amount(change.gain), Text(change.commit[:12]), Text(change.description))
    if rest := summary.changes[MOST_CHANGES:]:
        table.add_row(wording.amount(sum(change.gain for change in rest)), "", f"{len(rest)} smaller ones together")
    return table
