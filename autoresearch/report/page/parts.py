"""This module makes the parts that the page shows only when asked: an experiment, its curves, and the findings."""

import re
from dataclasses import asdict
from statistics import fmean
from typing import Any

from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Run
from autoresearch.judge.rows import Rows
from autoresearch.report import experiment as described
from autoresearch.report import outline
from autoresearch.report.digits import Digits
from autoresearch.report.log import BETTER
from autoresearch.report.summary import Summary
from autoresearch.report.tradeoffs import scatters

MOST_DIFF_LINES = 400
MOST_CURVES = 6  # of one experiment
ERROR = re.compile(r"\w*(Error|Exception)\b|\b(error|fatal|panic(ked)?|FAILED|Killed|Segmentation fault)\b")


def experiment(history: History, member: Experiment, diff: list[tuple[str, str]], digits: Digits) -> dict[str, Any]:
    facts = dict(described.facts(history, member))
    del facts["Verdict"]
    facts.pop("Hypothesis", None)
    return {
        "description": member.description,
        "hypothesis": member.proposal.hypothesis if member.proposal else "",
        "parent": member.parent,
        "diff": diff,
        "facts": list(facts.items()),
        "seeds": _seeds(history, member, digits),
        "runs": list(described.run_facts(history, member, digits)),
        "metrics": list(described.other_metrics(history, member)),
    }


def evidence(history: History, member: Experiment, output: str, is_withheld: bool) -> dict[str, Any]:
    """Add the bulky things, which the static page holds only for some experiments."""
    lines = wording.printable(output).rstrip("\n").split("\n") if output.strip() else []
    changes = [] if member.parent is None else Rows(history).between(member, history.experiments[member.parent])
    return {
        "output": lines,
        "errorLine": _error_line(lines) if has_failed(member) else None,
        "isWithheld": is_withheld,
        "suite": asdict(outline.suite_section(changes)) if changes else None,
    }


def has_failed(member: Experiment) -> bool:
    return bool(member.verdict and member.verdict.tail) or any(run.fault for run in member.runs[-1:])


def _error_line(lines: list[str]) -> int | None:
    """Guess which line names the error. That only decides where the output opens."""
    return next((number for number in reversed(range(len(lines))) if ERROR.search(lines[number])), None)


def _seeds(history: History, member: Experiment, digits: Digits) -> str:
    scores = [reading.score for reading in member.readings]
    failed = len(member.runs) - len(scores)
    words = []
    if scores:
        seeds = wording.count(len({reading.seed for reading in member.readings}), "seed")
        words.append(f"{wording.count(len(scores), 'run')} on {seeds}")
        if min(scores) < max(scores):
            words.append(f"from {digits.score(min(scores))} to {digits.score(max(scores))}")
        words.append(f"{wording.duration(fmean(run.seconds for run in member.runs))} a run")
    if failed:
        words.append(f"{wording.count(failed, 'run')} without a score")
    return ", ".join(words)


def curves(runs: list[Run]) -> list[dict[str, Any]]:
    """Return the latest curve of each seed, for the first few seeds."""
    latest = {run.seed: run.curve for run in runs if len(run.curve) > 1}
    return [{"seed": seed, "points": latest[seed]} for seed in sorted(latest)[:MOST_CURVES]]


def findings(summary: Summary) -> dict[str, Any]:
    facts = list(outline.facts(summary))
    launch = next((entry.source[0].launch for entry in reversed(summary.entries) if entry.source), None)
    if launch and launch.hardware:
        facts.append(("Machine", launch.hardware))
    tradeoffs = [
        {
            "title": f"{scatter.name}, {BETTER[scatter.direction]} is better",
            "points": [[entry.name, x, y, is_listed] for entry, x, y, is_listed in scatter.points],
        }
        for scatter in scatters(summary.entries, summary.tradeoffs)
    ]
    return {"facts": facts, "sections": list(map(asdict, outline.sections(summary))), "tradeoffs": tradeoffs}
