"""A protocol's items, decoded one at a time, so that a million of them stay small."""

import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import IO, overload

from runner.protocol.items import Item

_IN_MEMORY_BYTES = 30_000_000


class FrozenItems(Sequence[Item]):
    def __init__(self, read_parts: Callable[[], Iterable[bytes]], count: int) -> None:
        self._read_parts = read_parts
        self._count = count
        self._seeking = Lock()

    @cached_property
    def _lines(self) -> tuple[IO[bytes], array[int]]:
        """A private copy, which no one can edit once its digest is checked, and where each line starts."""
        copy = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, copy.close)
        for part in self._read_parts():
            copy.write(part)
        copy.seek(0)
        return copy, array("Q", accumulate(map(len, copy), initial=0))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(self._count))

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        found = range(self._count)[index]
        if isinstance(found, range):
            return [self[each] for each in found]
        copy, starts = self._lines
        with self._seeking:
            copy.seek(starts[found])
            line = copy.read(starts[found + 1] - starts[found])
        return Item.decode(line)
