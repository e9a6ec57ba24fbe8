"""This module defines the records of portable code, which are part of the stored format.

Routines are stored together in a list, called their table, and refer to each other by index.
"""

import hashlib
from collections.abc import Sequence
from typing import Annotated, TypeAlias

import msgspec
from msgspec import Meta, Struct

from oris.server.interp.portable.type_data import TypeData
from oris.server.interp.vm.opcodes import MAX_REGISTERS

_Count = Annotated[int, Meta(ge=0, le=MAX_REGISTERS)]  # A number of registers.


class _Tagged(Struct, array_like=True, tag_field="kind"):
    """A tagged record is stored as a list that starts with its tag."""


class MemberRef(_Tagged, tag="member"):
    """This operand names an attribute or a global. A static attribute is named "Class::name"."""

    name: str
    type: TypeData


class MethodRef(_Tagged, tag="method"):
    """This operand names a method, which is looked up in the receiver's class."""

    name: str
    parameters: list[TypeData]  # The receiver is not among them.
    result: TypeData


class BaseMethodRef(_Tagged, tag="base method"):
    """This operand names a method, and the class in which it is looked up."""

    class_key: str
    method: MethodRef


class FunctionRef(_Tagged, tag="function"):
    """This operand names a function, or a method of a built-in type or an enum.

    `owner` is the receiver's type, or "" for a function. The call goes to the program's definition
    of `owner` and `name`, if there is one with these types. Otherwise it goes to the library's,
    whose owner and mangled name are `library_owner` and `library_name`, or "" if there is none.
    `name` is "" in the library's own calls, which no program overrides.
    """

    owner: str
    name: str
    parameters: list[TypeData]  # The receiver is not among them.
    result: TypeData
    library_owner: str
    library_name: str


class ClassRef(_Tagged, tag="class"):
    """This operand names a class."""

    key: str


class TypeRef(_Tagged, tag="type"):
    """This operand names a type."""

    type: TypeData


class BlockRef(_Tagged, tag="block"):
    """This operand names the routine of a `start` block."""

    routine: int  # Its index in the list of routines, where it stands before its user.


CallRef: TypeAlias = MethodRef | BaseMethodRef | FunctionRef
Operand: TypeAlias = int | float | str | MemberRef | CallRef | ClassRef | TypeRef | BlockRef | None


class Instruction(Struct, array_like=True):
    """An instruction is a name and four operands.

    a, b and c are mostly registers' numbers, though some comparisons have a constant as b. d is a
    constant, a jump's target or a name. `interp/vm/instructions.py` says what each means for each
    instruction.
    """

    name: str
    a: int
    b: int | float
    c: int
    d: Operand


class LineEntry(Struct, array_like=True):
    """A line entry gives the source line and the stack map of a run of instructions."""

    start: int  # The run's first instruction. It ends where the next entry starts.
    source: int  # An index in the list of source texts that is stored with the routines.
    line: int
    roots: list[int]  # The reference registers in use, which are the garbage collector's roots.


class LocalEntry(Struct, array_like=True):
    """A local entry is a variable that is in scope from the instruction `start` up to `end`."""

    name: str
    type: TypeData
    register: int
    start: int
    end: int


class PortableRoutine(Struct):
    """A portable routine is the code of one function or block, with names in place of numbers."""

    name: str
    parameters: list[TypeData]  # The receiver comes first, if there is one.
    result: TypeData
    has_this: bool  # Its first reference register holds an instance.
    is_block: bool  # It is a block or a prompt's expression, and not a function.
    removes_this: bool  # It builds or destroys `this`, which is removed if it is cut short.
    registers: tuple[_Count, _Count, _Count]  # How many ints, floats and references a frame needs.
    instructions: list[Instruction]
    handlers: list[tuple[int, int]]  # After an error in [start, end), the flow resumes at `end`.
    lines: list[LineEntry]
    locals: list[LocalEntry]
    definition: tuple[str, str] | None  # Its owner and name, unless it is a block or was replaced.


def fingerprint(routine: PortableRoutine, earlier: Sequence[bytes]) -> bytes:
    """Returns a hash of what a routine does, and not of where it was written.

    `earlier` has the fingerprints of the routines before it in its table.
    """
    instructions = [
        (each.name, each.a, each.b, each.c, earlier[each.d.routine])
        if isinstance(each.d, BlockRef)
        else each
        for each in routine.instructions
    ]
    traits = routine.has_this, routine.is_block, routine.removes_this
    behaviour = routine.name, routine.parameters, routine.result, traits, routine.handlers
    return hashlib.sha256(msgspec.msgpack.encode([behaviour, instructions])).digest()
