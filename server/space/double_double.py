"""This module is double-double arithmetic, which gets about 106 bits from + and * alone.

A number is a pair of floats: a value and its rounding error. `elementary` is built on it.
"""

from typing import Final, TypeAlias

from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.intrinsics import (
    bits_of,
    float_of,
    fused_multiply_add,
    is_compiled,
    is_index,
    unlikely,
)

Pair: TypeAlias = tuple[float, float]
MANTISSA_BITS: Final = 52
EXPONENT_BIAS: Final = 1023
ROUNDER: Final = 1.5 * 2.0**MANTISSA_BITS  # Adding this pushes a number's fraction out.
_MIN_EXACT_PRODUCT: Final = 2.0**-960  # The rounding error of a smaller one may underflow.


def power_of_two(exponent: int) -> float:
    """Returns 2 to a power from -1022 to 1023."""
    return float_of(exponent + EXPONENT_BIAS << MANTISSA_BITS)


def two_sum(a: float, b: float) -> Pair:
    """Returns a rounded sum and its exact rounding error (Knuth's TwoSum)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def fast_two_sum(a: float, b: float) -> Pair:
    """Does the same in half the time, if `a` is zero or the larger in size."""
    total = a + b
    return total, b - (total - a)


def _split(a: float) -> Pair:
    """Splits a float into two halves whose products are exact (Veltkamp's splitting)."""
    scaled = a * 134217729.0  # 2 ** 27 + 1
    high = scaled - (scaled - a)
    return high, a - high


@inline
def two_product(a: float, b: float) -> Pair:
    """Returns a rounded product and its exact rounding error.

    A fused multiply-add gives what Dekker's algorithm does, unless the error underflows.
    """
    if not is_compiled():
        return _dekker_product(a, b)
    product = a * b
    if unlikely(is_index(bits_of(abs(product)) - 1, bits_of(_MIN_EXACT_PRODUCT))):  # But not zero.
        return _dekker_product(a, b)
    return product, fused_multiply_add(a, b, -product)


@noinline
def _dekker_product(a: float, b: float) -> Pair:
    product = a * b
    a_high, a_low = _split(a)
    b_high, b_low = _split(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def plus(a: Pair, b: Pair) -> Pair:
    total, error = two_sum(a[0], b[0])
    return two_sum(total, error + (a[1] + b[1]))


def minus(a: Pair, b: Pair) -> Pair:
    return plus(a, (-b[0], -b[1]))


@inline
def times(a: Pair, b: Pair) -> Pair:
    product, error = two_product(a[0], b[0])
    return two_sum(product, error + (a[0] * b[1] + a[1] * b[0]))


def divide(a: Pair, b: Pair) -> Pair:
    first = a[0] / b[0]
    rest = minus(a, times(b, (first, 0.0)))
    return two_sum(first, rest[0] / b[0])
