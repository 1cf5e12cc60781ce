"""Work out which rows of a log were kept: from its statuses, or from the scores where it gives no verdict."""

import re
from collections import defaultdict

from autoresearch.history.values import Direction, Status, gain
from autoresearch.history.wording import one_line
from autoresearch.report.foreign import words
from autoresearch.report.foreign.table import SAMPLED_ROWS, Table, lines_of

TOTALS = re.compile(r"(grand )?totals?|sum|mean|average")

Statuses = list[words.Outcome | None]  # None is a word that we do not know
Scores = list[float | None]


def status_column(table: Table) -> int | None:
    """Return the column of statuses, if there is one.

    Of the columns whose name or cells suggest a status, it is the one that says most about what was kept.
    """
    ranks = {}
    for index, name in enumerate(table.names):
        cells = table.column(index, SAMPLED_ROWS)
        name = words.plain(name)
        has_text = not cells or any(words.number(cell) is None for cell in cells)
        is_named = name in words.QUESTIONS or (name in words.STATUS_NAMES and has_text)
        known = _outcomes(name, cells if is_named else _single_words(cells))
        has_verdicts = "keep" in known or "discard" in known
        is_filled = 2 * len(known) > len(cells)
        if is_named or is_filled:
            place = words.STATUS_NAMES.index(name) if is_named else len(words.STATUS_NAMES)
            ranks[index] = (
                has_verdicts and is_named,
                has_verdicts,
                len(known) - known.count("pass"),
                is_filled,
                -place,
            )
    return max(ranks, key=lambda index: ranks[index], default=None)


def _outcomes(name: str, cells: list[str]) -> list[words.Outcome]:
    return list(filter(None, (words.outcome(name, cell) for cell in cells)))


def _single_words(cells: list[str]) -> list[str]:
    """Return the cells that hold one short word, since a description may also start with a status word."""
    return [cell for cell in cells if len(cell) < 40 and " " not in words.plain(cell)]


def read_statuses(table: Table, column: int | None) -> Statuses:
    """Return the status of each row. Lines that hold units or totals are also removed from the table."""
    statuses: Statuses = ["pass"] * len(table.rows)
    if column is not None:
        statuses = _stated(table, column)
    _apply_checks(table, column, statuses)
    if column is not None and "pass" in statuses and "discard" in statuses:
        table.warnings.append("a row that passed, and is not marked as discarded, is counted as a keep")
        return ["keep" if status == "pass" else status for status in statuses]
    return statuses


def _stated(table: Table, column: int) -> Statuses:
    statuses: Statuses = []
    rows = []
    unknown = defaultdict(list)
    for number, cells in table.rows:
        status = words.outcome(table.names[column], cells[column])
        holds_units = not statuses and not any(re.search(r"\d", cell) for cell in cells)
        if not status and (holds_units or TOTALS.fullmatch(words.plain(cells[0]))):
            table.warnings.append(f"line {number} holds units or totals, so it is not counted")
            continue
        if not status:
            unknown[one_line(cells[column], 30)].append(number)
        rows.append((number, cells))
        statuses.append(status)
    table.rows = rows
    for word, lines in unknown.items():
        what = f"the status {word!r} is not keep, discard or crash" if word else "the status is empty"
        table.warnings.append(f"{lines_of(lines)}: {what}, so it counts as a row and no more")
    return statuses


def _apply_checks(table: Table, column: int | None, statuses: Statuses) -> None:
    """Mark a row that passed as a crash or a discard if another column says so.

    A row that the log itself calls kept stays a keep, with a warning if that column shows a failure.
    """
    for index, name in enumerate(table.names):
        sample = table.column(index, SAMPLED_ROWS)
        filled = sum(cell.lower() not in words.MISSING for cell in sample)
        is_a_check = 2 * len(_outcomes(name, _single_words(sample))) > filled
        is_a_check = is_a_check or any(cell.lower() in words.FAILURES for cell in sample)
        if index == column or not is_a_check or words.plain(name) in words.DESCRIPTION_NAMES:
            continue
        kept = []
        for row, (number, cells) in enumerate(table.rows):
            outcome = words.outcome(name, cells[index])
            if outcome in ("crash", "discard") and statuses[row] == "pass":
                statuses[row] = outcome
            elif outcome == "crash" and statuses[row] == "keep":
                kept.append(number)
        if kept:
            table.warnings.append(f"{lines_of(kept)}: counted as kept, as the log says, though {name} shows a failure")


def settle(table: Table, statuses: Statuses, scores: Scores, direction: Direction | None) -> list[Status | None]:
    """Return each row's final status. A row that only passed is a keep if it beats the best so far."""
    settled: list[Status | None] = []
    best = None
    zeros = []
    last_measured = max((row for row, score in enumerate(scores) if score), default=0)
    for row, (status, score) in enumerate(zip(statuses, scores, strict=True)):
        number, cells = table.rows[row]
        is_best = bool(direction and score is not None and (best is None or gain(direction, best, score) > 0))
        if status != "pass":
            settled.append(status)
        elif score is None:
            settled.append(None)
        elif score == 0 and direction == "minimize" and (row < last_measured or words.tells_of_failure(cells)):
            settled.append("crash")  # had it been a true 0, the search would have ended there
            zeros.append(number)
        else:
            settled.append("keep" if is_best else "discard")
        if is_best and settled[-1] == "keep":
            best = score
    if zeros:
        table.warnings.append(f"{lines_of(zeros)}: a score of 0 is taken to mark a failed run")
    return settled
