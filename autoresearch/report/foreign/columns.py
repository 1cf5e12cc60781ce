"""What a log's columns mean. Where that is a guess, a warning gives the cause."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history.values import Direction, Status, Task, gain
from autoresearch.history.wording import one_line
from autoresearch.report.foreign import words
from autoresearch.report.foreign.table import Table, read_table
from autoresearch.report.log import Log, Row

SAMPLED_ROWS = 2000  # enough to tell what a column is
DIRECTIONS: tuple[Direction, ...] = ("minimize", "maximize")
OTHER_METRIC, OTHER_DIRECTION = "--metric NAME chooses another column", "--direction settles it"

Statuses = list[Status | None]  # None is a word that we do not know
Scores = list[float | None]


def read_log(
    path: Path, metric: str | None = None, direction: Direction | None = None, task: Task | None = None
) -> Log:
    """Where the log has a column for the task's metric, nothing has to be guessed."""
    table = read_table(path)
    if task and task.metric.lower() in map(str.lower, [metric] if metric else table.names):
        metric, direction = task.metric, direction or task.direction
    log, names = Log(None, direction, warnings=table.warnings), [words.plain(name) for name in table.names]
    verdicts = _status_column(table, names)
    statuses = _statuses(table, verdicts, log) if verdicts is not None else []
    column = _named_column(table, metric) if metric else _score_column(table, verdicts, statuses, log)
    scores: Scores = [None] * len(table.rows)
    if column is not None:
        log.metric, scores = table.names[column], _scores(table, column, statuses, log)
        log.direction = direction or _direction(table, statuses, scores, log)
    if verdicts is None:
        if not log.direction:
            raise SetupError(
                f"{path} has no column of scores and none of statuses. Its header: {', '.join(table.names)}"
            )
        statuses = _statuses_by_score(scores, log.direction)
        log.warnings.append("there is no status column, so each row that beats the best so far is counted as a keep")
    commit, description = _first(names, words.COMMIT_NAMES), _first(names, words.DESCRIPTION_NAMES)
    if description is None and len(names) - 1 not in (commit, verdicts, column):
        description = len(names) - 1
    for (_, cells), status, score in zip(table.rows, statuses, scores, strict=True):
        text = "" if description is None else re.sub(r"^'(?=[-=+@\"])", "", cells[description])
        says = f"{'' if verdicts is None else cells[verdicts]}\n{text}"
        is_baseline = status == "keep" and bool(re.search(r"(?im)^(\[.*?\] |\S+: )?(re-?)?baseline\b", says))
        log.rows.append(Row("" if commit is None else cells[commit], score, status, text, is_baseline))
    keeps = [row.score for row in log.rows if row.status == "keep"]
    if keeps and keeps[0] is None and any(score is not None for score in keeps):
        log.warnings.append("the first keep has no score, so a later one stands in as the baseline")
    return log


def _first(names: list[str], wanted: list[str]) -> int | None:
    exact = (names.index(name) for name in wanted if name in names)
    return next(exact, next((i for i, name in enumerate(names) if wanted[0] in name.split()), None))


def _status_column(table: Table, names: list[str]) -> int | None:
    """The one with the most status words, or else the one that is named like it."""
    sample = table.rows[:SAMPLED_ROWS]
    known = [sum(words.plain(cells[i]) in words.STATUSES for _, cells in sample) for i in range(len(names))]
    named = [names.index(name) for name in words.STATUS_NAMES if name in names]
    best = max([*named, *range(len(names))], key=lambda index: known[index])
    if 2 * known[best] > len(sample) and (best in named or not any(known[index] for index in named)):
        return best
    is_of_numbers = {i: all(words.number(cells[i]) is not None for _, cells in sample) for i in named}
    return next((i for i in named if not sample or not is_of_numbers[i] or names[i] in words.QUESTIONS), None)


def _statuses(table: Table, column: int, log: Log) -> Statuses:
    answers = words.ANSWERS if words.plain(table.names[column]) in words.QUESTIONS else {}
    statuses: Statuses = []
    rows, unknown = [], defaultdict(list)
    for number, cells in table.rows:
        status = words.status(cells[column]) or answers.get(cells[column].lower())
        is_furniture = re.fullmatch(r"(grand )?totals?|sum|mean|average", words.plain(cells[0])) or (
            not statuses and not any(re.search(r"\d", cell) for cell in cells)
        )
        if not status and is_furniture:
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
    for names, wanted in ((table.names, metric), (list(map(words.plain, table.names)), words.plain(metric))):
        if wanted in names:
            return names.index(wanted)
    raise SetupError(
        f"--metric: the log has no column {metric!r}. Choose from: {', '.join(filter(None, table.names))}."
    )


def _score_column(table: Table, verdicts: int | None, statuses: Statuses, log: Log) -> int | None:
    """The first whose name sounds most like an objective, unless the verdicts plainly follow another."""
    numbers: dict[int, Scores] = {}
    for index, name in enumerate(table.names):
        cells = [cells[index] for _, cells in table.rows[:SAMPLED_ROWS]]
        if statuses:
            cells = ["" if status == "crash" else cell for cell, status in zip(cells, statuses, strict=False)]
        read, rank = [words.number(cell) for cell in cells], words.rank_as_score(name)
        filled, found = sum(cell.lower() not in words.MISSING for cell in cells), sum(n is not None for n in read)
        is_text = words.plain(name) in words.DESCRIPTION_NAMES
        if index != verdicts and rank < 4 and not is_text and 2 * found >= filled and (found or rank < 2 or not cells):
            numbers[index] = read
    if not numbers:
        log.warnings.append(f"no column holds a score as a number, so only the rows are counted; {OTHER_METRIC}")
        return None
    first, *rivals = sorted(numbers, key=lambda index: words.rank_as_score(table.names[index]))
    fit = {index: max(_agreement(statuses, read, d) for d in DIRECTIONS) for index, read in numbers.items()}
    rival, name = max(rivals, key=fit.__getitem__, default=first), table.names[first]
    if fit[first] < 0.7 and fit[rival] > 0.85:
        log.warnings.append(f"the verdicts follow {table.names[rival]}, not {name}, so it is the score; {OTHER_METRIC}")
        return rival
    rank = words.rank_as_score(name)
    alike = [table.names[index] for index in rivals if words.rank_as_score(table.names[index]) <= max(rank, 2)]
    if alike and rank >= 2 and table.rows:
        log.warnings.append(f"{name} is taken as the score, though {', '.join(alike[:4])} could be; {OTHER_METRIC}")
    return first


def _agreement(statuses: Statuses, scores: Scores, direction: Direction) -> float:
    """The share of verdicts that this reading explains, drawn towards a half while there are few."""
    votes, best = Counter[bool](), None
    for status, score in zip(statuses, scores, strict=False):
        if score is None or status not in ("keep", "discard"):
            continue
        if best is not None and (score != best or status == "keep"):
            votes[(gain(direction, best, score) > 0) == (status == "keep")] += 3 if status == "keep" else 1
        best = score if status == "keep" else best
    return (votes[True] + 1) / (votes.total() + 2)


def _scores(table: Table, column: int, statuses: Statuses, log: Log) -> Scores:
    cells, name = table.column(column), table.names[column]
    cells = ["" if status == "crash" else cell for cell, status in zip(cells, statuses, strict=False)] or cells
    parts = [part for cell in cells if (part := words.parts_of_number(cell))]
    with_commas = [digits for digits, _ in parts if "," in digits]
    has_points = any(digits.rfind(".") > digits.rfind(",") for digits, _ in parts)
    shows_decimals = any(not re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", digits) for digits in with_commas)
    comma_is_decimal = shows_decimals or (table.separator == ";" and not has_points)
    if with_commas and all(map(words.is_open, with_commas)) and not has_points:
        reading = "a decimal mark" if comma_is_decimal else "marking thousands"
        log.warnings.append(f"the comma in {with_commas[0]} is read as {reading}; write a point if that is wrong")
    if len(units := sorted({unit for _, unit in parts if unit})) > 1:
        log.warnings.append(f"{name} mixes the units {', '.join(units[:4])}, which are not converted")
    scores = [words.number(cell, comma_is_decimal) for cell in cells]
    unread = [i for i, cell in enumerate(cells) if scores[i] is None and cell.lower() not in words.MISSING]
    if unread:
        where, example = _lines([table.rows[i][0] for i in unread]), one_line(cells[unread[0]], 30)
        log.warnings.append(f"{where}: {name} is {example!r}, not a number, so the row has no score; {OTHER_METRIC}")
    return scores


def _direction(table: Table, statuses: Statuses, scores: Scores, log: Log) -> Direction:
    if stated := next(filter(None, map(words.stated_direction, table.comments)), None):
        return stated
    fit = {direction: _agreement(statuses, scores, direction) for direction in DIRECTIONS}
    shown, named = max(DIRECTIONS, key=fit.__getitem__), words.direction_of(log.metric or "")
    if named and (named == shown or fit[shown] < 0.85):
        return named
    if not named and fit["minimize"] == fit["maximize"] and "score" in words.plain(log.metric or ""):
        shown = "maximize"
    kept = [score for status, score in zip(statuses, scores, strict=False) if status == "keep" and score is not None]
    has_progressed = len(kept) > 2 and all(gain(shown, kept[0], score) > 0 for score in kept[1:])
    reading = f"a {'lower' if shown == 'minimize' else 'higher'} {log.metric} is taken to be better"
    if named:
        log.warnings.append(f"{reading}, as the verdicts show, though its name suggests otherwise; {OTHER_DIRECTION}")
    elif fit[shown] < 0.75 and not has_progressed and table.rows:
        log.warnings.append(f"{reading}, though neither its name nor the verdicts show that; {OTHER_DIRECTION}")
    return shown


def _statuses_by_score(scores: Scores, direction: Direction) -> Statuses:
    statuses: Statuses = []
    best = None
    for score in scores:
        is_better = score is not None and (best is None or gain(direction, best, score) > 0)
        statuses.append("keep" if is_better else None if score is None else "discard")
        best = score if is_better else best
    return statuses


def _lines(numbers: list[int]) -> str:
    listed = ", ".join(map(str, numbers[:5])) + (f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else "")
    return f"line{'s' * (len(numbers) > 1)} {listed}"
