"""What a diff really does, in one line. An agent's own description may say something else."""

import re
from collections.abc import Sequence

from autoresearch.history.wording import one_line
from autoresearch.record.git import Git
from autoresearch.text import decode

SETTING = re.compile(r"""\s*["']?([A-Za-z_][\w.]*)["']?\s*(?::\s*\w+\s*=|[=:])\s*([^#]{1,40}?)\s*[,;]?\s*(?:#.*)?""")
CODE = re.compile(r"""[^"']*\b[a-z_]\w*[.(\[ ]""")  # a local that is given the result of some work is no setting


def diff(git: Git, old: str, new: str, context: int = 3) -> str:
    return decode(git.raw("diff-tree", "-r", "-p", f"-U{context}", "--no-renames", old, new))


def diffs_of(git: Git, commits: Sequence[str], pathspec: Sequence[str]) -> dict[str, str]:
    """Each against its parent, in one call however many there are. Those that git has lost are left out."""
    lost = git.lacks(commits)
    listed = "".join(f"{commit}\n" for commit in commits if commit not in lost).encode()
    output = git.raw("diff-tree", "--stdin", "-r", "-p", "--no-renames", "--", *pathspec, stdin=listed)
    _, *parts = re.split(rb"(?m)^([0-9a-f]{40,64})\n", output)
    return {commit.decode(): decode(text) for commit, text in zip(parts[::2], parts[1::2], strict=True)}


def describe_changes(git: Git, old: str, new: str, longest: int = 160) -> str:
    """Such as `LR 0.04 -> 0.05; +12 -3 lines in train.py`."""
    parts = []
    for section in re.split(r"^diff --git .* \"?b/", diff(git, old, new, context=0), flags=re.M)[1:]:
        path, _, rest = section.partition("\n")
        body = rest.partition("\n@@")[2].split("\n")
        removed = [line[1:] for line in body if line.startswith("-")]
        added = [line[1:] for line in body if line.startswith("+")]
        before = _settings(removed)
        after = _settings(added)
        changed = [name for name in after if before.get(name, after[name]) != after[name]]
        parts += [f"{name} {before[name]} -> {after[name]}" for name in changed]
        if not changed or max(len(added), len(removed)) > len(changed):
            parts.append(f"+{len(added) - len(changed)} -{len(removed) - len(changed)} lines in {path}")
    return one_line("; ".join(parts), longest)


def _settings(lines: list[str]) -> dict[str, str]:
    matches = [SETTING.fullmatch(line) for line in lines if len(line) < 300]
    return {match[1]: match[2] for match in matches if match and _is_a_setting(match[1], match[2])}


def _is_a_setting(name: str, value: str) -> bool:
    return _is_whole(value) and (name.isupper() or not CODE.match(value))


def _is_whole(value: str) -> bool:
    """Otherwise the line is part of a signature or of a longer expression."""
    return sum(map(value.count, "([{")) == sum(map(value.count, ")]}")) and not value.endswith(":")


def line_counts(git: Git, old: str, new: str, pathspec: Sequence[str] = ()) -> tuple[int, int]:
    """Added and removed."""
    lines = git("diff-tree", "-r", "--numstat", old, new, "--", *pathspec).splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("-")]  # a binary file has no counts
    return sum(int(row[0]) for row in rows), sum(int(row[1]) for row in rows)
