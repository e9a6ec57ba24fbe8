"""This module formats values as text, in the way that `print` writes them."""

import json
import math
from typing import Any, Final

from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.decimals import write_float, write_int
from oris.server.interp.vm.descriptors import BOUNDED_KIND, Descriptor
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.maps import Map
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.text_builder import TextBuilder
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.types import FLOATS, INTS, REFS, Type
from oris.server.interp.vm.words import Words, reference_to
from oris.server.kernel.directives import noinline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import bits_of, float_of, is_index
from oris.server.kernel.lists import List
from oris.server.kernel.records import Singleton, Tagged
from oris.server.kernel.types import u32
from oris.server.kernel.units import export

# Arrays that share rows print far more than they hold, and no scheduler can preempt the printing.
_MAX_LENGTH: Final = 1 << 26
_HEX_DIGITS: Final = tuple(b"0123456789abcdef")
# This has the letter of each control character's escape in JSON. A "u" is followed by its code.
_ESCAPES: Final = tuple(ord(json.dumps(chr(code))[2]) for code in range(ord(" ")))


class Printer(Singleton, slot=22):
    """The printer writes one value at a time, into a builder that it uses again for the next."""

    out: TextBuilder
    # Each container that has been opened, and the index of its next item. The innermost is last.
    open: List[tuple[Tagged, u32]]
    none: Text
    nan: Text
    infinity: Text
    state: VmState

    def __init__(self, state: VmState) -> None:
        super().__init__(state.memory)
        self.out, self.open = new(self, TextBuilder), new(self, List[tuple[Tagged, u32]])
        self.none, self.nan, self.infinity = map(state.texts.of, ("NONE", "nan", "inf"))

    @noinline
    def text_of(self, type: Descriptor, value: Words) -> Text:
        """Returns a value's whole text, and charges for it."""
        if is_index(value[0], len(type.names)):
            return type.names[value[0]]
        self.write_whole(type, value)
        return self.out.text()

    @export
    def write_whole(self, type: Descriptor, value: Words) -> None:
        state = self.state
        limit = min(_MAX_LENGTH, state.limits.allocation)
        self.write(type, value, False, min(limit, state.limits.turn) if state.is_running else limit)
        state.spend_little(self.out.length)  # That work is done, even if the text is refused.
        if state.is_running and self.out.length > state.limits.turn:
            raise Fault("this is too much work for one turn")
        state.charge_text(self.out.length)
        if self.out.length > _MAX_LENGTH:
            raise Fault("this value is too large to handle in one step")

    @export
    @noinline
    def write(self, type: Descriptor, value: Words, quotes_strings: bool, limit: int) -> None:
        """Leaves a value's text in `out`. It stops soon after that is longer than the limit."""
        self.out.clear()
        self.open.clear()
        self._begin(type, value, quotes_strings, limit)
        while len(self.open) > 0 and self.out.length <= limit:
            container, index = self.open.pop()
            if isinstance(container, Array):
                self._continue_array(container, index, limit)
            elif isinstance(container, Map):
                self._continue_map(container, index, limit)

    def _continue_array(self, array: Array, index: int, limit: int) -> None:
        if index == array.length:
            self.out.add(ord("]"))
            return
        if index > 0:
            self._punctuate(ord(","))
        self.open.append((array, index + 1))
        self._begin(array.descriptor.element, array.load(index), True, limit)

    def _continue_map(self, table: Map, index: int, limit: int) -> None:
        is_first = index == 0
        while index < table.used and not table.entry(index).is_live:
            index += 1
        if index == table.used:
            self.out.add(ord("}"))
            return
        if not is_first:
            self._punctuate(ord(","))
        self.open.append((table, index + 1))
        self._begin(table.descriptor.key, table.key_of(table.entry(index)), True, limit)
        if self.out.length <= limit:
            self._punctuate(ord(":"))
            self._begin(table.descriptor.element, table.value_of(table.entry(index)), True, limit)

    def _punctuate(self, mark: int) -> None:
        self.out.add(mark)
        self.out.add(ord(" "))

    @noinline
    def _begin(self, type: Descriptor, value: Words, quotes_strings: bool, limit: int) -> None:
        """Writes a value, or only opens it if it is a container."""
        if type.file == REFS:
            self._begin_reference(self.at(Tagged, value[0]), quotes_strings, limit)
        elif type.file == INTS and is_index(value[0], len(type.names)):
            self.out.add_text(type.names[value[0]])
        elif type.file == INTS:
            write_int(self.out, value[0])
        elif type.width == 1 or type.kind == BOUNDED_KIND:
            self._write_float(float_of(value[0]))
        else:
            self.out.add(ord("("))
            for axis in range(type.width):
                if axis > 0:
                    self._punctuate(ord(","))
                self._write_float(float_of(value[axis]))
            self.out.add(ord(")"))

    def _begin_reference(self, value: Tagged | None, quotes_strings: bool, limit: int) -> None:
        if value is None:
            self.out.add_text(self.none)
        elif isinstance(value, Instance):
            self.out.add_text(value.kind.name_text)
            self.out.add(ord("."))
            write_int(self.out, value.number)
        elif isinstance(value, Text):
            if quotes_strings:
                self._write_quoted(value, limit)
            else:
                self.out.add_text(value)
        else:
            self.out.add(ord("[") if isinstance(value, Array) else ord("{"))
            self.open.append((value, 0))

    @noinline
    def _write_float(self, value: float) -> None:
        if math.isfinite(value):
            write_float(self.out, value)
        elif math.isnan(value):
            self.out.add_text(self.nan)
        else:
            if value < 0.0:
                self.out.add(ord("-"))
            self.out.add_text(self.infinity)

    def _write_quoted(self, text: Text, limit: int) -> None:
        """Writes what `quote` gives."""
        out = self.out
        out.add(ord('"'))
        for at in range(text.length):
            character = text.character(at)
            if out.length > limit:
                return
            if character < ord(" ") or character in (ord('"'), ord("\\")):
                out.add(ord("\\"))
            out.add(_ESCAPES[character] if character < ord(" ") else character)
            if character < ord(" ") and _ESCAPES[character] == ord("u"):
                for shift in range(12, -4, -4):
                    out.add(_HEX_DIGITS[character >> shift & 15])
        out.add(ord('"'))


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def format_value(state: VmState, value: object, type: Type) -> str:
    """Returns the whole text, and charges for it."""
    if isinstance(value, str):
        state.charge_text(len(value))
        return value
    printer = state.singleton(Printer)
    printer.write_whole(state.descriptors.of(type), _words_of(state, value, type))
    return str(printer.out)


def format_clipped(state: VmState, value: object, type: Type, max_length: int) -> tuple[str, bool]:
    """Returns the text, cut to a length, and whether it was cut.

    The cost does not grow with the value's size, and nothing is charged.
    """
    if isinstance(value, str):
        text = value
    else:
        printer = state.singleton(Printer)
        printer.write(state.descriptors.of(type), _words_of(state, value, type), False, max_length)
        text = str(printer.out)
    if len(text) > max_length:
        return text[:max_length] + "\N{HORIZONTAL ELLIPSIS}", True
    return text, False


def _words_of(state: VmState, value: Any, type: Type) -> Words:
    if type.file != FLOATS:
        return value if type.file == INTS else reference_to(state.memory, value), 0, 0
    x, y, z = map(bits_of, (*value, 0.0)[:3] if type.width > 1 else (value, 0.0, 0.0))
    return x, y, z
