"""This module defines the instructions that move, compute, convert and compare numbers."""

import math
from typing import TypeAlias

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.integers import quotient, remainder, truncate
from oris.server.interp.vm.operations.table import operation
from oris.server.interp.vm.words import Words
from oris.server.kernel.intrinsics import shift_unsigned

Triple: TypeAlias = tuple[float, float, float]  # A vec2 leaves the third unused.


@operation("move_int move_float move_ref")
def move(value: int) -> int:
    return value


@operation("move_two_ints move_two_refs")
def move_two(first: int, second: int) -> tuple[int, int]:
    return first, second


@operation("move_vector")
def move_vector(value: Words) -> Words:
    return value


@operation("load_small load_int load_float load_ref")
def load(constant: int) -> int:
    return constant


# Ints.


@operation("add_int")
def add_int(left: int, right: int) -> int:
    return left + right


@operation("add_small")
def add_small(value: int, constant: int) -> int:
    return value + constant


@operation("subtract_int")
def subtract_int(left: int, right: int) -> int:
    return left - right


@operation("multiply_int")
def multiply_int(left: int, right: int) -> int:
    return left * right


operation("divide_int")(quotient)
operation("remainder_int")(remainder)


@operation("and")
def bitwise_and(left: int, right: int) -> int:
    return left & right


@operation("or")
def bitwise_or(left: int, right: int) -> int:
    return left | right


@operation("xor")
def bitwise_xor(left: int, right: int) -> int:
    return left ^ right


@operation("shift_left")
def shift_left(value: int, count: int) -> int:
    return value << count


@operation("shift_right")
def shift_right(value: int, count: int) -> int:
    return value >> count


@operation("shift_right_unsigned")
def shift_right_unsigned(value: int, count: int) -> int:
    return shift_unsigned(value, count)


# Floats.


@operation("add_float")
def add_float(left: float, right: float) -> float:
    return left + right


@operation("add_constant")
def add_constant(value: float, constant: float) -> float:
    return value + constant


@operation("subtract_float")
def subtract_float(left: float, right: float) -> float:
    return left - right


@operation("multiply_float")
def multiply_float(left: float, right: float) -> float:
    return left * right


@operation("multiply_constant")
def multiply_constant(value: float, constant: float) -> float:
    return value * constant


@operation("divide_float")
def divide_float(dividend: float, divisor: float) -> float:
    if divisor == 0.0:
        raise Fault("division by zero")
    return dividend / divisor


@operation("remainder_float")
def remainder_float(dividend: float, divisor: float) -> float:
    if divisor == 0.0:
        raise Fault("division by zero")
    if math.isinf(dividend):
        raise Fault("an infinite number has no remainder")
    return math.fmod(dividend, divisor)


@operation("negate_float")
def negate_float(value: float) -> float:
    return -value


@operation("to_float")
def to_float(value: int) -> float:
    return float(value)


operation("to_int")(truncate)


# Vectors and bounded numbers.


@operation("add_vector")
def add_vector(left: Triple, right: Triple) -> Triple:
    return left[0] + right[0], left[1] + right[1], left[2] + right[2]


@operation("subtract_vector")
def subtract_vector(left: Triple, right: Triple) -> Triple:
    return left[0] - right[0], left[1] - right[1], left[2] - right[2]


@operation("multiply_vector")
def multiply_vector(vector: Triple, factor: float) -> Triple:
    return vector[0] * factor, vector[1] * factor, vector[2] * factor


@operation("divide_vector")
def divide_vector(vector: Triple, divisor: float) -> Triple:
    return divide_float(vector[0], divisor), vector[1] / divisor, vector[2] / divisor


def clamp(value: float, low: float, high: float) -> float:
    if math.isnan(value):
        raise Fault("a bounded number cannot be nan")
    return low if value < low else high if value > high else value


@operation("clamp")
def assign_bounded(bounded: Triple, value: float) -> Triple:
    _, low, high = bounded
    return clamp(value, low, high), low, high


# Tests. Two references are the same if their words are, and NONE is 0.


@operation("count")
def count(counter: int, limit: int, flag: bool) -> tuple[int, bool]:
    counter += 1
    return counter, counter <= limit if flag else counter < limit


@operation("jump_bool")
def is_true(value: bool) -> bool:
    return value


@operation("jump_none")
def is_none(reference: int) -> bool:
    return reference == 0


@operation("jump_equal_int jump_same")
def are_equal(left: int, right: int) -> bool:
    return left == right


@operation("jump_less_int")
def is_less(left: int, right: int) -> bool:
    return left < right


@operation("jump_equal_small")
def equals_small(value: int, constant: int) -> bool:
    return value == constant


@operation("jump_less_small")
def is_below_small(value: int, constant: int) -> bool:
    return value < constant


@operation("jump_more_small")
def is_above_small(value: int, constant: int) -> bool:
    return value > constant


@operation("jump_equal_float")
def are_equal_floats(left: float, right: float) -> bool:
    return left == right


@operation("jump_less_float")
def is_less_float(left: float, right: float) -> bool:
    return left < right


@operation("jump_at_most_float")
def is_at_most_float(left: float, right: float) -> bool:
    return left <= right


@operation("jump_less_constant")
def is_below_constant(value: float, constant: float) -> bool:
    return value < constant


@operation("jump_more_constant")
def is_above_constant(value: float, constant: float) -> bool:
    return value > constant
