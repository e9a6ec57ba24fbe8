"""Arrays behave as Python's lists do, whatever they share and however much room they have."""

import random

import pytest

import oris
from oris.server.interp.vm.arrays import Array, array_of_values
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import INT, VEC3, array_of
from oris.server.interp.vm.words import Words
from oris.server.kernel.intrinsics import bits_of
from oris.server.kernel.units import export
from tests.support import world_of

CHANGES = "push(1)", "pop()", "insert(0, 1)", "insert(2, 1)", "removeAt(0)", "sort()", "shuffle()"


@export
def insert(array: Array, index: int, value: Words) -> None:
    array.insert(index, value)


@export
def remove(array: Array, index: int) -> int:
    return array.remove_last()[0] if index < 0 else array.remove(index)[0]


@pytest.mark.parametrize("seed", range(4))
def test_an_array_and_its_copies_never_see_each_others_changes(seed):
    rng, state = random.Random(seed), VmState()
    pairs = [(array_of_values(state, array_of(VEC3)), [])]
    for step in range(3000):
        array, model = rng.choice(pairs)
        index, draw = rng.choice([0, len(model), rng.randint(0, len(model))]), rng.random()
        if draw < 0.02:
            pairs = [*pairs[-2:], (array.copy(), model.copy())]
        elif draw < 0.022:
            array.clear()
            model.clear()
        elif not model or draw < (0.8 if step % 1500 < 800 else 0.2):
            model.insert(index, (step, -step, 0.5))
            insert(array, index, tuple(map(bits_of, model[index])))
        else:
            index = -1 if index == len(model) else index
            assert remove(array, index) == bits_of(model.pop(index)[0])
        if step % 100 == 0:
            state.free_unused_blocks()
        assert all(each.values() == expected for each, expected in pairs)


@pytest.mark.parametrize("ends", [(0, 0), (0, -1), (-1, 0), (-1, -1)])
def test_changes_at_the_ends_move_each_element_a_bounded_number_of_times(ends):
    array, moved = array_of_values(VmState(), array_of(INT)), 0
    for step in range(12_000):
        before, end = array.items.address, ends[step % 2]
        if step % 3 == 2 or step > 9000:
            remove(array, end)
        else:
            insert(array, array.length if end else 0, (step, 0, 0))
        moved += array.length * (abs(array.items.address - before) > 8)
    assert array.length == 2
    assert moved < 4 * 12_000
    assert array.front_room + array.capacity < 100


def test_a_cleared_array_lets_go_of_a_large_buffer():
    array = array_of_values(VmState(), array_of(INT), range(10_000))
    array.clear()
    assert (array.length, array.items.address) == (0, 0)


@pytest.mark.parametrize("change", [*(f"a.{each}" for each in CHANGES), "a[1] = 1", "a.clear()"])
def test_a_frozen_array_refuses_a_change_but_its_copy_takes_it(change):
    world = world_of("int[] a = [3, 2];")
    state = world.engine.env.state
    (array,) = filter(lambda each: isinstance(each, Array), state.globals.references())
    array.freeze()
    with pytest.raises(oris.RunError, match="cannot change an array that is in another region"):
        world.parse(f"execute {{ {change}; }}")
    world.parse(f"execute {{ def b = a.copy(); {change.replace('a', 'b', 1)}; }}")
    assert array.values() == [3, 2]
    array.thaw()
    world.parse(f"execute {{ {change}; }}")


def test_a_queue_and_its_copy_outlast_collections():
    world = world_of("""
        int[] queue, kept;
        class Waster { void main() { int[] a; for (int i = 0; i < 3000; i++) a.push(-1); } }
        execute {
          for (int i = 0; i < 3000; i++) queue.push(i);
          for (int i = 0; i < 1000; i++) queue.removeAt(0);
          kept = queue.copy();
          queue[0] = 1000;
          for (int i = 0; i < 500; i++) queue.removeAt(0);
          new Waster;
        }""")
    world.step(200)
    assert world.eval("kept") == [*range(1000, 3000)]
    assert world.eval("queue") == [*range(1500, 3000)]
