"""This module words the top of the page: the claim, and the six figures under it."""

from typing import Any

from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.history.wording import amount, count
from autoresearch.judge.claim import Claim, claim_of
from autoresearch.judge.closing import longer_checks
from autoresearch.judge.estimator import measure_noise
from autoresearch.report import outline
from autoresearch.report.claim import consequences, title, tone
from autoresearch.report.digits import Digits
from autoresearch.report.log import BETTER
from autoresearch.report.sessions import gain_from_patches, gain_in_search
from autoresearch.report.summary import Summary

NOTHING = "\N{EN DASH}"


def of_a_session(history: History, seconds: float, seconds_left: float | None) -> dict[str, Any]:
    """Describe a session. The work grows with its keeps, and not with its experiments."""
    claim = claim_of(history)
    noise = measure_noise(history).deviation
    digits = Digits.for_noise(noise)
    tiles = [
        _best(history, claim, digits),
        *_gains(history, claim),
        _tried(history),
        _time(history, seconds, seconds_left),
        _cost(history),
    ]
    task = history.task
    return {
        "claim": _claim(history, claim),
        "tiles": tiles,
        "metric": task.metric,
        "better": BETTER[task.direction],
        "decimals": digits.decimals,
        "noise": noise,
        "best": str(history.best.number),
    }


def of_a_log(summary: Summary) -> dict[str, Any]:
    """Describe a log that has no journal, and so no check, time or cost."""
    finding, _, figure = outline.headline(summary)[0].partition(": ")
    tried = [entry for entry in summary.entries if entry.was_tried]
    baseline, best = (NOTHING if s is None else summary.digits.score(s) for s in (summary.baseline, summary.best))
    tiles = [
        _tile("Best", best, summary.metric or ""),
        _tile("Baseline", baseline, summary.metric or ""),
        _tile("Experiments", f"{len(tried):,}", f"{sum(entry.status == 'keep' for entry in tried):,} kept"),
    ]
    return {
        "claim": {
            "tone": "unsure",
            "finding": finding,
            "figure": figure[:1].upper() + figure[1:],
            "doubts": [],
            "lines": [],
        },
        "tiles": tiles,
        "metric": summary.metric or "score",
        "better": summary.direction and BETTER[summary.direction],
        "decimals": None,
        "best": None,
    }


def _claim(history: History, claim: Claim) -> dict[str, Any]:
    metric = history.task.metric
    finding, _, figure = title(claim, metric).partition(": ")
    measured = gain_in_search(history)
    lines = []
    if claim.word == "unchecked":
        figure = f"The search measured {metric} {wording.change(measured or 0.0)}, which may be luck"
        lines.append(
            "`autoresearch verify` checks it." if history.has_ended else "The check shows once the session has ended."
        )
    elif claim.word == "none":
        figure = "The baseline is still the best"
    elif claim.checked:
        lines.append(outline.check_against_search(claim, measured or 0.0))
    lines += [outline.longer_check_line(check, metric) for check in longer_checks(history)]
    doubts = consequences(claim, history.tag, history.withdrawn)
    return {"tone": tone(claim), "finding": finding, "figure": figure, "doubts": doubts, "lines": lines}


def _tile(label: str, value: str, note: str, is_void: bool = False) -> dict[str, Any]:
    return {"label": label, "value": value, "note": note, "isVoid": is_void}


def _best(history: History, claim: Claim, digits: Digits) -> dict[str, Any]:
    best, baseline = history.best.score, history.baseline.score
    if best is None or baseline is None:
        return _tile("Best", NOTHING, "no score yet")
    note = f"from {digits.score(baseline)}" if history.kept else "the baseline"
    if claim.is_refuted:
        note = "did not hold"
    return _tile(f"Best, #{history.best.number}", digits.score(best), note, claim.is_refuted)


def _gains(history: History, claim: Claim) -> list[dict[str, Any]]:
    known = gain_from_patches(history)
    discovered = round((gain_in_search(history) or 0.0) - known, 12)
    caveat = {"unclear": "may be luck", "unchecked": "unchecked"}.get(claim.word)
    if claim.is_refuted:
        caveat = "did not hold"
    return [
        _tile(label, amount(gain), (gain and caveat) or note, bool(gain) and claim.is_refuted)
        for label, gain, note in [
            ("Known gain", known, "from patches"),
            ("Discovered gain", discovered, "in the search"),
        ]
    ]


def _tried(history: History) -> dict[str, Any]:
    note = f"{len(history.kept):,} kept"
    if undone := sum(tag == history.tag for tag, _ in history.taken_back):
        note += f", {undone:,} undone"
    return _tile("Experiments", tried_of_the_limit(history), note)


def tried_of_the_limit(history: History) -> str:
    """Leave the limit out once it is passed, as it is when the user adds a `try` or an `undo`."""
    most = history.launch.limits.experiments
    return f"{history.tried:,}" if most is None or history.tried > most else f"{history.tried:,} of {most:,}"


def _time(history: History, seconds: float, seconds_left: float | None) -> dict[str, Any]:
    spent = wording.duration(round(seconds))
    if history.has_ended:
        return _tile("Time", spent, "in all")
    if seconds_left is None:
        return _tile("Time", spent, "so far")
    return _tile("Time left", wording.duration(round(seconds_left)), f"{spent} so far")


def _cost(history: History) -> dict[str, Any]:
    unknown = history.totals.unpriced - len(history.open_turns)
    if unknown > 0 and not history.cost:
        return _tile("Cost", "unknown", f"for {count(unknown, 'turn')}")
    limit = history.launch.limits.cost
    note = f"of {outline.dollars(limit)}" if limit else "for the agent"
    if unknown > 0:
        note = f"and {unknown:,} unpriced"
    return _tile("Cost", outline.dollars(history.cost), note)
