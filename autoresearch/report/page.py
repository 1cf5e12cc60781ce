"""The report as one page that needs no network. Jinja escapes every value, and the script reads only the page."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files

import jinja2

from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.record.workspace import Workspace
from autoresearch.report import experiment, outline
from autoresearch.report.axis import Axis, round_step
from autoresearch.report.summary import Summary
from autoresearch.report.trials import Trial

MOST_DIFF_LINES = 400
MOST_DIFFS = 2000  # the latest; each costs a call of git


@dataclass(frozen=True)
class Family:
    """One entry of the page's tree: an experiment, and those that started from it."""

    depth: int
    parent: Trial
    children: list[Trial]


def render(summary: Summary, workspace: Workspace | None) -> str:
    def diff(trial: Trial) -> list[tuple[str, str]]:
        is_shown = trial.status == "keep" or trial.position >= summary.rows - MOST_DIFFS
        if not (workspace and trial.source and is_shown):
            return []
        return experiment.diff_lines(workspace, *trial.source, MOST_DIFF_LINES)

    jinja = jinja2.Environment(
        loader=jinja2.PackageLoader("autoresearch.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {"score": wording.score, "amount": wording.amount}
    script = files("autoresearch.report").joinpath("assets/page.js").read_text("utf-8")
    return jinja.get_template("page.html.j2").render(
        summary=summary,
        headline=outline.headline(summary),
        facts=list(outline.facts(summary)),
        sections=outline.sections(summary),
        axis=Axis.of(summary),
        stride=max(1, round(round_step(max(1, summary.rows / 10)))),
        families=list(_families(summary.trials)),
        details=experiment.facts,
        diff=diff,
        curves=_curves,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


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
                parent = by_number.get((history.tag, child.assignment.repairs or child.parent or 0), parent)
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


def _curves(trial: Trial) -> tuple[list[str], float, float] | None:
    """Its loss and its parent's, as points in a box of 100 by 100, and the lowest and highest loss."""
    if not trial.source:
        return None
    history, own = trial.source
    curves = [_first_curve(own)]
    if len(curves[0]) < 2:
        return None
    if own.parent is not None:
        curves.append(_first_curve(history.experiments[own.parent]))
    losses = [loss for curve in curves for _, loss in curve]
    low = min(losses)
    high = max(losses)
    last = max(1.0, *(at for curve in curves for at, _ in curve))
    points = [[f"{100 * at / last:.1f},{100 * (high - y) / (high - low or 1):.1f}" for at, y in c] for c in curves]
    return list(map(" ".join, points)), low, high


def _first_curve(member: Experiment) -> list[tuple[float, float]]:
    return member.runs[0].curve if member.runs else []
