"""This module has the natives for strings. Indices count characters, from 0.

Those that need Unicode's tables, or more precision than a float has, leave such cases to Python.
"""

from typing import Final, cast

from oris.server.interp.vm import decimals
from oris.server.interp.vm.arrays import Array, array_with_room
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.operations.texts import comparison_work, join_with
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.text_search import find_all, find_first
from oris.server.interp.vm.texts import MAX_NARROW, Text, new_text
from oris.server.interp.vm.types import FLOAT, INT, STRING, array_of
from oris.server.interp.vm.value_parser import value_from_text
from oris.server.interp.vm.value_printer import Printer
from oris.server.interp.vm.values import CONTAINER_BYTES, STRING_BYTES
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.directives import host, inline, noinline
from oris.server.kernel.intrinsics import is_index
from oris.server.runtime.topic import Topic

topic = Topic("string", "Strings")
STRINGS = array_of(STRING)

_PYTHON_WORK: Final = 1000  # Leaving a case to Python costs this many micro-instructions.
_PIECE_WORK: Final = 6
_MAX_ASCII: Final = 0x7F
_TABULATED: Final = 0x500  # The kernel knows the cases of Latin, Greek and Cyrillic letters.


@topic.kernel("int string::size()", "How many characters it has.")
def size(this: Text) -> int:
    return this.length


@topic.kernel("string string::at(int index)", "One character, as a string.")
def at(state: VmState, this: Text, index: int) -> Text:
    if not is_index(index, this.length):
        raise Fault(f"index {index} is out of range for a string of size {this.length}")
    state.charge(STRING_BYTES + 1)
    return this.slice(index, index + 1)


@topic.kernel("string string::substring(int from)")
def rest(state: VmState, this: Text, start: int) -> Text:
    return substring(state, this, start, this.length)


@topic.kernel(
    "string string::substring(int from, int to)",
    "The characters from one index up to, but without, the other, or to the end.",
)
@noinline
def substring(state: VmState, this: Text, start: int, end: int) -> Text:
    if not 0 <= start <= end <= this.length:
        raise Fault(f"{start} to {end} is out of range for a string of size {this.length}")
    state.charge_text(end - start)
    state.spend((end - start) // 2 * this.is_wide)  # The part may turn out to be narrow.
    return this.slice(start, end)


@topic.kernel("int string::find(string part)", "The index where the part first stands, or -1.")
def find(state: VmState, this: Text, part: Text) -> int:
    return find_first(state, this, part)


@noinline
def _room_for_pieces(state: VmState, text: Text, count: int) -> Array:
    """Charges for cutting a text into that many pieces, and returns an empty array for them."""
    state.charge_text(text.length)
    state.charge(CONTAINER_BYTES + count * (STRING_BYTES + WORD_BYTES))
    state.spend(count * _PIECE_WORK + text.length // 2 * text.is_wide)
    return array_with_room(state.strings_type, count)


@inline
def _add_piece(pieces: Array, text: Text, start: int, end: int) -> None:
    pieces.append((text.slice(start, end).address, 0, 0), 1)


@topic.kernel(
    "string[] string::split(string separator)",
    "The pieces between the separators. An empty separator gives the characters.",
)
@noinline
def split(state: VmState, this: Text, separator: Text) -> Array:
    if separator.length == 0:
        pieces = _room_for_pieces(state, this, this.length)
        for index in range(this.length):
            _add_piece(pieces, this, index, index + 1)
        return pieces
    matches, start = find_all(state, this, separator), 0
    pieces = _room_for_pieces(state, this, len(matches) + 1)
    for end in matches:
        _add_piece(pieces, this, start, end)
        start = end + separator.length
    _add_piece(pieces, this, start, this.length)
    return pieces


@topic.kernel("string string[]::join(string separator)", "The elements, with that between them.")
def join(state: VmState, this: Array, separator: Text) -> Text:
    return join_with(state, this.items, this.length, separator)


@noinline
def _has_at(state: VmState, text: Text, start: int, part: Text) -> bool:
    if part.length > text.length:
        return False
    state.spend(1 + (comparison_work(part) if text.is_wide == part.is_wide else part.length // 4))
    return text.has_at(start, part)


@topic.kernel("bool string::startsWith(string part)", "Whether it begins with the part.")
def starts_with(state: VmState, this: Text, part: Text) -> bool:
    return _has_at(state, this, 0, part)


@topic.kernel("bool string::endsWith(string part)", "Whether it ends with the part.")
def ends_with(state: VmState, this: Text, part: Text) -> bool:
    return _has_at(state, this, this.length - part.length, part)


@topic.kernel(
    "string string::replace(string part, string with)", "With the part replaced wherever it stands."
)
@noinline
def replace(state: VmState, this: Text, part: Text, other: Text) -> Text:
    if part.length == 0:
        raise Fault("the part to replace is empty")
    matches = find_all(state, this, part)
    length = this.length + len(matches) * (other.length - part.length)
    is_wide = this.is_wide or other.is_wide
    state.charge_text(length)
    state.spend(2 * len(matches) + length // 2 * is_wide)
    result, start, end = new_text(state, length, is_wide), 0, 0
    for index in matches:
        end = result.fill(result.fill(end, this, start, index), other, 0, other.length)
        start = index + part.length
    result.fill(end, this, start, this.length)
    return result.slice(0, length) if is_wide else result  # No wide character may be left.


@inline
def _is_space(character: int) -> bool:
    """Tells what Python's `isspace` does."""
    if character <= _MAX_ASCII:
        return (0x09 <= character <= 0x0D) | (0x1C <= character <= 0x20)
    is_scattered = character in (0x85, 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)
    return is_scattered or 0x2000 <= character <= 0x200A


@noinline
def _skip(text: Text, at: int, over_spaces: bool) -> int:
    """Returns the end of the run of spaces, or of other characters, that starts at an index."""
    while at < text.length and _is_space(text.character(at)) == over_spaces:
        at += 1
    return at


@topic.kernel("string string::trim()", "Without the white space at its ends.")
@noinline
def trim(state: VmState, this: Text) -> Text:
    start, end = _skip(this, 0, True), this.length
    while end > start and _is_space(this.character(end - 1)):
        end -= 1
    state.spend((this.length - end + start) // 2)
    return substring(state, this, start, end)


@topic.kernel("string[] string::words()", "The pieces between its runs of white space.")
@noinline
def words(state: VmState, this: Text) -> Array:
    state.spend(this.length)
    count, first = 0, _skip(this, 0, True)
    start = first
    while start < this.length:
        count, start = count + 1, _skip(this, _skip(this, start, False), True)
    pieces, start = _room_for_pieces(state, this, count), first
    while start < this.length:
        end = _skip(this, start, False)
        _add_piece(pieces, this, start, end)
        start = _skip(this, end, True)
    return pieces


def _simple_case(code: int, to_capitals: bool) -> int:
    """Returns what a character becomes, or -1 where that is not so simple.

    It is not if the result is longer, is of the other width, or depends on the letters around.
    """
    result = chr(code).upper() if to_capitals else chr(code).lower()
    is_simple = len(result) == 1 and (ord(result) > MAX_NARROW) == (code > MAX_NARROW)
    return ord(result) if is_simple and chr(code) != "\N{GREEK CAPITAL LETTER SIGMA}" else -1


# This has each character's small letter and then its capital. A higher index gives the last entry.
_CASES: Final = *(_simple_case(at >> 1, at & 1 != 0) for at in range(2 * _TABULATED)), -1


@topic.kernel("string string::lower()", "In small letters.")
def lower(state: VmState, this: Text) -> Text:
    return _change_case(state, this, False)


@topic.kernel("string string::upper()", "In capitals.")
def upper(state: VmState, this: Text) -> Text:
    return _change_case(state, this, True)


@noinline
def _change_case(state: VmState, text: Text, to_capitals: bool) -> Text:
    state.charge_text(text.length)
    state.spend(text.length // 4)
    changed, combined = new_text(state, text.length, text.is_wide), 0
    for index in range(text.length if text.is_wide else 0):
        code = _CASES[2 * text.character(index) + to_capitals]
        changed.set_character(index, code)
        combined |= code
    for index in range(0 if text.is_wide else text.length):  # This does the same with fewer tests.
        code = changed.characters[index] = _CASES[2 * text.characters[index] + to_capitals]
        combined |= code
    if combined >= 0:
        return changed
    state.spend(_PYTHON_WORK + 2 * text.length)
    return _change_unicode_case(state, text, to_capitals)


@host
def _change_unicode_case(state: VmState, text: Text, to_capitals: bool) -> Text:
    return state.texts.of(str(text).upper() if to_capitals else str(text).lower())


@topic.kernel("string format(any... values)", "The values as `print` writes them.")
def format_values(text: Text) -> Text:
    return text


@topic.kernel("string fixed(float x, int digits)", "x with that many digits after the point.")
@noinline
def fixed(state: VmState, printer: Printer, x: float, digits: int) -> Text:
    if not 0 <= digits <= 100:
        raise Fault(f"fixed takes from 0 to 100 digits, found {digits}")
    printer.out.clear()
    if decimals.try_write_fixed(printer.out, x, digits):
        text = printer.out.text()
    else:
        state.spend_little(_PYTHON_WORK)
        text = _format_exactly(state, x, digits)
    state.charge_text(text.length)
    return text


@host
def _format_exactly(state: VmState, x: float, digits: int) -> Text:
    return state.texts.of(f"{x:z.{digits}f}")  # `z` drops the sign of a negative zero.


@topic.kernel("int toInt(string text)", "Reads an int. Text that is none is an error.")
def to_int(state: VmState, text: Text) -> int:
    value, is_plain = decimals.try_read_int(text)
    state.spend_little(4 if is_plain else _PYTHON_WORK)
    return value if is_plain else _parse_int(state, text)


@host
def _parse_int(state: VmState, text: Text) -> int:
    return cast(int, value_from_text(state, str(text), INT))


@topic.kernel("float toFloat(string text)", "Reads a float. Text that is none is an error.")
def to_float(state: VmState, text: Text) -> float:
    value, is_plain = decimals.try_read_float(text)
    state.spend_little(6 if is_plain else _PYTHON_WORK)
    return value if is_plain else _parse_float(state, text)


@host
def _parse_float(state: VmState, text: Text) -> float:
    return cast(float, value_from_text(state, str(text), FLOAT))
