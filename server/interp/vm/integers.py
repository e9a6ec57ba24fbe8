"""This module defines oRis's 64-bit integer arithmetic, with the same results compiled or not."""

from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.code import Fault

MAX_INT: Final = 9223372036854775807  # 2 ** 63 - 1


def wrap(value: i64) -> i64:
    """Wraps a value to 64 bits. When compiled it has wrapped already, and this test is removed."""
    if value > MAX_INT or ~value > MAX_INT:  # The second test means value < -2 ** 63.
        return (int(value) + (1 << 63)) % (1 << 64) - (1 << 63)
    return value


def quotient(dividend: i64, divisor: i64) -> i64:
    """Divides and rounds towards zero, as C does."""
    if divisor == 0:
        raise Fault("division by zero")
    if divisor == -1:
        return wrap(-dividend)
    floored = dividend // divisor
    return floored + 1 if floored < 0 and floored * divisor != dividend else floored


def remainder(dividend: i64, divisor: i64) -> i64:
    if dividend >= 0 and divisor > 0:
        return dividend % divisor
    return wrap(dividend - quotient(dividend, divisor) * divisor)


def shift_unsigned(value: i64, count: i64) -> i64:
    """Shifts right and fills with zeros, as `>>>` does. The first step clears the sign bit."""
    return value if count == 0 else (value >> 1 & MAX_INT) >> (count - 1)


def truncate(value: float) -> i64:
    if not -9223372036854775808.0 <= value < 9223372036854775808.0:
        raise Fault(f"{value!r} is out of range for an int")
    return int(value)
