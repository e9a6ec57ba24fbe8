"""This module converts numbers to and from decimal digits, with the results that Python gives.

A decimal here is an int of digits, and a count of how many of those lie after the point.
"""

from typing import Final

from oris.server.interp.vm.text_builder import TextBuilder
from oris.server.interp.vm.texts import Text
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.intrinsics import (
    MAX_INT,
    bit_length,
    bits_of,
    divide_unsigned,
    float_of,
    multiply_high,
    shift_unsigned,
    wrap,
)

_MAX_DIGITS: Final = 18  # An int holds any number of this many digits.
_POWERS_OF_TEN: Final = tuple(10**power for power in range(_MAX_DIGITS + 1))
_MAX_READ_LENGTH: Final = 24  # A float's 17 digits fit, with the zeros that may come before them.
_FRACTION_BITS: Final = 52
_HIDDEN_BIT: Final = 1 << _FRACTION_BITS  # A float holds every multiple of a half below this.
_EXPONENT_BIAS: Final = 1023 + _FRACTION_BITS
_LOWEST_SCALE: Final = -292  # This and the next are the powers of ten that floats are scaled by.
_HIGHEST_SCALE: Final = 324


def _leading_bits(power: int) -> tuple[int, int]:
    """Returns the first 128 bits of a power of ten, rounded up, as a high word and a low one."""
    shift = 127 - _binary_exponent(power)
    numerator, denominator = (10**power, 1) if power >= 0 else (1, 10**-power)
    bits = -(-(numerator << max(shift, 0)) // (denominator << max(-shift, 0)))
    return wrap(bits >> 64), wrap(bits)


def _binary_exponent(power: int) -> int:
    """Returns the floor of log2(10 ** power)."""
    return power * 1741647 >> 19


_SCALES: Final = tuple(map(_leading_bits, range(_LOWEST_SCALE, _HIGHEST_SCALE + 1)))


def write_int(out: TextBuilder, value: int) -> None:
    if value < 0:
        out.add(ord("-"))
    _write_decimal(out, abs(value), 0)


@noinline
def write_float(out: TextBuilder, value: float) -> None:
    """Writes a finite float as `repr` does: with the fewest digits that read back as it."""
    if bits_of(value) < 0:
        out.add(ord("-"))
    digits, exponent = _shortest(abs(value)) if value != 0.0 else (0, 0)
    while digits != 0 and digits % 10 == 0:
        digits, exponent = digits // 10, exponent + 1
    decimals = _count_digits(digits) - 1
    magnitude = exponent + decimals
    if not -4 <= magnitude < 16:
        _write_decimal(out, digits, decimals)
        out.add(ord("e"))
        out.add(ord("-") if magnitude < 0 else ord("+"))
        if abs(magnitude) < 10:
            out.add(ord("0"))
        _write_decimal(out, abs(magnitude), 0)
    elif exponent >= 0:
        _write_decimal(out, digits * _POWERS_OF_TEN[exponent + 1], 1)
    else:
        _write_decimal(out, digits, -exponent)


def try_write_fixed(out: TextBuilder, value: float, decimals: int) -> bool:
    """Writes a float rounded to that many decimals, unless it has more digits than a float holds.

    The product's own rounding cannot carry it across a half, but can leave it on one. Then its
    error decides, which is small enough to be found from the lowest 64 bits of each side.
    """
    scaled = abs(value) * _POWERS_OF_TEN[decimals]
    if decimals > _MAX_DIGITS or not scaled < _HIDDEN_BIT:
        return False
    digits = int(scaled)
    if scaled - digits == 0.5:
        significand, exponent = _split(abs(value))
        half = 2 * digits + 1 << -exponent - 1 if exponent >= -64 else 0
        error = wrap(significand * _POWERS_OF_TEN[decimals] - half)
        digits += error + (digits & 1) > 0
    else:
        digits += scaled - digits > 0.5
    if value < 0.0 and digits != 0:
        out.add(ord("-"))
    _write_decimal(out, digits, decimals)
    return True


def try_read_int(text: Text) -> tuple[int, bool]:
    """Returns the value of a plain int, and whether the text is one."""
    digits, decimals, is_negative = _read_decimal(text)
    return -digits if is_negative else digits, digits >= 0 and decimals == 0


def try_read_float(text: Text) -> tuple[float, bool]:
    """Does the same for a float, by Eisel and Lemire's method.

    The top word of the digits times their scale is within 2 of the truth. So it rounds rightly
    unless it lies that near a half.
    """
    digits, decimals, is_negative = _read_decimal(text)
    sign = -1.0 if is_negative else 1.0
    if digits <= 0:
        return sign * 0.0, digits == 0
    spare = 63 - bit_length(digits)
    product = multiply_high(digits << spare, _SCALES[-decimals - _LOWEST_SCALE][0])
    half = 1 << bit_length(product) - _FRACTION_BITS - 2
    unit = float_of(_binary_exponent(-decimals) + 1 - spare + 1023 << _FRACTION_BITS)
    return sign * float(product) * unit, abs((product & 2 * half - 1) - half) > 2


@noinline
def _read_decimal(text: Text) -> tuple[int, int, bool]:
    """Returns the digits, the decimals and the sign of a text such as "-1.25".

    The digits are -1 if they are too many, and for any other form, such as one with an exponent.
    """
    is_negative = text.length > 0 and text.character(0) == ord("-")
    first, digits, decimals = int(is_negative), 0, 0
    if not 0 < text.length - first <= _MAX_READ_LENGTH:
        return -1, 0, False
    for at in range(first, text.length):
        character = text.character(at)
        if ord("0") <= character <= ord("9") and digits < _POWERS_OF_TEN[_MAX_DIGITS - 1]:
            digits = 10 * digits + character - ord("0")
        elif character == ord(".") and decimals == 0 and at + 1 < text.length:
            decimals = text.length - at - 1
        else:
            return -1, 0, False
    return digits, decimals, is_negative


@noinline
def _write_decimal(out: TextBuilder, digits: int, decimals: int) -> None:
    """Writes digits that have no sign, so that the size of the lowest int fits too."""
    count = max(_count_digits(digits), decimals + 1) + (decimals > 0)
    start = out.extend(count, False)
    for place in range(count):
        character = ord(".")
        if place != decimals or decimals == 0:
            rest = divide_unsigned(digits, 10)
            character, digits = ord("0") + digits - 10 * rest, rest
        out.buffer.set_character(start + count - 1 - place, character)


def _count_digits(digits: int) -> int:
    count = 1
    while count <= _MAX_DIGITS and not 0 <= digits < _POWERS_OF_TEN[count]:
        count += 1
    return count


@inline
def _split(value: float) -> tuple[int, int]:
    """Returns the int and the power of two whose product is a positive float."""
    biased, fraction = bits_of(value) >> _FRACTION_BITS, bits_of(value) & _HIDDEN_BIT - 1
    return fraction | _HIDDEN_BIT * (biased > 0), max(biased, 1) - _EXPONENT_BIAS


@inline
def _shortest(value: float) -> tuple[int, int]:
    """Returns the digits and the power of ten of the shortest decimal that rounds to a float.

    This is Raffaello Giulietti's Schubfach method. It scales the interval that rounds to the value
    so that it holds at least one int, and at most one multiple of ten. The scaled numbers are in
    quarters.
    """
    significand, exponent = _split(value)
    # At a power of two, the float below is closer than the one above.
    is_lopsided = significand == _HIDDEN_BIT and exponent > 1 - _EXPONENT_BIAS
    # This is the floor of the interval's width's log10.
    power = exponent * 1262611 - 524031 * is_lopsided >> 22
    scale, shift = _SCALES[-power - _LOWEST_SCALE], exponent + _binary_exponent(-power) + 1
    is_open = significand & 1  # The interval's ends round to the even neighbours.
    low = _scaled(scale, 4 * significand - 2 + is_lopsided << shift) + is_open
    middle = _scaled(scale, 4 * significand << shift)
    high = _scaled(scale, 4 * significand + 2 << shift) - is_open
    below = middle >> 2
    tens = below // 10
    if tens > 0 and (low <= 40 * tens) != (40 * tens + 40 <= high):
        return tens + (low > 40 * tens), power + 1
    if (low <= 4 * below) != (4 * below + 4 <= high):
        return below + (low > 4 * below), power
    return below + (middle + (below & 1) > 4 * below + 2), power


@inline
def _scaled(scale: tuple[int, int], factor: int) -> int:
    """Returns the top word of a product of 192 bits, which is made odd if it is not exact."""
    high, low = scale
    carried = multiply_high(low, factor)
    middle = wrap(high * factor + carried)
    has_carry = middle ^ ~MAX_INT < carried ^ ~MAX_INT  # This compares them with no signs.
    return multiply_high(high, factor) + has_carry | (shift_unsigned(middle, 1) != 0)
