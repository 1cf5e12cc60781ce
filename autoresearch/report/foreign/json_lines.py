"""Read a log with one JSON object on each line as a table. A log of pi-autoresearch also names its score."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoresearch.errors import SetupError
from autoresearch.history.values import Direction
from autoresearch.history.wording import count, one_line
from autoresearch.report.foreign import words
from autoresearch.report.foreign.table import (
    COMMENT,
    LONGEST_CELL,
    MOST_COLUMNS,
    RULER,
    SEARCHED_LINES,
    Table,
    lines_of,
)

Record = dict[str, Any]


@dataclass
class Segment:
    """The runs after one config line. Each segment has its own baseline, and often its own metric."""

    metric: str | None = None
    direction: Direction | None = None
    runs: list[tuple[int, Record]] = field(default_factory=list)  # with their lines' numbers


def is_json(text: str) -> bool:
    lines = [line.strip() for line in text.split("\n", SEARCHED_LINES)[:SEARCHED_LINES] if line.strip()]
    objects = sum(line.startswith('{"') for line in lines)
    return 2 * objects > len(lines) or bool(re.match(r'[\s\[]*\{\s*"', text))


def read_json_lines(path: Path, text: str, metric: str | None) -> Table:
    """Return the table of the latest segment that optimised `metric`, or else of the latest segment."""
    records, unread = _records(text)
    if not records:
        fix = "Write one for each experiment, as `jq -c '.[]'` does from a list."
        raise SetupError(f"{path} has no line that is a whole JSON object. {fix}")
    segments = _segments(records)
    segments = [segment for segment in segments if segment.runs] or segments[-1:]
    wanted = [segment for segment in segments if metric and words.plain(segment.metric or "") == words.plain(metric)]
    chosen = (wanted or segments)[-1]
    table = _table(chosen)
    if unread:
        table.warnings.append(f"{lines_of(unread)}: not a JSON object, so not counted")
    others = [segment for segment in segments if segment is not chosen]
    if others:
        left_out = count(sum(len(segment.runs) for segment in others), "run")
        warning = (
            f"the log has {len(segments)} segments, each with its own baseline, "
            f"so only the one from line {chosen.runs[0][0]} is read, and {left_out} left out"
        )
        metrics = dict.fromkeys(s.metric for s in reversed(others) if s.metric and s.metric != chosen.metric)
        if metrics:
            warning += f"; --metric chooses another: {', '.join(list(metrics)[:8])}"
        table.warnings.append(warning)
    return table


def _records(text: str) -> tuple[list[tuple[int, Record]], list[int]]:
    """Return the JSON objects with their line numbers, and the numbers of the lines that could not be read."""
    records = []
    unread = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            record = json.loads(line.strip().removesuffix(","), strict=False)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            records.append((number, record))
        elif line.strip("[] \t") and not COMMENT.match(line) and not RULER.match(line):
            unread.append(number)
    return records, unread


def _segments(records: list[tuple[int, Record]]) -> list[Segment]:
    segments = [Segment()]
    for number, record in records:
        if record.get("type") == "config":
            # Agents also write these lines themselves, and spell the keys in their own ways.
            config = {words.plain(key): _cell(value) for key, value in record.items()}
            metric = config.get("metric name") or config.get("metric") or segments[-1].metric
            direction = config.get("best direction") or config.get("direction")
            segments.append(Segment(metric, words.stated_direction(f"direction {direction}")))
        elif "type" not in record or len(segments) == 1 or record.keys() & {"run", "metric", "status"}:
            segments[-1].runs.append((number, record))  # the rest are events, such as a hook's
    return segments


def _table(segment: Segment) -> Table:
    runs = [(number, _cells(record, segment.metric)) for number, record in segment.runs]
    keys = [segment.metric or "metric", "status"]
    if runs:
        keys = list(dict.fromkeys(key for _, cells in runs for key in cells))[:MOST_COLUMNS]
    table = Table(keys, [(number, [cells.get(key, "") for key in keys]) for number, cells in runs])
    if segment.metric in keys:
        table.metric = segment.metric
        table.direction = segment.direction
    return table


def _cells(record: Record, metric: str | None) -> dict[str, str]:
    """Return a record's cells by column. The fields of a nested object, such as `metrics`, become columns too."""
    cells = {_cell(key): _cell(value) for key, value in record.items() if not isinstance(value, dict)}
    if metric and "metric" in cells:
        cells[metric] = cells.pop("metric")
    for name, nested in record.items():
        if isinstance(nested, dict) and name != "asi":  # pi's free-form notes, whose keys could pass for columns
            for key, value in nested.items():
                cells.setdefault(_cell(key), _cell(value))
    return cells


def _cell(value: object) -> str:
    if value is None or isinstance(value, dict | list):
        return ""
    return one_line(str(value), LONGEST_CELL)
