"""This module says which registers an instruction reads and writes, and with what types."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from oris.server.interp.portable.routine import (
    BaseMethodRef,
    BlockRef,
    CallRef,
    ClassRef,
    FunctionRef,
    Instruction,
    MemberRef,
    PortableRoutine,
    TypeRef,
)
from oris.server.interp.portable.type_data import decode_type
from oris.server.interp.vm.instructions import SPECS
from oris.server.interp.vm.types import (
    BUILT_IN,
    FLOAT,
    INT,
    INTS,
    NONE_TYPE,
    OBJECT,
    STRING,
    Type,
    array_of,
    class_type,
)

INDEX = Type("index", "index", INTS, 1)  # The counter of `next`, which is never negative.

_BY_LETTER = {"i": INT, "f": FLOAT, "r": OBJECT}  # Unless the next table has the instruction.
# For each of these instructions, the types of some of its operands.
_OPERAND_TYPES = {
    "next": {"c": INDEX},
    "fill": {"b": array_of(INT)},
    "jump_equal_string": {"a": STRING, "b": STRING},
    "jump_less_string": {"a": STRING, "b": STRING},
    "to_text": {"a": STRING},
    "from_text": {"b": STRING},
    "join": {"a": STRING, "b": STRING},
    "fail": {"b": STRING},
}
# The instructions that work on a container of any type: its kind, and the operand that holds it.
CONTAINER_OPERANDS = {
    "next": ("array", "b"),
    "copy": ("array", "b"),
    "push": ("array", "a"),
    "get_element_int": ("array", "b"),
    "get_element_floats": ("array", "b"),
    "get_element_ref": ("array", "b"),
    "set_element_int": ("array", "b"),
    "set_element_floats": ("array", "b"),
    "set_element_ref": ("array", "b"),
    "get_entry": ("map", "b"),
    "set_entry": ("map", "b"),
}


class RegisterAccess(NamedTuple):
    """A register access is an instruction's use of the registers that hold one value."""

    type: Type
    register: int  # The first of them.


def accesses_of(
    instruction: Instruction, container: Type, table: Sequence[PortableRoutine]
) -> tuple[list[RegisterAccess], list[RegisterAccess]]:
    """Returns what an instruction reads and writes. A move's types say only which file it uses.

    `container` is the type of the array or map that it works on, if any. `table` is the list of
    routines, in which those of `start` blocks are looked up.
    """
    name, spec, window = instruction.name, SPECS[instruction.name], window_of(instruction)
    read = _parse_registers(spec.reads, instruction, container)
    written = _parse_registers(spec.writes, instruction, container)
    if name in ("move_two_refs", "move_two_ints") and instruction.c == instruction.a:
        read[1] = read[0]  # The second move takes what the first has just written.
    match name, instruction.d:
        case "load_ref", text:
            written = [RegisterAccess(NONE_TYPE if text is None else STRING, instruction.a)]
        case "to_enum", TypeRef(type=type):
            written = [RegisterAccess(decode_type(type), instruction.a)]
        case "cast", ClassRef(key=key):
            written = [RegisterAccess(class_type(key), instruction.a)]
        case _, BlockRef(routine=block):
            read += lay_out(map(decode_type, table[block].parameters), window)
        case _, callee if isinstance(callee, CallRef):
            arguments = lay_out(argument_types(callee), window)
            read += arguments[1:] if name == "new" else arguments  # `new` makes its own receiver.
            written += lay_out([result_type(callee)], window)
    return read, written


def _parse_registers(
    registers: str, instruction: Instruction, container: Type
) -> list[RegisterAccess]:
    """Interprets an instruction's `reads` or `writes`, whose words are like "ia" or "fa*d"."""
    accesses = []
    for word in registers.split():
        first, length = getattr(instruction, word[1]), word[3:] or "1"
        count = int(length) if length.isdigit() else getattr(instruction, length)
        type = _type_of(word[0], word[1], instruction, container)
        accesses += [RegisterAccess(type, register) for register in range(first, first + count)]
    return accesses


def _type_of(letter: str, operand: str, instruction: Instruction, container: Type) -> Type:
    name = instruction.name
    if letter == "k":
        return container.key
    if letter == "v":
        is_named = isinstance(instruction.d, MemberRef | TypeRef)
        return named_type(instruction) if is_named else container.element
    if letter == "r" and name in CONTAINER_OPERANDS:
        return container
    return _OPERAND_TYPES.get(name, {}).get(operand, _BY_LETTER[letter])


def named_type(instruction: Instruction) -> Type:
    """Returns the type that an instruction's d names, or that of the member which it names."""
    assert isinstance(instruction.d, MemberRef | TypeRef)
    return decode_type(instruction.d.type)


def window_of(call: Instruction) -> tuple[int, int, int]:
    """Returns the int, float and reference registers at which a call's window starts."""
    return call.a, int(call.b), call.c


def lay_out(types: Iterable[Type], starts: Sequence[int] = (0, 0, 0)) -> list[RegisterAccess]:
    """Assigns consecutive registers to values, from `starts` in each of the register files."""
    tops, accesses = list(starts), []
    for type in types:
        accesses.append(RegisterAccess(type, tops[type.file]))
        tops[type.file] += type.width
    return accesses


def argument_types(callee: CallRef) -> list[Type]:
    """Returns the types of a call's arguments.

    A receiver comes first. Its type may be a stand-in that takes the same registers, as OBJECT does
    for any container.
    """
    if not isinstance(callee, FunctionRef):
        method = callee.method if isinstance(callee, BaseMethodRef) else callee
        return [OBJECT, *map(decode_type, method.parameters)]
    parameters = [*map(decode_type, callee.parameters)]
    owner = callee.owner or callee.library_owner
    if not owner:
        return parameters
    # A plain name that is not built in is an enum's, since a class's methods are `MethodRef`s.
    is_enum = callee.owner.isidentifier()
    return [BUILT_IN.get(owner, INT if is_enum else OBJECT), *parameters]


def result_type(callee: CallRef) -> Type:
    return decode_type((callee.method if isinstance(callee, BaseMethodRef) else callee).result)
