"""This module describes one experiment in full, for `show` and for the page."""

from collections.abc import Iterator

from rich.text import Text

from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Run
from autoresearch.record import git
from autoresearch.record.git import GitError
from autoresearch.record.results import row_commit
from autoresearch.record.workspace import Workspace
from autoresearch.report.digits import Digits

LINE_KINDS = {"+": "added", "-": "removed", "@": "place"}
NO_COMMIT = [("", "Its commit is not in this repository. `autoresearch sync` fetches it.")]
DIFF_STYLES = {"added": "green", "removed": "red", "place": "cyan", "": ""}


def diff_lines(workspace: Workspace, history: History, experiment: Experiment, most: int) -> list[tuple[str, str]]:
    """Return the lines of the diff against the experiment's parent, each with its kind."""
    if experiment.parent is None:
        return []
    try:
        text = git.diff(workspace.git, history.experiments[experiment.parent].commit, experiment.commit)
    except (GitError, OSError):
        return NO_COMMIT
    return lines_of_a_diff(text, most)


def lines_of_a_diff(text: str, most: int) -> list[tuple[str, str]]:
    lines = []
    is_in_header = False
    for line in wording.printable(text).split("\n")[:-1]:
        if line.startswith("diff --git"):
            is_in_header = True
            lines.append(("place", line.rpartition(" b/")[2]))
        elif line.startswith("@@") or not is_in_header:
            is_in_header = False
            lines.append((LINE_KINDS.get(line[:1], ""), line[:2000]))
    if len(lines) > most:
        return [*lines[:most], ("place", f"and {len(lines) - most:,} more lines")]
    return lines


def facts(history: History, experiment: Experiment) -> Iterator[tuple[str, str]]:
    verdict = experiment.verdict
    if verdict:
        yield "Verdict", f"{verdict.status}: {verdict.reason}"
    else:
        yield "Verdict", "none yet"
    undo = history.taken_back.get((history.tag, experiment.number))
    if undo:
        yield "Taken back", f"by #{undo.number}"
    if experiment.review and experiment.review.ruling == "approve":
        yield "Review", "a model read the diff, and found no cheat"
    if experiment.is_kept and experiment.proposal and history.withdrawn:
        yield "Withdrawn", "the closing check went against this session's keeps"
    proposal = experiment.proposal
    if proposal:
        yield "Hypothesis", proposal.hypothesis or "none given"
        yield "Changes", f"{proposal.changes} ({proposal.category})"
        assignment = proposal.assignment
        if assignment.phase:
            yield "Asked to", f"{assignment.operator}, in the phase {assignment.phase}"
        elif assignment.operator not in ("improve", "debug"):
            yield "Asked to", assignment.operator
        origin = f"turn {proposal.turn} by {history.turns[proposal.turn].agent}, on #{experiment.parent}"
        if assignment.repairs is not None:
            origin += f", to repair #{assignment.repairs}"
        elif assignment.builds_on is not None:
            origin += f", from the groundwork of #{assignment.builds_on}"
        if assignment.patch:
            origin += f"; known from {assignment.patch.name}"
        yield "Origin", origin
    yield "Commit", row_commit(experiment)


def run_facts(history: History, experiment: Experiment, digits: Digits) -> Iterator[tuple[str, str]]:
    for run in _runs(history, experiment):
        label = "Check" if run.purpose == "check" else "Seed"
        yield f"{label} {run.seed}", _describe_run(run, history.task.metric, digits)


def other_metrics(history: History, experiment: Experiment) -> Iterator[tuple[str, str]]:
    """List what the latest run printed besides its score."""
    for run in experiment.runs[-1:]:
        yield from ((name, f"{value:.10g}") for name, value in run.metrics.items() if name != history.task.metric)


def _describe_run(run: Run, metric: str, digits: Digits) -> str:
    score = "no score" if run.score is None else f"{metric} {digits.score(run.score)}"
    remarks = [score, wording.duration(run.seconds), run.node, run.error]
    if run.budget:
        remarks.append(f"with a budget of {wording.duration(run.budget)}")
    if run.repeat:
        remarks.append("again")
    if run.reused:
        remarks.append("reused")
    return ", ".join(filter(None, remarks))


def _runs(history: History, experiment: Experiment) -> list[Run]:
    return experiment.runs + [run for run in history.checks if run.experiment == experiment.number]


def render(workspace: Workspace, history: History, experiment: Experiment) -> Iterator[Text]:
    journal = workspace.journal(history.tag)
    yield Text(f"#{experiment.number} of session {history.tag}: {experiment.description}\n", "bold")
    paths = [journal.run_log(run) for run in _runs(history, experiment)]
    proposal = experiment.proposal
    if proposal:
        paths += [journal.build_log(proposal.turn, experiment.parent or 0)]
        paths += [journal.check_log(proposal.turn, experiment.parent or 0), journal.screen_log(experiment.number)]
        paths += [journal.turn_folder(proposal.turn)]
    logs = [("Log", str(path.relative_to(workspace.root))) for path in dict.fromkeys(paths) if path.exists()]
    runs = list(run_facts(history, experiment, Digits.of(history)))
    if metrics := ", ".join(map(" ".join, other_metrics(history, experiment))):
        runs.append(("Metrics", metrics))
    for name, text in [*facts(history, experiment), *runs, *logs]:
        yield Text.assemble((f"{name:<12}", "dim"), text)
    lines = diff_lines(workspace, history, experiment, 5000)
    if lines:
        yield Text("\n").join([Text(), *(Text(line, DIFF_STYLES[kind]) for kind, line in lines)])
    if experiment.verdict and experiment.verdict.tail:
        yield Text.assemble(("\nThe end of its output\n", "bold"), experiment.verdict.tail)
