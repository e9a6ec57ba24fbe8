"""This module is double-double arithmetic, which gets about 106 bits from + and * alone.

A number is a pair of floats: a value and its rounding error. `elementary` is built on it.
"""

from typing import TypeAlias

Pair: TypeAlias = tuple[float, float]


def two_sum(a: float, b: float) -> Pair:
    """Returns a rounded sum and its exact rounding error (Knuth's TwoSum)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _split(a: float) -> Pair:
    """Splits a float into two halves whose products are exact (Veltkamp's splitting)."""
    scaled = a * 134217729.0  # 2 ** 27 + 1
    high = scaled - (scaled - a)
    return high, a - high


def two_product(a: float, b: float) -> Pair:
    """Returns a rounded product and its exact rounding error (Dekker's algorithm)."""
    product = a * b
    a_high, a_low = _split(a)
    b_high, b_low = _split(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def plus(a: Pair, b: Pair) -> Pair:
    total, error = two_sum(a[0], b[0])
    return two_sum(total, error + (a[1] + b[1]))


def minus(a: Pair, b: Pair) -> Pair:
    return plus(a, (-b[0], -b[1]))


def times(a: Pair, b: Pair) -> Pair:
    product, error = two_product(a[0], b[0])
    return two_sum(product, error + (a[0] * b[1] + a[1] * b[0]))


def divide(a: Pair, b: Pair) -> Pair:
    first = a[0] / b[0]
    rest = minus(a, times(b, (first, 0.0)))
    return two_sum(first, rest[0] / b[0])
