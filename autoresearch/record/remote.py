"""A git remote. Unlike the runner's other git commands, these may ask the user's terminal for a passphrase."""

import os
import subprocess
import sys
from dataclasses import dataclass

from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.record.git import Git

FAMILIES = ("refs/autoresearch/", "refs/heads/autoresearch/")
INCOMING = "refs/autoresearch-incoming/"


def list_refs(git: Git, *patterns: str) -> dict[str, str]:
    return dict(
        line.split() for line in git("for-each-ref", "--format=%(refname) %(objectname)", *patterns).splitlines()
    )


@dataclass(frozen=True)
class Remote:
    git: Git
    name: str

    @classmethod
    def choose(cls, git: Git, name: str | None) -> "Remote":
        known = git("remote").split()
        if name is None and "origin" not in known and len(known) != 1:
            fix = f"Name one of: {', '.join(known)}" if known else "Add one with `git remote add origin ADDRESS`"
            raise SetupError(f"There is no remote called origin. {fix}.")
        if name and name not in known and os.path.exists(name):  # noqa: PTH110
            name = os.path.abspath(name)  # noqa: PTH100 (git runs at the top of the repository)
        return cls(git, name or ("origin" if "origin" in known else known[0]))

    def fetch(self) -> dict[str, str]:
        """Brings the commits here, and returns the remote's refs by their own names. Ours do not move."""
        self._call(
            "fetch", "--quiet", "--no-tags", "--prune", "--", self.name, *(f"+{f}*:{INCOMING}{f}*" for f in FAMILIES)
        )
        refs = list_refs(self.git, INCOMING)
        self.git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs).encode())
        return {ref.removeprefix(INCOMING): commit for ref, commit in refs.items()}

    def push(self, refs: dict[str, str]) -> None:
        """Never by force. In their order, so that a journal arrives after all that it names."""
        specs = [f"{commit}:{ref}" for ref, commit in refs.items()]
        for first in range(0, len(specs), 500):
            self._call("push", "--quiet", "--atomic", "--no-follow-tags", "--", self.name, *specs[first : first + 500])

    def _call(self, *arguments: str) -> None:
        env = os.environ | ({} if sys.stdin.isatty() else {"GIT_TERMINAL_PROMPT": "0"})
        done = subprocess.run(
            ["git", *arguments], cwd=self.git.cwd, env=env, capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            raise AutoresearchError(
                f"{done.stderr.strip()}\n\ngit {arguments[0]} failed. Check your access to {self.name}; sync again."
            )
