"""This module has the natives for arrays and maps."""

from typing import Any, Final

from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.operations import arrays as operations
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import BOUNDED, array_of
from oris.server.interp.vm.values import CONTAINER_BYTES
from oris.server.interp.vm.words import WORD_BYTES, Words, load_words
from oris.server.kernel.directives import inline
from oris.server.runtime.environment import Environment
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


def _require_elements(array: Array, method: str) -> None:
    if array.length == 0:
        raise Fault(f"cannot {method} an empty array")


def _comparable(array: Array) -> list[Any]:
    """Returns the elements as sort keys. Bounded numbers compare by their values alone."""
    values: list[Any] = array.values()
    return [value[0] for value in values] if array.type.element is BOUNDED else values


@topic.kernel("T T[]::pop()", "Removes the last element, and gives it.")
def pop(this: Array) -> Words:
    _require_elements(this, "pop")
    this.truncate(this.length - 1)
    return load_words(this.items, this.words(), this.width)


@topic.native(
    "void T[]::insert(int index, T value)", "Puts an element in at that index, up to size()."
)
def insert(env: Environment, this: Array, index: int, value: object) -> None:
    if index != this.length:
        this.check_index(index)
    env.state.charge(WORD_BYTES * this.type.element.width)
    env.state.spend((this.length - index) // 8)
    values = this.values()
    values.insert(index, value)
    this.replace(values)


@topic.native("T T[]::removeAt(int index)", "Removes an element, and gives it.")
def remove_at(env: Environment, this: Array, index: int) -> object:
    this.check_index(index)
    env.state.spend((this.length - index) // 8)
    values = this.values()
    value = values.pop(index)
    this.replace(values)
    return value


@topic.native("int T[]::indexOf(T value)", "The index of the first equal element, or -1.")
def index_of(env: Environment, this: Array, value: Any) -> int:
    wanted = value[0] if this.type.element is BOUNDED else value
    env.state.spend(this.length)
    return next((at for at, each in enumerate(_comparable(this)) if each == wanted), -1)


@topic.native("bool T[]::contains(T value)", "Whether an element equals the value.")
def contains(env: Environment, this: Array, value: Any) -> bool:
    return index_of(env, this, value) >= 0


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
    values = this.values()
    for last in range(this.length - 1, 0, -1):
        other = env.rng.below(last + 1)
        values[last], values[other] = values[other], values[last]
    this.replace(values)


@topic.kernel("T T[]::choice()", "One of the elements, at random.")
def choice(rng: Rng, this: Array) -> Words:
    _require_elements(this, "choose from")
    return this.load(rng.below(this.length))


@topic.native("T[] T[]::copy()", "A new array with the same elements.")
def copy(env: Environment, this: Array) -> Array:
    env.state.charge(CONTAINER_BYTES + WORD_BYTES * this.words())
    env.state.spend(this.length // 8)
    return this.copy()


@topic.kernel("void T[]::clear()", "Removes every element.")
def clear(this: Array) -> None:
    this.truncate(0)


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
