"""This module has the natives for arrays and maps."""

from typing import Final

from oris.server.interp.vm.array_sorting import sort_by_keys
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.descriptors import BOUNDED_KIND, STRING_KIND
from oris.server.interp.vm.maps import Map, are_equal_floats
from oris.server.interp.vm.operations import arrays as operations
from oris.server.interp.vm.operations.maps import ENTRY_WORK, look_up
from oris.server.interp.vm.operations.texts import comparison_work
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.types import FLOATS
from oris.server.interp.vm.values import CONTAINER_BYTES
from oris.server.interp.vm.words import WORD_BYTES, Words
from oris.server.kernel.directives import inline, noinline
from oris.server.runtime.topic import Topic
from oris.server.scheduler.rng import Rng

topic: Final = Topic("container", "Arrays and maps")


@topic.kernel("int T[]::size()", "How many elements it has.")
def size(this: Array) -> int:
    return this.length


@topic.kernel("void T[]::push(T value)", "Adds an element at the end.")
@inline
def push(state: VmState, this: Array, value: Words) -> None:
    operations.push(state, this, value, this.width)


@topic.kernel("T T[]::pop()", "Removes the last element, and gives it.")
@inline
def pop(this: Array) -> Words:
    if this.length == 0:
        raise Fault("cannot pop an empty array")
    return this.remove_last()


@inline
def _spend_on_shift(state: VmState, array: Array, index: int) -> None:
    state.spend(2 + min(index, array.length - index) * array.width // 8)


@topic.kernel(
    "void T[]::insert(int index, T value)", "Puts an element in at that index, up to size()."
)
def insert(state: VmState, this: Array, index: int, value: Words) -> None:
    if index != this.length:
        this.check_index(index)
    state.charge(WORD_BYTES * this.width)
    _spend_on_shift(state, this, index)
    this.insert(index, value)


@topic.kernel("T T[]::removeAt(int index)", "Removes an element, and gives it.")
def remove_at(state: VmState, this: Array, index: int) -> Words:
    this.check_index(index)
    _spend_on_shift(state, this, index)
    return this.remove(index)


@topic.kernel("int T[]::indexOf(T value)", "The index of the first equal element, or -1.")
@noinline
def index_of(state: VmState, this: Array, value: Words) -> int:
    """Pays for the elements that it has passed. Bounded numbers compare by their values alone."""
    at, length, kind = 0, this.length, this.descriptor.element.kind
    if kind == STRING_KIND:
        wanted = state.at(Text, value[0])
        state.spend(length * comparison_work(wanted))
        while at < length and not wanted.equals(state.at(Text, this.items[at])):
            at += 1
        state.spend(1 + 2 * at)
    elif this.file == FLOATS:
        width = 1 if kind == BOUNDED_KIND else this.width
        while at < length and not are_equal_floats(this.load(at), value, width):
            at += 1
        state.spend(1 + at // 2)
    else:
        while at < length and this.items[at] != value[0]:
            at += 1
        state.spend(1 + at // 4)
    return at if at < length else -1


@topic.kernel("bool T[]::contains(T value)", "Whether an element equals the value.")
def contains(state: VmState, this: Array, value: Words) -> bool:
    return index_of(state, this, value) >= 0


@topic.kernel(
    "void T[]::sort()", "Sorts numbers, strings or an enum's values, smallest first and `nan` last."
)
def sort(state: VmState, this: Array) -> None:
    sort_by_keys(state, this, this)


@topic.kernel(
    "void T[]::sortBy(float[] keys)",
    "Sorts by a key for each element. Ties keep their order, and the keys stay as they are.",
)
@topic.kernel("void T[]::sortBy(string[] keys)")
@topic.kernel("void T[]::sortBy(int[] keys)")
def sort_by(state: VmState, this: Array, keys: Array) -> None:
    if keys.length != this.length:
        raise Fault(f"sortBy needs a key for each of {this.length} elements, and has {keys.length}")
    sort_by_keys(state, this, keys)


@topic.kernel("void T[]::shuffle()", "Puts the elements in a uniformly random order.")
@noinline
def shuffle(state: VmState, rng: Rng, this: Array) -> None:
    state.spend(2 * this.length)
    this.unshare()
    for last in range(this.length - 1, 0, -1):
        other, value = rng.below(last + 1), this.load(last)
        this.store(last, this.load(other))
        this.store(other, value)


@topic.kernel("T T[]::choice()", "One of the elements, at random.")
@inline
def choice(rng: Rng, this: Array) -> Words:
    if this.length == 0:
        raise Fault("cannot choose from an empty array")
    return this.load(rng.below(this.length))


@topic.kernel("T[] T[]::copy()", "A new array with the same elements.")
def copy(state: VmState, this: Array) -> Array:
    return operations.copy(state, this)


@topic.kernel("void T[]::clear()", "Removes every element.")
def clear(this: Array) -> None:
    this.clear()


@topic.kernel("int map<K, T>::size()", "How many keys it has.")
def map_size(this: Map) -> int:
    return this.size


@topic.kernel("bool map<K, T>::has(K key)", "Whether it has the key.")
@inline
def has(state: VmState, this: Map, key: Words) -> bool:
    return look_up(state, this, key)[0] is not None


@topic.kernel("bool map<K, T>::remove(K key)", "Removes the key, and says whether it was there.")
@noinline
def remove(state: VmState, this: Map, key: Words) -> bool:
    entry, _ = look_up(state, this, key)
    if entry is not None:
        this.check_writable()
        state.spend_little(ENTRY_WORK)
        this.remove(entry)
    return entry is not None


def _charge_for_column(state: VmState, table: Map, width: int) -> None:
    state.charge(CONTAINER_BYTES + WORD_BYTES * width * table.size)
    state.spend(operations.CONTAINER_WORK + table.size)


@topic.kernel("K[] map<K, T>::keys()", "The keys, in the order in which they were added.")
def keys(state: VmState, this: Map) -> Array:
    _charge_for_column(state, this, this.key_width)
    return this.key_array()


@topic.kernel("T[] map<K, T>::values()", "The values, in the same order.")
def values(state: VmState, this: Map) -> Array:
    _charge_for_column(state, this, this.value_width)
    return this.value_array()


@topic.kernel("void map<K, T>::clear()", "Removes every key.")
def clear_map(this: Map) -> None:
    this.check_writable()
    this.clear()
