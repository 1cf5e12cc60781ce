"""What has been tried, in a bounded number of characters however long the session is."""

from collections import Counter, defaultdict

from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Run
from autoresearch.search.categories import OTHER

RECENT = 20
MOST_CATEGORIES = 8
CURVE_POINTS = 10


def line(experiment: Experiment, with_diff: bool = True) -> str:
    proposal = experiment.proposal
    verdict = experiment.verdict
    text = f"#{experiment.number} {wording.one_line(experiment.description, 100)}"
    if proposal and with_diff and wording.says_more(proposal.changes, experiment.description):
        text += f" [diff: {wording.one_line(proposal.changes, 100)}]"
    if experiment.is_kept and experiment.holds_undone:
        text += " [has a change that the user took back]"
    if verdict:
        text += f": {verdict.status}, {wording.one_line(verdict.reason, 200 if verdict.belies_its_score else 140)}"
    return text


def archive(history: History) -> str:
    """Everything, for an agent to look things up in."""
    lines = []
    for experiment in history.judged:
        if experiment.proposal:
            lines.append(f"- {line(experiment)}\n")
            if experiment.proposal.hypothesis:
                lines.append(f"  Hypothesis: {experiment.proposal.hypothesis}\n")
    return "".join(lines)


def earlier(history: History, recent: list[Experiment], room: int) -> list[str]:
    """Keeps by name, the largest gains first, as far as there is room. Whatever is left is summed up by category."""
    standing = [keep for keep in history.kept if keep not in recent and keep.number not in history.rolled_back]
    kept = sorted(standing, key=lambda keep: keep.gain, reverse=True)
    tried = history.categories - _count([*recent, *history.unjudged.values()])
    room -= sum(map(len, _by_category(tried, kept)))
    named = []
    for experiment in kept:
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


def measurements(run: Run) -> str:
    metrics = [f"{name} {value:g}" for name, value in run.metrics.items() if not name.startswith("probe_")]
    points = run.curve[:: max(1, len(run.curve) // CURVE_POINTS)]
    curve = ", ".join(f"{progress:.0%} {loss:g}" for progress, loss in dict(points + run.curve[-1:]).items())
    parts = [f"took {wording.duration(run.seconds)}"]
    if metrics:
        parts.append(", ".join(metrics[:16]))
    if curve:
        parts.append(f"loss by progress: {curve}")
    return "; ".join(parts)
