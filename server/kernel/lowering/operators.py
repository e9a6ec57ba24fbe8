"""This module lowers Python's operators, and the built-in and `math` functions that it supports.

They mean what they do in Python, with three exceptions. Ints wrap at 64 bits. A shift takes its
count modulo 64. And nothing raises: a float follows IEEE 754, `int` saturates, and an int that is
divided by zero gives some int. So no operator is undefined, and none can trap.
"""

import ast
import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Final

from oris.server.kernel.ir import Builder, Value, float_operand
from oris.server.kernel.lowering import values
from oris.server.kernel.lowering.values import concrete, convert
from oris.server.kernel.types import BOOL, FLOAT, INT, KernelError, Static, Type

# Each operator has its Python function, and its instruction for ints and for floats, if any.
_BINARY: Final[dict[type, tuple[Callable[[Any, Any], Any], str, str]]] = {
    ast.Add: (operator.add, "add", "fadd"),
    ast.Sub: (operator.sub, "sub", "fsub"),
    ast.Mult: (operator.mul, "mul", "fmul"),
    ast.Div: (operator.truediv, "", "fdiv"),
    ast.FloorDiv: (operator.floordiv, "sdiv", ""),
    ast.Mod: (operator.mod, "srem", ""),
    ast.Pow: (operator.pow, "", ""),
    ast.BitAnd: (operator.and_, "and", ""),
    ast.BitOr: (operator.or_, "or", ""),
    ast.BitXor: (operator.xor, "xor", ""),
    ast.LShift: (operator.lshift, "shl", ""),
    ast.RShift: (operator.rshift, "ashr", ""),
    ast.Eq: (operator.eq, "icmp eq", "fcmp oeq"),
    ast.NotEq: (operator.ne, "icmp ne", "fcmp une"),
    ast.Lt: (operator.lt, "icmp slt", "fcmp olt"),
    ast.LtE: (operator.le, "icmp sle", "fcmp ole"),
    ast.Gt: (operator.gt, "icmp sgt", "fcmp ogt"),
    ast.GtE: (operator.ge, "icmp sge", "fcmp oge"),
    ast.Is: (operator.is_, "icmp eq", ""),
    ast.IsNot: (operator.is_not, "icmp ne", ""),
}


def binary(builder: Builder, op: ast.AST, left: Value, right: Value) -> Value:
    fold, on_ints, on_floats = _BINARY[type(op)]
    if isinstance(left.type, Static) and isinstance(right.type, Static):
        return Value(Static(fold(left.type.value, right.type.value)))
    if isinstance(op, ast.Is | ast.IsNot):
        left, right = (Value(INT, (values.address_of(each),)) for each in (left, right))
    common = values.common_type(concrete(left).type, concrete(right).type)
    if common == BOOL and not isinstance(op, ast.BitAnd | ast.BitOr | ast.BitXor):
        common = INT
    if isinstance(op, ast.Div):
        common = FLOAT
    instruction = on_floats if common == FLOAT else on_ints
    if not instruction or common not in (BOOL, INT, FLOAT):
        raise KernelError(f"{type(op).__name__} does not apply to {common}")
    first, second = (convert(builder, each, common).operand for each in (left, right))
    if isinstance(op, ast.FloorDiv | ast.Mod):
        return Value(INT, (_floor_division(builder, first, second)[isinstance(op, ast.Mod)],))
    if isinstance(op, ast.LShift | ast.RShift):
        second = builder.emit(f"and i64 {second}, 63", 0)
    result = builder.emit(f"{instruction} {common.scalars[0]} {first}, {second}")
    return Value(BOOL if isinstance(op, ast.cmpop) else common, (result,))


def _floor_division(builder: Builder, dividend: str, divisor: str) -> tuple[str, str]:
    """Returns `//` and `%`. A divisor that is not positive counts as 1, since some would trap."""
    emit = builder.emit
    divisor = emit(f"call i64 @llvm.smax.i64(i64 {divisor}, i64 1)", 0)
    sign = emit(f"ashr i64 {dividend}, 63", 0)  # Floor division is ~(~x / y) for a negative x.
    size = emit(f"xor i64 {dividend}, {sign}", 0)
    quotient = emit(f"xor i64 {emit(f'udiv i64 {size}, {divisor}')}, {sign}")
    return quotient, emit(f"sub i64 {dividend}, {emit(f'mul i64 {quotient}, {divisor}')}")


def unary(builder: Builder, op: ast.unaryop, value: Value) -> Value:
    if isinstance(op, ast.Not):
        return binary(builder, ast.BitXor(), values.truth(builder, value), Value(Static(True)))
    if isinstance(op, ast.Invert):
        return binary(builder, ast.BitXor(), value, Value(Static(-1)))
    if isinstance(op, ast.UAdd):
        return value
    if value.type == FLOAT:
        return Value(FLOAT, (builder.emit(f"fneg double {value.operand}"),))
    return binary(builder, ast.Mult(), value, Value(Static(-1)))


def _on_floats(template: str, result: Type, builder: Builder, *arguments: Value) -> Value:
    operands = [convert(builder, each, FLOAT).operand for each in arguments]
    return Value(result, (builder.emit(template.format(*operands)),))


def _llvm_function(name: str, count: int = 1) -> Callable[..., Value]:
    parameters = ", ".join(["double {}"] * count)
    return partial(_on_floats, f"call double @llvm.{name}.f64({parameters})", FLOAT)


def _int(builder: Builder, value: Value) -> Value:
    if value.type == FLOAT:
        return _on_floats("call i64 @llvm.fptosi.sat.i64.f64(double {})", INT, builder, value)
    return convert(builder, value, INT)


def _abs(builder: Builder, value: Value) -> Value:
    if value.type == FLOAT:
        return _llvm_function("fabs")(builder, value)
    return Value(INT, (builder.emit(f"call i64 @llvm.abs.i64(i64 {value.operand}, i1 false)"),))


def _extreme(op: ast.cmpop, builder: Builder, *arguments: Value) -> Value:
    """Lowers `min` or `max`. As in Python, a later argument wins only if it compares better."""

    def better(best: Value, other: Value) -> Value:
        wins = concrete(binary(builder, op, other, best))
        return values.select(builder, wins.operand, other, best)

    return reduce(better, arguments)


def _size_is(test: str, builder: Builder, value: Value) -> Value:
    size = _llvm_function("fabs")(builder, value)
    return _on_floats(f"fcmp {test} double {{}}, {float_operand(math.inf)}", BOOL, builder, size)


# Each lowers a call of a function whose result is exact, and so is the same on every machine.
FUNCTIONS: Final[dict[object, Callable[..., Value]]] = {
    int: _int,
    float: lambda builder, value: convert(builder, value, FLOAT),
    bool: values.truth,
    abs: _abs,
    min: partial(_extreme, ast.Lt()),
    max: partial(_extreme, ast.Gt()),
    math.sqrt: _llvm_function("sqrt"),
    math.copysign: _llvm_function("copysign", 2),
    math.fmod: partial(_on_floats, "frem double {}, {}", FLOAT),
    math.floor: lambda builder, value: _int(builder, _llvm_function("floor")(builder, value)),
    math.ceil: lambda builder, value: _int(builder, _llvm_function("ceil")(builder, value)),
    math.isnan: partial(_on_floats, "fcmp uno double {}, 0.0", BOOL),
    math.isinf: partial(_size_is, "oeq"),
    math.isfinite: partial(_size_is, "olt"),
}
