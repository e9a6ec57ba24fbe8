"""This module has the natives for arrays and maps."""

from typing import Any, Final

from mypy_extensions import i64

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import CONTAINER_BYTES, WORD_BYTES
from oris.server.interp.vm.slow_path import as_array
from oris.server.interp.vm.types import BOUNDED, FLOATS, INTS, REFS, STRING, array_of
from oris.server.interp.vm.values import Array, Map
from oris.server.runtime.binding import Raw
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic

topic: Final = Topic("container", "Arrays and maps")


class _Size(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.ints[i] = as_array(flow.refs[r]).length


class _Push(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        array = as_array(flow.refs[r])
        element = array.type.element
        self.env.state.charge(WORD_BYTES * element.width)
        array.push_from(flow, i if element.file == INTS else f if element.file == FLOATS else r + 1)


topic.add("int T[]::size()", "How many elements it has.", _Size)
topic.add("void T[]::push(T value)", "Adds an element at the end.", _Push)


def _require_elements(array: Array, method: str) -> None:
    if array.length == 0:
        raise Fault(f"cannot {method} an empty array")


def _comparable(array: Array) -> list[Any]:
    """Returns the elements as sort keys. Bounded numbers compare by their values alone."""
    values: list[Any] = array.values()
    return [value[0] for value in values] if array.type.element is BOUNDED else values


class _Pop(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        array = as_array(flow.refs[r])
        _require_elements(array, "pop")
        array.get_into(array.length - 1, flow, i, f, r)
        array.remove(array.length - 1)


topic.add("T T[]::pop()", "Removes the last element, and gives it.", _Pop)


@topic.native(
    "void T[]::insert(int index, T value)", "Puts an element in at that index, up to size()."
)
def insert(env: Environment, this: Array, index: int, value: object) -> None:
    if index != this.length:
        this.check_index(index)
    env.state.charge(WORD_BYTES * this.type.element.width)
    env.state.spend((this.length - index) // 8)
    this.insert(index, value)


class _RemoveAt(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        array, index = as_array(flow.refs[r]), flow.ints[i]
        array.check_index(index)
        self.env.state.spend((array.length - index) // 8)
        array.get_into(index, flow, i, f, r)
        array.remove(index)


topic.add("T T[]::removeAt(int index)", "Removes an element, and gives it.", _RemoveAt)


def _index_of(env: Environment, flow: Flow, i: i64, f: i64, r: i64) -> i64:
    """Returns the index of the first element that equals the call's argument, or -1.

    The array is in reference register `r`, so an argument that is a reference is in the next.
    """
    array = as_array(flow.refs[r])
    index: i64 = 0
    while index < array.length and not _equals_at(array, index, flow, i, f, r + 1):
        index += 1
    env.state.spend(index)
    return index if index < array.length else i64(-1)


def _equals_at(array: Array, index: i64, flow: Flow, i: i64, f: i64, r: i64) -> bool:
    """Tells whether the element at an index equals the value in the flow's registers."""
    element = array.type.element
    if element.file == INTS:
        return array.ints[index] == flow.ints[i]
    if element is STRING:
        return str(array.refs[index]) == str(flow.refs[r])
    if element.file == REFS:
        return array.refs[index] is flow.refs[r]
    for axis in range(i64(1) if element is BOUNDED else element.width):  # A range is not compared.
        if array.floats[index * element.width + axis] != flow.floats[f + axis]:
            return False
    return True


class _IndexOf(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.ints[i] = _index_of(self.env, flow, i, f, r)


topic.add("int T[]::indexOf(T value)", "The index of the first equal element, or -1.", _IndexOf)


class _Contains(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.ints[i] = 0 if _index_of(self.env, flow, i, f, r) < 0 else 1


topic.add("bool T[]::contains(T value)", "Whether an element equals the value.", _Contains)


@topic.native("void T[]::sort()", "Sorts numbers, strings or an enum's values, smallest first.")
def sort(env: Environment, this: Array) -> None:
    sort_by(env, this, this)


def sort_by(env: Environment, this: Array, keys: Array) -> None:
    if keys.length != this.length:
        raise Fault(f"sortBy needs a key for each of {this.length} elements, and has {keys.length}")
    env.state.spend(20 * this.length)
    ranks = _comparable(keys)
    order = sorted(range(len(ranks)), key=ranks.__getitem__)
    this.replace([this.get(index) for index in order])


topic.add("void T[]::sortBy(int[] keys)", "", sort_by)
topic.add("void T[]::sortBy(string[] keys)", "", sort_by)
topic.add(
    "void T[]::sortBy(float[] keys)",
    "Sorts by a key for each element. Ties keep their order, and the keys stay as they are.",
    sort_by,
)


@topic.native("void T[]::shuffle()", "Puts the elements in a uniformly random order.")
def shuffle(env: Environment, this: Array) -> None:
    env.state.spend(4 * this.length)
    for last in range(this.length - 1, 0, -1):
        this.swap(last, env.rng.below(last + 1))


class _RandomChoice(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        array = as_array(flow.refs[r])
        _require_elements(array, "choose from")
        array.get_into(self.env.rng.below(array.length), flow, i, f, r)


topic.add("T T[]::choice()", "One of the elements, at random.", _RandomChoice)


@topic.native("T[] T[]::copy()", "A new array with the same elements.")
def copy(env: Environment, this: Array) -> Array:
    env.state.charge(CONTAINER_BYTES + WORD_BYTES * this.words())
    env.state.spend(this.length // 8)
    return this.copy()


class _Clear(Raw):
    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        array = as_array(flow.refs[r])
        array.clear_storage()
        array.length = 0


topic.add("void T[]::clear()", "Removes every element.", _Clear)


@topic.native("int map<K, T>::size()", "How many keys it has.")
def map_size(env: Environment, this: Map) -> int:
    return len(this.entries)


@topic.native("bool map<K, T>::has(K key)", "Whether it has the key.")
def has(env: Environment, this: Map, key: object) -> bool:
    return key in this.entries


@topic.native("bool map<K, T>::remove(K key)", "Removes the key, and says whether it was there.")
def remove(env: Environment, this: Map, key: object) -> bool:
    present = key in this.entries
    this.entries.pop(key, None)
    return present


@topic.native("K[] map<K, T>::keys()", "The keys, in the order in which they were added.")
def keys(env: Environment, this: Map) -> Array:
    return env.new_array(array_of(this.type.key), list(this.entries))


@topic.native("T[] map<K, T>::values()", "The values, in the same order.")
def values(env: Environment, this: Map) -> Array:
    return env.new_array(array_of(this.type.element), list(this.entries.values()))


@topic.native("void map<K, T>::clear()", "Removes every key.")
def clear_map(env: Environment, this: Map) -> None:
    this.entries.clear()
