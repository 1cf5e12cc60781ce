"""What a diff really does, in one line. An agent's own description may say something else."""

import re
from collections.abc import Sequence

from autoresearch.history.wording import one_line
from autoresearch.record.git import Git

SETTING = re.compile(r"""\s*["']?([A-Za-z_][\w.]*)["']?\s*(?::\s*\w+\s*=|[=:])\s*([^#]{1,40}?)\s*[,;]?\s*(?:#.*)?""")


def diff(git: Git, old: str, new: str, context: int = 3) -> str:
    return git.raw("diff-tree", "-r", "-p", f"-U{context}", "--no-renames", old, new).decode(errors="replace")


def describe_changes(git: Git, old: str, new: str, longest: int = 160) -> str:
    """Such as `LR 0.04 -> 0.05; +12 -3 lines in train.py`."""
    parts = []
    for section in re.split(r"^diff --git .* \"?b/", diff(git, old, new, context=0), flags=re.M)[1:]:
        path, _, rest = section.partition("\n")
        body = rest.partition("\n@@")[2].split("\n")
        removed, added = ([line[1:] for line in body if line.startswith(sign)] for sign in "-+")
        before, after = _settings(removed), _settings(added)
        changed = [name for name in after if before.get(name, after[name]) != after[name]]
        parts += [f"{name} {before[name]} -> {after[name]}" for name in changed]
        if not changed or max(len(added), len(removed)) > len(changed):
            parts.append(f"+{len(added) - len(changed)} -{len(removed) - len(changed)} lines in {path}")
    return one_line("; ".join(parts), longest)


def _settings(lines: list[str]) -> dict[str, str]:
    return {match[1]: match[2] for line in lines if len(line) < 300 and (match := SETTING.fullmatch(line))}


def line_counts(git: Git, old: str, new: str, pathspec: Sequence[str] = ()) -> tuple[int, int]:
    """Added and removed."""
    counts = [
        line.split("\t")[:2] for line in git("diff-tree", "-r", "--numstat", old, new, "--", *pathspec).splitlines()
    ]
    return sum(int(added) for added, _ in counts if added != "-"), sum(int(gone) for _, gone in counts if gone != "-")
