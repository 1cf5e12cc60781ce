"""Where the text comes from, and which split each document belongs to."""

import hashlib
import importlib.util
import json
import os
import re
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from autoresearch.harness import hub
from autoresearch.harness.documents import COLUMN_VARIABLE, OF_TABLES, documents_in, format_of, holds_records
from autoresearch.harness.profile import HarnessError
from autoresearch.process.places import cache_folder

SPLITS = ("train", "val", "holdout")
CHOICES = "`climbmix`, `embedded` (no download), a file or folder of text or tables, or `OWNER/NAME` on Hugging Face"
ON_THE_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+?))?/?")  # OWNER/NAME, and optionally a folder in it
SPLIT_FOLDER = re.compile(r"data|train.*|test|val.*|dev")
MOST_DOWNLOADED = 2 * 10**9  # bytes; a night's runs each read far less
ONE_IN = 20  # one document in this many goes to validation, and another to the holdout

Document = tuple[str, str]  # its split and its text


@dataclass(frozen=True)
class Sizes:
    """The size of a corpus's files, in bytes."""

    to_download: int
    in_all: int


class Corpus(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def secret_paths(self) -> list[Path]:
        """The places where a trainer could find the validation text."""

    def identity(self) -> str:
        """Return a key that is the same for every copy of this corpus, and is cheap to compute."""

    def sizes(self) -> Sizes: ...

    def fetch(self) -> str:
        """Make the text available, and return a stamp that changes whenever the text may have changed."""

    def documents(self) -> Iterator[Document]: ...


def open_corpus(choice: str) -> Corpus:
    if choice == "climbmix":
        return ClimbMix()
    if choice == "embedded":
        return _embedded()
    folder = Path(choice).expanduser().resolve()
    if folder.exists():
        return Files("folder", _files_in(folder) if folder.is_dir() else [folder], secret_paths=[folder])
    if (name := ON_THE_HUB.fullmatch(choice)) and not Path(Path(choice).parts[0]).exists():
        return HubDataSet(name[1], name[2] or "")
    raise HarnessError(f"The corpus {choice!r} is no file or folder. Set AUTORESEARCH_CORPUS or --corpus to {CHOICES}.")


class ClimbMix:
    name = "climbmix"
    repository = "karpathy/climbmix-400b-shuffle"
    shards = (*(("train", number) for number in range(10)), ("val", 6542), ("holdout", 6541))

    def __init__(self) -> None:
        self.folder = cache_folder() / "corpora" / "climbmix-shards"
        # karpathy/autoresearch keeps the same shards in the last two folders, and they are read from there.
        self.secret_paths = [self.folder, cache_folder() / "data", Path.home() / ".cache/autoresearch/data"]

    def identity(self) -> str:
        return self.repository

    def sizes(self) -> Sizes:
        paths = [self._shard(number) for _, number in self.shards]
        here = sum(path.stat().st_size for path in paths if path.exists())
        missing = sum(hub.size(self.repository, name) for name in self._missing())
        return Sizes(to_download=missing, in_all=here + missing)

    def fetch(self) -> str:
        hub.download(self.repository, self._missing(), self.folder)
        return self.repository

    def documents(self) -> Iterator[Document]:
        for split, number in self.shards:
            yield from ((split, text) for text in documents_in(self._shard(number)))

    def _missing(self) -> list[str]:
        paths = [self._shard(number) for _, number in self.shards]
        return [path.name for path in paths if not path.exists()]

    def _shard(self, number: int) -> Path:
        places = [folder / f"shard_{number:05d}.parquet" for folder in self.secret_paths]
        return next((path for path in places if path.exists()), places[0])


@dataclass(frozen=True)
class Files:
    name: str
    paths: list[Path]
    secret_paths: list[Path]

    def identity(self) -> str:
        return repr([(path.name, path.stat().st_size) for path in self.paths]) + os.environ.get(COLUMN_VARIABLE, "")

    def sizes(self) -> Sizes:
        return Sizes(to_download=0, in_all=sum(path.stat().st_size for path in self.paths))

    def fetch(self) -> str:
        stamps: list[object] = [path.stat().st_mtime_ns for path in self.paths]
        stamps += [path.name for path in self.paths if holds_records(path)]  # version 0.2 read these as prose
        return hashlib.sha256(repr(stamps).encode()).hexdigest()

    def documents(self) -> Iterator[Document]:
        texts = (text for path in self.paths for text in documents_in(path))
        for position, text in enumerate(_distinct(texts)):
            yield {1: "val", 2: "holdout"}.get(position % ONE_IN, "train"), text


class HubDataSet:
    """A corpus made of the first files of a Hugging Face data set's training split.

    The files are listed only once, so later commits to the data set change nothing.
    """

    def __init__(self, repository: str, subset: str) -> None:
        self.repository = repository
        self.subset = subset
        self.name = re.sub(r"[^\w.-]", "-", f"{repository}/{subset}".rstrip("/"))
        self.folder = cache_folder() / "corpora" / f"{self.name}-files"
        self.secret_paths = [self.folder]

    def identity(self) -> str:
        return f"{self.repository}/{self.subset} {os.environ.get(COLUMN_VARIABLE, '')}"

    def sizes(self) -> Sizes:
        files = self._files()
        missing = [size for name, size in files.items() if not (self.folder / name).exists()]
        return Sizes(to_download=sum(missing), in_all=sum(files.values()))

    def fetch(self) -> str:
        files = self._files()
        hub.download(self.repository, [name for name in files if not (self.folder / name).exists()], self.folder)
        return hashlib.sha256(repr(files).encode()).hexdigest()

    def documents(self) -> Iterator[Document]:
        return Files(self.name, [self.folder / name for name in self._files()], self.secret_paths).documents()

    def _files(self) -> dict[str, int]:
        listing = self.folder / ".chosen.json"
        if not listing.exists():
            chosen = self._choose(hub.files(self.repository, self.subset))
            self.folder.mkdir(parents=True, exist_ok=True)
            listing.write_text(json.dumps(chosen))
        return dict(json.loads(listing.read_text()))

    def _choose(self, sizes: dict[str, int]) -> dict[str, int]:
        names = [name for name in sorted(sizes) if not re.search(r"(^|/)(\.|dataset_info|README)", name)]
        names = [name for name in names if format_of(name) in OF_TABLES] or [n for n in names if format_of(n) == ".txt"]
        names = [name for name in names if re.search(r"(?<![a-z])train", name)] or names
        if not names:
            raise HarnessError(
                f"{self.repository} has no files of text, JSON, CSV or parquet in {self.subset or 'it'}."
            )
        paths = [Path(name).relative_to(self.subset) for name in names]
        subsets = sorted(
            {path.parts[0] for path in paths if path.parts[1:] and not SPLIT_FOLDER.fullmatch(path.parts[0])}
        )
        if len(subsets) > 1:
            example = Path(self.repository, self.subset, subsets[0])
            raise HarnessError(
                f"{self.repository} has several subsets: {', '.join(subsets[:20])}. Name one, as in {example}."
            )
        chosen: dict[str, int] = {}
        for name in names:
            if chosen and sum(chosen.values()) + sizes[name] > MOST_DOWNLOADED:
                break
            chosen[name] = sizes[name]
        return chosen


def _embedded() -> Files:
    """Return the corpus of Python's standard library and torch's sources: real text that every user already has."""
    torch = importlib.util.find_spec("torch")
    assert torch and torch.origin
    roots = [Path(sysconfig.get_path("stdlib")), Path(torch.origin).parent]
    left_out = ("site-packages", "dist-packages", "test", "tests", "include", "__pycache__")
    paths = [path for root in roots for path in _files_in(root, left_out, ".py")]
    return Files("embedded", paths, secret_paths=[])  # the trainer has to import these very files


def _files_in(folder: Path, left_out: tuple[str, ...] = (), suffix: str = "") -> list[Path]:
    paths: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in left_out)
        paths += [Path(parent, name) for name in sorted(names) if name.endswith(suffix) and not name.startswith(".")]
    return [path for path in paths if path.is_file()]


def _distinct(texts: Iterable[str]) -> Iterator[str]:
    """Yield each text that is not blank once. Otherwise a copy of a training document could land in validation."""
    seen = set()
    for text in texts:
        digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
        if text.strip() and digest not in seen:
            seen.add(digest)
            yield text
