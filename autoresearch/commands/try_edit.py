"""`try`: the user's edit or idea as a request to the session, checked before it costs a run."""

from uuid import uuid4

from autoresearch.errors import SetupError
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import UserRequest
from autoresearch.history.wording import one_line, printable
from autoresearch.process.secrets import redact
from autoresearch.program.program import load
from autoresearch.record import checkout, git
from autoresearch.record.observer import Observer
from autoresearch.record.uncommitted import WorkingFiles
from autoresearch.record.workspace import PROGRAM, Workspace


def idea_request(text: str) -> UserRequest:
    if not text.strip():
        raise SetupError("--idea is empty. Say what the agent should try.")
    return UserRequest(id=uuid4().hex, text=redact(printable(text.strip())))


def edit_request(workspace: Workspace, history: History | None, message: str, observer: Observer) -> UserRequest:
    git = workspace.git
    task = history.task if history else load(workspace.root / PROGRAM).settings.task
    checkout.check_checkout(workspace, task)
    files = WorkingFiles.of(workspace, task)
    if files.remark:
        observer.note(files.remark)
    seen = files.tree
    editable = workspace.editable(task)
    if history:
        parent = _what_the_user_edited(workspace, history, seen)
        base = git("rev-parse", f"{parent.commit}^{{tree}}")
    else:
        base = git.tree_with(seen, [committed for committed, _ in git.differences("HEAD", seen, editable)])
    edited = [new for _, new in git.differences(base, seen, editable)]
    frozen = ", ".join([new.path for _, new in git.differences(base, seen, workspace.frozen(task))][:5])
    left_out = "outside `edit`, and is left out; `run --new` takes that up."
    if not edited:
        error = f"There is no edit to try in {', '.join(task.edit)}. Make one, or give an idea in words with --idea."
        if frozen:
            error += f" {frozen} changed, {left_out}"
        raise SetupError(error)
    if frozen:
        observer.note(f"{frozen} changed too, {left_out}")
    return UserRequest(id=uuid4().hex, text=one_line(redact(message)), base=base, tree=git.tree_with(base, edited))


def _what_the_user_edited(workspace: Workspace, history: History, seen: str) -> Experiment:
    """Return the version that the user's edit is based on.

    That is the best, unless later keeps were not written to the user's files because the user was editing them. Then it
    is whichever of those versions is closest to the files.
    """
    candidates = []
    for kept in reversed([history.baseline, *history.kept]):
        candidates.append(kept)
        if kept.branch_commit and not kept.left_alone:
            break
    editable = workspace.editable(history.task)

    def lines_apart(kept: Experiment) -> int:
        counts = git.line_counts(workspace.git, kept.commit, seen, editable)
        return sum(added + removed for added, removed in counts.values())

    return min(candidates, key=lines_apart)
