"""The report as one page that needs no network, and the parts that the live page shares. Jinja escapes every value."""

import base64
import functools
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2

from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.judge.pruner import Curve
from autoresearch.record import git
from autoresearch.record.git import GitError
from autoresearch.record.workspace import Workspace
from autoresearch.report import experiment, outline
from autoresearch.report.axis import Axis, round_step
from autoresearch.report.claim import tone
from autoresearch.report.summary import Summary
from autoresearch.report.tradeoffs import scatters
from autoresearch.report.trials import Trial

MOST_DIFF_LINES = 400
MOST_DIFFS = 2000  # the latest


@dataclass(frozen=True)
class Family:
    """One entry of the page's tree: an experiment, and those that started from it."""

    depth: int
    parent: Trial
    children: list[Trial]


@dataclass(frozen=True)
class Curves:
    """A loss and its parent's, as points in a box of 100 by 100."""

    lines: list[str]
    low: float
    high: float

    @classmethod
    def of(cls, own: Curve, history: History, member: Experiment) -> "Curves | None":
        if len(own) < 2:
            return None
        parents = history.experiments[member.parent].runs[:1] if member.parent is not None else []
        curves = [own, *(run.curve for run in parents)]
        losses = [loss for curve in curves for _, loss in curve]
        low = min(losses)
        high = max(losses)
        last = max(1.0, *(at for curve in curves for at, _ in curve))
        points = [[f"{100 * at / last:.1f},{100 * (high - y) / (high - low or 1):.1f}" for at, y in c] for c in curves]
        return cls(list(map(" ".join, points)), low, high)


@dataclass(frozen=True)
class Details:
    """What an experiment's row shows once it is opened."""

    facts: list[tuple[str, str]]
    curves: Curves | None
    diff: list[tuple[str, str]]
    output: str

    @classmethod
    def of(cls, history: History, member: Experiment, diff: list[tuple[str, str]]) -> "Details":
        return cls(
            list(experiment.facts(history, member)),
            Curves.of(member.runs[0].curve if member.runs else [], history, member),
            diff,
            member.verdict.tail if member.verdict else "",
        )


@functools.cache
def templates() -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.PackageLoader("autoresearch.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {"score": wording.score, "amount": wording.amount, "duration": wording.duration, "tone": tone}
    return jinja


def render(summary: Summary, workspace: Workspace | None) -> str:
    shown = [trial for trial in summary.trials if trial.status == "keep" or trial.position >= summary.rows - MOST_DIFFS]
    commits = dict.fromkeys(trial.source[1].commit for trial in shown if trial.source and trial.source[1].proposal)
    diffs: dict[str, str] = {}
    with suppress(GitError, OSError):
        diffs = git.diffs_of(workspace.git, list(commits), []) if workspace and commits else {}

    def details_of(trial: Trial) -> Details:
        assert trial.source
        history, member = trial.source
        if not workspace or not member.proposal or member.commit not in commits:
            return Details.of(history, member, [])
        text = diffs.get(member.commit)
        return Details.of(
            history, member, experiment.lines_of_a_diff(text, MOST_DIFF_LINES) if text else experiment.NO_COMMIT
        )

    return frame(["page.js"], **overview(summary), headline=outline.headline(summary), details_of=details_of)


def frame(scripts: list[str], **contents: Any) -> str:
    script = "".join(files("autoresearch.report").joinpath("assets", name).read_text("utf-8") for name in scripts)
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return templates().get_template("page.html.j2").render(contents, script=script, script_hash=script_hash)


def overview(summary: Summary) -> dict[str, Any]:
    """What the template of that name shows."""
    return {
        "summary": summary,
        "facts": list(outline.facts(summary)),
        "sections": outline.sections(summary),
        "axis": Axis.of(summary),
        "stride": max(1, round(round_step(max(1, summary.rows / 10)))),
        "scatters": scatters(summary.trials, summary.tradeoffs),
        "families": list(_families(summary.trials)),
    }


def _families(trials: list[Trial]) -> Iterator[Family]:
    """Each experiment that was built on, with its children. The last such child goes on at the same depth."""
    by_number = {(t.source[0].tag, t.source[1].number): t for t in trials if t.source}
    children: dict[int, list[Trial]] = defaultdict(list)
    roots: list[Trial] = []
    last_kept = None
    for trial in trials:
        parent = None if trial.is_baseline else last_kept
        if trial.source:
            history, child = trial.source
            if child.proposal:
                start = child.assignment.repairs or child.assignment.builds_on or child.parent or 0
                parent = by_number.get((history.tag, start), parent)
        if parent:
            children[parent.position].append(trial)
        else:
            roots.append(trial)
        if trial.status == "keep":
            last_kept = trial
    stack = [(0, root) for root in reversed(roots) if root.is_baseline or root.position in children]
    while stack:
        depth, parent = stack.pop()
        yield Family(depth, parent, children.get(parent.position, []))
        heirs = [t for t in children.get(parent.position, []) if t.position in children or t.status == "keep"]
        heirs.sort(key=lambda heir: heir.status == "keep")
        if heirs and heirs[-1].status == "keep":
            stack.append((depth, heirs.pop()))
        stack += [(depth + 1, heir) for heir in reversed(heirs)]
