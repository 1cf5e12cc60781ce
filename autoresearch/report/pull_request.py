"""This module describes one part of a split session for its reviewer."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.wording import change, count
from autoresearch.judge import tradeoffs
from autoresearch.judge.claim import Claim, claim_of
from autoresearch.judge.rows import RowChange
from autoresearch.report.claim import title
from autoresearch.report.log import BETTER
from autoresearch.report.markdown import escape, section_lines
from autoresearch.report.outline import suite_section


@dataclass(frozen=True)
class Part:
    """A part is a group of keeps, applied alone to the baseline."""

    experiments: list[int]
    title: str
    branch: str  # empty if it cannot be told apart from uncommitted work
    description_file: str
    claim: Claim
    earned: bool = False
    baseline: float | None = None
    score: float | None = None
    also: dict[str, float] = field(default_factory=dict)  # the clear gains and losses in further objectives
    suite: list[RowChange] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        claim = asdict(self.claim)
        details = {"gain": claim["checked"], "fault": self.claim.failure or None, "doubts": claim["doubts"]}
        return asdict(self) | details | {"claim": self.claim.word}


def numbers(keeps: Iterable[Experiment]) -> str:
    return ", ".join(f"#{keep.number}" for keep in keeps)


def unlinked(text: str) -> str:
    """Spell out `#5`, which a forge would take for one of its own issues."""
    return re.sub(r"(?<![\w&])#(\d+)", r"experiment \1", text)


def session_stands_behind_its_parts(history: History) -> bool:
    """A part is measured with `run`, so it cannot make up for a holdout that did not bear the session out."""
    claim = claim_of(history)
    return not (claim.is_refuted or history.withdrawn or (claim.is_on_a_holdout and claim.word == "unclear"))


def finding(part: Part, history: History) -> str:
    session = claim_of(history)
    if not session_stands_behind_its_parts(history):
        return f"It is not offered, because of the session's closing check. {session.finding}."
    text = title(part.claim, history.task.metric)
    if part.baseline and part.claim.checked and part.claim.is_a_gain:
        text += f", or {part.claim.checked.gain / abs(part.baseline):.1%}"
    if part.also:
        text += f", with {tradeoffs.in_words(part.also)}"
    for row in [row for row in part.suite if row.is_worse][:1]:
        text += f". But {row.in_words}"
    if part.claim.word == "repeats" and session.is_on_a_holdout and session.is_a_gain:
        text = text.replace("nothing was checked on new data", "only all changes together were run on the holdout")
    return f"{text}." if part.earned else f"No clear gain alone. {text}."


def description(part: Part, history: History, uncommitted: list[str], machine: str) -> str:
    task = history.task
    lines = [_text(finding(part, history)), ""]
    for doubt in part.claim.doubts:
        warning = f"{history.experiments[doubt.experiment].description}: {doubt.reason}"
        lines += [f"> **Suspicious, so read the diff.** {_text(warning)}.", ""]
    if task.holdout or not part.earned:
        whole = title(replace(claim_of(history), doubts=[]), task.metric)
        lines += [f"Of all the session's changes together: {_text(whole)}.", ""]
    if part.claim.checked:
        name = escape(f"{task.metric}, {BETTER[task.direction]} is better")
        unit = escape(history.best.runs[0].unit)
        lines += [f"| | {name} |", "|---|---:|"]
        lines += [f"| before | {part.baseline:.6g} {unit} |", f"| after | {part.score:.6g} {unit} |", ""]
    if part.suite:
        lines += [*section_lines(suite_section(part.suite)), ""]
    lines += ["### Changes", "", *_steps(part, history)]
    if part.claim.checked:
        pairs = part.claim.checked.pairs
        method = f"The mean of {pairs} runs of each side, interleaved" if pairs > 1 else "One run of each side"
        lines += ["", "### Method", "", f"{method}, on {escape(machine)}:"]
        lines += _as_code("\n".join(filter(None, [task.build, task.run])))
        if uncommitted:
            lines += ["", f"Both sides had local changes that this branch lacks, to {escape(', '.join(uncommitted))}."]
        if task.check:
            lines += ["", "It passes:", *_as_code(task.check)]
    reviews = [history.experiments[number].review for number in part.experiments]
    reviewed = sum(review is not None and review.ruling != "none" for review in reviews)
    origin = f"An agent made this change, in an autoresearch session ({escape(history.tag)})."
    if reviewed:
        origin += f" A model read {reviewed} of its {count(len(reviews), 'step')} for cheating."
    return "\n".join([*lines, "", origin]) + "\n"


def _steps(part: Part, history: History) -> Iterator[str]:
    for keep in (history.experiments[number] for number in part.experiments):
        yield f"- {_text(keep.description)}"
        if len(part.experiments) > 1:
            yield f"  - {escape(_as_searched(keep, history))}"
        if keep.proposal and keep.proposal.hypothesis:
            yield f"  - Why: {_text(keep.proposal.hypothesis)}"


def commit_message(keep: Experiment, part: Part, history: History) -> str:
    """Write the message of one step. The last step's also says what the part showed alone."""
    doubts = [f"Suspicious: {doubt.reason}." for doubt in part.claim.doubts if doubt.experiment == keep.number]
    paragraphs = [keep.description, keep.proposal.hypothesis if keep.proposal else "", *doubts]
    if len(part.experiments) > 1:
        paragraphs.append(_as_searched(keep, history))
    if keep.number == part.experiments[-1]:
        paragraphs.append(finding(part, history))
    return unlinked("\n\n".join(filter(None, paragraphs))) + "\n"


def _as_searched(keep: Experiment, history: History) -> str:
    return f"In the search, this step took {history.task.metric} to {keep.score:.6g}: {change(keep.gain)}."


def _text(words: str) -> str:
    return escape(unlinked(words))


def _as_code(command: str) -> list[str]:
    return ["", *(f"    {line}" for line in command.splitlines())]
