"""This module makes the rows from which the page draws its table, its tree and its charts of scores."""

import math
from dataclasses import replace
from typing import Any

from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Proposal
from autoresearch.judge.claim import claim_of
from autoresearch.record.workspace import Workspace
from autoresearch.report.lineage import Keep, displaced_keeps
from autoresearch.report.log import Entry, ResultLog, entries_of
from autoresearch.report.sources import row_of

PageRow = dict[str, Any]
OUTCOMES = {"keep": "kept", "discard": "discarded", "crash": "crashed", None: "other"}


def page_row(entry: Entry) -> PageRow:
    """Leave out what is empty, since a log may have a great many rows."""
    row: PageRow = {
        "position": entry.position,
        "name": entry.name,
        "description": entry.description,
        "status": "baseline" if entry.is_baseline and entry.status == "keep" else entry.status,
        "outcome": _outcome(entry),
        "category": entry.category,
        "best": entry.best if entry.status == "keep" else None,
    }
    if entry.score is not None:
        row |= {"score": entry.score, "printed": wording.score(entry.score)}
    if entry.gain is not None:
        row |= {"gain": entry.gain, "gained": wording.amount(entry.gain)}
    if entry.source:
        row["reason"] = entry.reason
        row |= _from_the_proposal(entry.source[1], prefix=entry.name.removesuffix(str(entry.source[1].number)))
    return {key: value for key, value in row.items() if value not in (None, "", {})}


def _outcome(entry: Entry) -> str:
    if entry.status != "keep":
        return OUTCOMES[entry.status]
    proposal = entry.source[1].proposal if entry.source else None
    exceptions = {
        "baseline": entry.is_baseline,
        "undo": proposal and proposal.takes_back,
        "undone": entry.is_undone,
        "withdrawn": entry.is_withdrawn,
        "in doubt": entry.is_in_doubt,
        "displaced": entry.is_displaced,
    }
    return next((word for word, applies in exceptions.items() if applies), "kept")


def _from_the_proposal(experiment: Experiment, prefix: str) -> PageRow:
    proposal = experiment.proposal
    if not proposal:
        return {}
    assignment = proposal.assignment
    return {
        "parent": f"{prefix}{assignment.repairs or assignment.builds_on or experiment.parent or 0}",
        "hypothesis": proposal.hypothesis,
        "changes": proposal.changes,
        "patch": assignment.patch and assignment.patch.name,
        "constants": _constants(proposal),
    }


def _constants(proposal: Proposal) -> dict[str, list[float]]:
    """Return the old and the new value of each constant that went from one plain number to another."""
    found = {}
    for name, texts in proposal.edit.settings.items():
        try:
            values = [float(text) for text in texts]
        except ValueError:
            continue
        if all(map(math.isfinite, values)):
            found[name] = values
    return found


class RowFeed:
    """A feed keeps a growing session's rows, and can tell a page which of them are new or revised.

    Later events revise only keeps, and a row depends only on the keeps before it. So an update looks at the keeps
    and the new verdicts, and never again at a discard.
    """

    def __init__(self, workspace: Workspace, history: History) -> None:
        self._workspace = workspace
        self._history = history
        self._seen = 0  # verdicts
        self._keeps: dict[int, PageRow] = {}  # by position
        self._standing: object = None  # all that can revise a keep, as it was at the last update
        self._displaced: set[Keep] = set()
        self.revisions: list[PageRow] = []  # every row that was ever new or changed, in that order

    def update(self) -> None:
        history = self._history
        positions = list(range(self._seen, len(history.judged)))
        self._seen = len(history.judged)
        standing = (len(history.kept), claim_of(history), history.withdrawn)
        if standing != self._standing:
            self._standing = standing
            self._displaced = displaced_keeps(self._workspace, [history])
            positions = [*self._keeps, *positions]
        if not positions:
            return
        rows = [row_of(history, history.judged[position]) for position in positions]
        log = ResultLog(history.task.metric, history.task.direction, rows, displaced=self._displaced)
        for position, entry in zip(positions, entries_of(log), strict=True):
            row = page_row(replace(entry, position=position))
            if row != self._keeps.get(position):
                self.revisions.append(row)
            if entry.status == "keep":
                self._keeps[position] = row
