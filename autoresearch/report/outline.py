"""This module has the report's words and tables as plain text. The terminal, Markdown and the page lay them out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from autoresearch.history import wording
from autoresearch.history.values import Direction, gain
from autoresearch.history.wording import amount, count
from autoresearch.judge.claim import Claim
from autoresearch.judge.closing import LongerCheck
from autoresearch.judge.rows import RowChange
from autoresearch.report.claim import consequences, title, with_its_interval
from autoresearch.report.findings import Change
from autoresearch.report.log import BETTER
from autoresearch.report.sessions import Session
from autoresearch.report.summary import Summary

MOST_LINES = 15
MOST_SUITE_ROWS = 30
TIME_NAMES = {
    "training": "training",
    "running": "running",
    "startup": "start-up",
    "evaluation": "evaluation",
    "trials": "the agent's trials",
    "shell": "the agent's shell",
    "agent": "waiting for the agent",
    "gates": "waiting for builds and checks",
    "limits": "waiting out limits",
    "other": "other",
}


@dataclass(frozen=True)
class Section:
    """A section is a table, or a list if it has no columns. A column whose name starts with `>` holds figures."""

    title: str
    rows: list[list[str]]
    columns: list[str] = field(default_factory=list)


def headline(summary: Summary) -> list[str]:
    """Return the finding, and then the lines that qualify it."""
    session = summary.session
    claim = summary.claim
    if not summary.rows:
        return ["No experiments yet: `autoresearch run` starts a session"]
    finding = title(claim, summary.metric or "the score")
    if not session:
        return [finding + (": a log alone cannot show how much of it is luck" if summary.changes else "")]
    if len(summary.sessions) > 1:
        finding += f", in session {session.tag}"
    lines = consequences(claim, session.tag, summary.withdrawn)
    if claim.word == "unchecked":
        lines.insert(0, "`autoresearch verify` checks it.")
    if claim.checked and session.search_gain is not None:
        lines.append(check_against_search(claim, session.search_gain))
    return [finding, *lines, *(longer_check_line(check, summary.metric) for check in session.longer_checks)]


def check_against_search(claim: Claim, search_gain: float) -> str:
    assert claim.checked
    text = f"The closing check made {claim.checked.pairs} pairs of runs. The search measured {amount(search_gain)}"
    luck = search_gain - claim.checked.gain
    if claim.word == "held" and luck > 1e-12:
        text += f", of which {amount(luck)} did not hold"
    return f"{text}."


def longer_check_line(check: LongerCheck, metric: str | None) -> str:
    opening = f"With both sides trained for {wording.duration(check.seconds)}"
    checked = check.checked
    if not checked:
        return f"{opening}, the change fails: {check.failure}."
    if checked.low > 0:
        finding = "the gain survives"
    elif checked.high > 0:
        finding = "it is unclear whether the gain survives"
    else:
        finding = "the gain does not survive"
    return f"{opening}, {finding}: {metric} is {with_its_interval(checked)}."


def facts(summary: Summary) -> Iterator[tuple[str, str]]:
    if summary.metric and summary.direction:
        yield "Metric", f"{summary.metric}, {BETTER[summary.direction]} is better"
    if summary.baseline is not None and summary.best is not None and summary.direction:
        yield "Best", _best(summary, summary.direction, summary.baseline, summary.best)
    yield "Experiments", _counts(summary)
    top = next((change for change in summary.changes if not change.suspicious and not change.withdrawn), None)
    if top and top.gain > 0 and summary.claim.word != "unclear":
        yield "Largest gain", f"{amount(top.gain)}, from #{top.experiment}: {wording.one_line(top.description, 90)}"
    if summary.session and summary.session.known_gain and not summary.claim.is_refuted:
        known, discovered = amount(summary.session.known_gain), amount(summary.session.discovered_gain)
        yield "Gain", f"{known} was known from patches, and {discovered} was discovered, as the search measured them"
    if summary.plateau:
        yield "Plateau", f"no keep in the last {summary.plateau:,} experiments"
    session = summary.session
    if session:
        if session.noise:
            yield "Noise", _noise(session.noise, session.matched_noise or 0.0)
        yield "Session", f"{session.tag}, {count(session.experiments, 'experiment')}; {session.stopped or 'still open'}"
        yield "Time", _time(session)
        yield "Cost", _cost(session)
        if session.tool_calls:
            yield "Tools", _tools(session)
    if summary.suggestions:
        yield "Next", summary.suggestions[0]


def sections(summary: Summary) -> list[Section]:
    changes = [[amount(c.gain), _how_sure(c, summary), c.experiment, _label(c)] for c in summary.changes[:MOST_LINES]]
    rest = summary.changes[MOST_LINES:]
    if rest:
        changes.append([amount(sum(change.gain for change in rest)), "", "", f"{len(rest):,} smaller ones together"])
    near = [[amount(change.gain), change.experiment, change.description] for change in summary.near_misses]
    categories = [
        [c.name, f"{c.tried:,}", f"{c.kept:,}", f"{c.crashed:,}", amount(c.gain)]
        for c in summary.categories[:MOST_LINES]
    ]
    crashes = [[f"{c.count:,}", c.cause, ", ".join(c.experiments)] for c in summary.crashes[:MOST_LINES]]
    sessions = [_session_row(session) for session in summary.sessions[-MOST_LINES:]]
    versions = [
        [session.tag, v.name, f"{v.tried:,}", f"{v.kept:,}", amount(v.gain), amount(v.gain / v.tried)]
        for session in summary.sessions
        for v in session.versions
    ][-MOST_LINES:]
    hypotheses = []
    notebook = []
    if summary.session:
        notebook = [[line.removeprefix("- ")] for line in summary.session.notebook.splitlines() if line.strip()]
        hypotheses = [[h.standing, ", ".join(map(str, h.experiments)), h.text] for h in summary.session.hypotheses]
    notes = [[warning] for warning in summary.warnings[:MOST_LINES]]
    if len(summary.warnings) > MOST_LINES:
        notes.append([f"and {len(summary.warnings) - MOST_LINES:,} more, in --json"])
    tally = [">Tried", ">Kept"]
    found = [
        Section("Kept changes", changes, [">Gain", "How sure", ">#", "Change"]),
        suite_section(summary.suite if summary.changes else []),
        _tradeoffs(summary),
        Section("Near misses", near, [">Gain", ">#", "Change"]),
        Section("By category", _if_several(categories, 0), ["Category", *tally, ">Crashed", ">Gain"]),
        Section("Crashes", crashes, [">Count", "Cause", "Latest"]),
        Section("Sessions", _if_several(sessions, 0), ["Session", *tally, ">Gain", ">Checked", ">Time", ">Cost"]),
        Section("Versions of program.md", _if_several(versions, 1), ["Session", "Version", *tally, ">Gain", ">Each"]),
        Section("Hypotheses", hypotheses[:MOST_LINES], ["Standing", ">#", "Hypothesis"]),
        Section("The agent's notebook", notebook),
        Section("For program.md", [[suggestion] for suggestion in summary.suggestions]),
        Section("Notes", notes),
    ]
    return [section for section in found if section.rows]


def _how_sure(change: Change, summary: Summary) -> str:
    if change.withdrawn:
        return "did not hold"
    if change.suspicious:
        return "suspicious"
    tag = change.experiment.rpartition("/")[0]
    is_unclear = any(session.claim == "unclear" for session in summary.sessions if tag in ("", session.tag))
    return "unclear" if is_unclear else change.certainty


def _why_no_difference(summary: Summary) -> str | None:
    """Say why the difference between the best's row and the baseline's is not to be read as a gain, if it is not."""
    if summary.claim.is_refuted or summary.claim.word == "unclear":
        return "in the search, which the check does not bear out"
    if any(session.drift for session in summary.sessions):
        return "the machine drifted, so the difference is not the gain"
    return None


def _label(change: Change) -> str:
    return f"Known: {change.description}" if change.known else change.description


def suite_section(changes: list[RowChange]) -> Section:
    """List a suite's rows. Of a long table, only those that lost most and those that gained most are shown."""
    half = MOST_SUITE_ROWS // 2
    rows = [
        [
            change.name + (" (clearly worse)" if change.is_worse else ""),
            *(wording.figure(value, change.unit) for value in (change.before, change.after)),
            f"{change.after / change.before:.3g}" + (" (within the noise)" if change.is_within_the_noise else ""),
        ]
        for change in changes
    ]
    if len(rows) > MOST_SUITE_ROWS:
        rows[half:-half] = [[f"{len(rows) - 2 * half:,} more in between", "", "", ""]]
    return Section("Benchmarks", rows, ["Benchmark", ">Before", ">After", ">Ratio"])


def _tradeoffs(summary: Summary) -> Section:
    names = list(summary.tradeoffs[0].objectives) if summary.tradeoffs else []

    def spell(name: str, value: float) -> str:
        return summary.digits.score(value) if name == summary.metric else wording.figure(value)

    rows = [
        [
            *(spell(name, each.objectives[name]) if name in each.objectives else "" for name in names),
            each.experiment,
            each.description + (" (the best)" if each.is_best else ""),
        ]
        for each in summary.tradeoffs[:MOST_LINES]
    ]
    return Section("Trade-offs", rows, [*(f">{name}" for name in names), ">#", "Change"])


def _noise(between_seeds: float, matched: float) -> str:
    text = f"{amount(between_seeds)} between seeds"
    if matched < between_seeds:
        text += f", {amount(matched)} between two versions of the code on one seed"
    return text


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.2f}"


def _if_several(rows: list[list[str]], column: int) -> list[list[str]]:
    """A table that compares is left out while it has only one thing to compare."""
    if len({row[column] for row in rows}) < 2:
        return []
    return rows


def _session_row(session: Session) -> list[str]:
    return [
        session.tag,
        f"{session.experiments:,}",
        f"{session.kept:,}",
        "" if session.search_gain is None else amount(session.search_gain),
        f"{session.claim} {amount(session.checked.gain)}" if session.checked else session.claim,
        wording.duration(session.seconds["total"]),
        dollars(session.cost),
    ]


def _counts(summary: Summary) -> str:
    """Count as `status` does, without the baseline."""
    tally = Counter(entry.status for entry in summary.entries if entry.was_tried)
    text = (
        f"{tally.total():,} tried: {tally['keep']:,} kept, {tally['discard']:,} discarded, {tally['crash']:,} crashed"
    )
    if tally[None]:
        text += f", {tally[None]:,} of another status"
    return text


def _best(summary: Summary, direction: Direction, baseline: float, best: float) -> str:
    spell = summary.digits.score
    if best == baseline:
        return f"{spell(best)}, the baseline"
    change = gain(direction, baseline, best)
    words = wording.change(change)
    if baseline:
        words += f", {abs(change / baseline):.1%}"
    return f"{spell(best)}, from a baseline of {spell(baseline)} ({_why_no_difference(summary) or words})"


def _time(session: Session) -> str:
    total = session.seconds["total"] or 1
    shares = {name: session.seconds[key] / total for key, name in TIME_NAMES.items()}
    listed = ", ".join(f"{share:.0%} {name}" for name, share in shares.items() if share >= 0.005)
    return f"{wording.duration(total)}: {listed}"


def _cost(session: Session) -> str:
    work = count(session.turns, "turn")
    if session.tokens:
        work += f", {session.tokens:,} tokens"
    if session.cost is None:
        return f"unknown, for {work}"
    if session.turns_of_unknown_cost:
        work += f"; unknown for {session.turns_of_unknown_cost} of the turns"
    return f"{dollars(session.cost)} for {work}"


def _tools(session: Session) -> str:
    text = ", ".join(f"{name} {calls:,}" for name, calls in session.tool_calls.items())
    if session.seconds["trials"]:
        text += f"; the trials took {wording.duration(session.seconds['trials'])}"
    return f"calls of {text}"
