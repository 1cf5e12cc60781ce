"""What a log's columns mean. Where that is a guess, a warning gives the cause."""

import re
from collections import defaultdict
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history.values import Direction, Status, Task, gain
from autoresearch.history.wording import one_line
from autoresearch.report.foreign import words
from autoresearch.report.foreign.table import Table, read_table
from autoresearch.report.log import BETTER, Log, Row

SAMPLED_ROWS = 2000  # enough to tell what a column is
DIRECTIONS: tuple[Direction, ...] = ("minimize", "maximize")
OTHER_METRIC = "--metric NAME chooses another column"
OTHER_DIRECTION = "--direction settles it"
FORMULA_GUARD = re.compile(r"^'(?=[-=+@\"])")  # keeps a spreadsheet from running a description
BASELINE = re.compile(r"(?im)^(\[.*?\] |\S+: )?(re-?)?baseline\b")
TOTALS = re.compile(r"(grand )?totals?|sum|mean|average")

Statuses = list[Status | None]  # None is a word that we do not know
Scores = list[float | None]


def read_log(
    path: Path, metric: str | None = None, direction: Direction | None = None, task: Task | None = None
) -> Log:
    """Where the log has a column for the task's metric, nothing has to be guessed."""
    table = read_table(path)
    candidates = [metric] if metric else table.names
    if task and task.metric.lower() in map(str.lower, candidates):
        metric = task.metric
        direction = direction or task.direction
    log = Log(None, direction, warnings=table.warnings)
    names = [words.plain(name) for name in table.names]

    status_column = _status_column(table, names)
    statuses: Statuses = []
    if status_column is not None:
        statuses = _statuses(table, status_column, log)

    score_column = _named_column(table, metric) if metric else _score_column(table, status_column, statuses, log)
    scores: Scores = [None] * len(table.rows)
    if score_column is not None:
        log.metric = table.names[score_column]
        scores = _scores(table, score_column, statuses, log)
        log.direction = direction or _direction(table, statuses, scores, log)

    if status_column is None:
        if not log.direction:
            raise SetupError(
                f"{path} has no column of scores and none of statuses. Its header: {', '.join(table.names)}"
            )
        statuses = _statuses_by_score(scores, log.direction)
        log.warnings.append("there is no status column, so each row that beats the best so far is counted as a keep")

    commit_column = _find_column(names, words.COMMIT_NAMES)
    description_column = _find_column(names, words.DESCRIPTION_NAMES)
    last_column = len(names) - 1
    if description_column is None and last_column not in (commit_column, status_column, score_column):
        description_column = last_column

    for (_, cells), status, score in zip(table.rows, statuses, scores, strict=True):
        description = FORMULA_GUARD.sub("", _cell(cells, description_column))
        is_baseline = status == "keep" and bool(BASELINE.search(f"{_cell(cells, status_column)}\n{description}"))
        log.rows.append(Row(_cell(cells, commit_column), score, status, description, is_baseline))
    keeps = [row.score for row in log.rows if row.status == "keep"]
    if keeps and keeps[0] is None and any(score is not None for score in keeps):
        log.warnings.append("the first keep has no score, so a later one stands in as the baseline")
    return log


def _cell(cells: list[str], column: int | None) -> str:
    return "" if column is None else cells[column]


def _find_column(names: list[str], wanted: list[str]) -> int | None:
    for name in wanted:
        if name in names:
            return names.index(name)
    return next((index for index, name in enumerate(names) if wanted[0] in name.split()), None)


def _status_column(table: Table, names: list[str]) -> int | None:
    """The one with the most status words, or else the one that is named like it."""
    sample = table.rows[:SAMPLED_ROWS]
    known = [sum(words.plain(cells[i]) in words.STATUSES for _, cells in sample) for i in range(len(names))]
    named = [names.index(name) for name in words.STATUS_NAMES if name in names]
    best = max([*named, *range(len(names))], key=lambda index: known[index])
    if 2 * known[best] > len(sample) and (best in named or not any(known[index] for index in named)):
        return best
    for index in named:
        has_text = any(words.number(cells[index]) is None for _, cells in sample)
        if not sample or has_text or names[index] in words.QUESTIONS:
            return index
    return None


def _statuses(table: Table, column: int, log: Log) -> Statuses:
    is_a_question = words.plain(table.names[column]) in words.QUESTIONS
    statuses: Statuses = []
    rows = []
    unknown = defaultdict(list)
    for number, cells in table.rows:
        status = words.status(cells[column])
        if not status and is_a_question:
            status = words.ANSWERS.get(cells[column].lower())
        holds_units = not statuses and not any(re.search(r"\d", cell) for cell in cells)
        if not status and (holds_units or TOTALS.fullmatch(words.plain(cells[0]))):
            log.warnings.append(f"line {number} holds units or totals, so it is not counted")
            continue
        if not status:
            unknown[one_line(cells[column], 30)].append(number)
        rows.append((number, cells))
        statuses.append(status)
    table.rows = rows
    for word, lines in unknown.items():
        what = f"the status {word!r} is not keep, discard or crash" if word else "the status is empty"
        log.warnings.append(f"{_lines(lines)}: {what}, so it counts as a row and no more")
    return statuses


def _named_column(table: Table, metric: str) -> int:
    if metric in table.names:
        return table.names.index(metric)
    for index, name in enumerate(table.names):
        if words.plain(name) == words.plain(metric):
            return index
    raise SetupError(
        f"--metric: the log has no column {metric!r}. Choose from: {', '.join(filter(None, table.names))}."
    )


def _score_column(table: Table, status_column: int | None, statuses: Statuses, log: Log) -> int | None:
    """The first whose name sounds most like an objective, unless the verdicts plainly follow another."""
    ranks = [words.rank_as_score(name) for name in table.names]
    candidates: dict[int, Scores] = {}
    for index, name in enumerate(table.names):
        if index == status_column or ranks[index] == 4 or words.plain(name) in words.DESCRIPTION_NAMES:
            continue
        cells = _blank_crashes([row[index] for _, row in table.rows[:SAMPLED_ROWS]], statuses)
        scores = [words.number(cell) for cell in cells]
        filled = sum(cell.lower() not in words.MISSING for cell in cells)
        numbers = sum(score is not None for score in scores)
        if 2 * numbers >= filled and (numbers or ranks[index] < 2 or not cells):
            candidates[index] = scores
    if not candidates:
        log.warnings.append(f"no column holds a score as a number, so only the rows are counted; {OTHER_METRIC}")
        return None

    first, *rivals = sorted(candidates, key=lambda index: ranks[index])
    name = table.names[first]
    fit = {index: max(_agreement(statuses, scores, d) for d in DIRECTIONS) for index, scores in candidates.items()}
    rival = max(rivals, key=lambda index: fit[index], default=first)
    if fit[first] < 0.7 and fit[rival] > 0.85:
        log.warnings.append(f"the verdicts follow {table.names[rival]}, not {name}, so it is the score; {OTHER_METRIC}")
        return rival
    alike = [table.names[index] for index in rivals if ranks[index] == ranks[first]]
    if alike and ranks[first] >= 2 and table.rows:
        log.warnings.append(f"{name} is taken as the score, though {', '.join(alike[:4])} could be; {OTHER_METRIC}")
    return first


def _blank_crashes(cells: list[str], statuses: Statuses) -> list[str]:
    """A crash's score is a placeholder, such as 0."""
    if not statuses:
        return cells
    return ["" if status == "crash" else cell for cell, status in zip(cells, statuses, strict=False)]


def _agreement(statuses: Statuses, scores: Scores, direction: Direction) -> float:
    """The share of verdicts that this reading explains, drawn towards a half while there are few."""
    explained = 0
    total = 0
    best = None
    for status, score in zip(statuses, scores, strict=False):
        if score is None or status not in ("keep", "discard"):
            continue
        is_kept = status == "keep"
        if best is not None and (score != best or is_kept):
            weight = 3 if is_kept else 1
            total += weight
            if (gain(direction, best, score) > 0) == is_kept:
                explained += weight
        if is_kept:
            best = score
    return (explained + 1) / (total + 2)


def _scores(table: Table, column: int, statuses: Statuses, log: Log) -> Scores:
    name = table.names[column]
    cells = _blank_crashes(table.column(column), statuses)
    parts = list(filter(None, map(words.parts_of_number, cells)))
    comma_is_decimal = _is_comma_decimal([digits for digits, _ in parts], table.separator, log)
    units = sorted({unit for _, unit in parts if unit})
    if len(units) > 1:
        log.warnings.append(f"{name} mixes the units {', '.join(units[:4])}, which are not converted")
    scores = [words.number(cell, comma_is_decimal) for cell in cells]
    unread = [i for i, cell in enumerate(cells) if scores[i] is None and cell.lower() not in words.MISSING]
    if unread:
        where = _lines([table.rows[i][0] for i in unread])
        example = one_line(cells[unread[0]], 30)
        log.warnings.append(f"{where}: {name} is {example!r}, not a number, so the row has no score; {OTHER_METRIC}")
    return scores


def _is_comma_decimal(numbers: list[str], separator: str, log: Log) -> bool:
    with_commas = [digits for digits in numbers if "," in digits]
    has_points = any(digits.rfind(".") > digits.rfind(",") for digits in numbers)
    shows_decimals = any(not words.THOUSANDS.fullmatch(digits) for digits in with_commas)
    is_decimal = shows_decimals or (separator == ";" and not has_points)
    if with_commas and all(map(words.is_ambiguous, with_commas)) and not has_points:
        reading = "a decimal mark" if is_decimal else "marking thousands"
        log.warnings.append(f"the comma in {with_commas[0]} is read as {reading}; write a point if that is wrong")
    return is_decimal


def _direction(table: Table, statuses: Statuses, scores: Scores, log: Log) -> Direction:
    for comment in table.comments:
        if stated := words.stated_direction(comment):
            return stated
    fit = {direction: _agreement(statuses, scores, direction) for direction in DIRECTIONS}
    shown = max(DIRECTIONS, key=lambda direction: fit[direction])
    named = words.direction_of(log.metric or "")
    if named and (named == shown or fit[shown] < 0.85):
        return named
    if not named and fit["minimize"] == fit["maximize"] and "score" in words.plain(log.metric or ""):
        shown = "maximize"
    kept = [score for status, score in zip(statuses, scores, strict=False) if status == "keep" and score is not None]
    has_progressed = len(kept) > 2 and all(gain(shown, kept[0], score) > 0 for score in kept[1:])
    reading = f"a {BETTER[shown]} {log.metric} is taken to be better"
    if named:
        log.warnings.append(f"{reading}, as the verdicts show, though its name suggests otherwise; {OTHER_DIRECTION}")
    elif fit[shown] < 0.75 and not has_progressed and table.rows:
        log.warnings.append(f"{reading}, though neither its name nor the verdicts show that; {OTHER_DIRECTION}")
    return shown


def _statuses_by_score(scores: Scores, direction: Direction) -> Statuses:
    statuses: Statuses = []
    best = None
    for score in scores:
        if score is None:
            statuses.append(None)
        elif best is None or gain(direction, best, score) > 0:
            statuses.append("keep")
            best = score
        else:
            statuses.append("discard")
    return statuses


def _lines(numbers: list[int]) -> str:
    if len(numbers) == 1:
        return f"line {numbers[0]}"
    listed = ", ".join(map(str, numbers[:5]))
    if len(numbers) > 5:
        listed += f" and {len(numbers) - 5:,} more"
    return f"lines {listed}"
