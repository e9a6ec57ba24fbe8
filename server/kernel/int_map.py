"""This module has the kernel's hash table, whose keys and values are ints or addresses."""

from typing import Final

from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import new_buffer
from oris.server.kernel.intrinsics import wrap
from oris.server.kernel.records import Buffer, Record
from oris.server.kernel.units import export

_GOLDEN: Final = 0x1E3779B97F4A7C15  # Multiplying by it spreads keys over the high bits.


class IntMap(Record):
    """An int map uses open addressing. `new(world, IntMap)` makes an empty one.

    A missing key has the value 0, so no key may be given that. The order of `entries` depends on
    the past, and must not show in a result.
    """

    size: int
    capacity: int  # It is 0 or a power of two, and at least twice the size.
    entries: Buffer[tuple[int, int]]

    @inline
    def _home(self, key: int) -> int:
        return wrap(key * _GOLDEN) >> 32 & self.capacity - 1

    @inline
    def _place(self, key: int) -> int:
        """Returns the index of a key's entry, or else that of the free one which it would get."""
        at = self._home(key)
        while self.entries[at][1] != 0 and self.entries[at][0] != key:
            at = at + 1 & self.capacity - 1
        return at

    @export
    def find(self, key: int) -> int:
        return 0 if self.size == 0 else self.entries[self._place(key)][1]

    @export
    def put(self, key: int, value: int) -> None:
        if 2 * self.size >= self.capacity:
            self._grow()
        at = self._place(key)
        self.size += self.entries[at][1] == 0
        self.entries[at] = key, value

    @export
    def discard(self, key: int) -> None:
        """Removes a key, and moves back the entries that had to pass over its place."""
        if self.find(key) == 0:
            return
        mask, hole = self.capacity - 1, self._place(key)
        at = hole + 1 & mask
        while self.entries[at][1] != 0:
            if at - self._home(self.entries[at][0]) & mask >= at - hole & mask:
                self.entries[hole], hole = self.entries[at], at
            at = at + 1 & mask
        self.entries[hole] = 0, 0
        self.size -= 1

    @noinline
    def _grow(self) -> None:
        old, count = self.entries, self.capacity
        self.capacity = max(2 * count, 8)
        self.entries = new_buffer(self, type(old), self.capacity)
        for at in range(count):
            if old[at][1] != 0:
                self.entries[self._place(old[at][0])] = old[at]
