"""The allocator gives blocks that never overlap, and the collector frees only the unreachable."""

import random

import pytest

from oris.server.kernel.collector import collect
from oris.server.kernel.heap import (
    FIRST_PAGE,
    LARGE,
    MARKS,
    MAX_BLOCK_BYTES,
    MAX_INNER_OFFSET,
    MAX_SMALL_BYTES,
    PAGE_BYTES,
    Heap,
    HeapExhausted,
    new,
)
from oris.server.kernel.lists import List
from oris.server.kernel.types import u32

SIZES = [0, 1, 15, 16, 17, 256, 257, 1000, MAX_SMALL_BYTES, MAX_SMALL_BYTES + 1, 3 * PAGE_BYTES + 5]


def bytes_in_large_blocks(heap):
    pages = map(heap.page, range(FIRST_PAGE, heap.end_page))
    return sum(page.block_bytes for page in pages if page.state == LARGE)


def test_each_size_gets_a_block_that_holds_it_with_little_to_spare():
    heap = Heap()
    for size in range(1, MAX_SMALL_BYTES + 100, 3):
        address = heap.allocate(size, False)
        assert heap.block_at(address) == heap.block_at(address + size - 1) == address
        assert size <= heap.page(address // PAGE_BYTES).block_bytes <= 1.25 * size + 15


def test_live_blocks_keep_their_bytes_while_garbage_is_reused():
    rng, heap, live = random.Random(1), Heap(), {}
    roots, memory, allocated = new(heap, List[u32]), heap.memory.bytes, 0
    for _ in range(40):
        for size in rng.choices(SIZES, k=100):
            address = heap.allocate(size, False)
            assert address % 16 == 0
            assert address not in live
            assert memory[address : address + size] == bytes(size)
            memory[address : address + size] = live[address] = rng.randbytes(size)
            allocated += size
        live = dict(rng.sample([*live.items()], 30))
        roots.clear()
        roots.extend(live)
        collect(heap)
        assert all(memory[at : at + len(data)] == data for at, data in live.items())
    assert (heap.end_page - FIRST_PAGE) * PAGE_BYTES < allocated / 5


@pytest.mark.parametrize("size", [64, 3 * PAGE_BYTES])
@pytest.mark.parametrize("is_scanned", [True, False])
def test_an_address_inside_a_block_keeps_it_only_from_a_scanned_block(size, is_scanned):
    heap = Heap()
    roots, holder, held = (
        new(heap, List[u32]),
        heap.allocate(16, is_scanned),
        heap.allocate(size, False),
    )
    roots.append(holder)
    heap.memory.arrays["I"][holder >> 2] = held + min(size, MAX_INNER_OFFSET) - 4
    collect(heap)
    assert heap.is_marked(MARKS, held) == is_scanned


def test_random_words_keep_few_large_blocks():
    heap, draw = Heap(), random.Random(1)
    roots, noise = new(heap, List[u32]), heap.allocate(1 << 20, True)
    roots.append(noise)
    heap.memory.bytes[noise : noise + (1 << 20)] = draw.randbytes(1 << 20)
    garbage = [heap.allocate_dirty(1 << 20, False) for _ in range(20)]
    collect(heap)
    assert sum(heap.is_marked(MARKS, block) for block in garbage) <= 1


def test_a_long_ring_is_kept_while_python_holds_it_and_freed_afterwards():
    heap = Heap()
    blocks, roots = [heap.allocate(16, True) for _ in range(20_000)], new(heap, List[u32])
    for block, following in zip(blocks, [*blocks[1:], blocks[0]], strict=True):
        heap.memory.arrays["I"][block >> 2] = following
    roots.append(blocks[0])
    collect(heap)
    assert all(heap.is_marked(MARKS, block) for block in blocks)
    del roots
    collect(heap)
    assert not any(heap.is_marked(MARKS, block) for block in blocks)


@pytest.mark.parametrize("size", [-1, MAX_BLOCK_BYTES + 1, 2**62])
def test_an_impossible_size_is_refused(size):
    with pytest.raises(HeapExhausted):
        Heap().allocate(size, False)
