"""This module defines oRis's arrays. Their users charge for the memory and the work."""

from array import array as packed
from collections.abc import Sequence
from itertools import chain
from typing import Any, Final

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.descriptors import Descriptor, Descriptors
from oris.server.interp.vm.types import BOOL, FLOATS, INTS, REFS, Type
from oris.server.interp.vm.words import (
    WORD_BYTES,
    Words,
    load_words,
    read_value,
    reference_to,
    referent,
    store_words,
    write_value,
)
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import MAX_BLOCK_BYTES, MAX_SMALL_BYTES, Heap, new
from oris.server.kernel.intrinsics import clear_bytes, copy_bytes, is_index
from oris.server.kernel.records import Buffer, Record, Tagged, size_of
from oris.server.kernel.types import u8, u32
from oris.server.kernel.units import export

_MIN_ROOM: Final = 4
_MAX_IDLE_ROOM: Final = 64  # However short an array gets, it may keep room for this many elements.


class Array(Tagged, tag=2):
    """An array is oRis's `T[]`, whose elements lie side by side as words.

    A copy shares its elements with the original, until either would change one that the other can
    see. So `for` walks a copy at no cost, and appending to the original stays cheap meanwhile.

    There may be room before the elements as well as after them, so both ends change in constant
    time. An array that shrinks gives room back, since only its length counts against the budget.
    """

    file: u8  # This and `width` are those of its elements.
    width: u8
    is_frozen: bool  # It is a copy of another region's, so oRis code may not change it.
    length: u32
    items: Buffer[int]
    capacity: u32  # It counts from the first element.
    shared: u32  # Another array may see the elements below this index.
    descriptor: Descriptor
    front_room: u32
    block: u32  # It keeps the elements alive, since `items` may point far into their block.

    @inline
    def check_index(self, index: int) -> None:
        if not is_index(index, self.length):
            raise Fault(f"index {index} is out of range for an array of size {self.length}")

    @inline
    def load(self, index: int) -> Words:
        return load_words(self.items, index * self.width, self.width)

    @inline
    def store(self, index: int, value: Words) -> None:
        """Changes an element, which must not be shared."""
        store_words(self.items, index * self.width, value, self.width)

    @inline
    def append(self, value: Words, width: int) -> None:
        length = self.length
        if length == self.capacity:
            self._grow(False)
        store_words(self.items, length * width, value, width)
        self.length = length + 1

    @inline
    def remove_last(self) -> Words:
        last = self.length - 1
        if last < self.shared or self._has_too_much_room():
            self._move(last + last // 2 + 1, 0)
        value = self.load(last)
        self.items[last * self.width] = 0  # It may have kept a large value alive.
        self.length = last
        return value

    @noinline
    def insert(self, index: int, value: Words) -> None:
        """Moves the elements on whichever side of the index has fewer."""
        length = self.length
        if index < length:
            self.unshare()
        if 2 * index + _MIN_ROOM < length:
            if self.front_room == 0:
                self._grow(True)
            self._move_start(-1)
            self._shift(1, 0, index)
        else:
            if length == self.capacity:
                self._grow(False)
            self._shift(index, index + 1, length - index)
        self.store(index, value)
        self.length = length + 1

    @noinline
    def remove(self, index: int) -> Words:
        """Moves the elements on whichever side of the index has fewer."""
        last = self.length - 1
        if self.shared != 0 or self._has_too_much_room():
            self._move(last + last // 2 + 1, 0)
        value = self.load(index)
        if 2 * index < last:
            self._shift(0, 1, index)
            self.items[0] = 0
            self._move_start(1)
        else:
            self._shift(index + 1, index, last - index)
            self.items[last * self.width] = 0
        self.length = last
        return value

    @export
    def clear(self) -> None:
        self.check_writable()
        if self.shared != 0 or self.front_room + self.capacity > _MAX_IDLE_ROOM:
            self.items = self.at(Buffer[int], 0)
            self.capacity = self.shared = self.front_room = self.block = 0
        elif self.file == REFS:
            clear_bytes(self, self.items.address, WORD_BYTES * self.length)
        self.length = 0

    @inline
    def _has_too_much_room(self) -> bool:
        return self.front_room + self.capacity > 4 * self.length + _MAX_IDLE_ROOM

    @inline
    def _address_of(self, index: int) -> int:
        return self.items.address + WORD_BYTES * self.width * index

    @inline
    def _shift(self, source: int, target: int, count: int) -> None:
        if count > 0:
            size = WORD_BYTES * self.width * count
            copy_bytes(self, self._address_of(target), self._address_of(source), size)

    @inline
    def _move_start(self, count: int) -> None:
        """Starts the elements that many places later."""
        self.items = self.at(Buffer[int], self._address_of(count))
        self.capacity, self.front_room = self.capacity - count, self.front_room + count

    def unshare(self) -> None:
        """Lets all its elements be changed."""
        if self.shared != 0:
            self._move(self.length, 0)

    @noinline
    def _grow(self, at_front_too: bool) -> None:
        """Always leaves room at the back, so that growing at each end in turn stays cheap."""
        room = self.length // 2 + _MIN_ROOM
        self._move(self.length + room, room if at_front_too else 0)

    @noinline
    def _move(self, capacity: int, front_room: int) -> None:
        self.check_writable()
        self.reallocate(capacity, front_room)

    @export
    @noinline
    def reallocate(self, capacity: int, front_room: int = 0) -> None:
        """Moves the elements to a buffer of their own, with room for that many, which is zeros."""
        stride = WORD_BYTES * self.width
        front, size = front_room * stride, min(capacity, MAX_BLOCK_BYTES) * stride
        self.block = self.singleton(Heap).allocate(front + size, self.file == REFS)
        copy_bytes(self, self.block + front, self.items.address, self.length * stride)
        self.items, self.capacity = self.at(Buffer[int], self.block + front), capacity
        self.shared, self.front_room = 0, front_room

    def freeze(self) -> None:
        """Makes it look shared and full, so that only a change's slow path need test the flag."""
        self.is_frozen, self.capacity, self.shared = True, self.length, max(self.length, 1)

    def thaw(self) -> None:
        self.is_frozen = False

    @inline
    def check_writable(self) -> None:
        if self.is_frozen:
            raise far_write_error("an array")

    @export
    @inline
    def copy(self) -> "Array":
        duplicate, length = empty_array(self.descriptor), self.length
        duplicate.items, duplicate.block = self.items, self.block
        duplicate.length = duplicate.capacity = duplicate.shared = length
        self.shared = max(self.shared, length)
        return duplicate

    def words(self) -> int:
        return self.length * self.width

    # The rest is for Python alone.

    @property
    def type(self) -> Type:
        return self.descriptor.type

    def get(self, index: int) -> Any:
        element = self.type.element
        return read_value(
            self.memory, element, self.items.address + WORD_BYTES * index * element.width
        )

    def push(self, value: object) -> None:
        length, element = self.length, self.type.element
        if length == self.capacity:
            self.reallocate(2 * length + _MIN_ROOM, 0)
        address = self.items.address + WORD_BYTES * length * element.width
        write_value(self.memory, element, address, value)
        self.length = length + 1

    def scalars(self) -> list[Any]:
        """Returns its words as ints, floats or references, with a vector's side by side."""
        words, memory = self.items.raw(self.words()), self.memory
        if self.file == REFS:
            return [referent(memory, address) for address in words]
        return (words.cast("B").cast("d") if self.file == FLOATS else words).tolist()

    def values(self) -> list[Any]:
        scalars, element = self.scalars(), self.type.element
        if element.width > 1:
            return list(zip(*[iter(scalars)] * element.width, strict=True))
        return [*map(bool, scalars)] if element is BOOL else scalars

    def replace(self, values: Sequence[Any]) -> None:
        if self.file == REFS:
            words = packed("q", [reference_to(self.memory, each) for each in values])
        else:
            scalars = chain.from_iterable(values) if self.width > 1 else values
            words = packed("q" if self.file == INTS else "d", scalars)
        self.length = 0
        self.reallocate(len(values), 0)
        self.length = len(values)
        self.items.raw(len(words)).cast("B")[:] = words.tobytes()
        if self.is_frozen:
            self.freeze()


def far_write_error(container: str) -> Fault:
    return Fault(f"cannot change {container} that is in another region: send its owner a message")


@export
def empty_array(descriptor: Descriptor) -> Array:
    array = new(descriptor, Array)
    array.descriptor = descriptor
    array.file, array.width = descriptor.element.file, descriptor.element.width
    return array


@inline
def array_with_room(descriptor: Descriptor, capacity: int) -> Array:
    """Returns an empty array for its caller to fill. A small one takes a single block."""
    header, width = size_of(Array) + 7 & -8, descriptor.element.width
    if capacity * width > (MAX_SMALL_BYTES - header) // WORD_BYTES:
        large = empty_array(descriptor)
        large.reallocate(capacity)
        return large
    heap = descriptor.singleton(Heap)
    array = heap.at(Array, heap.allocate_dirty(header + WORD_BYTES * capacity * width, True))
    clear_bytes(heap, array.address, header)
    array.tag, array.file, array.width = Array.TAG, descriptor.element.file, width
    array.descriptor, array.capacity, array.block = descriptor, capacity, array.address
    array.items = heap.at(Buffer[int], array.address + header)
    return array


def array_of_values(world: Record, type: Type, values: Sequence[Any] = ()) -> Array:
    """Returns a new array of that type, which holds these Python values."""
    array = empty_array(world.singleton(Descriptors).of(type))
    if values:
        array.replace(values)
    return array
