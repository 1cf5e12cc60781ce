"""The static page is one file that gets passed around, so it is bounded in size and holds nothing that is sealed."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from autoresearch.agents.feedback import Feedback
from autoresearch.commands.sealing import Seal, sealed_history, withholds_text
from autoresearch.commands.status import STATE_NAMES, state_of, state_sentence
from autoresearch.history.fold import History
from autoresearch.record import git
from autoresearch.record.git import GitError
from autoresearch.record.journal import Journal
from autoresearch.record.workspace import Workspace
from autoresearch.report.experiment import NO_COMMIT, lines_of_a_diff
from autoresearch.report.log import Entry
from autoresearch.report.page import document, head, parts
from autoresearch.report.page.rows import page_row
from autoresearch.report.summary import Summary

MOST_DIFFS = 2000  # of the latest experiments, besides those of all keeps
MOST_OUTPUTS = 200  # with their curves: of the latest experiments, and as many again of the latest keeps

Read = Callable[[Journal], History]


def render(workspace: Workspace | None, summary: Summary, gather_again: Callable[[Read], Summary]) -> str:
    """Write the page. Where a session has something sealed, the summary is gathered again without that."""
    histories = list(dict.fromkeys(entry.source[0] for entry in summary.entries if entry.source))
    if not workspace or not histories:
        top = head.of_a_log(summary) | {"state": "log", "stateName": "Log", "place": "", "now": [], "running": []}
        return _document(top, summary, {})

    seals = {history.tag: _seal_for(workspace, history) for history in histories}
    if any(_has_something_to_hide(history, seals[history.tag]) for history in histories):
        summary = gather_again(lambda journal: _read(journal, seals.get(journal.tag)))
    return _document(_head(workspace, summary), summary, _experiments(workspace, summary, seals))


def _seal_for(workspace: Workspace, history: History) -> Seal:
    hides_text = bool(history.task.hidden) or withholds_text(workspace, history.task)
    return Seal(hides_checks=not history.has_ended, hides_text=hides_text)


def _has_something_to_hide(history: History, seal: Seal) -> bool:
    return seal.hides_text or any(seal.hides_checks or run.fault for run in history.checks)


def _read(journal: Journal, seal: Seal | None) -> History:
    return sealed_history(journal.events(), seal) if seal else journal.history()


def _document(top: dict[str, Any], summary: Summary, experiments: dict[str, Any]) -> str:
    rows = list(map(page_row, summary.entries))
    return document.render({"head": top, "rows": rows, "parts": experiments | {"findings": parts.findings(summary)}})


def _head(workspace: Workspace, summary: Summary) -> dict[str, Any]:
    latest = next(entry for entry in reversed(summary.entries) if entry.source)
    assert latest.source
    history = latest.source[0]
    state = state_of(workspace, history)
    written = f"This page was written on {time.strftime('%a %d %b %Y at %H:%M')}, and does not change."
    return head.of_a_session(history, history.elapsed, None) | {
        "state": state,
        "stateName": STATE_NAMES[state],
        "place": history.branch,
        "prefix": latest.name.removesuffix(str(latest.source[1].number)),
        "now": [state_sentence(history, state), written],
        "running": [],
    }


def _experiments(workspace: Workspace, summary: Summary, seals: dict[str, Seal]) -> dict[str, Any]:
    known = [entry for entry in summary.entries if entry.source]
    keeps = [entry for entry in known if entry.status == "keep"]
    shown = {entry.name: entry for entry in [*keeps, *known[-MOST_DIFFS:]]}
    in_full = {entry.name for entry in [keeps[0], *keeps[-MOST_OUTPUTS:]]} if keeps else set()
    in_full |= {entry.name for entry in known[-MOST_OUTPUTS:]}
    diffs = _diffs(workspace, list(shown.values()))
    digits = summary.digits
    found: dict[str, Any] = {}
    for name, entry in shown.items():
        assert entry.source
        history, member = entry.source
        diff = diffs.get(member.commit, NO_COMMIT) if member.proposal else []
        part = parts.experiment(history, member, diff, digits)
        if name in in_full:
            hides_text = seals[history.tag].hides_text
            output = workspace.journal(history.tag).end_of_output(member)
            output = Feedback(history, not hides_text).output(output, parts.has_failed(member))
            part |= parts.evidence(history, member, output, hides_text)
            found[f"curves/{name}"] = parts.curves(member.runs)
        found[f"experiment/{name}"] = part
    return found


def _diffs(workspace: Workspace, entries: list[Entry]) -> dict[str, list[tuple[str, str]]]:
    commits = dict.fromkeys(entry.source[1].commit for entry in entries if entry.source and entry.source[1].proposal)
    with suppress(GitError, OSError):
        texts = git.diffs_of(workspace.git, list(commits), []) if commits else {}
        return {commit: lines_of_a_diff(text, parts.MOST_DIFF_LINES) for commit, text in texts.items()}
    return {}
