"""This module finds reasons to doubt the scores, in a session's journal or else in the keeps of a log."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise, takewhile

from autoresearch.history.fold import History
from autoresearch.history.values import gain
from autoresearch.history.wording import change, count
from autoresearch.judge.closing import Check
from autoresearch.judge.estimator import estimator_for
from autoresearch.judge.rows import Rows
from autoresearch.record.branch import Branch
from autoresearch.record.drafts import editable_names
from autoresearch.record.git import GitError
from autoresearch.record.workspace import Workspace
from autoresearch.report.foreign.columns import OTHER_DIRECTION, OTHER_METRIC
from autoresearch.report.log import ResultLog
from autoresearch.text import decode

MAIN_PART = re.compile(r"""(?m)^if __name__ *== *["']__main__["'] *:.*(?:\n(?:[ \t#].*)?$)*""")


def caveats(workspace: Workspace | None, log: ResultLog) -> Iterator[str]:
    histories = log.histories
    if not workspace or not histories:
        yield from _of_the_keeps(log)
        return
    yield from _of_the_session(workspace, histories[-1])
    if len({history.launch.fingerprint for history in histories}) > 1:
        yield "the sessions differ in machine, data or frozen files, so their scores cannot be compared"
    foreign = sum(not row.is_misdirected for row in takewhile(lambda row: not row.source, log.rows))
    if foreign:
        yield f"the baseline is not taken from the first {count(foreign, 'row')}, whose machine is unknown"
    if log.displaced:
        if len(histories) == 1:
            names = [f"#{number}" for _, number in sorted(log.displaced)]
        else:
            names = [f"#{tag}/{number}" for tag, number in sorted(log.displaced)]
        listed = ", ".join(names[:10])
        if len(names) > 10:
            listed += " and more"
        yield f"the best lacks the change of {listed}, so that is not listed as kept; combining them may gain more"


def _of_the_keeps(log: ResultLog) -> Iterator[str]:
    keeps = [(row, row.score) for row in log.rows if row.status == "keep" and row.score is not None]
    if not log.direction or len(keeps) < 2:
        return
    fix = f"{OTHER_METRIC}, {OTHER_DIRECTION}"
    scores = [score for _, score in keeps]
    heights = [gain(log.direction, scores[0], score) for score in scores]
    peaks = list(accumulate(heights, max))
    fallen = [s for s, height, peak in zip(scores, heights, peaks, strict=True) if peak - height > peaks[-1] / 4]
    restarts = sum(row.is_baseline for row, _ in keeps[1:-1])
    if restarts:
        yield f"the baseline is measured again {count(restarts, 'time')}, so scores may not be comparable"
    steps = len(keeps) - 1
    idle = sum(after <= before for before, after in pairwise(heights))
    if idle >= max(3, steps / 3):
        yield f"{idle} of {steps} keeps did not improve {log.metric}; {fix}"
    elif fallen:
        cause = "so the conditions or the goal may have changed"
        yield f"a keep at {fallen[0]:g} is well short of an earlier one, {cause}; {fix}"


def _of_the_session(workspace: Workspace, history: History) -> Iterator[str]:
    changed = history.best.left_alone
    if changed:
        best = Branch(workspace, history.tag).ref(history.best.number)
        yield f"you changed {', '.join(changed[:5])} meanwhile; the scores are those of {best}, not of your version"
    failed = [run for run in history.checks if run.fault and not run.experiment]
    if failed:
        yield f"the baseline failed {count(len(failed), 'run')} of the closing check: {failed[-1].error}"
    for row in [row for row in Rows(history).between(history.best, history.baseline) if row.is_worse][:3]:
        yield f"the best is worse than the baseline in another benchmark: {row.in_words}"
    unreviewed = [f"#{keep.number}" for keep in history.standing_keeps if keep.review and keep.review.ruling == "none"]
    if unreviewed:
        yield f"the review of {', '.join(unreviewed[:10])} failed, so no model has read that for cheating"
    if Check.of(history).holds_an_outlier:
        yield "one run of the closing check seems far off. `autoresearch verify` adds pairs, so that it can be left out"
    scorer = _editable_scorer(workspace, history)
    if scorer:
        yield f"the score is printed by {scorer}, which the agent can edit. Move the scoring to a frozen file"
    if len({run.node for experiment in history.judged for run in experiment.runs}) > 1:
        yield "the runs were on several nodes, whose scores differ; each gain is against the best on its own node"
    if history.drifts:
        yield (
            f"the machine drifted {count(len(history.drifts), 'time')}, so that in the end the same code scored "
            f"{change(history.largest_drift)}. The verdicts allow for that, "
            "but the rows' scores cannot all be compared"
        )
    estimator = estimator_for(history)
    if history.kept and not estimator.noise.freedom:
        yield "the seed was not varied (rigor is `fast`), so small gains may be luck"
    elif estimator.noise.freedom and not estimator.noise_between_seeds:
        yield (
            "the seed has no effect: every repeat gave the same score, so a gain may suit only these very inputs. "
            "If the task has randomness, seed it from AUTORESEARCH_SEED"
        )
    if history.launch.unprotected:
        yield history.launch.unprotected


def _editable_scorer(workspace: Workspace, history: History) -> str | None:
    """Find an editable file that the command starts, or that names the metric where it prints."""
    task = history.task
    try:
        names = editable_names(workspace.git, workspace, task)
    except GitError:
        return None
    first_word = r"(?:^|[;&|]\s*)(?:\S*(?:python|PYTHON|sh|node|uv run)[\w.\"}]*\s+(?:-\w\s+|python\s+)*)?(?:\./)?"
    printing = re.compile(rf"(print|echo|write|log).*[\"' ]{re.escape(task.metric.rpartition('.')[2])}[\"']? ?[:=]")
    for name in names[:200]:
        path = workspace.root / name
        is_started_last = re.search(rf"{first_word}{re.escape(name)}\b[^;&|]*$", task.run)
        text = decode(path.read_bytes())[:200_000]
        if not re.search(rf"{re.escape(path.stem)}\b", task.run):  # so it is at most imported
            text = MAIN_PART.sub("", text)
        if is_started_last or printing.search(text):
            return name
    return None
