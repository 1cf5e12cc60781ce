"""What has been tried, in a bounded number of characters however long the session is."""

from collections import defaultdict

from autoresearch.history import wording
from autoresearch.history.fold import Experiment, History
from autoresearch.history.values import Run

RECENT = 20
MOST_CATEGORIES = 8
CURVE_POINTS = 10


def line(experiment: Experiment, with_diff: bool = True) -> str:
    proposal, verdict = experiment.proposal, experiment.verdict
    text = f"#{experiment.number} {wording.one_line(experiment.description, 100)}"
    if proposal and with_diff and proposal.changes not in experiment.description:
        text += f" [diff: {wording.one_line(proposal.changes, 100)}]"
    return f"{text}: {verdict.status}, {wording.one_line(verdict.reason, 140)}" if verdict else text


def archive(history: History) -> str:
    """Everything, for an agent to look things up in."""
    entries = [(line(e), e.proposal.hypothesis) for e in history.judged if e.proposal]
    return "".join(
        f"- {text}\n" + (f"  Hypothesis: {hypothesis}\n" if hypothesis else "") for text, hypothesis in entries
    )


def earlier(experiments: list[Experiment], room: int) -> list[str]:
    """Keeps by name, the largest gains first, as far as there is room. Whatever is left is summed up by category."""
    kept = sorted((e for e in experiments if e.is_kept), key=lambda e: e.gain, reverse=True)
    room -= sum(map(len, _by_category(experiments)))
    named = []
    for experiment in kept:
        description = wording.one_line(experiment.description, 80)
        text = f"#{experiment.number} {description}: keep, {wording.amount(experiment.gain)} better"
        room -= len(text) + 3
        if room < 0:
            break
        named.append((experiment.number, text))
    numbers = {number for number, _ in named}
    return [text for _, text in sorted(named)] + _by_category([e for e in experiments if e.number not in numbers])


def _by_category(experiments: list[Experiment]) -> list[str]:
    groups: dict[str, list[Experiment]] = defaultdict(list)
    for experiment in experiments:
        groups[(experiment.proposal and experiment.proposal.category) or "other"].append(experiment)
    for category in sorted(groups, key=lambda name: -len(groups[name]))[MOST_CATEGORIES - 1 :]:
        if category != "other":
            groups["other"] += groups.pop(category)
    lines = []
    for category, group in groups.items():
        kept = [e for e in group if e.is_kept]
        gained = f", together {wording.amount(sum(e.gain for e in kept))} better" if kept else ""
        lines.append(f"{category}: {len(group)} more tried, {len(kept)} kept{gained}")
    return lines


def measurements(run: Run) -> str:
    metrics = [f"{name} {value:g}" for name, value in run.metrics.items() if not name.startswith("probe_")]
    points = run.curve[:: max(1, len(run.curve) // CURVE_POINTS)]
    curve = ", ".join(f"{progress:.0%} {loss:g}" for progress, loss in dict(points + run.curve[-1:]).items())
    parts = [f"took {wording.duration(run.seconds)}", ", ".join(metrics[:16]), curve and f"loss by progress: {curve}"]
    return "; ".join(filter(None, parts))
