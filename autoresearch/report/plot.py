"""This module draws the progress picture. Labels stand in a column beside it, so they cannot hide a point."""

import warnings
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import MaxNLocator

from autoresearch.errors import SetupError
from autoresearch.history import wording
from autoresearch.report import outline
from autoresearch.report.axis import Axis
from autoresearch.report.log import BETTER
from autoresearch.report.summary import Summary
from autoresearch.report.tradeoffs import Scatter, scatters

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
MOST_LABELS = 24
LONGEST_LABEL = 56
LONGEST_REASON = 100
GREEN = "#1a8f4c"
GREY = "#b4b9c0"
RED = "#d1495b"
AMBER = "#c98a00"
INK = "#24292f"
MARKS: dict[str, dict[str, Any]] = {
    "keep": {"label": "kept", "c": GREEN, "marker": "o", "s": 42, "zorder": 4},
    "other": {"label": "discarded", "c": GREY, "marker": "o", "s": 18, "zorder": 2},
    "belies": {"label": "discarded despite its score", "c": AMBER, "marker": "D", "s": 22, "zorder": 3},
    "above": {"label": "above the scale", "c": GREY, "marker": "^", "s": 26, "zorder": 2},
    "below": {"label": "below the scale", "c": GREY, "marker": "v", "s": 26, "zorder": 2},
    "crash": {"label": "crashed", "c": RED, "marker": "x", "s": 26, "zorder": 3},
}
STYLE: Any = {"text.parse_math": False, "text.usetex": False, "font.size": 10, "axes.formatter.useoffset": False}


def save(summary: Summary, path: Path) -> None:
    if path.suffix.lower().lstrip(".") not in FORMATS:
        raise SetupError(f"--plot: end the file's name in .png, .svg or .pdf, as in {path.stem or 'progress'}.png.")
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(summary).savefig(path, dpi=130)


def draw(summary: Summary) -> Figure:
    axis = Axis.of(summary.entries, summary.direction)
    if not axis:
        raise SetupError("There is no score to plot yet.")
    panels = scatters(summary.entries, summary.tradeoffs)
    whole = Figure(figsize=(13, 11 if panels else 6.5))
    figure: FigureBase = whole
    if panels:
        figure, below = whole.subfigures(2, 1, squeeze=False, height_ratios=[6.5, 4.5]).flat
        row = below.subplots(1, len(panels), squeeze=False, gridspec_kw={"left": 0.075, "bottom": 0.14})
        for place, panel in zip(row.flat, panels, strict=True):
            _tradeoffs(place, panel, summary.metric or "")
    axes = figure.add_axes((0.075, 0.14, 0.55, 0.73))
    facts = dict(outline.facts(summary))
    axes.set(ylim=(axis.low, axis.high), xlabel="Experiment", ylabel=wording.one_line(facts["Metric"], 70))
    axes.set_xlim(-0.02 * summary.rows - 0.3, 1.02 * summary.rows - 0.7)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    _points(axes, summary, axis)
    _labels(axes, summary, axis)
    subtitle = facts["Experiments"]
    title = outline.headline(summary)[0]
    if not summary.checked and "Best" in facts:
        subtitle += f". Best {facts['Best']}"
    figure.text(0.075, 0.945, wording.one_line(title, 130), fontsize=13, weight="bold", color=INK)
    figure.text(0.075, 0.905, subtitle, color="#57606a")
    figure.legend(loc="lower left", bbox_to_anchor=(0.065, 0.005), ncols=8, frameon=False)
    return whole


def _tradeoffs(axes: Axes, scatter: Scatter, metric: str) -> None:
    across, up = scatter.axes
    axes.set(xlim=(across.low, across.high), ylim=(up.low, up.high), ylabel=metric, title="Trade-offs")
    axes.set_xlabel(f"{scatter.name}, {BETTER[scatter.direction]} is better")
    axes.spines[["top", "right"]].set_visible(False)
    for is_a_tradeoff, mark in ((False, "other"), (True, "keep")):
        places = [(across.clamp(x), up.clamp(y)) for _, x, y, is_listed in scatter.points if is_listed == is_a_tradeoff]
        if places:
            axes.scatter(*zip(*places, strict=True), clip_on=False, **MARKS[mark])
    for entry, x, y, _ in [point for point in scatter.points if point[3]][:MOST_LABELS]:
        axes.annotate(f"#{entry.name}", (x, y), (6, 4), textcoords="offset points", color=INK)


def _points(axes: Axes, summary: Summary, axis: Axis) -> None:
    points: dict[str, list[tuple[int, float]]] = {mark: [] for mark in MARKS}
    worst = axis.high if summary.direction == "minimize" else axis.low
    for entry in summary.entries:
        if entry.score is not None:
            is_odd = entry.belies_its_score and entry.status == "discard"
            mark = "belies" if is_odd else axis.mark(entry.score, entry.status)
            points[mark].append((entry.position, axis.clamp(entry.score)))
        elif entry.status == "crash":
            points["crash"].append((entry.position, worst))
    for mark, places in points.items():
        if places:
            axes.scatter(*zip(*places, strict=True), clip_on=False, rasterized=len(places) > 5000, **MARKS[mark])
    best = [(e.position, e.best, e.noise or 0.0) for e in summary.entries if e.best is not None]
    if best:
        x, y, noise = zip(*best, strict=True)
        axes.step(x, y, where="post", color=GREEN, linewidth=1.8, label="best so far", zorder=3)
        if any(noise):
            low = [score - deviation for _, score, deviation in best]
            high = [score + deviation for _, score, deviation in best]
            axes.fill_between(x, low, high, step="post", color=GREEN, alpha=0.13, linewidth=0, label="noise")


def _labels(axes: Axes, summary: Summary, axis: Axis) -> None:
    """Label the keeps, and give the reason for each row whose score belies its verdict."""
    notable = [entry for entry in summary.entries if entry.status == "keep" or entry.belies_its_score]
    scored = [(entry, entry.score) for entry in notable if entry.score is not None]
    largest = sorted(scored, key=lambda pair: (pair is not scored[0], -abs(pair[0].gain or 0)))[:MOST_LABELS]
    largest.sort(key=lambda pair: pair[1])
    heights = _spread([axis.share(score) for _, score in largest], 1 / MOST_LABELS)
    for (entry, score), height in zip(largest, heights, strict=True):
        across = axes.transLimits.transform((entry.position, score))[0]
        x = [across, 1.0, 1.11]
        y = [axis.share(score), axis.share(score), height]
        colour = GREEN if entry.status == "keep" else AMBER
        axes.plot(x, y, transform=axes.transAxes, color=colour, alpha=0.3, linewidth=0.6, clip_on=False, zorder=1)
        label = wording.one_line(f"#{entry.name} {entry.description}", LONGEST_LABEL)
        size = 9
        if entry.belies_its_score:
            label += f"\n{entry.status}: {wording.one_line(entry.reason, LONGEST_REASON)}"
            size = 6
        axes.text(1.116, height, label, transform=axes.transAxes, va="center", fontsize=size, color=INK)


def _spread(wanted: list[float], gap: float) -> list[float]:
    """Move rising heights between 0 and 1 apart, until there is a gap between each two."""
    heights = list(wanted)
    for index in range(1, len(heights)):
        heights[index] = max(heights[index], heights[index - 1] + gap)
    ceiling = 1.0
    for index in reversed(range(len(heights))):
        heights[index] = min(heights[index], ceiling)
        ceiling = heights[index] - gap
    return heights
