"""This module puts a claim and its figures into the words that every surface prints."""

import math

from autoresearch.history.events import Withdrawn
from autoresearch.history.fold import History, branch_name
from autoresearch.history.wording import amount
from autoresearch.judge.claim import Claim, Doubt, claim_of
from autoresearch.judge.closing import CheckedGain

MOST_DOUBTS = 5


def title(claim: Claim, metric: str) -> str:
    text = claim.finding
    if claim.checked:
        text += f": {metric} is {with_its_interval(claim.checked)}"
    elif claim.failure:
        text += f": {claim.failure}"
    return f"In doubt. {text}" if claim.doubts else text


def claim_lines(history: History, is_sealed: bool = False) -> list[str]:
    """Return the claim and its consequences, for a surface that shows no report."""
    claim = claim_of(history, is_sealed)
    return [f"{title(claim, history.task.metric)}.", *consequences(claim, history.tag, history.withdrawn)]


def consequences(claim: Claim, tag: str, withdrawn: Withdrawn | None) -> list[str]:
    lines = [withdrawal_line(tag, withdrawn)] if withdrawn else []
    lines += map(doubt_line, claim.doubts[:MOST_DOUBTS])
    if rest := claim.doubts[MOST_DOUBTS:]:
        lines.append(f"`report --json` has {len(rest):,} more such doubts.")
    return lines


def tone(claim: Claim) -> str:
    if claim.is_refuted:
        return "bad"
    return "good" if claim.is_a_gain and not claim.doubts else "unsure"


def with_its_interval(checked: CheckedGain) -> str:
    """Word a gain to two digits of its interval's half width. The ends count in the direction that is named."""
    if not checked.gain and checked.low == checked.high:
        return "the same"
    way = "better" if checked.gain >= 0 else "worse"
    if checked.low == checked.high:
        return f"{way} by {abs(checked.gain):.6g} in every pair of runs"
    low, high = (checked.low, checked.high) if checked.gain >= 0 else (-checked.high, -checked.low)
    decimals = 1 - math.floor(math.log10(max((high - low) / 2, 1e-9 * abs(checked.gain))))
    size, low_end, high_end = (_rounded(value, decimals) for value in (abs(checked.gain), low, high))
    return f"{way} by {size} (95% interval {low_end} to {high_end})"


def _rounded(value: float, decimals: int) -> str:
    if decimals > 12 or abs(value) >= 1e15:
        return f"{value:.4g}"
    if value and not round(value, decimals):  # so that an end near zero keeps its sign
        return amount(value)
    return f"{round(value, decimals):,.{max(0, decimals)}f}"


def doubt_line(doubt: Doubt) -> str:
    return f"#{doubt.experiment} is suspicious: {doubt.reason}. Read its diff: `autoresearch show {doubt.experiment}`."


def withdrawal_line(tag: str, withdrawn: Withdrawn) -> str:
    where = f"The change stays at refs/autoresearch/{tag}/{withdrawn.number}."
    if withdrawn.left_alone:
        return f"You have changed {', '.join(withdrawn.left_alone)} since, so take it out there yourself. {where}"
    return f"So {branch_name(tag)} is back at the baseline's code. {where}"
