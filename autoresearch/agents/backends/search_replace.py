"""Apply the edits in a model's reply: search-and-replace blocks, or whole files.

Models slip in the same few ways, which are forgiven here. What cannot be forgiven raises an EditError whose text
tells the model what to do differently.
"""

import difflib
import re
from collections.abc import Mapping

from autoresearch.agents.backends.markup import DIVIDER, FENCE, Block, EditError, Listing, find_edits, without_thoughts

LONGEST_REPLY = 2_000_000  # characters
MOST_DIVIDERS = 50
ELISION = re.compile(
    r"^\s*+(#|//|/\*)?\s*\.\.\.\s*\w|^\s*(#|//).*\b(rest of|existing code|unchanged|remains? the same)", re.I
)


def apply_edits(reply: str, files: Mapping[str, str]) -> dict[str, str]:
    """Return the new text of each file that the reply changes. Either all of its edits apply, or none does."""
    if len(reply) > LONGEST_REPLY:
        raise EditError(f"Your reply is over {LONGEST_REPLY:,} characters. Send a smaller edit.")
    edits = find_edits(without_thoughts(reply), files)
    if not edits:
        raise EditError("Your reply holds no edit. Give a SEARCH/REPLACE block in the format shown.")
    before = {path: text.replace("\r\n", "\n") for path, text in files.items()}
    texts = dict(before)
    blocks = [edit for edit in edits if isinstance(edit, Block)]
    patched = {_apply_block(block, texts) for block in blocks}
    for position, listing in enumerate(edit for edit in edits if isinstance(edit, Listing)):
        if blocks and (not listing.path or listing.path in patched):
            continue  # an illustration
        if position and not listing.path:  # it may be the rest of the file before it
            raise EditError(
                "It is unclear where the file ends. Put it in a longer fence than any inside it, such as `````."
            )
        path = listing.path or _only(list(texts), texts)
        texts[path] = _whole_file(path, listing.lines, texts.get(path, ""))
    changed = {path: text for path, text in texts.items() if text != before.get(path, "")}
    if not changed:
        raise EditError("Your edit leaves the file as it was. REPLACE must differ from SEARCH.")
    for path, text in changed.items():
        if "\r\n" in files.get(path, ""):
            changed[path] = text.replace("\n", "\r\n")
    return changed


def _apply_block(block: Block, texts: dict[str, str]) -> str:
    """Apply one SEARCH/REPLACE block to `texts` in place, and return the path of the file that it edits."""
    dividers = [index for index, line in enumerate(block.lines) if DIVIDER.fullmatch(line)][:MOST_DIVIDERS]
    if not dividers:
        raise EditError("A block has no ======= between SEARCH and REPLACE, so it was cut short or malformed.")

    def files_with(search: list[str]) -> list[str]:
        paths = [block.path] if block.path else list(texts)
        return [path for path in paths if search and _places(texts.get(path, "").split("\n"), search)]

    # A heading's underline looks like the divider, so take the longest SEARCH text that is really in the file.
    divider = max((index for index in dividers if files_with(block.lines[:index])), default=dividers[0])
    search = block.lines[:divider]
    new = block.lines[divider + 1 :]
    path = block.path or _only(files_with(search) or list(texts), texts)
    if path in texts:
        texts[path] = "\n".join(_replace(path, texts[path].split("\n"), search, new))
    elif not "".join(search).strip():
        texts[path] = _whole_file(path, new, "")
    else:
        raise EditError(f"{path} is not a file that you may edit. Those are: {', '.join(texts)}.")
    return path


def _only(candidates: list[str], texts: Mapping[str, str]) -> str:
    if len(candidates) != 1:
        raise EditError(f"Put the file's path on the line above each block. You may edit: {', '.join(texts)}.")
    return candidates[0]


def _whole_file(path: str, lines: list[str], old: str) -> str:
    elided = [line for line in lines if ELISION.search(line) and line not in old]
    if elided or len(lines) < old.rstrip().count("\n") / 2:
        raise EditError(f"Your code block is only a part of {path}. To change a part, use a SEARCH/REPLACE block.")
    return "\n".join(lines) + "\n"


def _replace(path: str, lines: list[str], search: list[str], new: list[str]) -> list[str]:
    if _is_fenced(search) and not _places(lines, search):  # the model added the fence; the file lacks it
        search = search[1:-1]
        if _is_fenced(new):
            new = new[1:-1]
    if not "".join(search).strip():
        raise EditError(f"A SEARCH part is empty. Copy into it the lines of {path} that you replace or add to.")
    search, new = _trim(search, new)
    places = _places(lines, search)
    if len(places) == 1:
        start = places[0]
        return [*lines[:start], *_reindent(new, search[0], lines[start]), *lines[start + len(search) :]]
    text = "\n".join(lines)
    fragment = "\n".join(search)
    within = re.compile(rf"(?<![\w.]){re.escape(fragment)}(?![\w.])")  # such as a line quoted without its comment
    if not places and len(within.findall(text)) == 1:
        return within.sub(lambda _: "\n".join(new), text).split("\n")
    if places:
        numbers = ", ".join(str(place + 1) for place in places[:10])
        raise EditError(f"This SEARCH text matches {path} at lines {numbers}. Add lines to make it unique:\n{fragment}")
    missing = next((line for line in search if line.strip() not in map(str.strip, lines)), search[0])
    hint = "".join(f"\nThe nearest line is:\n{line}" for line in difflib.get_close_matches(missing, lines, 1, 0.5))
    raise EditError(f"This SEARCH text is not in {path}. Copy the lines exactly:\n{fragment[:1000]}{hint}")


def _is_fenced(lines: list[str]) -> bool:
    return len(lines) >= 2 and bool(FENCE.fullmatch(lines[0]) and FENCE.fullmatch(lines[-1]))


def _trim(search: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """Drop blank lines around the SEARCH text."""
    for end, inner in ((0, slice(1, None)), (-1, slice(-1))):
        while len(search) > 1 and not search[end].strip():
            search = search[inner]
            if new and not new[end].strip():
                new = new[inner]
    return search, new


def _places(lines: list[str], search: list[str]) -> list[int]:
    for normal in (str.rstrip, str.strip):
        wanted = list(map(normal, search))
        present = list(map(normal, lines))
        places = [start for start in range(len(lines)) if present[start : start + len(wanted)] == wanted]
        if places:
            return places
    return []


def _reindent(lines: list[str], written: str, actual: str) -> list[str]:
    theirs = written.removesuffix(written.lstrip())
    ours = actual.removesuffix(actual.lstrip())
    if theirs == ours:
        return lines
    return [ours + line.removeprefix(theirs) if line.strip() else line for line in lines]
