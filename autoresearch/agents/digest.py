"""Summarise for a prompt what has been tried, in a bounded number of characters however long the session is."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from autoresearch.agents.feedback import Feedback
from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import HORIZON, History
from autoresearch.history.values import Run
from autoresearch.judge.pruner import Curve
from autoresearch.search.categories import OTHER

RECENT = 20
MOST_CATEGORIES = 8
CURVE_POINTS = 10
FEEDBACK_ROOM = 2000  # characters, for one run
MOST_ROWS = 30
MOST_NAMED = 10  # the most earlier keeps that are listed by name


def line(experiment: Experiment, with_diff: bool = True, *, shows_text: bool) -> str:
    proposal = experiment.proposal
    verdict = experiment.verdict
    text = f"#{experiment.number} {wording.one_line(experiment.description, 100)}"
    if proposal and with_diff and wording.says_more(proposal.changes, experiment.description):
        text += f" [diff: {wording.one_line(proposal.changes, 100)}]"
    if experiment.is_kept and experiment.holds_undone:
        text += " [has a change that the user took back]"
    if verdict:
        reason = wording.one_line(experiment.reason(shows_text), 200 if verdict.belies_its_score else 140)
        text += f": {verdict.status}, {reason}"
    return text


def entry(experiment: Experiment, with_diff: bool, shows_text: bool, with_reasoning: bool = True) -> str:
    """Return an experiment's summary line, followed by the agent's hypothesis and the results of its sweep."""
    lines = [line(experiment, with_diff, shows_text=shows_text)]
    proposal = experiment.proposal
    if proposal and proposal.hypothesis and with_reasoning:
        lines.append(f"The hypothesis was: {wording.one_line(proposal.hypothesis, 200)}")
    if proposal and proposal.sweep_problem:
        lines.append(f"Its sweep was not made: {proposal.sweep_problem}.")
    elif proposal and proposal.sweep and not experiment.swept and experiment.score is None:
        lines.append("Its sweep was called off.")
    elif points := [_swept(point) for point in [experiment, *experiment.swept] if point.verdict and experiment.swept]:
        lines.append(f"Its sweep: {'; '.join(points)}.")
    return "\n  ".join(lines)


def _swept(experiment: Experiment) -> str:
    assert experiment.proposal and experiment.verdict
    outcome = "no score" if experiment.score is None else f"{experiment.score:.6g}"
    if experiment.is_kept:
        outcome += f" (kept, #{experiment.number})"
    return f"{wording.point(experiment.proposal.point)} gave {outcome}"


def latest(history: History, count: int, since: int, is_seen: Callable[[Experiment], bool]) -> list[Experiment]:
    """Return the latest `count` experiments that the agent may see, among the verdicts after the first `since`.

    A sweep counts once, as the experiment that it followed.
    """
    numbers: dict[int, None] = {}
    for experiment in reversed(history.judged[max(since, len(history.judged) - HORIZON) :]):
        if experiment.proposal and len(numbers) < count and is_seen(experiment):
            numbers[experiment.assignment.sweeps or experiment.number] = None
    return [history.experiments[number] for number in reversed(numbers)]


def earlier(history: History, recent: list[Experiment], room: int) -> list[str]:
    """Return lines that summarise the experiments before the recent ones.

    The keeps with the largest gains are named, as far as there is room. The rest are summed up by category.
    """
    recent = [*recent, *(point for experiment in recent for point in experiment.swept if point.verdict)]
    standing = [keep for keep in history.kept if keep not in recent and keep.number not in history.rolled_back]
    kept = sorted(standing, key=lambda keep: keep.gain, reverse=True)
    tried = history.categories - _count([*recent, *history.unjudged.values()])
    room -= sum(map(len, _by_category(tried, kept)))
    named = []
    for experiment in kept[:MOST_NAMED]:
        description = wording.one_line(experiment.description, 80)
        text = f"#{experiment.number} {description}: keep, {wording.amount(experiment.gain)} better"
        room -= len(text) + 3
        if room < 0:
            break
        named.append((experiment.number, text))
    unnamed = _by_category(tried - _count(kept[: len(named)]), kept[len(named) :])
    return [text for _, text in sorted(named)] + unnamed


def _count(experiments: list[Experiment]) -> Counter[str]:
    return Counter(experiment.proposal.category for experiment in experiments if experiment.proposal)


def _by_category(tried: Counter[str], kept: list[Experiment]) -> list[str]:
    common = dict(tried.most_common(MOST_CATEGORIES - 1))
    groups: dict[str, list[str]] = defaultdict(list)
    for category in tried:
        groups[category if category in common else OTHER].append(category)
    lines = []
    for name, group in groups.items():
        gains = [keep.gain for keep in kept if keep.proposal and keep.proposal.category in group]
        text = f"{name}: {sum(tried[category] for category in group)} more tried, {len(gains)} kept"
        if gains:
            text += f", together {wording.amount(sum(gains))} better"
        lines.append(text)
    return lines


def measurements(run: Run, feedback: Feedback, best: Run | None = None) -> str:
    """Describe a run's time, metrics, curve, rows and feedback, with the best's figures where they differ."""
    figures = []
    for name, value in feedback.metrics(run.metrics).items():
        theirs = best.metrics.get(name, value) if best else value
        figures.append(f"{name} {value:g}" if theirs == value else f"{name} {value:g} (best {theirs:g})")
    parts = [f"took {wording.duration(run.seconds)}", ", ".join(figures)]
    if run.curve:
        parts.append(curve(run.curve, best.curve if best else []))
    lines = ["; ".join(filter(None, parts))]
    if run.rows:
        lines.append(_rows(run, best, feedback.history.units))
    room = FEEDBACK_ROOM
    for text in feedback.lines(run.feedback):
        if room > 0:
            lines.append(f"feedback: {wording.one_line(text, max(room, 200))}")
        room -= len(text)
    return "\n".join(lines)


def _rows(run: Run, best: Run | None, units: dict[str, str]) -> str:
    """List a run's benchmark rows with their ratios to the best's, the largest changes first."""
    theirs = best.rows if best else {}
    ratios = {name: value / theirs.get(name, value) for name, value in run.rows.items()}
    texts = []
    for name in sorted(ratios, key=lambda name: -abs(math.log(ratios[name])))[:MOST_ROWS]:
        text = f"{name} {wording.figure(run.rows[name], units.get(name, ''))}"
        texts.append(f"{text} ({ratios[name]:.3g} times the best's)" if name in theirs else text)
    rest = f", and {len(ratios) - MOST_ROWS} more" if len(ratios) > MOST_ROWS else ""
    return f"rows: {', '.join(texts)}{rest}"


def curve(points: Curve, reference: Curve) -> str:
    """Describe a loss curve, with its distance from the reference curve to show where it gained or lost."""
    shown = dict([*points[:: math.ceil(len(points) / CURVE_POINTS)], points[-1]])
    if not reference:
        return "loss by progress: " + ", ".join(f"{progress:.0%} {loss:g}" for progress, loss in shown.items())
    theirs = np.interp(list(shown), *np.transpose(sorted(reference)))
    texts = [
        f"{at:.0%} {loss:g} ({loss - other:+.3g})" for (at, loss), other in zip(shown.items(), theirs, strict=True)
    ]
    return "loss by progress, and how far above the best's: " + ", ".join(texts)
