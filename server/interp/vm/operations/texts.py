"""This module defines the instructions that make, read and compare strings.

No price depends on whether two texts share their characters, since a snapshot does not keep that.
"""

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.descriptors import Descriptor
from oris.server.interp.vm.operations.table import frame_operation, operation
from oris.server.interp.vm.routine import StackFrame, Step
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text, Texts
from oris.server.interp.vm.value_parser import value_from_text
from oris.server.interp.vm.value_printer import Printer
from oris.server.interp.vm.words import Words, write_value
from oris.server.kernel.directives import host, inline, noinline
from oris.server.kernel.intrinsics import is_index
from oris.server.kernel.records import Buffer


@inline
def comparison_work(text: Text) -> int:
    """Returns the most that comparing a text with another costs, besides a call's own price."""
    return text.byte_count // 32


@operation("jump_equal_string")
def are_equal(state: VmState, left: Text, right: Text) -> bool:
    if left.length != right.length or left.is_wide != right.is_wide:
        return False
    state.spend(comparison_work(left))
    return left.equals(right)


@operation("jump_less_string")
def is_less(state: VmState, left: Text, right: Text) -> bool:
    shorter = min(left.length, right.length)
    state.spend(1 + (shorter // 4 if left.is_wide | right.is_wide else shorter // 32))
    return left.is_before(right)


@operation("to_text")
def to_text(printer: Printer, value: Words, constant: Descriptor) -> Text:
    return printer.text_of(constant, value)


@frame_operation("from_text")
@host
def from_text(state: VmState, frame: StackFrame, step: Step) -> None:
    type, text = state.at(Descriptor, step.d).type, state.texts.decode(frame.words[step.b])
    write_value(state.memory, type, frame.word_address(step.a), value_from_text(state, text, type))


@operation("join")
def join(state: VmState, texts: Texts, pieces: Buffer[int], flag: int) -> Text:
    return join_with(state, pieces, flag, texts.empty)


@noinline
def join_with(state: VmState, pieces: Buffer[int], count: int, separator: Text) -> Text:
    state.spend(2 * count)
    length, is_wide = 0, separator.is_wide and count > 1
    longest, longest_index, longest_start = state.singleton(Texts).empty, -1, 0
    for index in range(count):
        piece = state.at(Text, pieces[index])
        length += separator.length * (index > 0)
        if piece.length > longest.length:
            longest, longest_index, longest_start = piece, index, length
        length, is_wide = length + piece.length, is_wide | piece.is_wide
    state.charge_text(length)
    state.spend(length // 4 * is_wide)
    if length == 0:
        return state.singleton(Texts).empty
    joined, at = longest.extended(longest_start, length, is_wide), 0
    for index in range(count):
        if separator.length > 0 and index > 0:
            at = joined.fill(at, separator, 0, separator.length)
        piece = state.at(Text, pieces[index])
        if index != longest_index:
            joined.fill(at, piece, 0, piece.length)
        at += piece.length
    return joined


@operation("to_enum")
def to_enum(ordinal: int, constant: Descriptor) -> int:
    if not is_index(ordinal, len(constant.names)):
        raise Fault(f"{constant.type} has no value number {ordinal}")
    return ordinal


@frame_operation("fail")
def fail(state: VmState, frame: StackFrame, step: Step) -> None:
    message = state.at(Text, frame.words[step.b])
    raise Fault(str(message))
