"""Read the patches in the folder that `try_first` names."""

import email
import email.policy
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history.values import Patch
from autoresearch.history.wording import one_line
from autoresearch.process.secrets import redact
from autoresearch.record.git import Git, GitError
from autoresearch.text import decode_exactly, with_unix_line_ends

LARGEST_BYTES = 10**6
START_OF_THE_DIFF = re.compile(r"^(?:diff --git |--- .*\n\+\+\+ )", re.M)
FORMAT_PATCH = re.compile(r"From [0-9a-f]{40,} ")


@dataclass(frozen=True)
class PatchFile:
    """A patch file's diff, with its author's description of it."""

    name: str
    description: str
    explanation: str
    diff: str

    @property
    def patch(self) -> Patch:
        """The patch's identity. It goes by the diff, so a patch that was renamed or reworded is not tried again."""
        diff = self.diff.rstrip()  # editors add and drop blank lines at the end
        return Patch(name=self.name, digest=hashlib.sha256(os.fsencode(diff)).hexdigest()[:16])


def read_patches(git: Git, root: Path, folder: str) -> list[PatchFile]:
    """Read the folder's patches in the natural order of their names, where 2 comes before 10."""
    if not (root / folder).is_dir():
        raise SetupError(
            f"`try_first` in program.md names {folder}, which is not a folder here. Make it, or remove that line."
        )
    paths = [path for path in (root / folder).glob("*.patch") if not path.name.startswith(".")]
    return [_read(git, path, f"{folder}/{path.name}") for path in sorted(paths, key=_in_natural_order)]


def _in_natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)


def _read(git: Git, path: Path, name: str) -> PatchFile:
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise SetupError(f"{name} is over {LARGEST_BYTES // 10**6} MB. Split it, or move it out of that folder.")
        text = with_unix_line_ends(decode_exactly(path.read_bytes()))
    except OSError as error:
        raise SetupError(f"{name} cannot be read: {error.strerror}. Mend it, or move it out of that folder.") from error
    fix = "Write a line that describes it, and under that the output of `git diff`."
    start = START_OF_THE_DIFF.search(text)
    if not start:
        raise SetupError(f"{name} holds no unified diff. {fix}")
    diff = text[start.start() :].removesuffix("\n") + "\n"
    try:
        git("apply", "--numstat", stdin=os.fsencode(diff))
    except GitError as error:
        cause = one_line(str(error).partition("error: ")[2] or str(error))
        raise SetupError(f"The diff in {name} is damaged ({cause}, counted from its start). {fix}") from error
    description, explanation = _words(redact(text[: start.start()]))
    return PatchFile(name, one_line(description or path.stem), one_line(explanation, 600), diff)


def _words(head: str) -> tuple[str, str]:
    """Split the text above a diff into a description and an explanation.

    They are the first line and the rest or, in the output of `git format-patch`, the subject and the message.
    """
    if FORMAT_PATCH.match(head):
        subject = email.message_from_string(head, policy=email.policy.default).get("Subject", "")
        return re.sub(r"^\[PATCH.*?\] *", "", subject), head.partition("\n\n")[2].partition("---\n")[0]
    first, _, rest = head.strip().partition("\n")
    return first.lstrip("# "), rest
