"""This module reserves the address space of one world, and lets Python read and write it.

An address is an offset of 32 bits from the `base`. Compiled code can form no other, so even a
mistake in the kernel stays inside the world's own reservation. The lowest addresses are fixed:

    0             zeros, so that reading a field of None gives 0 and needs no test
    EXCHANGE      the arguments and results of calls between Python and compiled code
    SINGLETONS    the records of which a world has one
    FIXED_END     the allocator's tables, and then its pages
"""

import ctypes
import mmap
import sys
from typing import Any, Final

ADDRESS_MASK: Final = 0xFFFFFFFF
EXCHANGE: Final = 1 << 16
SINGLETONS: Final = EXCHANGE + 1024
SINGLETON_BYTES: Final = 576  # An odd number of cache lines spreads them over the cache's sets.
SINGLETON_SLOTS: Final = 32
FIXED_END: Final = 1 << 17
MAX_FIELD_OFFSET: Final = 1 << 16  # Adding this much to an address still stays in the reservation.
# The word before the base holds the `Memory` object, for callbacks. No address can reach it.
OWNER_OFFSET: Final = -8

_HUGE_PAGE: Final = 2 << 20
_RESERVED: Final = ADDRESS_MASK + 1 + 2 * _HUGE_PAGE
_MAP_NORESERVE: Final = 0x4000 if sys.platform == "linux" else 0  # Python names it from 3.13.


class Memory:
    """A memory is one world's address space, with the Python views of its records.

    The system gives it real pages only as they are first touched.
    """

    def __init__(self) -> None:
        self._mapping = mmap.mmap(-1, _RESERVED, flags=mmap.MAP_PRIVATE | _MAP_NORESERVE)
        start = ctypes.addressof(ctypes.c_char.from_buffer(self._mapping))
        self._skipped = _HUGE_PAGE - start % _HUGE_PAGE
        self.base = start + self._skipped
        ctypes.c_void_p.from_address(self.base + OWNER_OFFSET).value = id(self)
        self.bytes = memoryview(self._mapping)[self._skipped :][: ADDRESS_MASK + 1]
        # Each has the whole memory as an array of one kind of number, by its `struct` format.
        self.arrays: dict[str, Any] = {
            format: self.bytes.cast(format)  # type: ignore[call-overload]
            for format in "qdiIhHB?"
        }
        self.views: dict[int, Any] = {}  # By address, so that a record has only one view.
        self.singletons: dict[type, Any] = {}

    def prefer_huge_pages(self, start: int) -> None:
        """Asks for huge pages from an address on, which take far fewer faults and lookups."""
        if sys.platform == "linux":
            self._advise(mmap.MADV_HUGEPAGE, start, ADDRESS_MASK + 1 - start)

    def release(self, start: int, size: int) -> None:
        """Gives whole pages back to the system. What they hold afterwards is undefined."""
        self._advise(mmap.MADV_DONTNEED, start, size)

    def _advise(self, advice: int, start: int, size: int) -> None:
        try:  # noqa: SIM105
            self._mapping.madvise(advice, self._skipped + start, size)
        except OSError:
            pass  # Advice changes no result, and some systems take none.
