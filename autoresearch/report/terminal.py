"""This module prints a summary in the terminal. It uses no markup, since descriptions come from agents and logs."""

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from autoresearch.report import outline
from autoresearch.report.axis import Axis
from autoresearch.report.claim import tone
from autoresearch.report.summary import Summary

CHART_HEIGHT = 10
WIDEST_CHART = 100
TONES = {"good": "bold", "unsure": "bold yellow", "bad": "bold red"}
MARKS = {
    "line": ("─", "green"),
    "other": ("·", "dim"),
    "above": ("^", "dim"),
    "below": ("v", "dim"),
    "keep": ("●", "green"),
}
ASCII_MARKS = MARKS | {"line": ("-", "green"), "other": (".", "dim"), "keep": ("o", "green")}


def report(summary: Summary) -> str:
    console = Console(highlight=False)
    finding, *details = outline.headline(summary)
    facts = _grid()
    for name, text in outline.facts(summary):
        facts.add_row(name, Text(text))
    style = TONES[tone(summary.claim)]
    parts: list[RenderableType] = [Text(finding, style), *map(Text, details), "", facts]
    axis = Axis.of(summary.entries, summary.direction)
    if axis and summary.rows > 2:
        marks = ASCII_MARKS if console.options.ascii_only else MARKS
        parts += ["", *_chart(summary, axis, min(console.width, WIDEST_CHART), marks)]
    return _drawn(parts, outline.sections(summary))


def tables(sections: list[outline.Section]) -> str:
    return _drawn([], sections)


def _drawn(parts: list[RenderableType], sections: list[outline.Section]) -> str:
    for section in sections:
        parts += ["", Text(section.title, "bold"), _table(section)]
    console = Console(highlight=False)
    with console.capture() as capture:
        console.print(Group(*parts))
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def _grid() -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    return grid


def _table(section: outline.Section) -> Table:
    if not section.columns:
        grid = _grid()
        grid.padding = (0, 1)
        for (line,) in section.rows:
            grid.add_row("-", Text(line, "yellow" if section.title == "Notes" else ""))
        return grid
    table = Table(box=None, pad_edge=False, header_style="dim")
    for name in section.columns:
        if name.startswith(">"):
            table.add_column(Text(name.lstrip(">")), justify="right", no_wrap=True, overflow="fold")
        else:
            table.add_column(name, overflow="fold")
    for row in section.rows:
        table.add_row(*map(Text, row))
    return table


def _chart(summary: Summary, axis: Axis, width: int, marks: dict[str, tuple[str, str]]) -> list[Text]:
    labels = {row: axis.spell(axis.low + (axis.high - axis.low) * row / (CHART_HEIGHT - 1)) for row in (0, 3, 6, 9)}
    margin = max(map(len, labels.values()))
    columns = max(10, min(width - margin - 2, 4 * summary.rows))
    stride = (columns - 1) / (summary.rows - 1)
    order = list(marks)  # a later mark covers an earlier one
    cells: dict[tuple[int, int], str] = {}

    def draw(score: float, column: int, mark: str) -> None:
        place = (round(axis.share(score) * (CHART_HEIGHT - 1)), column)
        cells[place] = max(mark, cells.get(place, mark), key=order.index)

    for entry in summary.entries:
        column = round(entry.position * stride)
        if entry.best is not None:
            for between in range(column, min(columns, round((entry.position + 1) * stride))):
                draw(entry.best, between, "line")
        if entry.score is not None:
            draw(entry.score, column, axis.mark(entry.score, entry.status))
    lines = [
        Text.assemble(
            (f"{labels.get(row, ''):>{margin}}  ", "dim"),
            *(marks.get(cells.get((row, c), ""), " ") for c in range(columns)),
        )
        for row in reversed(range(CHART_HEIGHT))
    ]
    first = summary.entries[0].name
    last = summary.entries[-1].name
    ends = f"{'':>{margin}}  {first} {last:>{max(0, columns - len(first) - 1)}}"
    return [*lines, Text(ends, "dim")]
