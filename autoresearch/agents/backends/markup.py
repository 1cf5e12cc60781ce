"""Find the edits in a model's reply, and strip its thinking.

Tags and fences inside an edit are treated as part of the edit's text.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

OPENING = re.compile(r"(?:\s*+</?think(?:ing)?>)?\s*+<{4,} ?SEARCH\W*", re.I)
DIVIDER = re.compile(r"\s*={4,}\s*")
CLOSING = re.compile(r"\s*>{4,} ?REPLACE\W*", re.I)
BROKEN_MARKER = re.compile(r"\s*(<{3,}|>{3,} ?REPLACE)", re.I)
FENCE = re.compile(r"(\s*+)(`{3,})\s*+([^`]*)")
PATH_LINE = re.compile(r"[\s#*`>-]*(?:(?:file|path)(?:name)?\W+)?([\w./ -]+?)[\s*`:]*", re.I)

THOUGHT_BEGINS = re.compile(r"\s*<think(?:ing)?>")
THOUGHT_ENDS = re.compile(r"</think(?:ing)?>")
# Some chat templates supply the opening <think> themselves, so the reply has only the closing tag.
UNOPENED_THOUGHT_ENDS = re.compile(r"^\s*</think(?:ing)?>|(?<=\S)</think(?:ing)?>\s*$")
MENTION = re.compile(r"`[^`]{1,80}`|<think(?:ing)?>.{0,80}?</think(?:ing)?>")


class EditError(Exception):
    """An edit that cannot be applied. Its text tells the model what to do differently."""


@dataclass(frozen=True)
class Block:
    """The lines between the SEARCH and REPLACE markers, including the divider."""

    path: str | None
    lines: list[str]


@dataclass(frozen=True)
class Listing:
    """The lines in a code fence: a whole file, or only an illustration."""

    path: str | None
    lines: list[str]


def without_thoughts(reply: str) -> str:
    lines = reply.replace("\r\n", "\n").split("\n")
    block_ends = _block_ends(lines)
    answer: list[str] = []
    is_thinking = False
    has_open_fence = False
    index = 0
    while index < len(lines):
        line = lines[index]
        tag = THOUGHT_BEGINS.match(line)
        if tag and not is_thinking:
            is_thinking = True
            line = line[tag.end() :]
        end = None if THOUGHT_ENDS.search(line) else block_ends.get(index)
        if end is None and not is_thinking and not has_open_fence and FENCE.fullmatch(line):
            end = _fence_end(lines, index)
            has_open_fence = end is None
        if end is not None:
            if not is_thinking:
                answer += [line, *lines[index + 1 : end + 1]]
            index = end + 1
            continue
        plain = MENTION.sub(lambda mention: "_" * len(mention[0]), line)
        ending = THOUGHT_ENDS if is_thinking else UNOPENED_THOUGHT_ENDS
        tag = ending.search(plain)
        if tag:
            if not is_thinking:
                answer.clear()
            is_thinking = False
            lines[index] = THOUGHT_ENDS.sub("", line[tag.end() :])
            continue
        if not is_thinking:
            answer.append(line)
        index += 1
    return "\n".join(answer)


def find_edits(answer: str, files: Iterable[str]) -> list[Block | Listing]:
    """Return the edits of a reply in order.

    Raise EditError if any is unfinished, since the others would then be only part of the change.
    """
    lines = answer.split("\n")
    names = list(files)
    block_ends = _block_ends(lines)
    edits: list[Block | Listing] = []
    path = None  # the path that was named last
    label = None  # that path, if no other text has come since
    is_wrapped = False  # inside a fence that only wraps SEARCH/REPLACE blocks
    index = 0
    while index < len(lines):
        line = lines[index]
        end = index
        fence = FENCE.fullmatch(line)
        if OPENING.fullmatch(line):
            if index not in block_ends:
                raise _cut_short(">>>>>>> REPLACE")
            end = block_ends[index]
            edits.append(Block(path, lines[index + 1 : end]))
            label = None
        elif BROKEN_MARKER.match(line):
            raise EditError(f"Your reply has a block that was cut short or malformed, at: {line[:80]}")
        elif fence and is_wrapped:
            is_wrapped = False
        elif fence:
            label = _path_in(re.split("[ :]", fence[3].strip())[-1], names) or label
            path = label or path
            is_wrapped = _leads_to_a_block(lines, index + 1, names)
            if not is_wrapped:
                end, listing = _listing(lines, index, has_edits=bool(edits))
                if label or not _is_the_idea(listing):
                    edits.append(Listing(label if block_ends else path, listing))
                if not block_ends:
                    path = None
                label = None
        elif line.strip():
            label = _path_in(line, names)
            path = label or path
        index = end + 1
    return edits


def _block_ends(lines: list[str]) -> dict[int, int]:
    """Map the index of each line that opens a block to that of the line that closes it. Blocks may be nested."""
    ends = {}
    openings = []
    for index, line in enumerate(lines):
        if OPENING.fullmatch(line):
            openings.append(index)
        elif openings and CLOSING.fullmatch(line):
            ends[openings.pop()] = index
    return ends


def _fence_end(lines: list[str], start: int) -> int | None:
    """Return the index of the line that closes the fence at `start`, or None.

    An inner fence that names its language opens a nested pair.
    """
    outer = FENCE.fullmatch(lines[start])
    assert outer
    depth = 1
    for index in range(start + 1, len(lines)):
        fence = FENCE.fullmatch(lines[index])
        if fence and len(fence[1]) <= len(outer[1]) and len(fence[2]) >= len(outer[2]):
            depth += 1 if fence[3].strip() else -1
            if depth == 0:
                return index
    return None


def _listing(lines: list[str], start: int, has_edits: bool) -> tuple[int, list[str]]:
    """Return the index at which the code fence at `start` ends, and the lines inside it."""
    end = _fence_end(lines, start)
    if end is not None:
        return end, lines[start + 1 : end]
    rest = lines[start + 1 :]
    if has_edits and lines[start].strip() in ("```", "```json") and _is_the_idea(rest):  # a stray fence
        return len(lines), []
    raise _cut_short("the closing fence")


def _is_the_idea(lines: list[str]) -> bool:
    """Return whether the lines are empty, or hold only the JSON description that ends a reply."""
    text = "".join(lines).strip()
    return not text or (text.startswith("{") and '"description"' in text and len(lines) <= 8)


def _leads_to_a_block(lines: list[str], start: int, names: list[str]) -> bool:
    for line in lines[start : start + 4]:
        if OPENING.fullmatch(line):
            return True
        if line.strip() and not _path_in(line, names):
            break
    return False


def _path_in(line: str, names: list[str]) -> str | None:
    if len(line) >= 200:
        return None
    match = PATH_LINE.fullmatch(line)
    if not match:
        return None
    name = match[1].removeprefix("./")
    if name in names:
        return name
    known = [path for path in names if name.endswith(f"/{path}") or f"/{path}".endswith(f"/{name}")]
    if len(known) == 1:
        return known[0]
    is_new_file = re.fullmatch(r"\w[\w./-]*\.[a-zA-Z]\w{0,4}", name) and ".." not in PurePosixPath(name).parts
    return name if is_new_file else None


def _cut_short(before: str) -> EditError:
    return EditError(
        f"Your reply ends before {before}, so it was cut short or malformed. Send a smaller, complete edit."
    )
