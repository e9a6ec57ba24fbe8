"""This module defines the records of portable code, which are part of the stored format."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, TypeAlias

import msgspec
from msgspec import Meta, Struct

from oris.server.interp.portable.type_data import TypeData
from oris.server.interp.vm.opcodes import MAX_REGISTERS

_Count = Annotated[int, Meta(ge=0, le=MAX_REGISTERS)]


class _Tagged(Struct, array_like=True, tag_field="kind"):
    """A tagged record is stored as a list that starts with its tag."""


class MemberRef(_Tagged, tag="member"):
    """This operand names an attribute or a global. A static's name starts with its class's."""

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

    The program's definition is called if there is one with these types, and else the library's.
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
    """This operand is the index of a `start` block's routine, which stands earlier in the table."""

    routine: int


CallRef: TypeAlias = MethodRef | BaseMethodRef | FunctionRef
Operand: TypeAlias = int | float | str | MemberRef | CallRef | ClassRef | TypeRef | BlockRef | None


class Instruction(Struct, array_like=True):
    """An instruction is a name and four operands, as `interp/instructions.py` declares them."""

    name: str
    a: int
    b: int | float
    c: int
    d: Operand


class LineEntry(Struct, array_like=True):
    """A line entry describes the instructions from `start` up to the next entry."""

    start: int
    source: int  # An index in the table of sources.
    line: int
    roots: list[int]  # The reference registers that keep instances from being collected.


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
    has_this: bool
    is_block: bool
    removes_this: bool
    registers: tuple[_Count, _Count, _Count]  # How many ints, floats and references a frame needs.
    instructions: list[Instruction]
    handlers: list[tuple[int, int]]  # An error from `start` up to `end` goes on at `end`.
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
