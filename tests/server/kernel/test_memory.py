"""A world's addresses are reserved as it is made, and given back once it is dropped."""

import gc
import os
import subprocess
import sys
import weakref
from unittest import mock

import oris
from oris.server.kernel.heap import FIRST_PAGE, PAGE_BITS, Heap
from oris.server.kernel.memory import FIXED_END, SINGLETONS
from oris.server.kernel.reservations import Reservation

LIMITED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[1]) << 30,) * 2)
import gc, oris
gc.disable()
try:
    print(sum(oris.World().eval("1") for _ in range(4)))
except oris.OrisError as error:
    print(error)
"""


def under_limit(gib):
    return subprocess.check_output([sys.executable, "-P", "-c", LIMITED, str(gib)], text=True)


def test_too_few_addresses_are_a_clear_error():
    assert under_limit(3).startswith("cannot reserve a world's 4 GiB of addresses")


def test_dropped_worlds_make_room_for_a_new_one():
    assert under_limit(7) == "4\n"


def test_nothing_keeps_the_memory_of_a_dropped_world():
    world = oris.World.open("meadow")
    world.step(30)
    world.digest()
    memory = weakref.ref(world.engine.env.memory)
    del world
    gc.collect()
    assert memory() is None


def test_large_dropped_heaps_do_not_pile_up_however_few_objects_they_have():
    heaps = weakref.WeakSet()
    for _ in range(40):
        heaps.add(heap := Heap())
        heap.allocate_dirty(1 << 30, False)
        assert len(heaps) <= 8


def test_a_forked_child_has_its_own_copy():
    heap = Heap()
    address = heap.allocate(8, False)
    heap.memory.bytes[address] = 1
    if (child := os.fork()) == 0:
        heap.memory.bytes[address] += 1
        os._exit(heap.memory.bytes[address])
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
    assert heap.memory.bytes[address] == 1


def test_a_world_runs_the_same_in_the_memory_that_another_has_left():
    def run():
        world = oris.World.open("wolves", seed=1)
        world.step(20)
        world.engine.env.state.free_unused_blocks()
        world.step(20)
        return world.digest(), world.engine.env.memory.base

    gc.collect()
    _others = [Heap() for _ in range(10)]  # These take the spares of earlier tests.
    digest, _ = run()
    gc.collect()
    dirty = Heap()
    base, size = dirty.memory.base, (FIRST_PAGE << PAGE_BITS) + (8 << 20)
    dirty.memory.bytes[FIXED_END:size] = b"\xff" * (size - FIXED_END)
    del dirty
    with mock.patch.object(Reservation, "release"):  # Some systems keep what the pages held.
        gc.collect()
    assert run() == (digest, base)


def test_a_view_of_a_dropped_worlds_bytes_keeps_them_from_the_next_world():
    heap = Heap()
    base, view = heap.memory.base, heap.memory.bytes[SINGLETONS:][:8]
    held = bytes(view)
    del heap
    gc.collect()
    assert bytes(view) == held != bytes(8)
    assert base not in [each.memory.base for each in [Heap() for _ in range(10)]]
