"""`undo`: a request to take a keep back, refused if that would lose other work."""

from uuid import uuid4

from autoresearch.errors import SetupError
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import UserRequest
from autoresearch.history.wording import one_line
from autoresearch.process.secrets import redact
from autoresearch.record.drafts import collisions, rebase
from autoresearch.record.git import Git
from autoresearch.record.uncommitted import working_tree
from autoresearch.record.workspace import Workspace


def undo_request(
    workspace: Workspace, history: History | None, origin: History, kept: Experiment, reason: str
) -> UserRequest:
    """Build the request that takes a kept change back.

    `origin` is the session that kept the change, and `history` the one that takes it back.
    """
    git = workspace.git
    name = f"#{kept.number}"
    if kept not in origin.kept:
        numbers = ", ".join(str(experiment.number) for experiment in origin.kept) or "nothing"
        raise SetupError(f"{name} is not a kept change, so there is nothing to take back. Kept: {numbers}.")
    before = _without_its_own_change(git, origin, kept)
    present = history.best.commit if history else working_tree(workspace, origin.task)
    without = rebase(git, kept.commit, before, present)
    if not git.differences(present, without):
        raise SetupError(f"The files no longer hold what {name} changed, so there is nothing to take back.")
    if git.differences(present, rebase(git, before, kept.commit, without)):
        raise SetupError(
            f"The lines that {name} changed have changed again since, and taking it back would lose that. "
            "Undo the later keep first, or edit the file and use `autoresearch try`."
        )
    if history and history.best.branch_commit:
        paths = ", ".join(collisions(git, present, without, "HEAD"))
        if paths:
            raise SetupError(
                f"You have committed a change to the lines of {paths} that {name} changed, and taking it back "
                "would lose that. Edit the file and use `autoresearch try`."
            )
    if not history or history.tag != origin.tag:
        name += f" of {origin.tag}"
    return UserRequest(
        id=uuid4().hex,
        text=one_line(f"undo {name}: {kept.description}"),
        base=git("rev-parse", f"{present}^{{tree}}"),
        tree=without,
        undoes=(origin.tag, kept.number),
        reason=one_line(redact(reason), 600),
    )


def _without_its_own_change(git: Git, history: History, kept: Experiment) -> str:
    """Return the code of a keep with only its own change removed.

    An edit from `try` also holds what the user had committed before it, and an undo must leave that in place.
    """
    landed = kept.branch_commit
    if kept.wish and kept.wish.tree and landed and git.has(landed) and git.differences(f"{landed}^", landed):
        return rebase(git, landed, f"{landed}^", kept.commit)
    earlier = [history.baseline, *history.kept[: history.kept.index(kept)]]
    return earlier[-1].commit
