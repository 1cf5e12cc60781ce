"""The words and numbers that people and agents write in a log."""

import functools
import re
from unicodedata import normalize

from autoresearch.history.cause import Cause
from autoresearch.history.values import Direction, Status

STATUS_WORDS: dict[Status, str] = {
    "keep": "keep kept baseline accept accepted adopt adopted improved merged promoted retained",
    "discard": "discard discarded reject rejected revert reverted rollback rolled drop dropped worse regressed",
    "crash": "crash crashed error errored failed failure timeout timed oom killed diverged",
}
STATUSES = {word: name for name, listed in STATUS_WORDS.items() for word in listed.split()}
ANSWERS: dict[str, Status] = dict.fromkeys(["true", "yes", "y", "1"], "keep")
ANSWERS |= dict.fromkeys(["false", "no", "n", "0"], "discard")
QUESTIONS = {"kept", "keep", "accepted", "improved"}  # names of a status column that may hold yes and no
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
    r"(?:exp|experiment|run|trial|iter|iteration|round|step|epoch|gen|generation|attempt|n|no|index|row|)"
    r"( (id|no|num|number))?"
    r"|(?:.* )?(?:id|date|timestamp|seed|commit|sha|hash|delta|diff|change|old|new|before|prev|previous"
    r"|std|stdev)(?: .*)?"
)
SIDE_FIGURE = re.compile(
    r"\b(mem|memory|vram|gb|mb|mfu|steps|params|parameters|batch|lr"
    r"|best|baseline|elapsed|duration)\b"
)
LOWER_IS_BETTER = re.compile(
    r"\b(\w*loss|bpb|bpc|err|errors?|rmse|rmsle|mae|mape|mse|nll|ppl|perplexity|wer|cer|fid|latency|regret|brier)\b"
)
HIGHER_IS_BETTER = re.compile(
    r"\b(acc|accuracy|f1|auc|auroc|psnr|ssim|iou|miou|dice|r2|ndcg|mrr|bleu|rouge|precision|recall|reward|sharpe|elo"
    r"|coverage|throughput|speedup|fitness|performance|(win|pass|success) rate|per (s|sec|second)"
    r"|(tok|tokens|ops) sec)\b"
)
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
A_COST = re.compile(r"\b(time|runtime|seconds|secs?|ms|us|ns|cost|usd|bytes|size)\b")
NUMBER = re.compile(
    r"[~≈$€£*'`\s]*([-+]?(?:\d[\d.,' ]*|[.,]\d+)(?:[eE][-+]?\d+)?)"
    r" ?([%a-zA-Zµμ/]{0,8})[*`]*(?: *[±(].*)?"
)


@functools.lru_cache(4096)
def plain(text: str) -> str:
    """`valLoss (nats)` and `VAL_LOSS` both start with `val loss`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", normalize("NFKC", text))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def status(cell: str) -> Status | None:
    """Also with a mark or a remark, as in `✅ Kept (rerun)`."""
    if len(cell) >= 40:
        return None
    return STATUSES.get(plain(cell).partition(" ")[0])


def crash_cause(text: str) -> Cause | None:
    for cause, pattern in CRASH_WORDS.items():
        if re.search(pattern, text, re.I):
            return cause
    return None


def is_column_name(cell: str) -> bool:
    name = plain(cell)
    is_known = name in (*STATUS_NAMES, *COMMIT_NAMES, *DESCRIPTION_NAMES) or NEVER_THE_SCORE.fullmatch(name)
    return 0 < len(name) < 30 and name.count(" ") < 4 and bool(is_known or rank_as_score(cell) < 2)


def rank_as_score(name: str) -> int:
    """How much a column's name sounds like the objective: 0 is most, and 4 never."""
    name = plain(name)
    if NEVER_THE_SCORE.fullmatch(name):
        return 4
    if SIDE_FIGURE.search(name):
        return 3
    if re.fullmatch(r"(metric|score|objective)( value)?|(val|valid|validation|eval) .*", name):
        return 0
    if LOWER_IS_BETTER.search(name) or HIGHER_IS_BETTER.search(name) or re.search("score|metric", name):
        return 1
    return 2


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
    """Its digits and its unit."""
    match = NUMBER.fullmatch(normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'"))
    if not match:
        return None
    return match[1].strip(), match[2]


def number(cell: str, comma_is_decimal: bool = True) -> float | None:
    """`comma_is_decimal` settles only what the cell itself leaves open, as `1,234` does."""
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
    """Whether its comma could be a decimal mark or mark thousands."""
    return bool(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", digits))
