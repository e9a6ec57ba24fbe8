"""This module frees the blocks that nothing refers to, by a conservative mark and sweep.

Any 32 bits in a scanned block that could be an address count as one. So records need no maps of
their pointers, and a stale register is harmless. A wrong guess only keeps some garbage, and since
no address ever shows in a result, neither does anything that this collector does. It is not the one
that deletes unreachable oRis instances, which must be exact.

Only an aligned address near the start of a block counts. Half of every float is as good as random,
so with more than that, the floats of a large world would keep every large block that it ever made.

The roots are the singletons, and the records whose views Python holds. Machine registers are not
looked at, so a collection may start only while no compiled code is under way.
"""

import sys
from array import array
from collections.abc import Iterable
from typing import Final

from oris.server.kernel.directives import noinline, unchecked
from oris.server.kernel.heap import (
    FIRST_PAGE,
    GRANULE_BITS,
    LARGE,
    MARKS,
    MAX_INNER_OFFSET,
    MIN_COLLECTION_BYTES,
    PAGE_BITS,
    PAGE_BYTES,
    SMALL,
    STACK,
    STACK_DEPTH,
    UNSWEPT,
    UNUSED,
    Heap,
    new_buffer,
)
from oris.server.kernel.intrinsics import bit_count, prefetch
from oris.server.kernel.memory import SINGLETON_BYTES, SINGLETON_SLOTS, SINGLETONS
from oris.server.kernel.records import Buffer
from oris.server.kernel.types import u32
from oris.server.kernel.units import export

_MARK_WORDS: Final = PAGE_BYTES >> GRANULE_BITS + 6  # The words of one page's marks.
_PREFETCH_DISTANCE: Final = 8  # A block is fetched when so many lie above it on the stack.
_MIN_RELEASED_PAGES: Final = 512  # A shorter run of free pages is not worth giving back.
# Compiled code runs on past its allowance. It may do so again, so up to this much is kept for it.
_MAX_KEPT_OVERRUN: Final = 32 << 20


def collect(heap: Heap) -> None:
    memory, views = heap.memory, heap.memory.views
    # One reference to a view is the table's own, and one is that of the call that counts them.
    held = [address for address in views if sys.getrefcount(views[address]) > 2]
    roots = new_buffer(heap, Buffer[u32], len(held))
    roots.raw(len(held))[:] = array("I", held)
    _mark(heap, roots, len(held))
    # A view that has attributes of its own must last as long as its record does.
    kept = marked_among(heap, (address for address, view in views.items() if vars(view)))
    memory.views = {address: views[address] for address in held + kept}
    _sweep(heap)


def marked_among(heap: Heap, addresses: Iterable[int]) -> list[int]:
    """Returns the blocks that the last collection kept. Python's `is_marked` is far slower."""
    marks, shift = heap.memory.bytes[MARKS:], GRANULE_BITS + 3
    return [at for at in addresses if marks[at >> shift] >> (at >> GRANULE_BITS & 7) & 1]


@export
@unchecked
def _mark(heap: Heap, roots: Buffer[u32], count: int) -> None:
    heap.clear_marks(MARKS)
    for index in range(count):
        roots[index] = heap.block_at(roots[index])  # A view is exact, so it may lie anywhere.
    top = _scan(heap, SINGLETONS, SINGLETON_BYTES * SINGLETON_SLOTS, 0)
    _drain(heap, _scan(heap, roots.address, 4 * count, top))
    while heap.has_overflowed:
        _mark_overflow(heap)


@noinline
@unchecked
def _mark_overflow(heap: Heap) -> None:
    """Scans every marked block again, to find those for which the stack had no room."""
    heap.has_overflowed = False
    for number in range(FIRST_PAGE, heap.end_page):
        page, start = heap.page(number), number << PAGE_BITS
        if page.is_scanned and page.state in (SMALL, LARGE):
            for address in range(start, start + PAGE_BYTES, page.block_bytes):
                if heap.is_marked(MARKS, address):
                    _drain(heap, _scan(heap, address, page.block_bytes, 0))


@unchecked
def _drain(heap: Heap, top: int) -> None:
    stack = heap.at(Buffer[u32], STACK)
    while top > 0:
        block, later = stack[top - 1], stack[max(top - _PREFETCH_DISTANCE, 0)]
        for offset in range(0, 192, 64):  # An agent takes about three lines of the cache.
            prefetch(later + offset)
        top = _scan(heap, block, heap.page(block >> PAGE_BITS).block_bytes, top - 1)


@unchecked
def _scan(heap: Heap, start: int, size: int, top: int) -> int:
    """Marks the blocks that a run of memory may refer to, and returns the new top of the stack."""
    words, stack = heap.at(Buffer[u32], start), heap.at(Buffer[u32], STACK)
    for index in range(size >> 2):
        word = words[index]
        block = heap.block_at(word)
        is_reference = block != 0 and word & 3 == 0 and word - block < MAX_INNER_OFFSET
        if is_reference and heap.mark(MARKS, block) and heap.page(block >> PAGE_BITS).is_scanned:
            if top < STACK_DEPTH:
                prefetch(block)
                stack[top] = block
                top += 1
            else:
                heap.has_overflowed = True
    return top


@export
@unchecked
def _sweep(heap: Heap) -> None:
    """Frees the pages that hold nothing marked, and queues the others to be swept when needed."""
    heap.drop_free_lists()
    unswept, marks = heap.at(Buffer[u32], UNSWEPT), heap.at(Buffer[int], MARKS)
    live = 0
    for number in range(heap.end_page - 1, FIRST_PAGE - 1, -1):
        page, blocks = heap.page(number), 0
        if page.state in (SMALL, LARGE):
            for word in range(number * _MARK_WORDS, (number + 1) * _MARK_WORDS):
                blocks += bit_count(marks[word])
            live += blocks * page.block_bytes
            if blocks == 0:
                for freed in range(number, number + (page.block_bytes - 1 >> PAGE_BITS) + 1):
                    heap.page(freed).state = UNUSED
            elif page.state == SMALL and (blocks + 1) * page.block_bytes <= PAGE_BYTES:
                page.link, unswept[page.free_list] = unswept[page.free_list], number
    heap.search_page = FIRST_PAGE
    overrun = min(max(-heap.allowance, 0), _MAX_KEPT_OVERRUN)
    heap.allowance = max(MIN_COLLECTION_BYTES, live)
    _release_pages(heap, 2 * heap.allowance + overrun >> PAGE_BITS)


@unchecked
def _release_pages(heap: Heap, needed: int) -> None:
    """Gives the system the long runs of unused pages beyond those that will soon be needed."""
    first = FIRST_PAGE
    for number in range(FIRST_PAGE, heap.end_page + 1):
        is_unused = number < heap.end_page and heap.page(number).state == UNUSED
        if not is_unused or needed > 0:
            if number - first >= _MIN_RELEASED_PAGES:
                heap.release_pages(first, number - first)
                if number == heap.end_page:
                    heap.end_page = first
            needed -= is_unused
            first = number + 1
