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
import weakref
from contextlib import suppress
from typing import Any, Final

from oris.common.errors import OrisError, cause_of
from oris.server.kernel.reservations import Reservation

ADDRESS_MASK: Final = 0xFFFFFFFF
EXCHANGE: Final = 1 << 16
SINGLETONS: Final = EXCHANGE + 1024
CALLBACK_FLAG: Final = SINGLETONS - 1  # Each call from compiled code to Python sets this byte.
SINGLETON_BYTES: Final = 576  # An odd number of cache lines spreads them over the cache's sets.
SINGLETON_SLOTS: Final = 40
_SINGLETONS_END: Final = SINGLETONS + SINGLETON_BYTES * SINGLETON_SLOTS
FIXED_END: Final = 1 << 17
MAX_FIELD_OFFSET: Final = 1 << 16  # Adding this much to an address still stays in the reservation.
# The word before the base holds the `Memory` object, for callbacks. No address can reach it.
OWNER_OFFSET: Final = -8

_HUGE_PAGE: Final = 2 << 20
_RESERVED: Final = ADDRESS_MASK + 1 + 2 * _HUGE_PAGE
# New pages can take a tenth of a short run, so a few dropped worlds leave theirs to later ones.
_MAX_SPARES: Final = 4
_SPARE_HEAP_BYTES: Final = 16 << 20
_spares: Final[list[Reservation]] = []


class Memory:
    """A memory is one world's address space, with the Python views of its records.

    The system gives it real pages only as they are first touched. The addresses below `heap_start`
    are ready for use, and the allocator commits the others as it comes to them. Those below
    FIXED_END start as zeros, and the others may hold what an earlier world left.
    """

    def __init__(self, heap_start: int) -> None:
        self._reservation = reservation = _reserve(heap_start)
        self._skipped = _base_offset(reservation)
        self.base = reservation.address + self._skipped
        ctypes.c_void_p.from_address(self.base + OWNER_OFFSET).value = id(self)
        # Every view of the bytes holds this array, and so keeps the reservation from other worlds.
        array = (ctypes.c_ubyte * (ADDRESS_MASK + 1)).from_address(self.base)
        weakref.finalize(array, _keep_as_spare, reservation, heap_start).atexit = False
        self.bytes = memoryview(array).cast("B")
        # Each has the whole memory as an array of one kind of number, by its `struct` format.
        self.arrays: dict[str, Any] = {
            format: self.bytes.cast(format)  # type: ignore[call-overload]
            for format in "qdiIhHB?"
        }
        self.views: dict[int, Any] = {}  # By address, so that a record has only one view.
        self.singletons: dict[type, Any] = {}

    def commit(self, start: int, size: int) -> bool:
        try:
            self._reservation.commit(self._skipped + start, size)
        except OSError:
            return False
        return True

    def release(self, start: int, size: int) -> None:
        """Gives whole pages back to the system. What they hold afterwards is undefined."""
        self._reservation.release(self._skipped + start, size)


def _base_offset(reservation: Reservation) -> int:
    return _HUGE_PAGE - reservation.address % _HUGE_PAGE


def _reserve(heap_start: int) -> Reservation:
    try:
        return _spare_or_new(heap_start)
    except OSError:
        gc.collect()  # Worlds that were dropped may still hold their addresses.
    try:
        return _spare_or_new(heap_start)
    except OSError as error:
        raise OrisError(
            f"cannot reserve a world's 4 GiB of addresses ({cause_of(error)}); they take "
            "no memory until they are used, so raise any limit such as `ulimit -v`"
        ) from None


def _spare_or_new(heap_start: int) -> Reservation:
    with suppress(IndexError):
        return _spares.pop()
    reservation = Reservation(_RESERVED)
    start = _base_offset(reservation) + heap_start
    reservation.commit(0, start)
    # Huge pages take far fewer faults and lookups.
    reservation.prefer_huge_pages(start, ADDRESS_MASK + 1 - heap_start)
    return reservation


def _keep_as_spare(reservation: Reservation, heap_start: int) -> None:
    if len(_spares) < _MAX_SPARES:
        base, kept_end = _base_offset(reservation), heap_start + _SPARE_HEAP_BYTES
        ctypes.memset(reservation.address + base + EXCHANGE, 0, _SINGLETONS_END - EXCHANGE)
        reservation.release(base + FIXED_END, heap_start - FIXED_END)
        reservation.release(base + kept_end, ADDRESS_MASK + 1 - kept_end)
        _spares.append(reservation)
