"""Decide whether `run` resumes a session or begins one, and with which flags and limits."""

import re
import time
from datetime import datetime

from autoresearch.commands import slurm
from autoresearch.errors import SetupError
from autoresearch.history.fold import History, branch_name
from autoresearch.history.values import Limits, Task
from autoresearch.process.secrets import MASK, redact
from autoresearch.program.program import Flags
from autoresearch.program.settings import Settings
from autoresearch.record import checkout
from autoresearch.record.branch import Branch
from autoresearch.record.pins import missing_commits
from autoresearch.record.results import SHORT
from autoresearch.record.uncommitted import working_tree
from autoresearch.record.workspace import PROGRAM, STATE, Workspace

DEVICE_FLAGS = ("workers", "ray")
SAME_MORNING_SECONDS = 4 * 3600
AGENT_FLAGS = ("agent", "agent_command", "model")


def open_session(workspace: Workspace, tag: str | None) -> History | None:
    """Return the session to resume, if there is one.

    A session that never got its baseline is not resumed. It begins again from the files as they are now.
    """
    journals = [journal for journal in workspace.journals() if tag in (None, journal.tag)]
    if not journals:
        return None
    history = journals[-1].history_to_read()
    if history.has_ended or not history.has_baseline:
        return None
    return journals[-1].history()


def refuse_a_second_session(workspace: Workspace, tag: str | None) -> None:
    history = open_session(workspace, None)
    if history:
        raise SetupError(
            f"Session {history.tag} is still open. `run` resumes it, and `run --new --tag {tag}` ends it first."
        )


def uncommitted_edits(workspace: Workspace, task: Task, tree: str) -> str | None:
    """Return a note that the baseline includes the user's uncommitted edits, if it does.

    That would surprise a user whose edit was tried, was not kept, and is still in the files, so the note says so.
    """
    git = workspace.git
    editable = workspace.editable(task)
    files = [new.path for _, new in git.differences("HEAD", tree)]
    if not files:
        return None
    note = f"The baseline has your uncommitted edits to {', '.join(files)}."
    if not workspace.journals() or not git.differences("HEAD", tree, editable):
        return note
    for tried in workspace.session().judged:
        if tried.is_kept or not tried.wish:
            continue
        edit = tried.wish.tree
        if edit and git.has(edit) and not git.differences(edit, tree, editable):
            fix = f"`git switch {checkout.current_branch(git)}` and `run --new` start without them"
            return f"{note} They were tried as #{tried.number} and not kept; {fix}."
    return note


def choose_tag(workspace: Workspace, wanted: str | None) -> str:
    if wanted is not None:
        is_valid = workspace.git.attempt("check-ref-format", f"refs/heads/{branch_name(wanted)}") is not None
        if not is_valid or not re.fullmatch(r"\w[\w.-]{0,79}", wanted):
            raise SetupError(f"--tag {wanted!r} cannot name a branch. Use letters, digits and dashes.")
        if not _is_free(workspace, wanted):
            raise SetupError(
                f"The tag {wanted} belongs to an earlier session or branch. Choose another, or leave --tag out."
            )
        return wanted
    current = _current_branch(workspace)
    if workspace.journal(current.tag).began and current.is_checked_out and _is_free(workspace, current.tag):
        return current.tag
    today = datetime.now().strftime("%b%d").lower()
    tags = [today, *(f"{today}-{number}" for number in range(2, 10_000))]
    return next(tag for tag in tags if _is_free(workspace, tag))


def _current_branch(workspace: Workspace) -> Branch:
    name = checkout.current_branch(workspace.git) or ""
    return Branch(workspace, name.removeprefix("autoresearch/"))


def _is_free(workspace: Workspace, tag: str) -> bool:
    journal = workspace.journal(tag)
    branch = Branch(workspace, tag)
    began = journal.began
    if began:
        history = journal.history_to_read()
        return not history.has_baseline and not branch.is_ahead_of(history) and _holds_no_only_copy(branch, began.task)
    elsewhere = workspace.git("for-each-ref", f"refs/remotes/*/{branch.name}")
    return not branch.head and not workspace.git.resolve(branch.ref(0)) and not elsewhere


def _holds_no_only_copy(branch: Branch, task: Task) -> bool:
    """Return whether the branch can be reused without losing work.

    Its first commit may be the only copy left of the user's uncommitted edits.
    """
    if not branch.head or branch.is_checked_out:
        return True
    return not branch.workspace.git.differences(branch.head, working_tree(branch.workspace, task))


def resumed_flags(history: History, given: Flags) -> Flags:
    """Return the session's stored flags, overridden by those given now.

    Flags hold until they are given again, so that a bare `run` cannot lose a cap or switch to a paid agent.
    """
    flags = dict(history.launch.flags)
    if "agent" in given or "agent_command" in given:
        flags = {name: value for name, value in flags.items() if name not in AGENT_FLAGS}
    flags.update(given)
    if masked := [name for name, value in flags.items() if MASK in value and name not in given]:
        raise SetupError(
            f"The session's --{masked[0].replace('_', '-')} held a secret, so it was not stored. Give it again."
        )
    return flags


def has_the_same_agent(history: History, flags: Flags) -> bool:
    return all(history.launch.flags.get(name, "") == redact(flags.get(name, "")) for name in AGENT_FLAGS)


def limits(settings: Settings, history: History | None, given: Flags) -> Limits:
    """Return the limits of this launch, and decide which day `--until` means on a resume.

    If the session is resumed soon after 07:00, its `--until 07:00` still means that morning. In the evening it means
    the next. A requeued Slurm job keeps its deadline however long it waited, since nobody is there to mean another.
    """
    fresh = settings.limits(datetime.now())
    is_requeued = slurm.is_requeued()
    if not history or ("until" in given and not is_requeued):
        return fresh
    earlier = history.launch.limits.until
    is_the_same = earlier and datetime.fromtimestamp(earlier).time() == settings.until
    if earlier and is_the_same and (is_requeued or time.time() < earlier + SAME_MORNING_SECONDS):
        return fresh.model_copy(update={"until": earlier})
    return fresh


def check_branch(workspace: Workspace, history: History) -> None:
    branch = Branch(workspace, history.tag)
    if branch.is_ahead_of(history):
        raise SetupError(
            f"The journal of session {history.tag} is older than its code in git, as if it came from a backup: it ends "
            f"at #{len(history.experiments) - 1}. Put the newer journal in {workspace.journal(history.tag).folder}, or "
            "fetch it with `autoresearch sync`. Or go on from your files with `run --new`, which keeps every commit."
        )
    if not branch.is_checked_out:
        raise SetupError(
            f"Session {history.tag} is still open, and you are not on its branch. "
            f"Resume it after `git switch {history.branch}`, or end it and start from here with `run --new`."
        )


def check_commits(workspace: Workspace, history: History) -> None:
    missing = missing_commits(workspace.git, history)
    if missing:
        listed = ", ".join(f"{name} ({commit[:SHORT]})" for name, commit in list(missing.items())[:10])
        raise SetupError(
            f"Git no longer has the code of {listed} in session {history.tag}: refs/autoresearch/ was deleted or not "
            "copied. `autoresearch sync` fetches it if it was sent, and `run --new` starts again from your files."
        )


def lost_journal(workspace: Workspace) -> list[str]:
    """Return a warning if the checkout is on a session's branch, and that session's journal has been deleted."""
    branch = _current_branch(workspace)
    if workspace.journal(branch.tag).began or not branch.is_checked_out or not workspace.git.resolve(branch.ref(0)):
        return []
    programs = workspace.git.paths("ls-files", "--cached", "--others", "--exclude-standard", f":(glob)**/{PROGRAM}")
    if any(Workspace((workspace.top / path).parent).journal(branch.tag).path.exists() for path in programs):
        return []
    return [
        f"The journal of session {branch.tag} is not in {STATE}/, which `git clean -x` and `git stash --all` remove. "
        f"So it cannot be resumed or reported on. Its keeps are on this branch, and its code is in {branch.ref('')}."
    ]


def check_resume(workspace: Workspace, history: History, settings: Settings) -> list[str]:
    """Raise SetupError if the session cannot be resumed. Return a warning about changes that it will not use."""
    check_branch(workspace, history)
    check_commits(workspace, history)
    task = history.task
    keys = [f"`{key}`" for key, value in settings.task if value != getattr(task, key)]
    files = workspace.git.paths("diff", "--name-only", history.baseline.commit, "--", *workspace.frozen(task))
    changed = ", ".join((keys + files)[:6])
    if changed:
        return [f"Changed since the session began, and not used in it: {changed}. `run --new` starts afresh with them."]
    return []


def device_flags(history: History | None) -> Flags:
    if not history:
        return {}
    return {name: value for name, value in history.launch.flags.items() if name in DEVICE_FLAGS}
