"""This module stores oRis's strings in the heap, and converts them to and from Python's.

Nothing here charges for its memory or its work: the instructions and the natives do.
"""

import struct
from typing import Final

from oris.server.kernel.directives import noinline
from oris.server.kernel.hashing import Hasher
from oris.server.kernel.heap import MAX_BLOCK_BYTES, Heap, new, new_buffer
from oris.server.kernel.intrinsics import clear_bytes, copy_bytes, load_unaligned, trailing_zeros
from oris.server.kernel.records import Buffer, Record, Singleton, Tagged, size_of
from oris.server.kernel.types import u8, u32

MAX_NARROW: Final = 0xFF  # A text with any higher character is wide.
_MIN_CACHED_LENGTH: Final = 200  # Converting a shorter string costs less than remembering it.
_MIN_EXTENSIBLE_BYTES: Final = 128  # Copying a shorter text costs no more than sharing it.
_MAX_ROOM: Final = 1 << 16
_HEADER: Final = struct.Struct("B?II12x")  # These are the fields of a new `Text`.


class _Room(Record):
    """The room follows a text whose characters lie in a buffer that others may share."""

    buffer: Buffer[u8]  # The characters may start too far into this to keep it alive.
    before: u32  # This text alone may fill so many bytes before its characters,
    after: u32  # and so many after them.


class Text(Tagged, tag=1):
    """A text is an immutable string. It takes a byte for each character if all fit in one.

    Otherwise it is wide, and takes four. So equal texts have equal bytes.

    The characters follow the record, unless it extends a shorter text and shares that one's. So
    `s += piece` or `s = piece + s` in a loop mostly copies just the piece.
    """

    is_wide: bool
    length: u32
    characters: Buffer[u8]
    hash: u32  # It is 0 until it is first needed.
    # The class that it names, which holds while the state's `class_epoch` equals this one.
    class_epoch: u32
    class_address: u32

    @property
    def byte_count(self) -> int:
        return self.length << 2 * self.is_wide

    def address_of(self, index: int) -> int:
        return self.characters.address + (index << 2 * self.is_wide)

    def character(self, index: int) -> int:
        if self.is_wide:
            return self.at(Buffer[u32], self.characters.address)[index]
        return self.characters[index]

    def hash_code(self) -> int:
        if self.hash == 0:
            self.hash = self.singleton(Hasher).of_bytes(self.characters.address, self.byte_count)
        return self.hash

    def equals(self, other: "Text") -> bool:
        return self is other or (self.length == other.length and self.has_at(0, other))

    def has_at(self, start: int, part: "Text") -> bool:
        """Tells whether a part stands at an index, from which it must fit in this text."""
        return self._common_length(start, part, part.length) == part.length

    def is_before(self, other: "Text") -> bool:
        """Compares by the characters' code points."""
        shorter = min(self.length, other.length)
        common = self._common_length(0, other, shorter)
        if common == shorter:
            return self.length < other.length
        return self.character(common) < other.character(common)

    @noinline
    def _common_length(self, start: int, other: "Text", count: int) -> int:
        """Returns how many of `count` characters from `start` match the other's first ones."""
        if self.is_wide != other.is_wide:
            at = 0
            while at < count and self.character(start + at) == other.character(at):
                at += 1
            return at
        shift, left, right = 2 * self.is_wide, self.address_of(start), other.characters.address
        size = count << shift
        for at in range(0, size, 8):
            differing = load_unaligned(self, left + at) ^ load_unaligned(self, right + at)
            if differing != 0:  # Its lowest bit is in the first byte that differs.
                return min(at + (trailing_zeros(differing) >> 3) >> shift, count)
        return count

    @noinline
    def slice(self, start: int, end: int) -> "Text":
        """Returns a copy of the characters from one index up to another."""
        highest, at = 0, start
        while self.is_wide and at < end and highest <= MAX_NARROW:
            highest, at = self.character(at), at + 1
        if end - start == 1 and highest <= MAX_NARROW:
            return self.singleton(Texts).of_character(self.character(start))
        part = new_text(self, end - start, highest > MAX_NARROW)
        part.fill(0, self, start, end)
        return part

    # The next three are for building a text, before any other code has seen it.

    def set_character(self, index: int, character: int) -> None:
        if self.is_wide:
            self.at(Buffer[u32], self.characters.address)[index] = character
        else:
            self.characters[index] = character

    @noinline
    def fill(self, index: int, source: "Text", start: int, end: int) -> int:
        """Copies a range of another's characters to an index, and returns the index after them."""
        if self.is_wide == source.is_wide:
            size = end - start << 2 * self.is_wide
            copy_bytes(self, self.address_of(index), source.address_of(start), size)
        else:
            for offset in range(end - start):
                self.set_character(index + offset, source.character(start + offset))
        return index + end - start

    def extended(self, start: int, length: int, is_wide: bool) -> "Text":
        """Returns a text of that length with this one at an index. The caller fills the rest."""
        before, after = start << 2 * is_wide, length - start - self.length << 2 * is_wide
        if length == self.length:
            return self
        if self.byte_count < _MIN_EXTENSIBLE_BYTES:
            longer = new_text(self, length, is_wide)
            longer.fill(start, self, 0, self.length)
            return longer
        longer = new(self, Text, size_of(_Room))
        longer.is_wide, longer.length = is_wide, length
        room, old = longer._room(), self._room()
        is_sharing = self.characters.address != old.address and is_wide == self.is_wide
        if is_sharing and before <= old.before and after <= old.after:
            room.buffer, room.before, room.after = (
                old.buffer,
                old.before - before,
                old.after - after,
            )
            old.before = old.after = 0
            longer.characters = self.at(Buffer[u8], self.characters.address - before)
            return longer
        spare = min(self.byte_count >> 3 << 2, _MAX_ROOM)  # Wide characters must stay aligned.
        room.before = spare * (before > 0 or (is_sharing and old.before > 0))
        room.after = spare * (after > 0 or (is_sharing and old.after > 0))
        size = room.before + (min(length, MAX_BLOCK_BYTES) << 2 * is_wide) + room.after
        room.buffer = self.at(Buffer[u8], self.singleton(Heap).allocate_dirty(size, False))
        longer.characters = self.at(Buffer[u8], room.buffer.address + room.before)
        longer.fill(start, self, 0, self.length)
        return longer

    def _room(self) -> _Room:
        """Returns what follows the record, which is a room unless it is the characters."""
        return self.at(_Room, self.address + size_of(Text))

    def __str__(self) -> str:
        return self.singleton(Texts).decode(self.address)


@noinline
def new_text(world: Record, length: int, is_wide: bool) -> Text:
    """Returns a text whose characters the caller must fill in. It refers to no other block."""
    size = size_of(Text) + (min(length, MAX_BLOCK_BYTES) << 2 * is_wide)
    text = world.at(Text, world.singleton(Heap).allocate_dirty(size, False))
    clear_bytes(world, text.address, size_of(Text))
    text.tag, text.is_wide, text.length = Text.TAG, is_wide, length
    text.characters = world.at(Buffer[u8], text.address + size_of(Text))
    return text


class Texts(Singleton, slot=2):
    """This singleton converts strings, and has the shortest texts, which all share.

    It remembers the long ones until the next collection, so that one which many values share is
    copied only once, in either direction.
    """

    empty: Text
    by_character: Buffer[Text | None]  # Each is made when it is first needed.

    def __init__(self, heap: Heap) -> None:
        super().__init__(heap.memory)
        self._heap = heap
        self._strings: dict[int, str] = {}
        self._addresses: dict[str, int] = {}
        self._empty_address = self._store(b"", 0)
        self.empty = self.at(Text, self._empty_address)
        self.by_character = new_buffer(heap, Buffer[Text | None], MAX_NARROW + 1)

    def of_character(self, character: int) -> Text:
        """Returns the text of one narrow character."""
        text = self.by_character[character]
        if text is None:
            text = self.by_character[character] = new_text(self, 1, False)
            text.characters[0] = character
        return text

    # The rest is for Python alone.

    def of(self, string: str) -> Text:
        return self.at(Text, self.encode(string))

    def encode(self, string: str) -> int:
        """Returns a text's address, which must be in the heap before the next collection."""
        length = len(string)
        if length == 0:
            return self._empty_address
        if length >= _MIN_CACHED_LENGTH and string in self._addresses:
            return self._addresses[string]
        try:
            data = string.encode("latin-1")
        except UnicodeEncodeError:
            data = string.encode("utf-32-le", "surrogatepass")
        address = self._store(data, length)
        if length >= _MIN_CACHED_LENGTH:
            self._addresses[string], self._strings[address] = address, string
        return address

    def _store(self, data: bytes, length: int) -> int:
        size, memory = len(data), self.memory.bytes
        address = self._heap.allocate(_HEADER.size + size, False)
        start = address + _HEADER.size
        _HEADER.pack_into(memory, address, Text.TAG, size > length, length, start)
        memory[start : start + size] = data
        return address

    def decode(self, address: int) -> str:
        memory = self.memory.bytes
        _, is_wide, length, start = _HEADER.unpack_from(memory, address)
        if length >= _MIN_CACHED_LENGTH and address in self._strings:
            return self._strings[address]
        if is_wide:
            string = str(memory[start : start + 4 * length], "utf-32-le", "surrogatepass")
        else:
            string = str(memory[start : start + length], "latin-1")
        if length >= _MIN_CACHED_LENGTH:
            self._addresses[string], self._strings[address] = address, string
        return string

    def forget(self) -> None:
        """Drops what it remembers. Call it before a collection, which may free those texts."""
        self._strings, self._addresses = {}, {}
