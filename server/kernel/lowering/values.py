"""This module converts values between the kernel's types, and takes tuples apart."""

from collections.abc import Sequence
from typing import Any

from oris.server.kernel.intrinsics import wrap
from oris.server.kernel.ir import Builder, Value, float_operand
from oris.server.kernel.records import common_pointer
from oris.server.kernel.types import (
    BOOL,
    FLOAT,
    INT,
    VOID,
    FixedPointer,
    KernelError,
    Pointer,
    Static,
    Tuple,
    Type,
    in_registers,
)

NONE = Value(Static(None))
_WIDENING = BOOL, INT, FLOAT  # Each converts by itself to those after it.


def tuple_of(items: Sequence[Value]) -> Value:
    operands = tuple(operand for item in items for operand in item.operands)
    return Value(Tuple(tuple(item.type for item in items)), operands)


def items_of(value: Value) -> list[Value]:
    if isinstance(value.type, Static) and isinstance(value.type.value, tuple):
        return [Value(Static(each)) for each in value.type.value]
    if not isinstance(value.type, Tuple):
        raise KernelError(f"{value.type} is not a tuple")
    operands = iter(value.operands)
    return [Value(item, tuple(next(operands) for _ in item.scalars)) for item in value.type.items]


def concrete(value: Value) -> Value:
    """Returns a constant number, or a tuple with some, as an ordinary value. Others stay static."""
    match value.type:
        case Static(bool(truth)):
            return Value(BOOL, ("true" if truth else "false",))
        case Static(int(number)):
            return Value(INT, (str(wrap(number)),))
        case Static(float(real)):
            return Value(FLOAT, (float_operand(real),))
        case Static(tuple()) | Tuple():
            return tuple_of([*map(concrete, items_of(value))])
    return value


def address_of(value: Value) -> str:
    if isinstance(value.type, FixedPointer):
        return str(value.type.record.ADDRESS)
    if value == NONE:
        return "0"
    if not isinstance(value.type, Pointer):
        raise KernelError(f"{value.type} is not a record")
    return value.operand


def convert(builder: Builder, value: Value, type: Type) -> Value:
    """Returns a value as the given type, where Python's own rules of typing allow that."""
    value, type = concrete(value), in_registers(type)
    found = value.type
    if found == type:
        return value
    if value == NONE and type == VOID:
        return Value(VOID)
    if isinstance(type, Pointer) and (value == NONE or _is_a(found, type.record)):
        return Value(type, (address_of(value),))
    if isinstance(type, Tuple) and isinstance(found, Tuple) and len(found.items) == len(type.items):
        pairs = zip(items_of(value), type.items, strict=True)
        return tuple_of([convert(builder, item, wanted) for item, wanted in pairs])
    if found == BOOL and type in (INT, FLOAT):
        widened = builder.emit(f"zext i1 {value.operand} to i64")
        return convert(builder, Value(INT, (widened,)), type)
    if found == INT and type == FLOAT:
        return Value(FLOAT, (builder.emit(f"sitofp i64 {value.operand} to double"),))
    raise KernelError(f"expected {type}, found {found}")


def _is_a(found: Type, base: Any) -> bool:
    """Tells whether a type points to a subclass, as `Trailing[int]` is one of `Buffer[int]`."""
    if not isinstance(found, Pointer | FixedPointer):
        return False
    record = found.record
    if record.generic and base.generic:
        return issubclass(record, base.generic) and record.arguments == base.arguments
    return issubclass(record, base)


def common_type(first: Type, second: Type) -> Type:
    """Returns the type to which values of two concrete types both convert."""
    if first in _WIDENING and second in _WIDENING:
        return max(first, second, key=_WIDENING.index)
    if isinstance(first, Tuple) and isinstance(second, Tuple):
        return Tuple(tuple(map(common_type, first.items, second.items)))
    if isinstance(first, Pointer) and isinstance(second, Pointer):
        return common_pointer([first, second])
    return second if first == NONE.type else first


def truth(builder: Builder, value: Value) -> Value:
    """Returns what `bool` would. It is static if the value is."""
    if isinstance(value.type, Static):
        return Value(Static(bool(value.type.value)))
    if value.type == BOOL:
        return value
    if value.type == FLOAT:
        return Value(BOOL, (builder.emit(f"fcmp une double {value.operand}, 0.0"),))
    if isinstance(value.type, Pointer) and hasattr(value.type.record, "__len__"):
        raise KernelError("say whether this is to test for None, or the length")
    operand = value.operand if value.type == INT else address_of(value)
    return Value(BOOL, (builder.emit(f"icmp ne i64 {operand}, 0"),))


def select(builder: Builder, condition: str, then: Value, otherwise: Value) -> Value:
    """Returns one of two values, with no branch."""
    type = common_type(concrete(then).type, concrete(otherwise).type)
    choices = (convert(builder, each, type).operands for each in (then, otherwise))
    return Value(
        type,
        tuple(
            builder.emit(f"select i1 {condition}, {scalar} {first}, {scalar} {second}")
            for scalar, first, second in zip(type.scalars, *choices, strict=True)
        ),
    )


class Variable:
    """A variable holds values of one type, with a slot for each of their scalars."""

    def __init__(self, builder: Builder, type: Type) -> None:
        self.builder = builder
        self.type = in_registers(type)
        self._slots = [(builder.new_variable(scalar), scalar) for scalar in type.scalars]

    def get(self) -> Value:
        return Value(self.type, tuple(self.builder.get(*slot) for slot in self._slots))

    def set(self, value: Value) -> None:
        operands = convert(self.builder, value, self.type).operands
        for slot, operand in zip(self._slots, operands, strict=True):
            self.builder.set(*slot, operand)
