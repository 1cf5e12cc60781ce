"""The words and numbers that people and agents write in a log."""

import functools
import re
from typing import Literal
from unicodedata import normalize

from autoresearch.history.cause import Cause
from autoresearch.history.values import Direction, Status

Outcome = Status | Literal["pass"]  # a row that passed did not fail, which does not say that it was kept

STATUS_WORDS: dict[Outcome, str] = {
    "keep": "keep kept baseline accept accepted adopt adopted improved merged promoted retained shipped committed",
    "discard": "discard discarded reject rejected revert reverted rollback rolled drop dropped worse regressed",
    "crash": "crash crashed error errored fail failed failure timeout timed oom killed diverged invalid incorrect",
    "pass": "pass passed ok success succeeded completed",
}
STATUSES = {word: name for name, listed in STATUS_WORDS.items() for word in listed.split()}
# Unlike `drop` or `error`, these mean the same in any column.
FAILURES = ["fail", "failed", "crash", "crashed", "revert", "reverted", "rejected", "discard", "discarded"]
LAST_WORD = re.compile(rf"(?<!\bno)(?<!\bor)(?<!fix)(?<!fixes)(?<!fixed) ({'|'.join(FAILURES)})$")
ANSWERS = dict.fromkeys(["true", "yes", "y", "1"], True) | dict.fromkeys(["false", "no", "n", "0"], False)
QUESTIONS = {"kept", "keep", "accepted", "improved"}  # names of a status column that may hold yes and no
CHECK = re.compile(r"(\w+ )?(pass|passed|ok|success|valid|correct|correctness)")  # a `no` in such a column is a failure
STATUS_NAMES = ["status", "verdict", "decision", "outcome", "result", "action", *sorted(QUESTIONS)]
COMMIT_NAMES = ["commit", "sha", "hash", "revision", "rev"]
DESCRIPTION_NAMES = ["description", "desc", "change", "changes", "summary", "hypothesis", "idea", "notes", "note"]
DESCRIPTION_NAMES += ["comment", "message"]
MISSING = {"", "-", "--", "–", "—", "n/a", "na", "nan", "none", "null", "?", "#n/a", "inf", "-inf"}  # noqa: RUF001

CRASH_WORDS = {
    Cause.OUT_OF_MEMORY: r"\boom\b|out ?of ?memory|memoryerror|sigkill",
    Cause.TIMEOUT: r"timed? ?out",
    Cause.NOT_FINITE: r"\bnan\b|\binf\b|not a finite|diverge",
    Cause.NO_SCORE: r"never printed",
}

NEVER_THE_SCORE = re.compile(
    r"(?:exp|experiment|run|trial|iter|iteration|round|step|epoch|gen|generation|attempt|cycle|loop|turn|phase|segment"
    r"|version|seq|ts|n|no|index|idx|row|)( (id|no|num|number|idx|index))?"
    r"|(?:.* )?(?:id|date|timestamp|seed|commit|sha|hash|delta|diff|change|improvement|std|stdev)(?: .*)?"
)
OLD_SCORE = re.compile(r"(?<!vs )(?<!over )\b(old|before|prev|previous|prior|baseline|parent|incumbent|so far)\b")
NEW_SCORE = re.compile(r"\b(new|after|current|candidate)\b")
BEST = re.compile(r"\b(best|champion|record)\b")
MAYBE_OLD = re.compile(rf"{BEST.pattern}|\b(base|control|ref|reference|orig|original|initial|start|pre)\b")
SIDE_FIGURE = re.compile(r"\b(mem|memory|vram|gb|mb|mfu|steps|params|parameters|batch|lr|elapsed|duration)\b")
LOWER_IS_BETTER = re.compile(
    r"\b(\w*loss|bpb|bpc|err|errors?|rmse|rmsle|mae|mape|mse|nll|ppl|perplexity|wer|cer|fid|latency|regret|brier)\b"
)
HIGHER_IS_BETTER = re.compile(
    r"\b(acc|accuracy|f1|auc|auroc|psnr|ssim|iou|miou|dice|r2|ndcg|mrr|bleu|rouge|precision|recall|reward|sharpe|elo"
    r"|coverage|passing|solved|tests passed|throughput|speedup|fitness|performance"
    r"|(win|pass|success) rate|per (s|sec|second)|(tok|tokens|ops) sec)\b"
)
OBJECTIVE = re.compile(
    r"(metric|score|objective)( value)?|(val|valid|validation|eval) .*|(combined|composite|overall)( score)?"
)
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
A_COST = re.compile(r"\b(time|runtime|seconds|secs?|ms|us|ns|cost|usd|bytes|size)\b")
NUMBER = re.compile(
    r"[~≈$€£*'`\s]*([-+]?(?:\d[\d.,' ]*|[.,]\d+)(?:[eE][-+]?\d+)?)"
    r" ?([%a-zA-Zµμ/]{0,8})[*`]*(?: *[±(].*)?"
)


@functools.lru_cache(4096)
def plain(text: str) -> str:
    """Reduce a name to lower-case words: `valLoss (nats)` gives `val loss nats`, and `VAL_LOSS` gives `val loss`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", normalize("NFKC", text))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def status(cell: str) -> Outcome | None:
    """Return the outcome that a cell names, if any.

    The word may come with a mark or a remark, as in `✅ Kept (rerun)`, or after its cause, as in `checks_failed`.
    """
    if len(cell) >= 40:
        return None
    text = plain(cell)
    first, _, rest = text.partition(" ")
    found = STATUSES.get(first)
    if found in ("discard", "crash"):
        return found
    if first == "not":
        return "discard" if STATUSES.get(rest) == "keep" else None
    if last := LAST_WORD.search(text):
        return STATUSES[last[1]]
    if not found and first != "no" and STATUSES.get(rest) == "crash":
        return "crash"
    return found


def outcome(name: str, cell: str) -> Outcome | None:
    """Return the outcome that a cell of the column `name` gives. That name decides what a yes or a no means."""
    answer = ANSWERS.get(cell.lower())
    if answer is not None and plain(name) in QUESTIONS:
        return "keep" if answer else "discard"
    if answer is not None and not cell.isdigit() and CHECK.fullmatch(plain(name)):  # a digit may be a count
        return "pass" if answer else "crash"
    return status(cell)


def tells_of_failure(cells: list[str]) -> bool:
    return any(STATUSES.get(word) == "crash" for cell in cells for word in plain(cell).split())


def crash_cause(text: str) -> Cause | None:
    for cause, pattern in CRASH_WORDS.items():
        if re.search(pattern, text, re.I):
            return cause
    return None


def is_column_name(cell: str) -> bool:
    name = plain(cell)
    is_known = name in (*STATUS_NAMES, *COMMIT_NAMES, *DESCRIPTION_NAMES) or rank_as_score(cell) == 4
    return 0 < len(name) < 30 and name.count(" ") < 4 and bool(is_known or rank_as_score(cell) < 2)


def rank_as_score(name: str) -> float:
    """Rank how much a column's name sounds like the objective. Lower is likelier, and 4 means never."""
    name = plain(name)
    if NEVER_THE_SCORE.fullmatch(name) or OLD_SCORE.search(name):
        return 4
    if SIDE_FIGURE.search(name):
        return 3
    bare = " ".join(MAYBE_OLD.sub("", NEW_SCORE.sub("", name)).split())
    rank: float = 2
    if OBJECTIVE.fullmatch(bare):
        rank = 0
    elif LOWER_IS_BETTER.search(name) or HIGHER_IS_BETTER.search(name) or re.search("score|metric", name):
        rank = 1
    if MAYBE_OLD.search(name):
        return 1.5 if rank < 2 else 3  # behind `loss`, even if it is `best_val_loss`
    if not bare:
        return 1  # such as `after`
    if rank < 2 and NEW_SCORE.search(name) and "current" not in name:  # beside a candidate, that is the old one
        return rank - 0.25
    return rank


def direction_of(name: str) -> Direction | None:
    name = plain(name)
    if LOWER_IS_BETTER.search(name):
        return "minimize"
    if HIGHER_IS_BETTER.search(name):
        return "maximize"
    if A_COST.search(name):
        return "minimize"
    return None


def stated_direction(comment: str) -> Direction | None:
    match = re.search(r"\b(lower|smaller|higher|larger) is better|direction (min|max|lower|higher)", plain(comment))
    if not match:
        return None
    if (match[1] or match[2]) in ("lower", "smaller", "min"):
        return "minimize"
    return "maximize"


def parts_of_number(cell: str) -> tuple[str, str] | None:
    """Split a cell into its digits and its unit, or return None if it is not a number."""
    match = NUMBER.fullmatch(normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'"))
    if not match:
        return None
    return match[1].strip(), match[2]


def number(cell: str, comma_is_decimal: bool = True) -> float | None:
    """Return the number in a cell, if any. `comma_is_decimal` matters only for ambiguous ones, such as `1,234`."""
    parts = parts_of_number(cell)
    if not parts:
        return None
    digits = re.sub(r"(?<=\d)[' ](?=\d{3})", "", parts[0])
    if THOUSANDS.fullmatch(digits) and not (comma_is_decimal and is_ambiguous(digits)):
        digits = digits.replace(",", "")
    elif re.fullmatch(r"[-+]?\d{1,3}(\.\d{3})+,\d*", digits):
        digits = digits.replace(".", "")
    try:
        value = float(digits.replace(",", "."))
    except ValueError:
        return None
    return value if abs(value) < 1e150 else None


def is_ambiguous(digits: str) -> bool:
    """Return whether the comma in these digits could be either a decimal mark or a separator of thousands."""
    return bool(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", digits))
