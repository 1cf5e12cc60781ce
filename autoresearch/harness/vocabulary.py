"""A byte-level BPE, run with tiktoken."""

import heapq
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import tiktoken

# Merges stay inside a word with its leading mark, a pair of digits, a run of punctuation or a run of space.
PIECES = r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"
MOST_PIECES = 1_000_000  # distinct pieces; in a script without spaces nearly all differ, and would fill the memory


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
        """Return the length of each token in bytes. Decoding would miscount a token that holds part of a character."""
        return np.array([len(token) for token in self.tokens] + [0] * (self.size - len(self.tokens)))

    def encode(self, text: str) -> NDArray[np.uint16]:
        ids = self._encoding.encode_to_numpy(text, disallowed_special=())
        return np.concatenate([[self.start_token], ids]).astype(np.uint16)

    @cached_property
    def _encoding(self) -> "tiktoken.Encoding":
        import tiktoken

        ranks = {token: rank for rank, token in enumerate(self.tokens)}
        return tiktoken.Encoding("autoresearch", pat_str=PIECES, mergeable_ranks=ranks, special_tokens={})


def learn_tokens(pieces: Mapping[str, int], size: int) -> list[bytes]:
    """Learn up to `size` tokens by byte-pair encoding, from how often each piece of text occurs.

    Among pairs that are equally common, the one made of the earliest tokens is merged first.
    """
    words, weights = [piece.encode().decode("latin-1") for piece in pieces], list(pieces.values())
    counts: dict[str, int] = defaultdict(int)
    holders: dict[str, list[int]] = defaultdict(list)  # the words that have, or had, each pair
    for index, word in enumerate(words):
        for at in range(len(word) - 1):
            counts[pair := word[at : at + 2]] += weights[index]
            holders[pair].append(index)

    tokens, heap = [bytes([byte]) for byte in range(256)], sorted((-count, pair) for pair, count in counts.items())
    while heap and len(tokens) < size:
        priority, pair = heapq.heappop(heap)
        if -priority != counts[pair]:  # later merges have changed its count
            if counts[pair]:
                heapq.heappush(heap, (-counts[pair], pair))
            continue
        merged, fresh = chr(len(tokens)), set()
        tokens.append(tokens[ord(pair[0])] + tokens[ord(pair[1])])
        for index in holders.pop(pair):
            word, at = words[index], 0
            while (at := word.find(pair, at)) >= 0:
                before, after = word[max(0, at - 1) : at], word[at + 2 : at + 3]
                for old, new in ((before + pair[0], before + merged), (pair[1] + after, merged + after)):
                    if len(new) == 2:
                        counts[old] -= weights[index]
                        counts[new] += weights[index]
                        holders[new].append(index)
                        fresh.add(new)
                word = word[:at] + merged + word[at + 2 :]
            words[index] = word
        for new in fresh:
            if counts[new]:
                heapq.heappush(heap, (-counts[new], new))
    return tokens
