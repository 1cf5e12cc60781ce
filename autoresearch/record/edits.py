"""Compare git trees by what their files mean."""

import functools
import hashlib
import sys
from importlib.metadata import version

from autoresearch.edits.compare import combine, compare
from autoresearch.edits.source import Source
from autoresearch.history.values import Edit
from autoresearch.history.wording import one_line
from autoresearch.record.git import Entry, Git, line_counts
from autoresearch.text import decode_exactly


def parsers() -> str:
    """Name the versions of all that a shape depends on. Python's syntax tree changes with each release."""
    packages = [f"{name} {version(name)}" for name in ("autoresearch", "pygments", "pyyaml")]
    return ", ".join([f"python {sys.version_info.major}.{sys.version_info.minor}", *packages])


class Edits:
    """A cached analysis of the edits between the trees of one session."""

    def __init__(self, git: Git, baseline: str) -> None:
        self._git = git
        self._baseline = baseline
        self._text = functools.lru_cache(64)(self._read)
        self._edit = functools.lru_cache(64)(self._compare)
        self.net_changes = functools.lru_cache(1)(self._describe_from_baseline)
        self._digest = functools.lru_cache(1024)(self._hash)

    def shape(self, tree: str) -> str:
        """Return a hash that is equal for trees that differ only in comments and layout, and empty for the baseline.

        It depends on `parsers()`, so a session that is resumed with other parsers works its shapes out again.
        """
        changed = []
        for old, new in self._git.differences(self._baseline, tree):
            parts = Source(old.path, self._text(old)).changed_parts(Source(new.path, self._text(new)))
            if parts is not None and old.mode == new.mode:
                essences = [(start, before.essence, after.essence) for start, before, after in parts]
                changed += [(new.path, ascii(each)) for each in essences if each[1] != each[2]]
            elif self._digest(new) != self._digest(old):
                changed.append((new.path, self._digest(new)))
        if not changed:
            return ""
        return hashlib.sha256(ascii(changed).encode()).hexdigest()[:16]

    def analyse(self, parent: str, tree: str) -> Edit:
        return combine([self._edit(old, new) for old, new in self._git.differences(parent, tree)])

    def describe(self, parent: str, tree: str, longest: int = 160) -> str:
        """Summarise what an edit really changed, as in `LR 0.04 -> 0.05; +12 -3 lines in train.py`.

        An agent's own description may say something else.
        """
        counts = line_counts(self._git, parent, tree)
        parts = []
        for old, new in self._git.differences(parent, tree):
            edit = self._edit(old, new)
            parts += [f"{name} {before} -> {after}" for name, (before, after) in edit.settings.items()]
            if edit.has_code or not edit.settings:
                added, removed = (max(0, count - len(edit.settings)) for count in counts[new.path])
                parts.append(f"+{added} -{removed} lines in {new.path}")
        return one_line("; ".join(parts), longest)

    def _describe_from_baseline(self, commit: str) -> str:
        return self.describe(self._baseline, commit, 400)

    def _compare(self, old: Entry, new: Entry) -> Edit:
        edit = compare(new.path, self._text(old), self._text(new))
        if old.mode != new.mode:  # made, deleted or made executable, which no text need show
            return edit.model_copy(update={"has_code": True})
        return edit

    def _read(self, entry: Entry) -> str:
        return decode_exactly(self._git.read(entry))

    def _hash(self, entry: Entry) -> str:
        essence = Source(entry.path, self._text(entry)).essence
        return hashlib.sha256(ascii([entry.mode, essence]).encode()).hexdigest()
