"""Numbered things that can be packed away and still be read, so that a long session's memory stays flat."""

import pickle
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar, overload

Item = TypeVar("Item")


class Shelf(Mapping[int, Item]):
    """A packed item comes back as a copy, so only one that will not change again may be packed."""

    def __init__(self) -> None:
        self._items: dict[int, Item | bytes] = {}
        self._sample = b""  # the first to be packed; the others are stored as what they add to it

    def __setitem__(self, number: int, item: Item) -> None:
        self._items[number] = item

    def __getitem__(self, number: int) -> Item:
        item = self._items[number]
        return (
            pickle.loads(zlib.decompressobj(zdict=self._sample).decompress(item)) if isinstance(item, bytes) else item
        )

    def __iter__(self) -> Iterator[int]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def latest_first(self) -> Iterator[Item]:
        return (self[number] for number in reversed(self._items))

    def pack(self, number: int) -> None:
        data = pickle.dumps(self[number])
        self._sample = self._sample or data
        packer = zlib.compressobj(zdict=self._sample)
        self._items[number] = packer.compress(data) + packer.flush()


class Lineup(Sequence[Item]):
    """A shelf's items in some order."""

    def __init__(self, shelf: Shelf[Item]) -> None:
        self._shelf = shelf
        self.numbers: list[int] = []

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        if isinstance(index, slice):
            return [self._shelf[number] for number in self.numbers[index]]
        return self._shelf[self.numbers[index]]

    def __len__(self) -> int:
        return len(self.numbers)
