"""This module builds texts whose length is not known at the start."""

from typing import Final

from oris.server.interp.vm.texts import MAX_NARROW, Text, new_text
from oris.server.kernel.directives import noinline
from oris.server.kernel.records import Record
from oris.server.kernel.types import u32

_MIN_CAPACITY: Final = 64
_MAX_KEPT_CAPACITY: Final = 1 << 16


class TextBuilder(Record):
    """A text builder is a run of characters that grows at its end. A new one is empty."""

    length: u32
    buffer: Text  # Its length is the capacity. At first it is None, whose length reads as 0.

    def clear(self) -> None:
        self.length, buffer = 0, self.buffer
        if buffer is not None and (buffer.is_wide or buffer.length > _MAX_KEPT_CAPACITY):
            self.buffer = self.at(Text, 0)

    @noinline
    def add(self, character: int) -> None:
        at = self.extend(1, character > MAX_NARROW)
        self.buffer.set_character(at, character)

    def add_text(self, text: Text) -> None:
        at = self.extend(text.length, text.is_wide)
        self.buffer.fill(at, text, 0, text.length)

    def extend(self, count: int, is_wide: bool) -> int:
        """Adds characters that the caller must fill in, and returns the index of the first."""
        start = self.length
        if start + count > self.buffer.length or is_wide > self.buffer.is_wide:
            self._grow(start + count, is_wide or self.buffer.is_wide)
        self.length = start + count
        return start

    @noinline
    def _grow(self, needed: int, is_wide: bool) -> None:
        larger = new_text(self, max(needed, 2 * self.length, _MIN_CAPACITY), is_wide)
        larger.fill(0, self.buffer, 0, self.length)
        self.buffer = larger

    def text(self) -> Text:
        return self.buffer.slice(0, self.length)

    def __str__(self) -> str:
        """Makes no copy in the heap, which a paused world would not collect."""
        buffer = self.buffer
        if buffer is None:
            return ""
        data = self.memory.bytes[buffer.characters.address : buffer.address_of(self.length)]
        return str(data, "utf-32-le" if buffer.is_wide else "latin-1", "surrogatepass")
