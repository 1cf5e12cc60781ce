"""Where the text comes from, and which split each document belongs to."""

import codecs
import hashlib
import importlib.util
import os
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from autoresearch.harness import hub
from autoresearch.harness.profile import HarnessError
from autoresearch.process.places import cache_folder

SPLITS = ("train", "val", "holdout")
CHOICES = "`climbmix`, `embedded` (no download) or a folder of text or parquet files"
LONGEST_DOCUMENT = 32_000  # characters; a longer file counts as several documents, so that one big file can be split
ONE_IN = 20  # documents go to validation, and as many to the holdout

Document = tuple[str, str]  # its split and its text


@dataclass(frozen=True)
class Sizes:
    """Of a corpus's files, in bytes."""

    to_download: int
    in_all: int


class Corpus(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def secret_paths(self) -> list[Path]:
        """Where a trainer could find the validation text."""

    def identity(self) -> str:
        """The same for every copy of this corpus, and cheap to compute."""

    def sizes(self) -> Sizes: ...

    def fetch(self) -> str:
        """Make the text available. The result changes whenever the text may have."""

    def documents(self) -> Iterator[Document]: ...


def open_corpus(choice: str) -> Corpus:
    if choice == "climbmix":
        return ClimbMix()
    if choice == "embedded":
        return _embedded()
    folder = Path(choice).expanduser().resolve()
    if not folder.is_dir():
        raise HarnessError(f"The corpus {choice!r} is not a folder. Set AUTORESEARCH_CORPUS or --corpus to {CHOICES}.")
    return Files("folder", _files_in(folder), secret_paths=[folder])


class ClimbMix:
    name = "climbmix"
    repository = "karpathy/climbmix-400b-shuffle"
    shards = (*(("train", number) for number in range(10)), ("val", 6542), ("holdout", 6541))

    def __init__(self) -> None:
        self.folder = cache_folder() / "corpora" / "climbmix-shards"
        # karpathy/autoresearch keeps the same shards in the last two, and they are read where they lie.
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
            yield from ((split, text) for text in _parquet_rows(self._shard(number)))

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
        return repr([(path.name, path.stat().st_size) for path in self.paths])

    def sizes(self) -> Sizes:
        return Sizes(to_download=0, in_all=sum(path.stat().st_size for path in self.paths))

    def fetch(self) -> str:
        return hashlib.sha256(repr([path.stat().st_mtime_ns for path in self.paths]).encode()).hexdigest()

    def documents(self) -> Iterator[Document]:
        texts = (text for path in self.paths for text in _texts_in(path))
        for position, text in enumerate(_distinct(texts)):
            yield {1: "val", 2: "holdout"}.get(position % ONE_IN, "train"), text


def _embedded() -> Files:
    """Python's standard library and torch's sources: real text that every user already has."""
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
    """Without this, a copy of a training document could land in validation."""
    seen = set()
    for text in texts:
        digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
        if text.strip() and digest not in seen:
            seen.add(digest)
            yield text


def _texts_in(path: Path) -> Iterator[str]:
    if path.suffix.lower() == ".parquet":
        yield from _parquet_rows(path)
        return
    with path.open("rb") as file:
        opening = file.read(4096)
    wide = opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        if b"\0" in opening and not wide:
            raise UnicodeError
        with path.open(encoding="utf-16" if wide else "utf-8-sig") as text:
            while document := text.read(LONGEST_DOCUMENT):
                yield document + text.readline(LONGEST_DOCUMENT)
    except UnicodeError:
        raise HarnessError(f"{path} is not UTF-8 text. Save it as UTF-8, or move it out of the corpus.") from None


def _parquet_rows(path: Path) -> Iterator[str]:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(path)
        columns = {name.lower(): name for name in file.schema_arrow.names}
        if "text" not in columns:
            raise HarnessError(f"{path} has no column `text`, only {', '.join(columns.values())}. Rename one.")
        for batch in file.iter_batches(1024, columns=[columns["text"]]):
            yield from filter(None, batch.column(0).cast(pyarrow.large_string()).to_pylist())
    except pyarrow.ArrowException as error:
        raise HarnessError(f"{path} cannot be read as parquet ({error}). Replace or delete it.") from error
