"""A byte-level BPE, run with tiktoken."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from autoresearch.harness.merges import learn_tokens

if TYPE_CHECKING:
    import tiktoken

# Merges stay inside a word with its leading mark, a pair of digits, a run of punctuation or a run of space.
PIECES = r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"
MOST_PIECES = 1_000_000  # different ones; in a script without spaces nearly all are, and memory would run out


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[bytes]  # by id
    size: int  # the last id opens each document; a small corpus may leave ids before it unused

    @classmethod
    def train(cls, texts: Iterator[str], size: int) -> "Vocabulary":
        import regex

        pieces, pattern = Counter[str](), regex.compile(PIECES)
        for text in texts:
            pieces.update(pattern.findall(text))
            if len(pieces) > MOST_PIECES:
                break
        return cls(learn_tokens(pieces, size - 1), size)

    @classmethod
    def from_json(cls, text: str) -> "Vocabulary":
        stored = json.loads(text)
        return cls([bytes.fromhex(token) for token in stored["tokens"]], stored["size"])

    def to_json(self) -> str:
        return json.dumps({"pattern": PIECES, "size": self.size, "tokens": [token.hex() for token in self.tokens]})

    @property
    def start_token(self) -> int:
        return self.size - 1

    def byte_counts(self) -> NDArray[np.int64]:
        """From the raw bytes: decoding would miscount each token that holds only part of a character."""
        return np.array([len(token) for token in self.tokens] + [0] * (self.size - len(self.tokens)))

    def encode(self, text: str) -> NDArray[np.uint16]:
        ids = self._encoding.encode_to_numpy(text, disallowed_special=())
        return np.concatenate([[self.start_token], ids]).astype(np.uint16)

    @cached_property
    def _encoding(self) -> "tiktoken.Encoding":
        import tiktoken

        ranks = {token: rank for rank, token in enumerate(self.tokens)}
        return tiktoken.Encoding("autoresearch", pat_str=PIECES, mergeable_ranks=ranks, special_tokens={})
