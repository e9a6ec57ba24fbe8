"""This module stores oRis's strings in the heap, and converts them to and from Python's."""

from typing import Final

from oris.server.kernel.heap import MAX_BLOCK_BYTES, Heap
from oris.server.kernel.records import Buffer, Record, Singleton, Tagged, Trailing, size_of
from oris.server.kernel.types import u8, u32

_MIN_CACHED_LENGTH: Final = 200  # Converting a shorter string costs less than remembering it.


class Text(Tagged, tag=1):
    """A text is an immutable string. It takes a byte for each character if all fit in one.

    Otherwise it is wide, and takes four. So equal texts have equal bytes.
    """

    is_wide: bool
    length: u32
    hash: u32  # It is 0 until it is first needed.
    # The class that it names, which holds while the state's `class_epoch` equals this one.
    class_epoch: u32
    class_address: u32
    characters: Trailing[u8]

    @property
    def byte_count(self) -> int:
        return self.length << 2 * self.is_wide

    def character(self, index: int) -> int:
        if self.is_wide:
            return self.at(Buffer[u32], self.characters.address)[index]
        return self.characters[index]

    def __str__(self) -> str:
        return self.singleton(Texts).decode(self.address)


def new_text(world: Record, length: int, is_wide: bool) -> Text:
    """Returns a text whose characters the caller must fill in. It refers to nothing."""
    size = size_of(Text) + (min(length, MAX_BLOCK_BYTES) << 2 * is_wide)
    address = world.singleton(Heap).allocate(size, False)
    world.at(Buffer[u8], address)[0] = Text.TAG
    text = world.at(Text, address)
    text.length, text.is_wide = length, is_wide
    return text


class Texts(Singleton, slot=2):
    """This singleton converts strings.

    It remembers the long ones until the next collection, so that one which many values share is
    copied only once, in either direction.
    """

    empty: Text

    def __init__(self, heap: Heap) -> None:
        super().__init__(heap.memory)
        self._heap = heap
        self._strings: dict[int, str] = {}
        self._addresses: dict[str, int] = {}
        self._header = size_of(Text)
        self.empty = new_text(heap, 0, False)
        self._empty_address = self.empty.address

    def of(self, string: str) -> Text:
        return self.at(Text, self.encode(string))

    def encode(self, string: str) -> int:
        """Returns the address of a text. It must be stored in the heap before the next collection."""
        length = len(string)
        if length == 0:
            return self._empty_address
        if length >= _MIN_CACHED_LENGTH and string in self._addresses:
            return self._addresses[string]
        try:
            data = string.encode("latin-1")
        except UnicodeEncodeError:
            data = string.encode("utf-32-le", "surrogatepass")
        address, memory = self._heap.allocate(self._header + len(data), False), self.memory
        memory.bytes[address], memory.bytes[address + 1] = Text.TAG, len(data) > length
        memory.arrays["I"][address + 4 >> 2] = length
        memory.bytes[address + self._header : address + self._header + len(data)] = data
        if length >= _MIN_CACHED_LENGTH:
            self._addresses[string], self._strings[address] = address, string
        return address

    def decode(self, address: int) -> str:
        memory, start = self.memory, address + self._header
        length = memory.arrays["I"][address + 4 >> 2]
        if length >= _MIN_CACHED_LENGTH and address in self._strings:
            return self._strings[address]
        if memory.bytes[address + 1]:
            string = str(memory.bytes[start : start + 4 * length], "utf-32-le", "surrogatepass")
        else:
            string = str(memory.bytes[start : start + length], "latin-1")
        if length >= _MIN_CACHED_LENGTH:
            self._addresses[string], self._strings[address] = address, string
        return string

    def forget(self) -> None:
        """Drops what it remembers. Call it before a collection, which may free those texts."""
        self._strings, self._addresses = {}, {}
