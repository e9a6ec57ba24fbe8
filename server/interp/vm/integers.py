"""This module defines the parts of oRis's integer arithmetic that can fail."""

from oris.server.interp.vm.code import Fault
from oris.server.kernel.directives import inline
from oris.server.kernel.intrinsics import divide_unsigned, wrap


@inline
def quotient(dividend: int, divisor: int) -> int:
    """Divides and rounds towards zero, as C does."""
    if divisor == 0:
        raise Fault("division by zero")
    size = divide_unsigned(abs(dividend), abs(divisor))
    return wrap(-size) if (dividend < 0) != (divisor < 0) else size


@inline
def remainder(dividend: int, divisor: int) -> int:
    return wrap(dividend - quotient(dividend, divisor) * divisor)


def truncate(value: float) -> int:
    if not -9223372036854775808.0 <= value < 9223372036854775808.0:
        raise Fault(f"{value!r} is out of range for an int")
    return int(value)
