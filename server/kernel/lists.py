"""This module has the kernel's growable list."""

from collections.abc import Iterable, Iterator
from typing import Final, Generic, TypeVar, cast

from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import resized
from oris.server.kernel.intrinsics import prefetch
from oris.server.kernel.records import Buffer, Record
from oris.server.kernel.types import u32

_PREFETCH_DISTANCE: Final = 48

T = TypeVar("T")


class List(Record, Generic[T]):
    """A list is a buffer with a length. `new(world, List[float])` makes an empty one.

    Only the checked kernel tests an index.
    """

    length: u32
    capacity: u32
    items: Buffer[T]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> T:
        assert 0 <= index < self.length
        return self.items[index]

    def __setitem__(self, index: int, value: T) -> None:
        assert 0 <= index < self.length
        self.items[index] = value

    def __iter__(self) -> Iterator[T]:
        """Walks a copy, in Python. A compiled loop walks the list itself, as it changes."""
        return iter(self.items.values(self.length))

    def append(self, value: T) -> None:
        length = self.length
        if length == self.capacity:
            self._grow(length + 1)
        self.items[length] = value
        self.length = length + 1

    def extend(self, values: Iterable[T]) -> None:
        """Appends several values. It is for Python alone."""
        added, length = [*values], self.length
        self.reserve(length + len(added))
        items = self.items
        for index, value in enumerate(added, length):
            items[index] = value
        self.length = length + len(added)

    def remove(self, value: T) -> None:
        """Removes the first element that equals a value. It is for Python alone."""
        values = list(self)
        values.remove(value)
        self.clear()
        self.extend(values)

    def pop(self) -> T:
        assert self.length > 0
        self.length -= 1
        return self.items[self.length]

    @inline
    def prefetch_ahead(self, index: int) -> None:
        """Starts fetching the record that a loop over a list of records will come to soon."""
        prefetch(cast(Record, self.items[min(index + _PREFETCH_DISTANCE, self.length - 1)]).address)

    def clear(self) -> None:
        self.length = 0

    def reserve(self, capacity: int) -> None:
        """Makes room for that many elements in all."""
        if capacity > self.capacity:
            self._grow(capacity)

    def shrink(self) -> None:
        """Gives up room that is mostly unused, and with it the stale elements past the end."""
        if self.capacity > 4 * self.length + 64:
            self.items = resized(self.items, self.length, 2 * self.length)
            self.capacity = 2 * self.length

    @noinline
    def _grow(self, needed: int) -> None:
        capacity = max(needed, self.capacity + self.capacity // 2, 4)
        self.items = resized(self.items, self.length, capacity)
        self.capacity = capacity
