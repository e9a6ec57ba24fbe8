"""This module writes and reads msgpack in compiled code, for the records that a world has many of.

It gives the same bytes as msgspec, which handles all other records. Each item starts with a byte
that names its form, and a number of up to eight bytes may follow that, with its high byte first.
"""

import struct
from typing import Any, Final, TypeAlias

import msgspec
from msgspec import Meta, Raw

from oris.server.interp.vm.texts import Text, Texts, new_text
from oris.server.kernel.directives import host, inline, noinline, unchecked
from oris.server.kernel.heap import new_buffer, resized
from oris.server.kernel.intrinsics import bits_of, copy_bytes, float_of, shift_unsigned
from oris.server.kernel.records import Buffer, Record
from oris.server.kernel.types import u8
from oris.server.kernel.units import export
from oris.server.world.snapshot.envelope import SnapshotError, inconsistent, pack

# A literal is up to 16 constant bytes: their count, and the two words that they make in memory.
Literal: TypeAlias = tuple[int, int, int]

# These are the first bytes of msgpack's forms. The short ones have their size in the low bits. Each
# of the others is followed by forms whose numbers are two, four and eight times as long.
_SHORT_MAP: Final = 0x80
_SHORT_ARRAY: Final = 0x90
_SHORT_STRING: Final = 0xA0
NIL: Final = 0xC0
FALSE: Final = 0xC2
TRUE: Final = 0xC3
_BYTES: Final = 0xC4
FLOAT: Final = 0xCB
_UNSIGNED: Final = 0xCC
_SIGNED: Final = 0xD0
_STRING: Final = 0xD9
_ARRAY: Final = 0xDC  # This and the next start with a number of two bytes.
_MAP: Final = 0xDE
_SMALL_NEGATIVE: Final = 0xE0

_CANONICAL_NAN: Final = 0x7FF8 << 48
_CHUNK_BYTES: Final = 1 << 16  # A packer hands its bytes to Python in pieces of about this size.
_SLACK: Final = 16  # A buffer has this much room past its end, so that whole words can be moved.


def packed_as(schema: object) -> Meta:
    """Returns a note of what a `Raw` field holds. The list of stored names is made from it."""
    return Meta(extra={"schema": schema})


def literal(value: object) -> Literal:
    return literal_bytes(pack(value))


def literal_bytes(data: bytes) -> Literal:
    low, high = struct.unpack("<qq", data.ljust(_SLACK, b"\0"))
    return len(data), low, high


def array_of_items(count: int, items: bytes | bytearray) -> Raw:
    """Returns an array, given the bytes of all its items."""
    if count < 16:
        return Raw(bytes([_SHORT_ARRAY + count]) + items)
    is_long = count >= 1 << 16
    return Raw(bytes([_ARRAY + is_long]) + count.to_bytes(2 << is_long) + items)


@inline
def _swapped(word: int) -> int:
    """Reverses the bytes of a word, in a way that LLVM turns into one instruction."""
    word = (word & 0xFF00FF00FF00FF) << 8 | shift_unsigned(word, 8) & 0xFF00FF00FF00FF
    word = (word & 0xFFFF0000FFFF) << 16 | shift_unsigned(word, 16) & 0xFFFF0000FFFF
    return word << 32 | shift_unsigned(word, 32)


class Packer(Record):
    """A packer appends items to a buffer, from which Python takes them. It starts as zeros."""

    length: int
    capacity: int
    buffer: Buffer[u8]

    _output: bytearray | None = None  # What it has handed over so far.

    @inline
    @unchecked
    def _put(self, first: int, number: int, size: int) -> None:
        """Appends a byte, and then the low `size` bytes of a number."""
        if self.length >= self.capacity:
            self._make_room()
        at = self.length
        self.buffer[at] = first
        self.at(Buffer[int], self.buffer.address + at + 1)[0] = _swapped(number << 64 - 8 * size)
        self.length = at + 1 + size

    @noinline
    def _make_room(self) -> None:
        if self.capacity >= _CHUNK_BYTES:
            self._flush()
        else:
            self.capacity = 4 * self.capacity + 256
            self.buffer = resized(self.buffer, self.length, self.capacity + _SLACK)

    @noinline
    def write_byte(self, byte: int) -> None:
        self._put(byte, 0, 0)

    def write_bool(self, value: bool) -> None:
        self.write_byte(FALSE + value)

    @noinline
    def write_int(self, value: int) -> None:
        if -32 <= value < 128:
            self._put(value & 0xFF, 0, 0)
            return
        bits = value if value > 0 else ~value << 1 | 1  # A negative one needs a bit for its sign.
        power = (bits >> 8 != 0) + (bits >> 16 != 0) + (bits >> 32 != 0)
        self._put((_UNSIGNED if value > 0 else _SIGNED) + power, value, 1 << power)

    @noinline
    def write_float(self, value: float) -> None:
        """Appends a float. Every NaN gets the same bits, as in `pack_canonical`."""
        self._put(FLOAT, bits_of(value) if value == value else _CANONICAL_NAN, 8)

    @noinline
    def write_array(self, count: int) -> None:
        """Starts an array, whose items must follow."""
        self._write_size(_SHORT_ARRAY, _ARRAY, count)

    @noinline
    def write_map(self, count: int) -> None:
        """Starts a map, whose keys and values must follow by turns."""
        self._write_size(_SHORT_MAP, _MAP, count)

    def _write_size(self, short: int, long: int, count: int) -> None:
        is_long = count >= 1 << 16
        self._put(
            short + count if count < 16 else long + is_long, count, (count >= 16) * 2 << is_long
        )

    @noinline
    @unchecked
    def write_literal(self, item: Literal) -> None:
        if self.length >= self.capacity:
            self._make_room()
        words = self.at(Buffer[int], self.buffer.address + self.length)
        count, words[0], words[1] = item
        self.length += count

    @noinline
    def write_text(self, text: Text) -> None:
        length, bits = text.length, 0x80 * (text.is_wide or text.length >= 256)
        for at in range(0 if bits else length):
            bits |= text.characters[at]
        if bits >= 0x80:
            self._write_long_or_foreign(text)
            return
        self._put(_SHORT_STRING + length if length < 32 else _STRING, length, int(length >= 32))
        for at in range(length):
            self._put(text.characters[at], 0, 0)

    @host
    def _write_long_or_foreign(self, text: Text) -> None:
        self.write_packed(pack(str(text)))

    @host
    def _flush(self) -> None:
        self.write_packed(b"")

    # The rest is for Python alone.

    def write_packed(self, item: bytes) -> None:
        if self._output is None:
            self._output = bytearray()
        self._output += self.buffer.raw(self.length)
        self._output += item
        self.length = 0

    def take(self) -> bytearray:
        """Returns all that has been written since the last call."""
        self._flush()
        taken, self._output = self._output, None
        assert taken is not None
        return taken


class Unpacker(Record):
    """An unpacker reads items in order. It raises `SnapshotError` for one of the wrong form."""

    position: int
    end: int
    data: Buffer[u8]

    @export
    def _reserve(self, size: int) -> None:
        self.data, self.position, self.end = new_buffer(self, Buffer[u8], size + _SLACK), 0, size

    @inline
    def peek(self) -> int:
        """Returns the next item's first byte. Past the end it is 0."""
        return self.data[self.position]

    @inline
    @unchecked
    def _number(self, size: int) -> int:
        """Passes a byte and then that many more, and returns those without a sign."""
        start = self.data.address + self.position + 1
        self._advance(1 + size)
        return shift_unsigned(_swapped(self.at(Buffer[int], start)[0]), 64 - 8 * size)

    @inline
    def _advance(self, count: int) -> None:
        if self.position + count > self.end:
            raise inconsistent("a record is cut short")
        self.position += count

    def at_int(self) -> bool:
        """Tells whether the next item is an int that fits in 64 bits with a sign."""
        first = self.peek()
        if first == _UNSIGNED + 3:
            return self.data[self.position + 1] < 0x80
        return first < _SHORT_MAP or first >= _SMALL_NEGATIVE or _UNSIGNED <= first < _SIGNED + 4

    def at_string(self) -> bool:
        return _SHORT_STRING <= self.peek() < NIL or _STRING <= self.peek() < _ARRAY

    def at_array(self) -> bool:
        return _SHORT_ARRAY <= self.peek() < _SHORT_STRING or _ARRAY <= self.peek() < _MAP

    def at_map(self) -> bool:
        return _SHORT_MAP <= self.peek() < _SHORT_ARRAY or _MAP <= self.peek() < _SMALL_NEGATIVE

    def accept_byte(self, byte: int) -> bool:
        """Passes the next item if it is this one byte, and tells whether it was."""
        is_next = self.peek() == byte
        self._advance(int(is_next))
        return is_next

    @noinline
    @unchecked
    def accept(self, item: Literal) -> bool:
        """Passes these bytes if they come next, and tells whether they did."""
        (count, low, high), words = item, self.at(Buffer[int], self.data.address + self.position)
        differences = (words[0] ^ low) << 64 - 8 * min(count, 8)
        if count > 8:
            differences |= (words[1] ^ high) << 128 - 8 * count
        self._advance(0 if differences else count)
        return differences == 0

    @noinline
    def read_bool(self) -> bool:
        first = self.peek()
        if first | 1 != TRUE:
            raise self.misfit(self.position, "bool")
        self._advance(1)
        return first == TRUE

    @noinline
    def read_int(self) -> int:
        first = self.peek()
        if not self.at_int():
            raise self.misfit(self.position, "int")
        if not _UNSIGNED <= first < _SMALL_NEGATIVE:
            self._advance(1)
            return first << 56 >> 56
        size = 1 << (first & 3)
        number, unused = self._number(size), 64 - 8 * size
        return number if first < _SIGNED else number << unused >> unused

    @noinline
    def read_float(self) -> float:
        """Reads a float, or an int in its place, as msgspec does."""
        if self.peek() == FLOAT:
            return float_of(self._number(8))
        if not self.at_int():
            raise self.misfit(self.position, "float")
        return float(self.read_int())

    @noinline
    def read_array(self) -> int:
        """Starts an array, and returns how many items it has."""
        if not self.at_array():
            raise self.misfit(self.position, "list")
        return self._read_size()

    @noinline
    def read_map(self) -> int:
        if not self.at_map():
            raise self.misfit(self.position, "map")
        return self._read_size()

    def _read_size(self) -> int:
        first = self.peek()
        if first >= _ARRAY:
            return self._number(2 << (first & 1))
        self._advance(1)
        return first & 15

    @noinline
    def expect_array(self, count: int) -> None:
        start = self.position
        if self.read_array() != count:
            raise self.misfit(start, f"list of {count}")

    def _read_length(self) -> int:
        """Starts a string, and returns how many bytes it has."""
        first = self.peek()
        if first >= _STRING:
            return self._number(1 << first - _STRING)
        self._advance(1)
        return first - _SHORT_STRING

    @noinline
    def read_text(self) -> Text:
        start, bits = self.position, 0
        if not self.at_string():
            raise self.misfit(start, "string")
        length = self._read_length()
        first = self.position
        self._advance(length)
        for at in range(first, first + length):
            bits |= self.data[at]
        if bits >= 0x80:
            return self._foreign_text(start, self.position)
        if length == 0:
            return self.singleton(Texts).empty
        text = new_text(self, length, False)
        copy_bytes(self, text.characters.address, self.data.address + first, length)
        return text

    @host
    def _foreign_text(self, start: int, end: int) -> Text:
        return self.singleton(Texts).of(self.decoded(start, end))

    @export
    @noinline
    def skip(self, count: int) -> None:
        """Passes that many items, with all that they contain."""
        while count > 0:
            first = self.peek()
            count -= 1
            if first == FLOAT:
                self._advance(9)
            elif first < _SHORT_MAP or first >= _SMALL_NEGATIVE or NIL <= first <= TRUE:
                self._advance(1)
            elif self.at_array():
                count += self._read_size()
            elif self.at_string():
                self._advance(self._read_length())
            elif self.at_map():
                count += 2 * self._read_size()
            elif _UNSIGNED <= first < _SIGNED + 4:
                self._advance(1 + (1 << (first & 3)))
            elif _BYTES <= first < _BYTES + 3:
                self._advance(self._number(1 << first - _BYTES))
            else:
                raise inconsistent("an item has a form that oris never writes")

    # The rest is for Python alone.

    def load(self, data: Raw | bytes) -> None:
        """Starts on a copy of these bytes."""
        source = memoryview(data)
        self._reserve(len(source))
        self.data.raw(len(source))[:] = source

    def decoded(self, start: int, end: int, type: Any = Any) -> Any:
        """Returns the item between two positions, as msgspec decodes it."""
        return msgspec.msgpack.decode(self.data.raw(end)[start:], type=type)

    def misfit(self, start: int, expected: object) -> SnapshotError:
        """Returns the error for an item that is not what it should be."""
        self.position = start
        self.skip(1)
        return inconsistent(f"{self.decoded(start, self.position)!r:.60} is no {expected}")
