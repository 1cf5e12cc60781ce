"""Steering by hand: what `try` and `undo` ask of a session, checked before it costs a run."""

from collections.abc import Callable
from uuid import uuid4

from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Wish
from autoresearch.history.wording import one_line, printable
from autoresearch.process.secrets import redact
from autoresearch.program.program import load
from autoresearch.record import changes, checkout
from autoresearch.record.branch import Branch
from autoresearch.record.drafts import carry, collisions
from autoresearch.record.git import Git
from autoresearch.record.workspace import PROGRAM, Workspace
from autoresearch.session import opening
from autoresearch.session.stopping import STOPPED


def session_in_hand(workspace: Workspace) -> History | None:
    """The one that a trial joins: the latest, as long as the checkout is still on it."""
    history = workspace.session() if workspace.journals() else None
    if not history or not (history.has_baseline or workspace.runner):
        return None
    if not history.has_ended:
        opening.check_branch(workspace, history)
    if not Branch(workspace, history.tag).is_checked_out:
        return None
    opening.check_commits(workspace, history)
    return history


def idea(text: str) -> Wish:
    if not text.strip():
        raise SetupError("--idea is empty. Say what the agent should try.")
    return Wish(id=uuid4().hex, text=redact(printable(text.strip())))


def edit(workspace: Workspace, history: History | None, message: str, tell: Callable[[str], None]) -> Wish:
    git, task = workspace.git, history.task if history else load(workspace.root / PROGRAM).settings.task
    checkout.check_checkout(workspace, task)
    seen, editable = checkout.working_tree(workspace, task), workspace.editable(task)
    if history:
        parent = _what_the_user_edited(workspace, history, seen)
        base = git("rev-parse", f"{parent.commit}^{{tree}}")
    else:
        base = git.tree_with(seen, [committed for committed, _ in git.differences("HEAD", seen, editable)])
    edited = [new for _, new in git.differences(base, seen, editable)]
    frozen = ", ".join([new.path for _, new in git.differences(base, seen, workspace.frozen(task))][:5])
    left_out = f"{frozen} changed too, outside `edit`, and is left out; `run --new` takes that up." if frozen else ""
    if not edited:
        raise SetupError(
            f"There is no edit to try in {', '.join(task.edit)}. Make one, or give an idea in words with --idea. "
            + left_out.replace(" too", "")
        )
    if left_out:
        tell(left_out)
    return Wish(id=uuid4().hex, text=one_line(redact(message)), base=base, tree=git.tree_with(base, edited))


def _what_the_user_edited(workspace: Workspace, history: History, seen: str) -> Experiment:
    """The best, unless keeps have passed their files by since they began to edit."""
    candidates = []
    for kept in reversed([history.baseline, *history.kept]):
        candidates.append(kept)
        if kept.branch_commit and not kept.left_alone:
            break
    editable = workspace.editable(history.task)
    return min(candidates, key=lambda kept: sum(changes.line_counts(workspace.git, kept.commit, seen, editable)))


def undo(workspace: Workspace, history: History | None, origin: History, kept: Experiment, reason: str) -> Wish:
    """`origin` is the session that kept the change, and `history` the one that takes it back."""
    git, name = workspace.git, f"#{kept.number}"
    if kept not in origin.kept:
        numbers = ", ".join(str(experiment.number) for experiment in origin.kept) or "nothing"
        raise SetupError(f"{name} is not a kept change, so there is nothing to take back. Kept: {numbers}.")
    before = _without_its_own_change(git, origin, kept)
    present = history.best.commit if history else checkout.working_tree(workspace, origin.task)
    without = carry(git, kept.commit, before, present)
    if not git.differences(present, without):
        raise SetupError(f"The files no longer hold what {name} changed, so there is nothing to take back.")
    if git.differences(present, carry(git, before, kept.commit, without)):
        raise SetupError(
            f"The lines that {name} changed have changed again since, and taking it back would lose that. "
            "Undo the later keep first, or edit the file and use `autoresearch try`."
        )
    if history and history.best.branch_commit and (paths := collisions(git, present, without, "HEAD")):
        raise SetupError(
            f"You have committed a change to the lines of {', '.join(paths)} that {name} changed, and taking it back "
            "would lose that. Edit the file and use `autoresearch try`."
        )
    return Wish(
        id=uuid4().hex,
        text=one_line(
            f"undo {name}{'' if history and history.tag == origin.tag else f' of {origin.tag}'}: {kept.description}"
        ),
        base=git("rev-parse", f"{present}^{{tree}}"),
        tree=without,
        undoes=(origin.tag, kept.number),
        reason=one_line(redact(reason), 600),
    )


def _without_its_own_change(git: Git, history: History, kept: Experiment) -> str:
    """A tried edit also holds what the user had committed before it, and an undo must leave that."""
    landed = kept.branch_commit
    if kept.wish and kept.wish.tree and landed and git.has(landed) and git.differences(f"{landed}^", landed):
        return carry(git, landed, f"{landed}^", kept.commit)
    return [history.baseline, *history.kept][history.kept.index(kept)].commit


def _experiment(history: History, wish: Wish) -> Experiment | None:
    return next((e for e in reversed(history.experiments) if e.wish and e.wish.id == wish.id), None)


def is_pending(history: History, wish: Wish) -> bool:
    if experiment := _experiment(history, wish):
        return not experiment.verdict or (experiment in history.kept and not experiment.branch_commit)
    return wish.id in history.wishes or any(proposal.wish == wish for proposal in history.waiting.values())


def was_passed_over(history: History, wish: Wish) -> bool:
    """The session reached its end before it came to this."""
    return history.has_ended and not history.stop_asked and all(t.began.wish != wish.id for t in history.turns.values())


def outcome(history: History, wish: Wish) -> str:
    experiment = _experiment(history, wish)
    if is_pending(history, wish):
        raise AutoresearchError("The runner went before the verdict. `autoresearch run` resumes, and tries this first.")
    if not experiment or not experiment.verdict:
        failure = next((turn.failure for turn in history.turns.latest_first() if turn.began.wish == wish.id), None)
        cause = STOPPED if history.stop_asked else "the best moved, and on it this repeats an earlier experiment"
        raise AutoresearchError(f"Nothing was tried: {failure.message if failure else cause}.")
    details = f"`autoresearch show {experiment.number}` has the details."
    if experiment.verdict.status == "keep":
        return f"{'Taken back' if wish.undoes else 'Kept'}, as commit {(experiment.branch_commit or '')[:7]}. {details}"
    if wish.undoes:
        raise AutoresearchError(f"Not taken back, because the code fails without that change. {details}")
    return f"Not kept{'; your edit stays in your files' if wish.tree else ''}. {details}"
