"""A git remote. Unlike the runner's other git commands, these may ask the user's terminal for a passphrase."""

import os
import subprocess
import sys
from dataclasses import dataclass

from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.record.git import Git

BRANCHES = "refs/heads/autoresearch/"
FAMILIES = ("refs/autoresearch/", BRANCHES)
INCOMING = "refs/autoresearch-incoming/"


def list_refs(git: Git, *patterns: str) -> dict[str, str]:
    listing = git("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
    return dict(line.split() for line in listing.splitlines())


@dataclass(frozen=True)
class Remote:
    """Where sessions are fetched from and pushed to."""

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
        """Brings the commits here, and returns the remote's refs by their own names. Ours do not move."""
        specs = [f"+{family}*:{INCOMING}{family}*" for family in FAMILIES]
        self._call("fetch", "--quiet", "--no-tags", "--prune", "--", self.name, *specs)
        refs = list_refs(self.git, INCOMING)
        self.git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs).encode())
        return {ref.removeprefix(INCOMING): commit for ref, commit in refs.items()}

    def push(self, refs: dict[str, str]) -> None:
        """Never by force. In their order, so that a journal arrives after all that it names."""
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
