"""One part of a split session, in words for its reviewer."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.wording import amount
from autoresearch.judge import tradeoffs
from autoresearch.judge.closing import CheckedGain
from autoresearch.report.log import BETTER
from autoresearch.report.markdown import escape


@dataclass(frozen=True)
class Part:
    """A group of keeps, alone on the baseline. These are the fields of `split --json`."""

    experiments: list[int]
    title: str
    branch: str  # empty if it cannot be told apart from uncommitted work
    description_file: str
    fault: str | None  # it does not work alone
    earned: bool = False
    gain: CheckedGain | None = None
    baseline: float | None = None
    score: float | None = None
    also: dict[str, float] = field(default_factory=dict)  # the clear gains and losses in further objectives


def numbers(keeps: Iterable[Experiment]) -> str:
    return ", ".join(f"#{keep.number}" for keep in keeps)


def finding(part: Part) -> str:
    gain = part.gain
    if not gain:
        return f"It did not earn its place. Alone, {part.fault}"
    text = f"Alone, it gains {amount(gain.gain)}"
    if part.baseline:
        text += f", or {gain.gain / abs(part.baseline):.1%}"
    text += f" (95% interval {amount(gain.low)} to {amount(gain.high)})"
    if part.also:
        text += f", with {tradeoffs.in_words(part.also)}"
    if part.earned:
        return f"{text}."
    return f"It did not earn its place. {text}{', which may be luck' if gain.high > 0 else ''}."


def description(part: Part, history: History, uncommitted: list[str]) -> str:
    task = history.task
    lines = [escape(finding(part)), ""]
    if part.gain:
        name = escape(f"{task.metric}, {BETTER[task.direction]} is better")
        unit = escape(history.best.runs[0].unit)
        lines += [f"| | {name} |", "|---|---:|"]
        lines += [f"| before | {part.baseline:.6g} {unit} |", f"| after | {part.score:.6g} {unit} |", ""]
    lines += ["### Changes", ""]
    for keep in (history.experiments[number] for number in part.experiments):
        hypothesis = keep.proposal.hypothesis if keep.proposal else ""
        lines.append(f"- {escape(keep.description)}" + (f"\n  - Why: {escape(hypothesis)}" if hypothesis else ""))
    if part.gain:
        lines += ["", "### Method", "", f"The mean of {part.gain.pairs} runs of each side, interleaved, on new seeds:"]
        lines += _as_code("\n".join(filter(None, [task.build, task.run])))
        if uncommitted:
            lines += ["", f"Both sides had local changes that this branch lacks, to {escape(', '.join(uncommitted))}."]
        if task.check:
            lines += ["", "It passes:", *_as_code(task.check)]
    lines += ["", f"An agent made this change, in an autoresearch session ({escape(history.tag)})."]
    return "\n".join(lines) + "\n"


def commit_message(part: Part, history: History) -> str:
    changes = [f"- {history.experiments[number].description}" for number in part.experiments]
    paragraphs = [part.title, "\n".join(changes) if changes[1:] else "", f"{history.task.metric}: {finding(part)}"]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _as_code(command: str) -> list[str]:
    return ["", *(f"    {line}" for line in command.splitlines())]
