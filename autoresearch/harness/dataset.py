"""A corpus as tokens on disk: one flat file of uint16 for each split, prepared once and then memory-mapped."""

import hashlib
import itertools
import json
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from autoresearch.harness.corpus import SPLITS, Corpus
from autoresearch.harness.profile import HarnessError, Profile
from autoresearch.harness.vocabulary import Vocabulary
from autoresearch.process.places import cache_folder, replacing

VOCABULARY_CHARACTERS = 250_000_000  # of training text; more hardly changes the merges
DOCUMENTS_AT_ONCE = 512

Tokens = NDArray[np.uint16]


@dataclass
class Manifest:
    """A record of how far preparation has come. It is saved after each step, so an interruption loses at most one."""

    stamp: str = ""
    documents: int = 0
    tokens: dict[str, int] = field(default_factory=lambda: dict.fromkeys(SPLITS, 0))
    digest: str = ""  # of the finished files


@dataclass(frozen=True)
class Dataset:
    folder: Path

    @classmethod
    def of(cls, corpus: Corpus, vocab_size: int) -> "Dataset":
        key = hashlib.sha256(corpus.identity().encode()).hexdigest()[:12]
        return cls(cache_folder() / "corpora" / f"{corpus.name}-{vocab_size}-{key}")

    @classmethod
    def synthetic(cls, folder: Path, profile: Profile) -> "Dataset":
        """Write a data set of random bytes, so that `check` needs no prepared corpus."""
        dataset = cls(folder)
        _save(folder / "vocabulary.json", Vocabulary([bytes([b]) for b in range(256)], profile.vocab_size).to_json())
        for seed, split in enumerate(SPLITS):
            np.random.default_rng(seed).integers(256, size=2**16, dtype=np.uint16).tofile(dataset.path(split))
        return dataset

    def path(self, split: str) -> Path:
        return self.folder / f"{split}.bin"

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.from_json((self.folder / "vocabulary.json").read_text())

    def manifest(self) -> Manifest:
        path = self.folder / "manifest.json"
        return Manifest(**json.loads(path.read_text())) if path.exists() else Manifest()

    def rows_to_score(self, split: str, profile: Profile) -> Tokens:
        """Return the rows that a model is scored on, in whole batches.

        They are drawn from the whole split and shuffled, and are the same in every run.
        """
        rows = as_rows(np.memmap(self.path(split), np.uint16, "r"), profile.context)
        count = min(len(rows), profile.val_tokens // profile.context) // profile.eval_rows * profile.eval_rows
        return rows[np.random.RandomState(0).permutation(len(rows))[:count]]  # RandomState is stable across versions

    def prepare(self, corpus: Corpus, profile: Profile) -> Manifest:
        from filelock import FileLock

        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.folder}.lock"):
            stamp, manifest = corpus.fetch(), self.manifest()
            if manifest.stamp != stamp:
                shutil.rmtree(self.folder, ignore_errors=True)
                self.folder.mkdir()
                vocabulary = Vocabulary.train(_training_sample(corpus), profile.vocab_size)
                _save(self.folder / "vocabulary.json", vocabulary.to_json())
                manifest = self._checkpoint(Manifest(stamp))
            if not manifest.digest:
                self._tokenise(corpus, manifest)
        needed = profile.eval_rows * profile.context + 1
        if min(manifest.tokens.values()) < needed:
            counts = ", ".join(f"{count:,} for {split}" for split, count in manifest.tokens.items())
            raise HarnessError(f"The corpus is too small: each split needs {needed:,} tokens, not {counts}. Add text.")
        return manifest

    def _tokenise(self, corpus: Corpus, manifest: Manifest) -> None:
        from tqdm import tqdm

        vocabulary = self.vocabulary()
        for split in SPLITS:
            with self.path(split).open("ab") as file:
                file.truncate(2 * manifest.tokens[split])  # drop what was written after the last checkpoint
        documents = itertools.islice(corpus.documents(), manifest.documents, None)
        bar = tqdm(desc="Tokenising", unit=" documents", initial=manifest.documents, mininterval=0.5)
        with bar, ThreadPoolExecutor() as pool:
            while batch := list(itertools.islice(documents, DOCUMENTS_AT_ONCE)):
                for split in SPLITS:
                    texts = [text for owner, text in batch if owner == split]
                    with self.path(split).open("ab") as file:
                        file.writelines(tokens.tobytes() for tokens in pool.map(vocabulary.encode, texts))
                        manifest.tokens[split] = file.tell() // 2
                manifest.documents += len(batch)
                self._checkpoint(manifest)
                bar.update(len(batch))
        digest = hashlib.sha256()
        for split in SPLITS:
            with self.path(split).open("rb") as tokens:
                digest.update(hashlib.file_digest(tokens, "sha256").digest())
        manifest.digest = digest.hexdigest()[:12]
        self._checkpoint(manifest)

    def _checkpoint(self, manifest: Manifest) -> Manifest:
        _save(self.folder / "manifest.json", json.dumps(asdict(manifest)))
        return manifest


def as_rows(tokens: Tokens, context: int) -> Tokens:
    """View the tokens as rows of `context + 1` that overlap by one, so that each token is a target exactly once."""
    return np.lib.stride_tricks.sliding_window_view(tokens, context + 1)[::context]


def _training_sample(corpus: Corpus) -> Iterator[str]:
    from tqdm import tqdm

    characters = 0
    with tqdm(desc="Training the vocabulary", unit=" characters", unit_scale=True, mininterval=0.5) as bar:
        for text in (text for split, text in corpus.documents() if split == "train"):
            yield text
            bar.update(len(text))
            characters += len(text)
            if characters >= VOCABULARY_CHARACTERS:
                return


def _save(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text)
