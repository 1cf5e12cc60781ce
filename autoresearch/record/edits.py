"""What an edit amounts to once comments and layout are left aside."""

import functools
import hashlib
import re
from collections import Counter
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import PurePath

from autoresearch.edits.parse import ParseError, meaning
from autoresearch.edits.regions import split_regions
from autoresearch.history.values import Edit
from autoresearch.record.git import Entry, Git

MOST_NAMES, TOKENS_IN_A_LINE = 60, 10
STRING = r'''"""(?s:.*?)"""|\'\'\'(?s:.*?)\'\'\'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`'''
TOKEN = re.compile(rf"{STRING}|[\w.]+(?:(?<=\de)[-+]\d+)?|[-+*/<>=!&|]+|\S")
NAME = re.compile(r"\b[A-Za-z_]\w*")
HASHES, SLASHES = re.compile(rf"({STRING})|(?<![^\s])#(?!!).*"), re.compile(rf"({STRING})|//(?!go:).*|/\*(?s:.*?)\*/")
COMMENTS = dict.fromkeys(".py .sh .rb .r .jl .pl .yaml .yml .toml .cfg .ini .conf".split(), HASHES)  # noqa: SIM905
COMMENTS |= dict.fromkeys(".c .h .cc .cpp .hpp .cu .cuh .rs .go .java .kt .cs .swift .js .ts .zig".split(), SLASHES)  # noqa: SIM905
CONSTANT = re.compile(r"""[\w\s#]*?["']?([A-Za-z_][\w.]*)["']?\s*(?::\s*[\w\[\], ]+\s*=|[=:])\s*(.{1,80}?)\s*[,;]?""")
LITERAL = re.compile(rf"(?:{STRING}|\.?\d[\w.]*+|(?i:true|false|none|null)\b|[-+*/<()\[\], ])++")


class Edits:
    def __init__(self, git: Git, baseline: str) -> None:
        self._git, self._baseline = git, baseline
        self._text = functools.lru_cache(64)(self._read)
        self._essence = functools.lru_cache(1024)(self._digest)

    def shape(self, tree: str) -> str:
        """Empty for the baseline's."""
        pairs = self._git.differences(self._baseline, tree)
        changed = [(new.path, essence) for old, new in pairs if (essence := self._essence(new)) != self._essence(old)]
        return hashlib.sha256(ascii(changed).encode()).hexdigest()[:16] if changed else ""

    def analyse(self, parent: str, tree: str) -> Edit:
        settings: dict[str, tuple[str, str]] = {}
        code: tuple[list[str], list[str]] = ([], [])
        regions: set[str] = set()
        size = 0
        for old, new in self._git.differences(parent, tree):
            texts = self._text(old), self._text(new)
            before, after = (_code_lines(text, new.path) for text in texts)
            size += len(TOKEN.findall("\n".join(after))) - len(TOKEN.findall("\n".join(before)))
            for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
                if kind != "equal":
                    _sort_out(before[start:end], after[new_start:new_end], new.path, settings, code)
            parts = [split_regions(text) for text in texts]
            regions.update(name for name in parts[0] | parts[1] if parts[0].get(name) != parts[1].get(name))
        removed, added = (Counter(NAME.findall("\n".join(lines))) for lines in code)
        names = dict.fromkeys([*(added - removed), *(removed - added), *added])
        return Edit(
            settings=dict(list(settings.items())[:MOST_NAMES]),
            has_code=any(code) or len(settings) > MOST_NAMES,
            names=[name[:80] for name in names][:MOST_NAMES],
            regions=sorted(regions),
            lines=size / TOKENS_IN_A_LINE,
        )

    def _read(self, entry: Entry) -> str:
        return self._git.read(entry).decode(errors="surrogateescape").removeprefix("\ufeff").replace("\r\n", "\n")

    def _digest(self, entry: Entry) -> str:
        """In plain text, such as a prompt, layout may be the very thing that is tried."""
        suffix, text = PurePath(entry.path).suffix.lower(), self._text(entry)
        essence: object = _code_lines(text, entry.path) if suffix in COMMENTS else text
        if COMMENTS.get(suffix) is SLASHES:
            essence = TOKEN.findall("\n".join(_code_lines(text, entry.path)))
        with suppress(ParseError):
            essence = meaning(entry.path, text.encode(errors="surrogateescape")) or essence
        return hashlib.sha256(ascii([entry.mode, essence]).encode()).hexdigest()


def _code_lines(text: str, path: str) -> list[str]:
    if comment := COMMENTS.get(PurePath(path).suffix.lower()):
        text = comment.sub(lambda match: match[1] or "", text)
    return [line.rstrip() for line in text.split("\n") if line.strip()]


def _sort_out(
    before: list[str],
    after: list[str],
    path: str,
    settings: dict[str, tuple[str, str]],
    code: tuple[list[str], list[str]],
) -> None:
    """Pairs off the lines in which only a constant's value changed. The others are code."""
    rest = list(after)
    olds = {line: _constant(line, path) for line in before}
    news = {constant[0]: (line, constant[1]) for line in reversed(after) if (constant := _constant(line, path))}
    for line in before:
        if (old := olds[line]) and old[0] in news:
            partner, value = news.pop(old[0])
            rest.remove(partner)
            settings.update({old[0]: (old[1], value)} if old[1] != value else {})
        else:
            code[0].append(line)
    code[1].extend(rest)


def _constant(line: str, path: str) -> tuple[str, str] | None:
    match = CONSTANT.fullmatch(line) if len(line) < 200 else None
    is_data = PurePath(path).suffix.lower() in (".yaml", ".yml", ".toml", ".json", ".cfg", ".ini")
    return (match[1], match[2]) if match and (is_data or LITERAL.fullmatch(match[2])) else None
