"""Work out what a log's columns mean, and which of them only look like the score. A doubtful guess is told."""

import re
from itertools import pairwise
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history.values import Direction, Task, gain
from autoresearch.history.wording import one_line
from autoresearch.report.foreign import words
from autoresearch.report.foreign.json_lines import is_json, read_json_lines
from autoresearch.report.foreign.statuses import Scores, Statuses, read_statuses, settle, status_column
from autoresearch.report.foreign.table import SAMPLED_ROWS, Table, lines_of, read_table, read_text
from autoresearch.report.log import BETTER, ResultLog, Row

MOST_CANDIDATES = 30  # columns that could be the score; each is compared with all the others
DIRECTIONS: tuple[Direction, ...] = ("minimize", "maximize")
OTHER_METRIC = "--metric NAME chooses another column"
OTHER_DIRECTION = "--direction settles it"
FORMULA_GUARD = re.compile(r"^'(?=[-=+@\"])")  # keeps a spreadsheet from running a description
# This also matches `new baseline: ...` and `Tier B baseline (other sensors)`, but not `beat the baseline`.
OF_A_CHANGE = r"the|a|vs|versus|from|to|of|on|over|than|with|as|in|add|use|remove|drop|subtract|learned|learnt|value"
BASELINE = re.compile(
    rf"(?im)^(\[.*?\] |\S+: )?((re-?)?baseline\b|((?!({OF_A_CHANGE}) )[\w-]+ ){{1,3}}baseline *([(:]|$))"
)
NEARLY_ALL = 0.8
UNIX_TIME = 10**9


def read_log(
    path: Path, metric: str | None = None, direction: Direction | None = None, task: Task | None = None
) -> ResultLog:
    """Read another tool's log. The score and its direction are guessed, unless the arguments or the log give them."""
    text = read_text(path)
    if is_json(text):
        table = read_json_lines(path, text, metric or (task.metric if task else None))
    else:
        table = read_table(path, text)
    if "\ufffd" in text and not task:  # in a workspace, it may be how the runner wrote an agent's stray byte
        table.warnings.append("some bytes are not UTF-8, so the cells that hold them are spoilt; save the log as UTF-8")
    candidates = [metric] if metric else table.names
    if task and task.metric.lower() in map(str.lower, candidates):
        metric = task.metric
        direction = direction or task.direction
    metric = metric or table.metric
    log = ResultLog(None, direction, warnings=table.warnings)
    names = [words.plain(name) for name in table.names]

    verdict_column = status_column(table)
    statuses = read_statuses(table, verdict_column)

    score_column = _named_column(table, metric) if metric else _score_column(table, verdict_column, statuses, log)
    scores: Scores = [None] * len(table.rows)
    if score_column is not None:
        log.metric = table.names[score_column]
        scores = _scores(table, score_column, statuses, log)
        log.direction = direction or _direction(table, statuses, scores, log)
    elif verdict_column is None:
        header = one_line(", ".join(table.names))
        raise SetupError(f"{path} has no column of scores and none of statuses. Its header: {header}")

    if verdict_column is None:
        log.warnings.append("there is no status column, so each row that beats the best so far is counted as a keep")
    elif "pass" in statuses:
        log.warnings.append("a row that passed is counted as a keep only if it beats the best so far")
    verdicts = settle(table, statuses, scores, log.direction)

    commit_column = _find_column(names, words.COMMIT_NAMES)
    description_column = _find_column(names, words.DESCRIPTION_NAMES)
    last_column = len(names) - 1
    if description_column is None and last_column not in (commit_column, verdict_column, score_column):
        description_column = last_column

    for (_, cells), status, score in zip(table.rows, verdicts, scores, strict=True):
        description = FORMULA_GUARD.sub("", _cell(cells, description_column))
        is_baseline = status == "keep" and bool(BASELINE.search(f"{_cell(cells, verdict_column)}\n{description}"))
        if status == "crash":
            score = None
        log.rows.append(Row(_cell(cells, commit_column), score, status, description, is_baseline))
    keeps = [row.score for row in log.rows if row.status == "keep"]
    if keeps and keeps[0] is None and any(score is not None for score in keeps):
        log.warnings.append("the first keep has no score, so a later one stands in as the baseline")
    elif log.rows and log.metric and not log.rows[0].is_baseline:
        _warn_of_an_earlier_score(table, log.metric, scores[0], log)
    return log


def _cell(cells: list[str], column: int | None) -> str:
    return "" if column is None else cells[column]


def _find_column(names: list[str], wanted: list[str]) -> int | None:
    for name in wanted:
        if name in names:
            return names.index(name)
    return next((index for index, name in enumerate(names) if wanted[0] in name.split()), None)


def _warn_of_an_earlier_score(table: Table, metric: str, score: float | None, log: ResultLog) -> None:
    """Warn if the first row has a different "before" score. A log of such pairs often has no row for the baseline."""
    bare = words.NEW_SCORE.sub("", words.plain(metric)).split()
    for name, cell in zip(table.names, table.rows[0][1], strict=True):
        is_its_pair = name != metric and words.OLD_SCORE.sub("", words.plain(name)).split() == bare
        if is_its_pair and words.number(cell) not in (None, score):
            log.warnings.append(f"the first keep stands in as the baseline, though {name} starts at {cell}")


def _named_column(table: Table, metric: str) -> int:
    if metric in table.names:
        return table.names.index(metric)
    for index, name in enumerate(table.names):
        if words.plain(name) == words.plain(metric):
            return index
    raise SetupError(
        f"--metric: the log has no column {metric!r}. Choose from: {', '.join(filter(None, table.names))}."
    )


def _candidates(table: Table, verdict_column: int | None, statuses: Statuses) -> dict[int, Scores]:
    """Return the columns that could be the score, with the likeliest name first."""
    names = [words.plain(name) for name in table.names]
    ranks = [words.rank_as_score(name) for name in table.names]
    not_scores = list(words.DESCRIPTION_NAMES)
    if any(re.match(r"(param|parameter|setting)\b", name) for name in names):
        not_scores.append("new value")  # that is the parameter's value, not a score
    found: dict[int, Scores] = {}
    for index in sorted(range(len(names)), key=lambda index: ranks[index]):
        if index == verdict_column or ranks[index] == 4 or names[index] in not_scores:
            continue
        sample = table.column(index, SAMPLED_ROWS)
        if ranks[index] >= 2 and is_a_counter([words.number(cell) for cell in sample], index == 0):
            continue
        cells = _blank_crashes(sample, statuses)
        scores = [words.number(cell) for cell in cells]
        filled = sum(cell.lower() not in words.MISSING for cell in cells)
        numbers = sum(score is not None for score in scores)
        is_numeric = 2 * numbers >= filled and (numbers or ranks[index] < 2 or not cells)
        if is_numeric and not is_a_running_best(names[index], scores) and len(found) < MOST_CANDIDATES:
            found[index] = scores
    return {
        index: scores
        for index, scores in found.items()
        if not any(trails(scores, other, statuses) for other in found.values())
    }


def _score_column(table: Table, verdict_column: int | None, statuses: Statuses, log: ResultLog) -> int | None:
    """Choose the score's column: the one whose name sounds most like an objective.

    Another is chosen if the verdicts plainly follow it, or if it is a total that includes the first.
    """
    candidates = _candidates(table, verdict_column, statuses)
    if not candidates:
        log.warnings.append(f"no column holds a score as a number, so only the rows are counted; {OTHER_METRIC}")
        return None

    ranks = [words.rank_as_score(name) for name in table.names]
    first, *rivals = candidates
    name = table.names[first]
    fit = {index: max(_agreement(statuses, scores, d) for d in DIRECTIONS) for index, scores in candidates.items()}
    rival = max(rivals, key=lambda index: fit[index], default=first)
    if fit[first] < 0.7 and fit[rival] > 0.85:
        log.warnings.append(f"the verdicts follow {table.names[rival]}, not {name}, so it is the score; {OTHER_METRIC}")
        return rival
    total = total_of(first, candidates)
    if total is not None and (ranks[first] >= 2 or ranks[total] <= ranks[first]):
        log.warnings.append(f"{table.names[total]} is taken as the score, since {name} is a part of it; {OTHER_METRIC}")
        return total
    alike = [table.names[index] for index in rivals if ranks[index] == ranks[first]]
    if alike and ranks[first] >= 2 and table.rows:
        log.warnings.append(f"{name} is taken as the score, though {', '.join(alike[:4])} could be; {OTHER_METRIC}")
    elif ranks[first] > 2 and table.rows:
        log.warnings.append(f"{name} is taken as the score, for want of a likelier column; {OTHER_METRIC}")
    return first


def _blank_crashes(cells: list[str], statuses: Statuses) -> list[str]:
    """Blank the cells of the rows that crashed, since a crash's score is only a placeholder, such as 0."""
    return ["" if status == "crash" else cell for cell, status in zip(cells, statuses, strict=False)]


def _agreement(statuses: Statuses, scores: Scores, direction: Direction) -> float:
    """Return the share of verdicts that these scores and this direction explain.

    A keep counts three times, and the share is pulled towards a half while there are few verdicts.
    """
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


def _scores(table: Table, column: int, statuses: Statuses, log: ResultLog) -> Scores:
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
        where = lines_of([table.rows[i][0] for i in unread])
        example = one_line(cells[unread[0]], 30)
        log.warnings.append(f"{where}: {name} is {example!r}, not a number, so the row has no score; {OTHER_METRIC}")
    return scores


def _is_comma_decimal(numbers: list[str], separator: str, log: ResultLog) -> bool:
    with_commas = [digits for digits in numbers if "," in digits]
    has_points = any(digits.rfind(".") > digits.rfind(",") for digits in numbers)
    shows_decimals = any(not words.THOUSANDS.fullmatch(digits) for digits in with_commas)
    is_decimal = shows_decimals or (separator == ";" and not has_points)
    if with_commas and all(map(words.is_ambiguous, with_commas)) and not has_points:
        reading = "a decimal mark" if is_decimal else "marking thousands"
        log.warnings.append(f"the comma in {with_commas[0]} is read as {reading}; write a point if that is wrong")
    return is_decimal


def _direction(table: Table, statuses: Statuses, scores: Scores, log: ResultLog) -> Direction:
    if table.direction and table.metric in (None, log.metric):
        return table.direction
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


def is_a_counter(scores: Scores, is_first_column: bool) -> bool:
    """Return whether a column counts up by one. Row numbers in the first column and timestamps may also skip."""
    values = [score for score in scores if score is not None]
    if len(values) < 3 or not all(value.is_integer() or value > UNIX_TIME for value in values):
        return False
    steps = [after - before for before, after in pairwise(values)]
    if (is_first_column or values[0] > UNIX_TIME) and min(steps) >= 0 and max(steps) > 0:
        return True
    restarts = sum(step < 0 and value <= 1 for step, value in zip(steps, values[1:], strict=True))
    return steps.count(1) > 2 * restarts and steps.count(1) + restarts >= NEARLY_ALL * len(steps)


def is_a_running_best(name: str, scores: Scores) -> bool:
    """Return whether a column holds the best score so far, and not each row's own.

    The name alone does not settle it: `best_val_loss` is often the best epoch of one run.
    """
    values = [score for score in scores if score is not None]
    stands_still = len(set(values)) < len(values)
    return bool(words.BEST.search(words.plain(name))) and stands_still and sorted(values) in (values, values[::-1])


def trails(old: Scores, new: Scores, statuses: Statuses) -> bool:
    """Return whether the column `old` only repeats earlier values of the column `new`.

    It does if, nearly wherever the two differ, it holds the last, the last kept, or the best value of `new`.
    """
    earlier: dict[str, float] = {}
    repeats = []
    for before, after, status in zip(old, new, statuses, strict=False):
        if after is None:
            continue
        if earlier and before is not None and before != after:
            repeats.append(before in earlier.values())
        earlier["last"] = after
        earlier["lowest"] = min(after, earlier.get("lowest", after))
        earlier["highest"] = max(after, earlier.get("highest", after))
        if status == "keep":
            earlier["kept"] = after
    # Two columns of flags repeat each other by chance.
    return len(set(new) - {None}) > 2 and len(repeats) > 1 and sum(repeats) >= NEARLY_ALL * len(repeats)


def total_of(part: int, columns: dict[int, Scores]) -> int | None:
    """Return the column that is the sum of the columns next to it, if `part` is among those."""
    places = sorted(columns)
    for total in places:
        for side in ([p for p in reversed(places) if p < total], [p for p in places if p > total]):
            for count in range(max(2, side.index(part) + 1), len(side) + 1) if part in side else []:
                if _add_up([columns[place] for place in side[:count]], columns[total]):
                    return total
    return None


def _add_up(parts: list[Scores], total: Scores) -> bool:
    rows = [row for row in zip(total, *parts, strict=False) if all(value and value > 0 for value in row)][:20]
    sums = [(row[0] or 0.0, [value or 0.0 for value in row[1:]]) for row in rows]
    agreeing = sum(abs(sum(values) / whole - 1) < 0.02 and max(values) < 0.95 * whole for whole, values in sums)
    return len(rows) > 2 and agreeing >= NEARLY_ALL * len(rows)
