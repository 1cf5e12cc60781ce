"""Carry sessions to and from a remote. A journal only grows, so the longer of two copies holds the shorter."""

import os
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import dataclass

from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history.wording import count
from autoresearch.record import checkout, uncommitted
from autoresearch.record.branch import Branch
from autoresearch.record.git import Git
from autoresearch.record.observer import Observer
from autoresearch.record.results import Results
from autoresearch.record.session_bundle import SessionBundle, pack, whole_lines
from autoresearch.record.workspace import PROGRAM, Workspace

BRANCHES = "refs/heads/autoresearch/"
FAMILIES = ("refs/autoresearch/", BRANCHES)
INCOMING = "refs/autoresearch-incoming/"


def list_refs(git: Git, *patterns: str) -> dict[str, str]:
    listing = git("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
    return dict(line.split() for line in listing.splitlines())


@dataclass(frozen=True)
class Remote:
    """The git remote that sessions are fetched from and pushed to."""

    git: Git
    name: str

    @classmethod
    def choose(cls, git: Git, name: str | None) -> "Remote":
        known = git("remote").split()
        if name:
            if name not in known and os.path.exists(name):  # noqa: PTH110
                name = os.path.abspath(name)  # noqa: PTH100 (git runs at the top of the repository)
            return cls(git, name)
        if "origin" in known:
            return cls(git, "origin")
        if len(known) == 1:
            return cls(git, known[0])
        fix = f"Name one of: {', '.join(known)}" if known else "Add one with `git remote add origin ADDRESS`"
        raise SetupError(f"There is no remote called origin. {fix}.")

    def fetch(self) -> dict[str, str]:
        """Fetch the sessions' commits, and return the remote's refs by their names there. Our refs do not move."""
        specs = [f"+{family}*:{INCOMING}{family}*" for family in FAMILIES]
        self._call("fetch", "--quiet", "--no-tags", "--prune", "--", self.name, *specs)
        refs = list_refs(self.git, INCOMING)
        self.git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs).encode())
        return {ref.removeprefix(INCOMING): commit for ref, commit in refs.items()}

    def push(self, refs: dict[str, str]) -> None:
        """Push refs, never by force.

        They go in order, so that a journal arrives after all the commits that it names.
        """
        specs = [f"{commit}:{ref}" for ref, commit in refs.items()]
        for first in range(0, len(specs), 500):
            self._call("push", "--quiet", "--atomic", "--no-follow-tags", "--", self.name, *specs[first : first + 500])

    def _call(self, *arguments: str) -> None:
        env = dict(os.environ)
        if not sys.stdin.isatty():
            env["GIT_TERMINAL_PROMPT"] = "0"
        done = subprocess.run(
            ["git", *arguments], cwd=self.git.cwd, env=env, capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            fix = f"Check your access to {self.name}"
            if "shallow update not allowed" in done.stderr:
                fix = "This clone lacks its older commits, so fetch them with `git fetch --unshallow`"
            raise AutoresearchError(f"{done.stderr.strip()}\n\ngit {arguments[0]} failed. {fix}; sync again.")


class Sync:
    """One exchange of every session with a remote."""

    def __init__(
        self,
        workspace: Workspace,
        remote: str | None,
        dry_run: bool,
        with_uncommitted: bool,
        observer: Observer,
    ) -> None:
        self._workspace = workspace
        self._git = workspace.git
        self._dry_run = dry_run
        self._with_uncommitted = with_uncommitted
        self._observer = observer
        self._remote = Remote.choose(workspace.git, remote)
        self._may_take = not workspace.runner
        self._theirs = self._remote.fetch()
        self._outgoing: dict[str, str] = {}
        self._taken: dict[str, SessionBundle] = {}
        self._is_whole = True
        self._was_in_step = True

    def run(self) -> bool:
        """Sync every session. Return False if one of them could not be brought into step."""
        tags = [ref.split("/")[2] for ref in self._theirs if ref.count("/") == 3 and ref.endswith("/journal")]
        with self._workspace.lock() if self._may_take else nullcontext():
            for tag in dict.fromkeys([*(journal.tag for journal in self._workspace.journals()), *tags]):
                self._session(Branch(self._workspace, tag))
            if self._taken:
                self._settle()
        if self._outgoing and not self._dry_run:
            self._remote.push(self._outgoing)
        if self._was_in_step:
            self._observer.note(
                f"Everything is in step with {self._remote.name}." if tags else "There is no session to sync."
            )
        elif self._is_whole:
            self._observer.note("Nothing was changed: this was a dry run." if self._dry_run else "Done.")
        return self._is_whole

    def _session(self, branch: Branch) -> None:
        journal = self._workspace.journal(branch.tag)
        commit = self._theirs.get(branch.ref("journal"))
        bundle = SessionBundle(self._workspace, journal, commit) if commit else None
        ours = whole_lines(journal.path.read_bytes()) if journal.began else b""
        theirs = bundle.read(journal.path) if bundle else b""
        if not ours and not theirs:  # another workspace's, in the same repository
            return None
        if (bundle and not theirs) or not (ours.startswith(theirs) or theirs.startswith(ours)):
            return self._leave(
                branch,
                "it has a different journal on each side. Sync it to another remote. Or, to take theirs, move "
                f"{journal.folder} away, rename the branch with `git branch -m`, and sync again",
            )
        head = branch.head
        their_head = self._theirs.get(f"refs/heads/{branch.name}")
        is_ahead = bool(head and head != their_head and (not their_head or self._git.is_ancestor(their_head, head)))
        is_behind = bool(their_head and head != their_head and (not head or self._git.is_ancestor(head, their_head)))
        if head != their_head and not is_ahead and not is_behind:
            return self._leave(
                branch, f"its branch has new commits on both sides. Merge {their_head} into it, and sync"
            )
        is_behind = is_behind and bool(head or len(theirs) > len(ours))  # a branch that the user deleted stays so
        if len(theirs) > len(ours) or is_behind:
            if not self._may_take:
                return self._leave(branch, "the remote has more of it, and a runner is at work here. Sync after it")
            self._take(branch, bundle if len(theirs) > len(ours) else None, their_head if is_behind else None)
        if len(ours) > len(theirs) or is_ahead:
            if files := self._uncommitted_in(branch):
                return self._leave(
                    branch,
                    f"it began with your uncommitted edits to {', '.join(files)}. If they hold nothing private, "
                    "`sync --with-uncommitted` sends it",
                )
            self._send(branch, commit, with_journal=len(ours) > len(theirs), head=head if is_ahead else None)
        return None

    def _uncommitted_in(self, branch: Branch) -> list[str]:
        """Return the files whose uncommitted edits the session would send to the remote for the first time.

        The list leaves out program.md, which is sent with a journal in any case.
        """
        if self._with_uncommitted:
            return []
        published = [
            f"--remotes={self._remote.name}/",
            *{commit for ref, commit in self._theirs.items() if ref.endswith("/0") or ref.startswith(BRANCHES)},
        ]
        tips = filter(None, [branch.head, self._git.resolve(branch.ref(0))])
        commits = [commit for tip in tips for commit in uncommitted.records(self._git, tip, published)]
        return [
            path for path in uncommitted.files_of(self._git, commits) if path != str(self._workspace.prefix / PROGRAM)
        ]

    def _leave(self, branch: Branch, why: str) -> None:
        self._is_whole = False
        self._was_in_step = False
        self._observer.note(f"Session {branch.tag} is left as it is: {why}.")

    def _send(self, branch: Branch, parent: str | None, with_journal: bool, head: str | None) -> None:
        journal = self._workspace.journal(branch.tag)
        parts = []
        last = {}
        if with_journal and journal.began:
            last[branch.ref("journal")], size = pack(self._workspace, journal, journal.began.task.results, parent)
            head = branch.head if head else None  # a runner may have moved it meanwhile
            parts.append(
                f"its journal, prompts, replies and logs, with the results and {PROGRAM} ({size / 1e6:.1f} MB)"
            )
        ours = list_refs(self._git, branch.ref(""))
        refs = {ref: commit for ref, commit in ours.items() if ref not in self._theirs}
        experiments = sum(ref.removeprefix(branch.ref("")).isdigit() for ref in refs)
        if experiments:
            parts.insert(0, f"the code of {count(experiments, 'experiment')}")
        if refs and all(self._theirs.get(ref, commit) == commit for ref, commit in ours.items()):
            refs = {branch.ref("*"): branch.ref("*")}  # git would compare each name with all the others
        if head:
            known = [commit for ref, commit in self._theirs.items() if ref.startswith(BRANCHES)]
            commits = int(self._git("rev-list", "--count", head, "--not", f"--remotes={self._remote.name}/", *known))
            parts.insert(
                0, f"the branch {branch.name} ({count(commits, 'new commit')}, including your own that it builds on)"
            )
            refs[f"refs/heads/{branch.name}"] = head
        self._was_in_step = False
        self._observer.note("\n  - ".join([f"To send to {self._remote.name}, of session {branch.tag}:", *parts]))
        self._outgoing |= refs | last

    def _take(self, branch: Branch, bundle: SessionBundle | None, head: str | None) -> None:
        git = self._git
        self._was_in_step = False
        what = f"session {branch.tag}" if bundle else f"commits on {branch.name}"
        self._observer.note(f"To take from {self._remote.name}: {what}")
        if self._dry_run:
            return
        if bundle:
            self._take_refs(branch)
        if head:
            before = branch.head or git.empty_tree
            git("update-ref", "-m", "autoresearch sync", f"refs/heads/{branch.name}", head, branch.head or "")
            if branch.is_checked_out:
                self._follow(before, head)
        if bundle:
            bundle.unpack()
            self._taken[branch.tag] = bundle

    def _take_refs(self, branch: Branch) -> None:
        """Set the session's refs to the remote's. A commit of ours that loses its ref gets another."""
        ours = list_refs(self._git, branch.ref(""))
        wanted = {}
        for ref, commit in self._theirs.items():
            if ref.startswith(branch.ref("")) and ref != branch.ref("journal") and ours.get(ref) != commit:
                wanted[ref] = commit
                if ref in ours:
                    wanted[branch.ref(f"replaced/{ours[ref]}")] = ours[ref]
        updates = "".join(f"update {ref} {commit}\n" for ref, commit in wanted.items())
        self._git("update-ref", "--stdin", stdin=updates.encode())

    def _follow(self, old: str, new: str) -> None:
        checkout.follow_index(self._git, old, new)
        if left_alone := checkout.follow_files(self._git, old, new):
            self._observer.note(f"Your own version stays of {', '.join(left_alone)}.")

    def _settle(self) -> None:
        """Check the latest session's branch out if nothing of the user's is in the way, and update the log."""
        git = self._git
        root = self._workspace.root
        histories = [journal.history() for journal in self._workspace.journals() if journal.tag in self._taken]
        latest = Branch(self._workspace, self._workspace.journals()[-1].tag)
        head = latest.head
        if latest.tag in self._taken and head and not latest.is_checked_out:
            here = git.resolve("HEAD")
            logs = self._workspace.pathspec([history.task.results for history in histories], "exclude,")
            if not here or (git.is_ancestor(here, head) and not git("diff", "--name-only", "HEAD", "--", ".", *logs)):
                git("symbolic-ref", "-m", f"checkout: moving to {latest.name}", "HEAD", f"refs/heads/{latest.name}")
                self._follow(here or git.empty_tree, head)
                self._observer.note(f"Switched to {latest.name}.")
            else:
                self._observer.note(f"Your checkout is left alone. To go on from the best: git switch {latest.name}")
        for history in reversed(histories):
            self._taken[history.tag].extend(root / history.task.results)
            if not (root / PROGRAM).exists():
                self._taken[history.tag].extend(root / PROGRAM)
        for history in histories:
            results = Results(root / history.task.results)
            if not results.path.resolve().is_relative_to(root) or results.is_foreign(history.task.metric):
                continue
            for experiment in results.missing(history):
                if experiment.branch_commit or experiment not in history.kept:
                    results.append(experiment, history)
