"""This module defines the instructions that make, read and compare strings."""

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.descriptors import Descriptor
from oris.server.interp.vm.operations.table import frame_operation, operation
from oris.server.interp.vm.routine import StackFrame, Step
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.types import STRING
from oris.server.interp.vm.value_parser import value_from_text
from oris.server.interp.vm.value_printer import format_value
from oris.server.interp.vm.words import read_value, write_value
from oris.server.kernel.directives import host


@host
def _compare(left: Text, right: Text) -> int:
    return (str(left) > str(right)) - (str(left) < str(right))


@operation("jump_equal_string")
def are_equal(left: Text, right: Text) -> bool:
    return _compare(left, right) == 0


@operation("jump_less_string")
def is_less(left: Text, right: Text) -> bool:
    return _compare(left, right) < 0


@frame_operation("to_text")
@host
def to_text(state: VmState, frame: StackFrame, step: Step) -> None:
    state.begin_native()
    type = state.at(Descriptor, step.d).type
    text = format_value(state, read_value(state.memory, type, frame.word_address(step.b)), type)
    write_value(state.memory, STRING, frame.word_address(step.a), text)


@frame_operation("from_text")
@host
def from_text(state: VmState, frame: StackFrame, step: Step) -> None:
    type, text = state.at(Descriptor, step.d).type, state.texts.decode(frame.words[step.b])
    write_value(state.memory, type, frame.word_address(step.a), value_from_text(state, text, type))


@frame_operation("join")
@host
def join(state: VmState, frame: StackFrame, step: Step) -> None:
    pieces = [state.texts.decode(frame.words[step.b + offset]) for offset in range(step.c)]
    state.charge_text(sum(map(len, pieces)))
    frame.words[step.a] = state.texts.encode("".join(pieces))


@operation("to_enum")
def to_enum(state: VmState, ordinal: int, constant: Descriptor) -> int:
    if not 0 <= ordinal < _count_values(state, constant):
        raise Fault(f"{constant.type} has no value number {ordinal}")
    return ordinal


@host
def _count_values(state: VmState, enum: Descriptor) -> int:
    return len(state.enums[enum.type.name])


@frame_operation("fail")
def fail(state: VmState, frame: StackFrame, step: Step) -> None:
    message = state.at(Text, frame.words[step.b])
    raise Fault(str(message))
