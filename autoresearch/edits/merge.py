"""Merge a proposal onto a best that has moved.

Git's merge refuses edits on neighbouring lines, which is where constants live. This one goes line by line, and on
a line that both changed, the proposal wins.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

LINE_KEY = re.compile(rb"[^=:(]*")  # what stays the same when a line's value changes
WORD = re.compile(rb"[A-Za-z_]\w{2,}")
MOST_PAIRS = 10**6  # the most pairs of lines that are compared with each other
FEWEST_SHARED_LINES = 3  # two edits may have fewer in common by chance

Block = tuple[int, list[bytes], list[bytes]]  # where it starts, its old lines and its new ones


@dataclass(frozen=True)
class Hunk:
    """The lines that replace base[start:end]."""

    start: int
    end: int
    lines: tuple[bytes, ...]

    def collides(self, other: "Hunk") -> bool:
        return self == other or (self.start < other.end and other.start < self.end)


def merge_lines(base: bytes, best: bytes, proposal: bytes) -> bytes:
    if proposal == base:
        return best
    if best == base or b"\0" in base + best + proposal:
        return proposal
    lines = _lines(base)
    wanted = list(_hunks(lines, _lines(proposal)))
    kept = [hunk for hunk in _hunks(lines, _lines(best)) if not any(map(hunk.collides, wanted))]
    if _was_written_on_top(base, best, proposal):
        kept = list(_not_among(kept, wanted))
    merged: list[bytes] = []
    position = 0
    for hunk in sorted(kept + wanted, key=lambda hunk: (hunk.start, hunk.end)):
        merged += [*lines[position : hunk.start], *hunk.lines]
        position = hunk.end
    return b"\n".join(merged + lines[position:])


def _was_written_on_top(base: bytes, best: bytes, proposal: bytes) -> bool:
    """Return whether the proposal already has at least half of the lines that the best added to the base.

    An agent that learns of a keep during its turn may bring that into its own copy, and go on from there.
    """
    added = _telling_lines(best) - _telling_lines(base)
    shared = added & (_telling_lines(proposal) - _telling_lines(base))
    return shared.total() >= FEWEST_SHARED_LINES and _has_half_of(added, shared)


def _not_among(hunks: list[Hunk], others: list[Hunk]) -> Iterator[Hunk]:
    """Yield the hunks of which `others` hold no version.

    A version is a hunk at the place of an insertion, or a copy of at least half of the hunk's lines.
    """
    theirs = _telling_lines(b"\n".join(line for other in others for line in other.lines))
    for hunk in hunks:
        shares_a_place = hunk.start == hunk.end and any(other.start <= hunk.start <= other.end for other in others)
        if not shares_a_place and not _has_half_of(_telling_lines(b"\n".join(hunk.lines)), theirs):
            yield hunk


def collide(base: bytes, one: bytes, other: bytes) -> bool:
    """Return whether two edits changed the same line in different ways, so that a merge would lose one of them."""
    if base in (one, other) or one == other:
        return False
    if b"\0" in base + one + other:
        return True
    lines = _lines(base)
    ours = set(_hunks(lines, _lines(one)))
    theirs = set(_hunks(lines, _lines(other)))
    # Two insertions at one place may set the same name, and the later would silently win.
    return any(a.collides(b) or (a.start, a.end) == (b.start, b.end) for a in ours - theirs for b in theirs - ours)


def brings_the_same(base: bytes, edit: bytes, other: bytes) -> bool:
    """Return whether `other` has at least half of the lines that `edit` adds, or of the names that are new in it.

    They may be at a different place in `other`, and a merge would then have them twice.
    """
    for parts in (_telling_lines, _names):
        added = parts(edit) - parts(base)
        if _has_half_of(added, parts(other) - parts(base)):
            return True
    return False


def _has_half_of(parts: Counter[bytes], others: Counter[bytes]) -> bool:
    return bool(parts) and 2 * (parts & others).total() >= parts.total()


def _telling_lines(text: bytes) -> Counter[bytes]:
    return Counter(line.strip() for line in _lines(text) if re.search(rb"\w", line))


def _names(text: bytes) -> Counter[bytes]:
    return Counter(set(WORD.findall(text)))


def _lines(text: bytes) -> list[bytes]:
    return text.split(b"\n")


def _keys(lines: list[bytes]) -> list[bytes]:
    return [LINE_KEY.findall(line)[0].strip() for line in lines]


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[Hunk]:
    """Yield the hunks that turn `old` into `new`.

    Rare lines are matched first, and common ones only between them, since matching all at once would take quadratic
    time.
    """
    for offset, before, after in _changed_blocks(old, new, by_rare_lines=True):
        for start, removed, added in _changed_blocks(before, after, by_rare_lines=_are_long(before, after)):
            yield from _refine(offset + start, removed, added)


def _changed_blocks(old: list[bytes], new: list[bytes], by_rare_lines: bool) -> Iterator[Block]:
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new, by_rare_lines).get_opcodes():
        if kind != "equal":
            yield start, old[start:end], new[new_start:new_end]


def _are_long(old: list[bytes], new: list[bytes]) -> bool:
    return len(old) * len(new) > MOST_PAIRS


def _refine(offset: int, old: list[bytes], new: list[bytes]) -> Iterator[Hunk]:
    """Split a changed block into single lines, as far as its old and new lines can be paired."""
    matcher = SequenceMatcher(None, _keys(old), _keys(new), autojunk=_are_long(old, new))
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        if end - start != new_end - new_start:
            yield Hunk(offset + start, offset + end, tuple(new[new_start:new_end]))
            continue
        for index, line in enumerate(new[new_start:new_end], start):
            if line != old[index]:
                yield Hunk(offset + index, offset + index + 1, (line,))
