"""Apply the edits in a model's reply: search-and-replace blocks, or whole files.

Models slip in the same few ways, which are forgiven here. What cannot be forgiven raises an EditError whose text
tells the model what to do differently.
"""

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

LONGEST_REPLY = 2_000_000  # characters
THINKING = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*\Z", re.S)
OPENING, DIVIDER, CLOSING = (
    re.compile(p, re.I) for p in (r"\s*<{4,} ?SEARCH\W*", r"\s*={4,}\s*", r"\s*>{4,} ?REPLACE\W*")
)
FENCE = re.compile(r"\s*(`{3,})\s*+([^`]*)")
PATH_LINE = re.compile(r"[\s#*`>-]*(?:(?:file|path)(?:name)?\W+)?([\w./ -]+?)[\s*`:]*", re.I)
ELISION = re.compile(
    r"^\s*+(#|//|/\*)?\s*\.\.\.\s*\w|^\s*(#|//).*\b(rest of|existing code|unchanged|remains? the same)", re.I
)


class EditError(Exception):
    pass


@dataclass(frozen=True)
class Edit:
    path: str | None
    search: list[str] | None  # None for a whole file
    lines: list[str]


def apply_edits(reply: str, files: Mapping[str, str]) -> dict[str, str]:
    """The new text of each file that changes. Either all edits apply, or none."""
    if len(reply) > LONGEST_REPLY:
        raise EditError(f"Your reply is over {LONGEST_REPLY:,} characters. Send a smaller edit.")
    edits = list(_parse(THINKING.sub("", reply).replace("\r\n", "\n").split("\n"), files))
    blocks = [edit for edit in edits if edit.search is not None]  # beside these, a code block is only an illustration
    texts = {path: text.replace("\r\n", "\n") for path, text in files.items()}
    for edit in blocks or edits:
        path = edit.path or _infer_path(edit, texts)
        if edit.search is None or (path not in texts and not "".join(edit.search).strip()):
            texts[path] = _whole_file(path, edit.lines, texts.get(path, ""))
        elif path in texts:
            texts[path] = "\n".join(_replace(path, texts[path].split("\n"), edit.search, edit.lines))
        else:
            raise EditError(f"{path} is not a file that you may edit. Those are: {', '.join(files)}.")
    if not edits:
        raise EditError("Your reply holds no edit. Give a SEARCH/REPLACE block in the format shown.")
    changed = {path: text for path, text in texts.items() if text != files.get(path, "").replace("\r\n", "\n")}
    if not changed:
        raise EditError("Your edit leaves the file as it was. REPLACE must differ from SEARCH.")
    return {
        path: text.replace("\n", "\r\n") if "\r\n" in files.get(path, "") else text for path, text in changed.items()
    }


def _parse(lines: list[str], files: Mapping[str, str]) -> Iterator[Edit]:
    has_blocks = any(map(OPENING.fullmatch, lines))
    rest, path = iter(lines), None
    for line in rest:
        fence = FENCE.fullmatch(line)
        if OPENING.fullmatch(line):
            yield Edit(path, _until(DIVIDER, rest, "======="), _until(CLOSING, rest, ">>>>>>> REPLACE"))
        elif fence and not has_blocks:
            body = _until(re.compile(rf"{fence[1]}`*\s*"), rest, "the closing fence")
            path = _path_in(re.split("[ :]", fence[2].strip())[-1], files) or path
            if '"description"' not in "".join(body[:4]) or len(body) > 8:
                yield Edit(path, None, body)
            path = None
        elif not fence:
            path = _path_in(line, files) or path


def _until(end: re.Pattern[str], rest: Iterator[str], name: str) -> list[str]:
    lines: list[str] = []
    for line in rest:
        if end.fullmatch(line):
            return lines
        lines.append(line)
    raise EditError(f"Your reply ends before {name}, so it was cut short or malformed. Send a smaller, complete edit.")


def _path_in(line: str, files: Mapping[str, str]) -> str | None:
    match = PATH_LINE.fullmatch(line) if len(line) < 200 else None
    if not match:
        return None
    name = match[1].removeprefix("./")
    known = [path for path in files if name.endswith(f"/{path}") or f"/{path}".endswith(f"/{name}")]
    if name in files or len(known) == 1:
        return name if name in files else known[0]
    is_new_file = re.fullmatch(r"\w[\w./-]*\.[a-zA-Z]\w{0,4}", name) and ".." not in PurePosixPath(name).parts
    return name if is_new_file else None


def _infer_path(edit: Edit, texts: Mapping[str, str]) -> str:
    fitting = [path for path, text in texts.items() if edit.search and _places(text.split("\n"), edit.search)]
    candidates = fitting or list(texts)
    if len(candidates) != 1:
        raise EditError(f"Put the file's path on the line above each block. You may edit: {', '.join(texts)}.")
    return candidates[0]


def _whole_file(path: str, lines: list[str], old: str) -> str:
    elided = [line for line in lines if ELISION.search(line) and line not in old]
    if elided or len(lines) < old.rstrip().count("\n") / 2:
        raise EditError(f"Your code block is only a part of {path}. To change a part, use a SEARCH/REPLACE block.")
    return "\n".join(lines) + "\n"


def _replace(path: str, lines: list[str], search: list[str], new: list[str]) -> list[str]:
    if not "".join(search).strip():
        raise EditError(f"A SEARCH part is empty. Copy into it the lines of {path} that you replace or add to.")
    search, new = _trim(search, new)
    places = _places(lines, search)
    if len(places) == 1:
        found = lines[places[0] : places[0] + len(search)]
        return [*lines[: places[0]], *_reindent(new, search[0], found[0]), *lines[places[0] + len(search) :]]
    text, fragment = "\n".join(lines), "\n".join(search)
    within = re.compile(rf"(?<![\w.]){re.escape(fragment)}(?![\w.])")  # a line without its comment, say
    if not places and len(within.findall(text)) == 1:
        return within.sub(lambda _: "\n".join(new), text).split("\n")
    if places:
        numbers = ", ".join(str(place + 1) for place in places[:10])
        raise EditError(f"This SEARCH text matches {path} at lines {numbers}. Add lines to make it unique:\n{fragment}")
    missing = next((line for line in search if line.strip() not in map(str.strip, lines)), search[0])
    hint = "".join(f"\nThe nearest line is:\n{line}" for line in difflib.get_close_matches(missing, lines, 1, 0.5))
    raise EditError(f"This SEARCH text is not in {path}. Copy the lines exactly:\n{fragment[:1000]}{hint}")


def _trim(search: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """Drop fences inside the block, and blank lines around the SEARCH text."""
    if FENCE.fullmatch(search[0]) and FENCE.fullmatch(search[-1]) and len(search) > 2:
        search, new = search[1:-1], [line for line in new if not FENCE.fullmatch(line)]
    for end, inner in ((0, slice(1, None)), (-1, slice(-1))):
        while len(search) > 1 and not search[end].strip():
            search, new = search[inner], new[inner] if new and not new[end].strip() else new
    return search, new


def _places(lines: list[str], search: list[str]) -> list[int]:
    for normal in (str.rstrip, str.strip):
        wanted, present = list(map(normal, search)), list(map(normal, lines))
        if places := [start for start in range(len(lines)) if present[start : start + len(wanted)] == wanted]:
            return places
    return []


def _reindent(lines: list[str], written: str, actual: str) -> list[str]:
    theirs, ours = (line[: len(line) - len(line.lstrip())] for line in (written, actual))
    return [ours + line.removeprefix(theirs) if line.strip() and theirs != ours else line for line in lines]
