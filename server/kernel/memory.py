"""This module reserves the address space of one world, and lets Python read and write it.

An address is an offset of 32 bits from the `base`. Compiled code can form no other, so even a
mistake in the kernel stays inside the world's own reservation. The lowest addresses are fixed:

    0             zeros, so that reading a field of None gives 0 and needs no test
    EXCHANGE      the arguments and results of calls between Python and compiled code
    SINGLETONS    the records of which a world has one
    FIXED_END     the allocator's tables, and then its pages
"""

import ctypes
import gc
from typing import Any, Final

from oris.common.errors import OrisError, cause_of
from oris.server.kernel.reservations import Reservation

ADDRESS_MASK: Final = 0xFFFFFFFF
EXCHANGE: Final = 1 << 16
SINGLETONS: Final = EXCHANGE + 1024
CALLBACK_FLAG: Final = SINGLETONS - 1  # Each call from compiled code to Python sets this byte.
SINGLETON_BYTES: Final = 576  # An odd number of cache lines spreads them over the cache's sets.
SINGLETON_SLOTS: Final = 40
FIXED_END: Final = 1 << 17
MAX_FIELD_OFFSET: Final = 1 << 16  # Adding this much to an address still stays in the reservation.
# The word before the base holds the `Memory` object, for callbacks. No address can reach it.
OWNER_OFFSET: Final = -8

_HUGE_PAGE: Final = 2 << 20
_RESERVED: Final = ADDRESS_MASK + 1 + 2 * _HUGE_PAGE


class Memory:
    """A memory is one world's address space, with the Python views of its records.

    The system gives it real pages only as they are first touched. The addresses below `heap_start`
    are ready for use, and the allocator commits the others as it comes to them.
    """

    def __init__(self, heap_start: int) -> None:
        try:
            self._reserve(heap_start)
        except OSError:
            gc.collect()  # Worlds that were dropped may still hold their addresses.
            try:
                self._reserve(heap_start)
            except OSError as error:
                raise OrisError(
                    f"cannot reserve a world's 4 GiB of addresses ({cause_of(error)}); they take "
                    "no memory until they are used, so raise any limit such as `ulimit -v`"
                ) from None
        self.base = self._reservation.address + self._skipped
        ctypes.c_void_p.from_address(self.base + OWNER_OFFSET).value = id(self)
        self.bytes = self._reservation.bytes[self._skipped :][: ADDRESS_MASK + 1]
        # Each has the whole memory as an array of one kind of number, by its `struct` format.
        self.arrays: dict[str, Any] = {
            format: self.bytes.cast(format)  # type: ignore[call-overload]
            for format in "qdiIhHB?"
        }
        self.views: dict[int, Any] = {}  # By address, so that a record has only one view.
        self.singletons: dict[type, Any] = {}

    def _reserve(self, heap_start: int) -> None:
        reservation = Reservation(_RESERVED)
        self._skipped = _HUGE_PAGE - reservation.address % _HUGE_PAGE
        reservation.commit(0, self._skipped + heap_start)
        # Huge pages take far fewer faults and lookups.
        reservation.prefer_huge_pages(self._skipped + heap_start, ADDRESS_MASK + 1 - heap_start)
        self._reservation = reservation

    def commit(self, start: int, size: int) -> bool:
        try:
            self._reservation.commit(self._skipped + start, size)
        except OSError:
            return False
        return True

    def release(self, start: int, size: int) -> None:
        """Gives whole pages back to the system. What they hold afterwards is undefined."""
        self._reservation.release(self._skipped + start, size)
