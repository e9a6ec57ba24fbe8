"""This module defines oRis's maps. Their users charge for the memory and the work."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, Final

from oris.server.interp.vm.arrays import Array, array_of_values, array_with_room, far_write_error
from oris.server.interp.vm.descriptors import STRING_KIND, Descriptor, Descriptors
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.types import FLOATS, REFS, Type
from oris.server.interp.vm.words import WORD_BYTES, Words, load_words, read_value, store_words
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.hashing import Hasher
from oris.server.kernel.heap import Heap, new
from oris.server.kernel.intrinsics import bit_length, bits_of, clear_bytes, float_of
from oris.server.kernel.records import Buffer, Record, Tagged, Trailing, size_of
from oris.server.kernel.types import u8, u32
from oris.server.kernel.units import export

# These say how two keys are compared. An instance's word is its address, which never changes.
BY_WORD: Final = 0
BY_TEXT: Final = 1
BY_FLOATS: Final = 2

_MIN_CAPACITY: Final = 4


class Entry(Record):
    """An entry is a key and its value, in the chain of a bucket."""

    next: "Entry | None"
    hash: u32  # It is 0 once the entry is removed.
    words: Trailing[int]  # The key's come first.

    @property
    def is_live(self) -> bool:
        return self.hash != 0


class Map(Tagged, tag=3):
    """A map is oRis's `map<K, T>`: a hash table whose entries lie in the order of insertion.

    A removed entry leaves a gap, until the table is next rebuilt. There are two buckets for each
    entry that there is room for. A new map has neither, and reads its one bucket through None.
    """

    comparison: u8
    key_width: u8
    value_width: u8
    size: u32
    used: u32  # The entries, with the gaps among them.
    mask: u32  # The count of buckets, less one.
    buckets: Buffer[Entry | None]
    first_entry: u32
    descriptor: Descriptor
    is_frozen: bool  # It is a copy of another region's, so oRis code may not change it.

    @property
    def entry_bytes(self) -> int:
        return size_of(Entry) + WORD_BYTES * (self.key_width + self.value_width)

    def entry(self, index: int) -> Entry:
        return self.at(Entry, self.first_entry + index * self.entry_bytes)

    def key_of(self, entry: Entry) -> Words:
        return load_words(entry.words, 0, self.key_width)

    def value_of(self, entry: Entry) -> Words:
        return load_words(entry.words, self.key_width, self.value_width)

    @inline
    def locate(self, key: Words) -> tuple[Entry | None, int]:
        """Returns a key's entry if it has one, and its hash."""
        if self.comparison == BY_TEXT:
            return self._locate_text(self.at(Text, key[0]))
        if self.comparison == BY_FLOATS:
            return self._locate_floats(key)
        hash = self.singleton(Hasher).of_word(key[0])
        entry = self.buckets[hash & self.mask]
        while entry is not None and entry.words[0] != key[0]:
            entry = entry.next
        return entry, hash

    @noinline
    def _locate_text(self, key: Text) -> tuple[Entry | None, int]:
        hash = key.hash_code()
        entry = self.buckets[hash & self.mask]
        while entry is not None:
            if entry.hash == hash and key.equals(self.at(Text, entry.words[0])):
                break
            entry = entry.next
        return entry, hash

    @noinline
    def _locate_floats(self, key: Words) -> tuple[Entry | None, int]:
        x, y, z = floats_of(key, self.key_width)
        # Adding 0.0 turns -0.0 into the 0.0 that it equals.
        hash = self.singleton(Hasher).of_words(bits_of(x + 0.0), bits_of(y + 0.0), bits_of(z + 0.0))
        entry = self.buckets[hash & self.mask]
        while entry is not None:
            if entry.hash == hash and are_equal_floats(key, self.key_of(entry), self.key_width):
                break
            entry = entry.next
        return entry, hash

    @inline
    def find(self, key: Words) -> Entry | None:
        return self.locate(key)[0]

    @noinline
    def put(self, key: Words, value: Words) -> None:
        entry, hash = self.locate(key)
        if entry is None:
            entry = self.add(key, hash)
        store_words(entry.words, self.key_width, value, self.value_width)

    @noinline
    def add(self, key: Words, hash: int) -> Entry:
        """Returns a new entry for a key that it lacks. The caller stores the value."""
        if 2 * self.used >= self.mask:
            self._rebuild(self.size + self.size // 2 + 1)
        self.size += 1
        return self._append(key, hash)

    @inline
    def _append(self, key: Words, hash: int) -> Entry:
        entry, bucket = self.entry(self.used), hash & self.mask
        entry.next, entry.hash, self.buckets[bucket] = self.buckets[bucket], hash, entry
        store_words(entry.words, 0, key, self.key_width)
        self.used += 1
        return entry

    @noinline
    def remove(self, entry: Entry) -> None:
        bucket = entry.hash & self.mask
        before = self.buckets[bucket]
        if before is entry:
            self.buckets[bucket] = entry.next
        while before is not None:
            if before.next is entry:
                before.next = entry.next
            before = before.next
        clear_bytes(self, entry.address, self.entry_bytes)
        self.size -= 1
        # So a walk of the entries takes a time, and the table a space, that its size accounts for.
        if self.used > 2 * self.size + 4 * _MIN_CAPACITY:
            self._rebuild(2 * self.size)

    @noinline
    def _rebuild(self, needed: int) -> None:
        """Moves the entries to a new table with no gaps, which has room for that many."""
        heap, capacity = self.singleton(Heap), 1 << bit_length(max(needed, _MIN_CAPACITY) - 1)
        has_references = REFS in (self.descriptor.key.file, self.descriptor.element.file)
        entries = heap.allocate(capacity * self.entry_bytes, has_references)
        buckets = heap.allocate(2 * capacity * size_of(Buffer[u32]), False)
        start, end = self.first_entry, self.entry(self.used).address
        self.first_entry, self.used = entries, 0
        self.buckets, self.mask = self.at(Buffer[Entry | None], buckets), 2 * capacity - 1
        for address in range(start, end, self.entry_bytes):
            old = self.at(Entry, address)
            if old.is_live:
                moved = self._append(self.key_of(old), old.hash)
                store_words(moved.words, self.key_width, self.value_of(old), self.value_width)

    @export
    def clear(self) -> None:
        self.size = self.used = self.mask = self.first_entry = 0
        self.buckets = self.at(Buffer[Entry | None], 0)

    @export
    def key_array(self) -> Array:
        return self._column(self.descriptor.keys, 0)

    @export
    def value_array(self) -> Array:
        return self._column(self.descriptor.values, self.key_width)

    @noinline
    def _column(self, type: Descriptor, word: int) -> Array:
        array = array_with_room(type, self.size)
        for index in range(self.used):
            entry = self.entry(index)
            if entry.is_live:
                array.append(load_words(entry.words, word, array.width), array.width)
        return array

    @export
    def put_all(self, keys: Array, values: Array) -> None:
        """Gives each of the keys the value that has the same index."""
        for index in range(min(keys.length, values.length)):
            self.put(keys.load(index), values.load(index))

    def freeze(self) -> None:
        self.is_frozen = True

    def thaw(self) -> None:
        self.is_frozen = False

    @inline
    def check_writable(self) -> None:
        if self.is_frozen:
            raise far_write_error("a map")

    # The rest is for Python alone.

    @property
    def type(self) -> Type:
        return self.descriptor.type

    @property
    def entries(self) -> Mapping[Any, Any]:
        """Returns a copy of all its entries."""
        pairs = zip(self.key_array().values(), self.value_array().values(), strict=True)
        return MappingProxyType(dict(pairs))

    @entries.setter
    def entries(self, entries: Mapping[Any, Any]) -> None:
        self.clear()
        if entries:
            keys = array_of_values(self, self.descriptor.keys.type, [*entries])
            values = array_of_values(self, self.descriptor.values.type, [*entries.values()])
            self.put_all(keys, values)

    def items(self) -> Iterator[tuple[Any, Any]]:
        """Yields the entries one by one, for a reader who needs only a few."""
        memory, type, stride = self.memory, self.type, self.entry_bytes
        for address in range(self.first_entry, self.first_entry + self.used * stride, stride):
            if self.at(Entry, address).is_live:
                key = address + size_of(Entry)
                value = key + WORD_BYTES * type.key.width
                yield read_value(memory, type.key, key), read_value(memory, type.element, value)


@inline
def floats_of(value: Words, width: int) -> tuple[float, float, float]:
    """Returns a float or a vector, with zeros past its width."""
    x, y, z = value
    return float_of(x), float_of(y if width > 1 else 0), float_of(z if width > 2 else 0)


@inline
def are_equal_floats(left: Words, right: Words, width: int) -> bool:
    one, other = floats_of(left, width), floats_of(right, width)
    return (one[0] == other[0]) & (one[1] == other[1]) & (one[2] == other[2])


@export
def empty_map(descriptor: Descriptor) -> Map:
    made, key = new(descriptor, Map), descriptor.key
    made.descriptor = descriptor
    made.key_width, made.value_width = key.width, descriptor.element.width
    made.comparison = (
        BY_TEXT if key.kind == STRING_KIND else BY_FLOATS if key.file == FLOATS else BY_WORD
    )
    return made


def map_of_entries(world: Record, type: Type, entries: Mapping[Any, Any]) -> Map:
    """Returns a new map of that type, which holds these Python values."""
    made = empty_map(world.singleton(Descriptors).of(type))
    made.entries = entries
    return made
