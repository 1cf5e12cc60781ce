"""The gates that need no process: scope, syntax and the seed."""

from autoresearch.edits.compare import changes_only_seeds
from autoresearch.edits.parse import ParseError, meaning
from autoresearch.edits.source import Source
from autoresearch.history.values import Task, Verdict
from autoresearch.history.wording import one_line
from autoresearch.record.workspace import Workspace
from autoresearch.text import decode


def refusal(gate: str, cause: str, tail: str = "", is_final: bool = True) -> Verdict:
    reason = f"refused by the {gate} gate: {cause}"
    return Verdict(status="discard", reason=reason, gate=gate, tail=tail, is_final=is_final)


def inspect(workspace: Workspace, task: Task, parent: str, commit: str) -> Verdict | None:
    git = workspace.git
    allowed = git.differences(parent, commit, workspace.editable(task))
    if outside := [new.path for old, new in git.differences(parent, commit) if (old, new) not in allowed]:
        return refusal("scope", one_line(f"it changed {', '.join(outside)}, outside `edit`"))
    for old, new in allowed:
        if new.mode == "120000":
            return refusal("scope", one_line(f"it made {new.path} a symbolic link"))
        if Source(old.path, decode(git.read(old))).changed_parts(Source(new.path, decode(git.read(new)))) is not None:
            continue  # each part that changed has been parsed
        error = new.exists and _syntax_error(new.path, git.read(new))
        # A file that did not parse before is in a dialect that we do not know, such as a newer Python's.
        if error and not (old.exists and _syntax_error(old.path, git.read(old))):
            return refusal("syntax", one_line(f"{new.path}: {error}"))
    return None


def of_the_seed(workspace: Workspace, parent: str, commit: str) -> Verdict | None:
    git = workspace.git
    for old, new in git.differences(parent, commit):
        if not (old.is_file and new.is_file and changes_only_seeds(new.path, *map(decode, map(git.read, (old, new))))):
            return None
    return refusal("seed", "it changes only a random seed, so any gain would be luck")


def _syntax_error(path: str, source: bytes) -> str | None:
    try:
        meaning(path, source)
    except ParseError as error:
        return str(error)
    return None
