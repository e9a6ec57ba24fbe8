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

_MIN_CAPACITY: Final = 4


class Array(Tagged, tag=2):
    """An array is oRis's `T[]`, whose elements lie side by side as words.

    A copy shares its elements with the original, until either would change one that the other can
    see. So `for` walks a copy at no cost, and appending to the original stays cheap meanwhile.
    """

    file: u8  # This and `width` are those of its elements.
    width: u8
    length: u32
    items: Buffer[int]
    capacity: u32
    shared: u32  # Another array may see the elements below this index.
    descriptor: Descriptor

    @inline
    def check_index(self, index: int) -> None:
        if not is_index(index, self.length):
            raise Fault(f"index {index} is out of range for an array of size {self.length}")

    @inline
    def load(self, index: int) -> Words:
        return load_words(self.items, index * self.width, self.width)

    @inline
    def append(self, value: Words, width: int) -> None:
        length = self.length
        if length == self.capacity:
            self.reallocate(max(length + length // 2, length + _MIN_CAPACITY))
        store_words(self.items, length * width, value, width)
        self.length = length + 1

    @export
    def truncate(self, length: int) -> None:
        self.length = length
        if length < self.shared:
            self.capacity = length  # So the next append does not overwrite what is shared.

    def unshare(self) -> None:
        """Lets all its elements be changed."""
        if self.shared != 0:
            self.reallocate(self.length)

    @export
    @noinline
    def reallocate(self, capacity: int) -> None:
        """Moves the elements to a buffer of their own, with room for that many."""
        stride = WORD_BYTES * self.width
        size = min(capacity, MAX_BLOCK_BYTES) * stride
        address = self.singleton(Heap).allocate(size, self.file == REFS)
        copy_bytes(self, address, self.items.address, self.length * stride)
        self.items, self.capacity, self.shared = self.at(Buffer[int], address), capacity, 0

    @export
    def copy(self) -> "Array":
        duplicate, length = empty_array(self.descriptor), self.length
        duplicate.items = self.items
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
            self.reallocate(2 * length + _MIN_CAPACITY)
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
        self.reallocate(len(values))
        self.length = len(values)
        self.items.raw(len(words)).cast("B")[:] = words.tobytes()


@export
def empty_array(descriptor: Descriptor) -> Array:
    array = new(descriptor, Array)
    array.descriptor = descriptor
    array.file, array.width = descriptor.element.file, descriptor.element.width
    return array


@inline
def array_with_room(descriptor: Descriptor, capacity: int) -> Array:
    """Returns an empty array for its caller to fill. A small one takes a single block."""
    header, width = size_of(Array), descriptor.element.width
    if capacity * width > (MAX_SMALL_BYTES - header) // WORD_BYTES:
        large = empty_array(descriptor)
        large.reallocate(capacity)
        return large
    heap = descriptor.singleton(Heap)
    array = heap.at(Array, heap.allocate_dirty(header + WORD_BYTES * capacity * width, True))
    clear_bytes(heap, array.address, header)
    array.tag, array.file, array.width = Array.TAG, descriptor.element.file, width
    array.descriptor, array.capacity = descriptor, capacity
    array.items = heap.at(Buffer[int], array.address + header)
    return array


def array_of_values(world: Record, type: Type, values: Sequence[Any] = ()) -> Array:
    """Returns a new array of that type, which holds these Python values."""
    array = empty_array(world.singleton(Descriptors).of(type))
    if values:
        array.replace(values)
    return array
