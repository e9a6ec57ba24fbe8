"""This module reserves a range of addresses, which takes no memory until it is used.

A reservation is given back once nothing refers to it.
"""

import ctypes
import mmap
import sys
import weakref
from contextlib import suppress
from typing import Final

# These are Windows' numbers.
MEM_COMMIT: Final = 0x1000
PAGE_READWRITE: Final = 4
_MEM_RESERVE: Final = 0x2000
_MEM_RELEASE: Final = 0x8000
_MEM_RESET: Final = 0x80000

if sys.platform == "win32":
    _system = ctypes.WinDLL("kernel32", use_last_error=True)
    _RANGE = ctypes.c_void_p, ctypes.c_size_t
    _system.VirtualAlloc.argtypes = *_RANGE, ctypes.c_uint32, ctypes.c_uint32
    _system.VirtualAlloc.restype = ctypes.c_void_p
    _system.VirtualFree.argtypes = *_RANGE, ctypes.c_uint32

    def _allocate(address: int, size: int, how: int) -> int:
        start: int | None = _system.VirtualAlloc(address, size, how, PAGE_READWRITE)
        if start is None:
            raise ctypes.WinError(ctypes.get_last_error())
        return start

    class Reservation:
        """A reservation's pages must be committed before use, since Windows never overcommits."""

        def __init__(self, size: int) -> None:
            self.address = _allocate(0, size, _MEM_RESERVE)
            weakref.finalize(
                self, _system.VirtualFree, self.address, 0, _MEM_RELEASE
            ).atexit = False

        def commit(self, start: int, size: int) -> None:
            _allocate(self.address + start, size, MEM_COMMIT)

        def release(self, start: int, size: int) -> None:
            with suppress(OSError):
                _allocate(self.address + start, size, _MEM_RESET)

        def prefer_huge_pages(self, start: int, size: int) -> None:
            """Does nothing, since Windows keeps them for privileged programs."""

else:
    _MAP_NORESERVE: Final = 0x4000 if sys.platform == "linux" else 0  # Python names it from 3.13.

    class Reservation:
        """A reservation is a private mapping, so a forked child has a copy of it."""

        def __init__(self, size: int) -> None:
            self._mapping = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | _MAP_NORESERVE)
            self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._mapping))

        def commit(self, start: int, size: int) -> None:
            """Does nothing, since the system gives each page as it is first touched."""

        def release(self, start: int, size: int) -> None:
            # On macOS, only `MADV_FREE` lets the system drop what the pages hold.
            advice = mmap.MADV_FREE if sys.platform == "darwin" else mmap.MADV_DONTNEED
            self._advise(advice, start, size)

        def prefer_huge_pages(self, start: int, size: int) -> None:
            if hasattr(mmap, "MADV_HUGEPAGE"):
                self._advise(mmap.MADV_HUGEPAGE, start, size)

        def _advise(self, advice: int, start: int, size: int) -> None:
            with suppress(OSError):  # Advice changes no result, and some systems take none.
                self._mapping.madvise(advice, start, size)
