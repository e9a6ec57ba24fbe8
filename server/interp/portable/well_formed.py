"""This module is the verifier's first pass, which checks all that needs no data flow.

A routine that passes can be assembled and analysed: each operand is of its instruction's kind and
fits its field, and each index lies in the code or the table that it refers to.
"""

from collections.abc import Collection, Container, Iterable
from itertools import pairwise
from types import NoneType, UnionType

from oris.server.interp.portable.accesses import argument_types, named_type, result_type
from oris.server.interp.portable.routine import (
    BaseMethodRef,
    BlockRef,
    CallRef,
    ClassRef,
    FunctionRef,
    Instruction,
    MemberRef,
    MethodRef,
    PortableRoutine,
    TypeRef,
)
from oris.server.interp.portable.type_data import decode_type, is_value_type
from oris.server.interp.vm.instructions import SPECS, OperandKind
from oris.server.interp.vm.opcodes import MAX_OPERAND, MAX_WIDE_OPERAND
from oris.server.interp.vm.types import VOID, Type

INT_RANGE = range(-1 << 63, 1 << 63)
_OPERAND_CLASSES: dict[OperandKind, type | UnionType] = {
    "number": int,
    "target": int,
    "int": int,
    "float": float,
    "text": str | NoneType,
    "type": TypeRef,
    "block": BlockRef,
    "member": MemberRef,
    "class": ClassRef,
    "method": MethodRef,
    "base method": BaseMethodRef,
    "function": FunctionRef,
}
_TYPE_KINDS = {"to_enum": ("enum",), "new_container": ("array", "map"), "fill": ("array",)}
_BUILDER = "<build>"  # The name of the method that `new` calls.


class InvalidCode(ValueError):
    """This error says why a stored routine, or a frame in it, is not safe to run."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidCode(problem)


def check_form(routine: PortableRoutine, sources: int) -> None:
    """Checks a routine whose table has that many source texts."""
    count = len(routine.instructions)
    require(0 < count <= MAX_WIDE_OPERAND, f"it has {count} instructions")
    _check_signature(map(decode_type, routine.parameters), decode_type(routine.result))
    for at, instruction in enumerate(routine.instructions):
        try:
            _check_instruction(instruction, count)
        except InvalidCode as error:
            raise InvalidCode(f"instruction {at}, {instruction.name}: {error}") from None
    require(not SPECS[routine.instructions[-1].name].falls_through, "it runs past its end")
    constants = {float(each.b).hex() for each in routine.instructions if isinstance(each.b, float)}
    require(len(constants) <= MAX_OPERAND + 1, "it compares with too many constants")
    for start, end in routine.handlers:
        require(0 <= start <= end < count, "a handler lies outside the code")
    starts = [each.start for each in routine.lines]
    is_sorted = all(first < second for first, second in pairwise([*starts, count]))
    require(starts[:1] == [0] and is_sorted, "its line entries do not cover the code in order")
    for each in routine.lines:
        require(0 <= each.source < sources and 0 <= each.line < 1 << 31, "a line is in no source")
        is_in_frame = all(0 <= root < routine.registers[-1] for root in each.roots)
        require(is_in_frame, "a stack map names a register outside the frame")
        require(len({*each.roots}) == len(each.roots), "a stack map names a register twice")
    _check_locals(routine)


def _check_signature(parameters: Iterable[Type], result: Type) -> None:
    for type in parameters:
        require(is_value_type(type), f"no parameter can be a {type}")
    require(result is VOID or is_value_type(result), f"no result can be a {result}")


def _check_instruction(instruction: Instruction, count: int) -> None:
    name, d = instruction.name, instruction.d
    require(name in SPECS, "there is no such instruction")
    spec = SPECS[name]
    require(isinstance(instruction.b, float) == spec.b_is_float, "b is of the wrong kind")
    require(isinstance(d, _OPERAND_CLASSES[spec.d]), f"d is no {spec.d}")
    _check_range("a", instruction.a, range(MAX_OPERAND + 1))
    _check_range("b", 0 if spec.b_is_float else instruction.b, range(MAX_OPERAND + 1))
    is_flag = name.startswith("jump_") or name in ("count", "find")
    _check_range("c", instruction.c, range(2 if is_flag else MAX_OPERAND + 1))
    if isinstance(d, int):
        _check_range("d", d, _numbers_for(name, count))
    elif isinstance(d, MemberRef | TypeRef):
        type = named_type(instruction)
        is_allowed = type.kind in _TYPE_KINDS.get(name, (type.kind,))
        require(is_value_type(type) and is_allowed, f"it cannot take a {type}")
    elif isinstance(d, CallRef):
        _check_signature(argument_types(d), result_type(d))
        method = d.method if isinstance(d, BaseMethodRef) else d
        is_builder = method.name == _BUILDER and result_type(d) is VOID
        require(is_builder == (name == "new"), "`new`, and nothing else, calls a builder")


def _check_range(operand: str, value: float, allowed: Container[int]) -> None:
    require(value in allowed, f"{operand} cannot be {value}")


def _numbers_for(name: str, count: int) -> Collection[int]:
    """Returns the ints that an instruction's d may be, in a routine of `count` instructions."""
    if SPECS[name].d == "target":
        return range(count)
    if SPECS[name].d == "int":
        return INT_RANGE
    if name.endswith("_vector"):
        return 2, 3
    if name.endswith("_floats"):
        return 1, 2, 3
    return (0, 1) if name == "enter" else range(-MAX_WIDE_OPERAND - 1, MAX_WIDE_OPERAND + 1)


def _check_locals(routine: PortableRoutine) -> None:
    uses = []  # Each is a register file, a register, and the start and end of a scope.
    for each in routine.locals:
        type, name = decode_type(each.type), f"the variable '{each.name}'"
        require(is_value_type(type), f"{name} cannot be a {type}")
        last = routine.registers[type.file] - type.width
        require(0 <= each.register <= last, f"{name} lies outside the frame")
        is_in_code = 0 <= each.start <= each.end <= len(routine.instructions)
        require(is_in_code, f"the scope of {name} lies outside the code")
        if each.start < each.end:
            registers = range(each.register, each.register + type.width)
            uses += [(type.file, register, each.start, each.end) for register in registers]
    for first, second in pairwise(sorted(uses)):
        require(first[:2] != second[:2] or first[3] <= second[2], "two variables share a register")
