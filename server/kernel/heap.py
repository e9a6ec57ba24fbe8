"""This module is the allocator, which hands out blocks of a world's memory.

The memory is cut into pages. A page holds blocks of one size class, and a larger block takes a run
of whole pages. Blocks have no header, and never move. Each class has a free list, which is refilled
by sweeping one page at a time for the blocks that the last collection left unmarked.

A page is either scanned or plain. The collector looks for addresses only in scanned ones.
"""

import gc
from typing import Final, TypeVar
from weakref import WeakValueDictionary

from oris.server.kernel.directives import (
    host,
    inline,
    noinline,
    on_access,
    on_bulk_access,
    unchecked,
)
from oris.server.kernel.intrinsics import bit_length, clear_bytes, commit_bytes, copy_bytes
from oris.server.kernel.memory import ADDRESS_MASK, EXCHANGE, FIXED_END, MAX_FIELD_OFFSET, Memory
from oris.server.kernel.records import Buffer, Record, Singleton, holds_addresses, size_of
from oris.server.kernel.types import u8, u32
from oris.server.kernel.units import export

R = TypeVar("R", bound=Record)

GRANULE_BITS: Final = 4  # Every block's address and size are multiples of 16 bytes.
PAGE_BITS: Final = 14
PAGE_BYTES: Final = 1 << PAGE_BITS
PAGE_COUNT: Final = ADDRESS_MASK + 1 >> PAGE_BITS
MAX_SMALL_BYTES: Final = 4096  # A larger block takes whole pages.
MAX_BLOCK_BYTES: Final = 1 << 31
MAX_INNER_OFFSET: Final = 256  # An address this far into a block no longer keeps it alive.

# Classes are 16 bytes apart up to 256, and then four to each doubling.
_EVEN_CLASSES: Final = 16
_CLASS_BYTES: Final = (
    *range(0, 257, 16),
    *(quarters << shift for shift in range(6, 10) for quarters in range(5, 9)),
)
LIST_COUNT: Final = 2 * len(_CLASS_BYTES)  # Each class has a plain free list, and a scanned one.

# These are the states of a page. A continuation is any page of a large block but the first.
UNUSED: Final = 0
SMALL: Final = 1
LARGE: Final = 2
CONTINUATION: Final = 3


class Page(Record):
    """A page's entry says what lies in it. `link` depends on its `state`.

    For a small page it is the next of its class that waits to be swept, and for a continuation the
    first page of its block.
    """

    state: u8
    is_scanned: bool
    free_list: u8
    block_bytes: u32
    reciprocal: u32  # 2 ** 32 / block_bytes, rounded up, so that finding a block needs no division.
    link: u32


_PAGE_ENTRY_BYTES: Final = 16
BITMAP_BYTES: Final = ADDRESS_MASK + 1 >> GRANULE_BITS + 3  # A bit for each granule.
_FREE_LISTS: Final = FIXED_END
UNSWEPT: Final = _FREE_LISTS + 4 * LIST_COUNT
_PAGE_TABLE: Final = FIXED_END + 4096
MARKS: Final = _PAGE_TABLE + _PAGE_ENTRY_BYTES * PAGE_COUNT  # The collector's bitmap.
VISITS: Final = MARKS + BITMAP_BYTES  # A second bitmap, for other walks of the heap.
STACK: Final = VISITS + BITMAP_BYTES  # The collector's stack of blocks to scan.
STACK_DEPTH: Final = 1 << 22
FIRST_PAGE: Final = (STACK + 4 * STACK_DEPTH >> 21) + 1 << 21 - PAGE_BITS  # It starts a huge page.
MIN_COLLECTION_BYTES: Final = 8 << 20  # At least this much is allocated between two collections.
_MIN_CENSUS_PAGES: Final = 256 << 20 - PAGE_BITS  # Dropped worlds may keep this many for a while.


class HeapExhausted(MemoryError):
    """This error says that a world has used all of its 4 GiB of addresses."""


class _FreeBlock(Record):
    # The next free block's address, with its bits flipped so that the collector does not follow it.
    hidden_next: u32


class Heap(Singleton, slot=0):
    """The heap is a world's allocator. Making one reserves the world's memory."""

    end_page: int  # No page from here on has ever been used.
    search_page: int  # No page before this one is unused.
    allowance: int  # A collection is due once this many more bytes have been handed out.
    has_overflowed: bool  # The collector has marked blocks that its stack had no room for.
    accesses: int  # The checked kernel counts its uses of memory, as a measure of real work.

    def __init__(self) -> None:
        _census.collect_if_due()
        super().__init__(Memory(FIRST_PAGE << PAGE_BITS))
        self.end_page = self.search_page = FIRST_PAGE
        self.allowance = MIN_COLLECTION_BYTES
        self.drop_free_lists()
        _census.heaps[id(self)] = self

    def page(self, number: int) -> Page:
        return self.at(Page, _PAGE_TABLE + _PAGE_ENTRY_BYTES * number)

    @export
    @inline
    def allocate(self, size: int, is_scanned: bool) -> int:
        """Returns the address of a new block of at least that many bytes, which are zeros."""
        address = self.allocate_dirty(size, is_scanned)
        clear_bytes(self, address, size + 15 & -16)
        return address

    @inline
    @unchecked
    def allocate_dirty(self, size: int, is_scanned: bool) -> int:
        """Returns the address of a new block, which holds whatever was there before."""
        if not 0 <= size <= MAX_SMALL_BYTES:
            return self._allocate_large(size, is_scanned)
        lists, index = self.at(Buffer[u32], _FREE_LISTS), 2 * _size_class(size) + is_scanned
        address = lists[index]
        if address == 0:
            address = self._refill(index)
        lists[index] = self.at(_FreeBlock, address).hidden_next ^ ADDRESS_MASK
        return address

    @unchecked
    def free(self, address: int) -> None:
        """Lets a block be used again before the next collection. Nothing may refer to it."""
        page = self.page(address >> PAGE_BITS)
        if page.state == SMALL:
            lists = self.at(Buffer[u32], _FREE_LISTS)
            self.at(_FreeBlock, address).hidden_next = lists[page.free_list] ^ ADDRESS_MASK
            lists[page.free_list] = address

    @unchecked
    def drop_free_lists(self) -> None:
        clear_bytes(self, _FREE_LISTS, 2 * 4 * LIST_COUNT)

    @noinline
    @unchecked
    def _refill(self, index: int) -> int:
        """Returns a new free list, from a page that waits to be swept or from an unused one."""
        unswept, size = self.at(Buffer[u32], UNSWEPT), _CLASS_BYTES[index >> 1]
        first = 0
        while first == 0:
            number = unswept[index]
            if number != 0:
                unswept[index] = self.page(number).link
            else:
                number = self._take_pages(1)
                page = self.page(number)
                page.state, page.is_scanned, page.free_list = SMALL, index & 1 != 0, index
                page.block_bytes, page.reciprocal = size, ADDRESS_MASK // size + 1
            start = number << PAGE_BITS
            address = start + (PAGE_BYTES // size - 1) * size
            while address >= start:
                if not self.is_marked(MARKS, address):
                    self.at(_FreeBlock, address).hidden_next = first ^ ADDRESS_MASK
                    first = address
                    self.allowance -= size
                address -= size
        return first

    @noinline
    @unchecked
    def _allocate_large(self, size: int, is_scanned: bool) -> int:
        if not 0 <= size <= MAX_BLOCK_BYTES:
            raise HeapExhausted
        count = size + PAGE_BYTES - 1 >> PAGE_BITS
        first = self._take_pages(count)
        for number in range(first + 1, first + count):
            self.page(number).state, self.page(number).link = CONTINUATION, first
        page = self.page(first)
        page.state, page.is_scanned, page.block_bytes = LARGE, is_scanned, size + 15 & -16
        self.allowance -= count << PAGE_BITS
        return first << PAGE_BITS

    @unchecked
    def _take_pages(self, count: int) -> int:
        """Returns the first of the lowest run of unused pages that is long enough."""
        while self.search_page < self.end_page and self.page(self.search_page).state != UNUSED:
            self.search_page += 1
        first = end = self.search_page
        while end - first < count and end < self.end_page:
            page = self.page(end)
            end += page.block_bytes + PAGE_BYTES - 1 >> PAGE_BITS if page.state == LARGE else 1
            if page.state != UNUSED:
                first = end
        if first + count >= PAGE_COUNT:
            raise HeapExhausted
        if first + count > self.end_page:
            # A read of a few words may run past the end of the last block.
            if not commit_bytes(self, first << PAGE_BITS, (count << PAGE_BITS) + MAX_FIELD_OFFSET):
                raise HeapExhausted
            self._clear_marks_of(MARKS, self.end_page, first + count)
            self.end_page = first + count
        return first

    @inline
    def block_at(self, address: int) -> int:
        """Returns the start of the block in which any number lies, or 0 if it lies in none."""
        number = address >> PAGE_BITS
        if not FIRST_PAGE <= number < self.end_page:
            return 0
        page = self.page(number)
        if page.state == SMALL:
            offset = ((address & PAGE_BYTES - 1) * page.reciprocal >> 32) * page.block_bytes
            return (number << PAGE_BITS) + offset if offset + page.block_bytes <= PAGE_BYTES else 0
        if page.state == UNUSED:
            return 0
        return (page.link if page.state == CONTINUATION else number) << PAGE_BITS

    @export
    @unchecked
    def is_marked(self, bitmap: int, address: int) -> bool:
        granule = address >> GRANULE_BITS
        return self.at(Buffer[u8], bitmap)[granule >> 3] >> (granule & 7) & 1 != 0

    @unchecked
    def mark(self, bitmap: int, address: int) -> bool:
        """Sets a block's bit in a bitmap, and tells whether it was clear."""
        bits, granule = self.at(Buffer[u8], bitmap), address >> GRANULE_BITS
        before = bits[granule >> 3]
        bits[granule >> 3] = before | 1 << (granule & 7)
        return before >> (granule & 7) & 1 == 0

    def clear_marks(self, bitmap: int) -> None:
        self._clear_marks_of(bitmap, FIRST_PAGE, self.end_page)

    def _clear_marks_of(self, bitmap: int, first_page: int, end_page: int) -> None:
        shift = PAGE_BITS - GRANULE_BITS - 3
        clear_bytes(self, bitmap + (first_page << shift), end_page - first_page << shift)

    @host
    def release_pages(self, first: int, count: int) -> None:
        self.memory.release(first << PAGE_BITS, count << PAGE_BITS)


class _Census:
    """The census runs Python's collector whenever the process's heaps have doubled in all.

    Only that frees a world that was dropped, and it cannot see how much memory a heap holds.
    """

    def __init__(self) -> None:
        self.heaps = WeakValueDictionary[int, Heap]()
        self._due_at = _MIN_CENSUS_PAGES

    def collect_if_due(self) -> None:
        if gc.isenabled() and self._pages() > self._due_at:
            gc.collect()
            self._due_at = max(_MIN_CENSUS_PAGES, 2 * self._pages())

    def _pages(self) -> int:
        heaps = (each() for each in self.heaps.valuerefs())  # Another thread may add to them.
        return sum(heap.end_page - FIRST_PAGE for heap in heaps if heap)


_census: Final = _Census()


@inline
def _size_class(size: int) -> int:
    if size <= 16 * _EVEN_CLASSES:
        return max(size + 15 >> GRANULE_BITS, 1)
    shift = bit_length(size - 1) - 3
    return _EVEN_CLASSES + 4 * (shift - 6) + (size - 1 >> shift) - 3


@inline
def new(world: Record, record: type[R], trailing_bytes: int = 0) -> R:
    """Returns a new record whose fields are zeros, in the same world as the given record."""
    address = world.singleton(Heap).allocate(size_of(record) + trailing_bytes, True)
    if record.TAG:
        world.at(Buffer[u8], address)[0] = record.TAG
    return world.at(record, address)


def new_buffer(world: Record, buffer: type[R], count: int) -> R:
    """Returns a new buffer of zeros, as in `new_buffer(self, Buffer[float], 10)`."""
    size = min(count, MAX_BLOCK_BYTES + 1) * size_of(buffer)  # The cap prevents an overflow.
    return world.at(buffer, world.singleton(Heap).allocate(size, holds_addresses(buffer)))


def resized(buffer: R, kept: int, count: int) -> R:
    """Returns a new buffer of `count` elements, which starts with the first `kept` of another."""
    larger = new_buffer(buffer, type(buffer), count)
    copy_bytes(buffer, larger.address, buffer.address, kept * size_of(type(buffer)))
    return larger


@on_access.listen
@noinline
@unchecked
def _check_access(world: Record, start: int, address: int, is_store: bool) -> None:
    """Raises unless an address lies in the same block as `start`."""
    heap = world.singleton(Heap)
    heap.accesses += 1
    if start < EXCHANGE:  # Reading through None is meant to give zeros.
        is_valid = not is_store and 0 <= address < EXCHANGE
    elif start < FIRST_PAGE << PAGE_BITS:
        is_valid = EXCHANGE <= address < FIXED_END
    else:
        block = heap.block_at(start)
        end = block + heap.page(block >> PAGE_BITS).block_bytes
        is_valid = block != 0 and block <= address < end
    if not is_valid:
        raise AssertionError(f"the kernel went from the address {start} to {address}")


@on_bulk_access.listen
@unchecked
def _count_bulk_access(world: Record, size: int) -> None:
    world.singleton(Heap).accesses += size >> GRANULE_BITS
