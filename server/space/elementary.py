"""This module has deterministic elementary functions: sin, cos, exp, log and their kin.

They use only + * / and sqrt, so they give the same bits on every machine, as the C library's do
not. Each reduces its argument to a nearby point of a table, and a short series does the rest. The
leading terms are double-doubles, which makes nearly every result the correctly rounded one.
They are written in the kernel language, and Python can run them too. Compiled code first tries a
quick estimate, which gives the same bits or none.
"""

import math
from typing import Final

from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.intrinsics import bits_of, float_of, is_compiled
from oris.server.space import elementary_estimates as estimates
from oris.server.space.double_double import (
    EXPONENT_BIAS,
    MANTISSA_BITS,
    ROUNDER,
    Pair,
    divide,
    minus,
    plus,
    power_of_two,
    times,
    two_product,
    two_sum,
)
from oris.server.space.elementary_tables import (
    ARCTANGENTS,
    HALF_PI,
    HALF_PI_TAIL,
    LIMB_BITS,
    LIMB_MASK,
    LOG_TWO,
    LOGS,
    POWERS_OF_TWO,
    TWO_OVER_PI,
)

_FRACTION_LIMBS: Final = 10  # No float is so near a quarter turn that it needs more.


def _round(x: float) -> float:
    return (x + ROUNDER) - ROUNDER


def _scaled(x: float, exponent: int) -> float:
    """Returns x * 2 ** exponent. The part of the power that a float cannot hold goes first."""
    most = max(min(exponent, EXPONENT_BIAS), 1 - EXPONENT_BIAS)
    return x * power_of_two(exponent - most) * power_of_two(most)


def _frexp(x: float) -> tuple[float, int]:
    """Splits a positive, finite float into a mantissa from 0.5 to 1 and a power of two."""
    exponent = 1 - EXPONENT_BIAS
    if x < 2.0**-1022:  # A subnormal number has no leading 1, until it is scaled.
        x, exponent = x * 2.0**54, exponent - 54
    bits = bits_of(x)
    fraction = bits & (1 << MANTISSA_BITS) - 1
    mantissa = float_of(fraction | EXPONENT_BIAS - 1 << MANTISSA_BITS)
    return mantissa, exponent + (bits >> MANTISSA_BITS)


@noinline
def _reduce_huge_angle(x: float) -> tuple[int, Pair]:
    """Reduces an angle by Payne and Hanek's method, which is a long multiplication by 2 / PI.

    It leaves out the columns that only count whole turns. The digits of the product are signed, so
    that they give the nearest quarter turn, and a remainder in which nothing cancels.
    """
    mantissa, exponent = _frexp(abs(x))
    place, shift = (exponent - 53) // LIMB_BITS, (exponent - 53) % LIMB_BITS
    whole = int(mantissa * 2.0**53)
    upper = whole >> LIMB_BITS - shift
    limbs = (
        (whole & LIMB_MASK >> shift) << shift,
        upper & LIMB_MASK,
        upper >> LIMB_BITS & LIMB_MASK,
        upper >> 2 * LIMB_BITS,
    )
    total, fraction = 0, (0.0, 0.0)
    for column in range(_FRACTION_LIMBS, -1, -1):
        for limb in range(4):
            total += limbs[limb] * TWO_OVER_PI[1 + place + column + limb]
        if column > 0:
            carry = total + (1 << LIMB_BITS - 1) >> LIMB_BITS
            digit = float(total - (carry << LIMB_BITS))
            fraction = plus(fraction, (digit * power_of_two(-LIMB_BITS * column), 0.0))
            total = carry
    if fraction[0] < -0.5:
        total, fraction = total - 1, plus(fraction, (1.0, 0.0))
    high, low = times(fraction, HALF_PI)
    return (total & 3, (high, low)) if x > 0.0 else (-total & 3, (-high, -low))


@inline
def _reduce_angle(x: float) -> tuple[int, Pair]:
    """Returns x as a number of quarter turns, modulo 4, and the remaining angle."""
    if abs(x) > 1e9:
        return _reduce_huge_angle(x)
    turns = _round(x * 0.6366197723675814)  # 2 / PI
    high, low = two_product(turns, HALF_PI[0])
    rest = minus(two_sum(x - high, -low), two_product(turns, HALF_PI[1]))
    return int(turns) & 3, (rest[0], rest[1] - turns * HALF_PI_TAIL)


@inline
def _sine_pair(quadrant: int, angle: Pair) -> Pair:
    """Returns the sine of `quadrant` quarter turns plus an angle within an eighth of a turn."""
    step = _round(angle[0] * 32.0)
    value, slope = (
        estimates.table_sine(quadrant, int(step)),
        estimates.table_sine(quadrant + 1, int(step)),
    )
    r = angle[0] - step * 0.03125  # This is what is left past the table's point, step / 32.
    s = r * r  # The next two are the Taylor series of sin(r) - r and cos(r) - 1.
    sine_rest = angle[1] - r * s * (1 / 6 - s * (1 / 120 - s * (1 / 5040 - s * (1 / 362880))))
    cosine_rest = -r * angle[1] - s * (0.5 - s * (1 / 24 - s * (1 / 720 - s * (1 / 40320))))
    rise, rise_error = two_product(slope[0], r)
    total, error = two_sum(value[0], rise)
    small = value[1] + slope[1] * r + slope[0] * sine_rest + value[0] * cosine_rest
    return two_sum(total, error + rise_error + small)


@noinline
def _sine(x: float, quarter_turns: int) -> float:
    """Returns the sine of an angle plus so many quarter turns."""
    quadrant, angle = _reduce_angle(x)
    return _sine_pair(quadrant + quarter_turns, angle)[0]


@inline
def _quick_sine(x: float, quarter_turns: int) -> float:
    if is_compiled() and not math.isnan(estimate := estimates.sine(x, quarter_turns)):
        return estimate
    return _sine(x, quarter_turns)


@noinline
def sin(x: float) -> float:
    """Returns the sine. The argument must be finite, as it must for `cos` and `tan`."""
    return x if x == 0.0 else _quick_sine(x, 0)


@noinline
def cos(x: float) -> float:
    return _quick_sine(x, 1)


@noinline
def sin_cos(x: float) -> Pair:
    return _quick_sine(x, 0), _quick_sine(x, 1)


@noinline
def tan(x: float) -> float:
    quadrant, angle = _reduce_angle(x)
    return (
        x if x == 0.0 else divide(_sine_pair(quadrant, angle), _sine_pair(quadrant + 1, angle))[0]
    )


def _angle(rise: Pair, run: Pair, backwards: bool) -> float:
    """Returns the angle of a direction whose rise and run are positive and moderate in size.

    With `backwards`, the run counts as negative.
    """
    steep = rise[0] > run[0]
    slope = divide(run, rise) if steep else divide(rise, run)
    step = _round(slope[0] * 32.0)
    near = step * 0.03125, 0.0
    r = divide(minus(slope, near), plus((1.0, 0.0), times(slope, near)))
    s = r[0] * r[0]
    rest = r[0] * s * (1 / 3 - s * (1 / 5 - s * (1 / 7 - s * (1 / 9 - s * (1 / 11)))))
    angle = plus(ARCTANGENTS[int(step)], (r[0], r[1] - rest))
    if steep:
        angle = minus(HALF_PI, angle)
    return minus((2.0 * HALF_PI[0], 2.0 * HALF_PI[1]), angle)[0] if backwards else angle[0]


@noinline
def atan2(y: float, x: float) -> float:
    if is_compiled() and not math.isnan(estimate := estimates.atan2(y, x)):
        return estimate
    return _atan2(y, x)


@noinline
def _atan2(y: float, x: float) -> float:
    if math.isnan(x) or math.isnan(y):
        return math.nan
    rise, run = abs(y), abs(x)
    if math.isinf(rise) or math.isinf(run):
        rise, run = 1.0 if math.isinf(rise) else 0.0, 1.0 if math.isinf(run) else 0.0
    larger = max(rise, run)
    if larger == 0.0:
        run = 1.0
    elif not 1e-100 < larger < 1e100:
        exponent = _frexp(larger)[1]
        rise, run = _scaled(rise, -exponent), _scaled(run, -exponent)
    return math.copysign(_angle((rise, 0.0), (run, 0.0), math.copysign(1.0, x) < 0.0), y)


def _complement(x: float) -> Pair:
    """Returns the square root of 1 - x * x."""
    square = minus((1.0, 0.0), two_product(x, x))
    root = math.sqrt(square[0])
    return (root, minus(square, two_product(root, root))[0] / (2.0 * root)) if root else (0.0, 0.0)


def asin(x: float) -> float:
    """Returns the arcsine. The argument must be from -1 to 1, as it must for `acos`."""
    return math.copysign(_angle((abs(x), 0.0), _complement(x), False), x)


def acos(x: float) -> float:
    return _angle(_complement(x), (abs(x), 0.0), x < 0.0)


@noinline
def _exp(x: Pair) -> float:
    if not -746.0 < x[0] < 710.0:  # Beyond these a float underflows or overflows. Nan stays nan.
        return 0.0 if x[0] < 0.0 else x[0] * math.inf
    steps = _round(x[0] * 46.16624130844683)  # 32 / log 2
    r, r_error = minus(x, times(LOG_TWO, (steps * 0.03125, 0.0)))
    tail = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320)))
    rest = r_error + r * r_error + r * r * (0.5 + r * (1 / 6 + r * (1 / 24 + r * tail)))
    count = int(steps)
    power = POWERS_OF_TWO[count & 31]
    mantissa = plus(power, times(power, two_sum(r, rest)))[0]
    return _scaled(mantissa, count >> 5)


@noinline
def exp(x: float) -> float:
    if is_compiled() and not math.isnan(estimate := estimates.exp(x)):
        return estimate
    return _exp((x, 0.0))


@noinline
def _log(x: float) -> Pair:
    mantissa, exponent = _frexp(x)
    if mantissa < 0.75:
        mantissa, exponent = 2.0 * mantissa, exponent - 1
    step = _round(mantissa * 64.0)
    near = step * 0.015625  # This is the table's nearest point, step / 64.
    r = divide((mantissa - near, 0.0), (near, 0.0))
    t = r[0]
    tail = 1 / 7 - t * (1 / 8 - t * (1 / 9 - t * (1 / 10 - t * (1 / 11))))
    rest = t * t * t * (1 / 3 - t * (0.25 - t * (0.2 - t * (1 / 6 - t * tail))))
    series = plus(minus(r, times(r, (0.5 * t, 0.5 * r[1]))), (rest, 0.0))
    of_exponent = times(LOG_TWO, (float(exponent), 0.0))
    return plus(plus(of_exponent, LOGS[int(step) - 48]), series)


@noinline
def log(x: float) -> float:
    """Returns the natural logarithm. The argument must be positive."""
    if is_compiled() and not math.isnan(estimate := estimates.log(x)):
        return estimate
    return x if math.isinf(x) else _log(x)[0]


@noinline
def power(x: float, y: float) -> float:
    """Returns x to the power y. x must not be negative, nor 0 with a negative y."""
    if y == 2.0:
        return x * x
    if is_compiled() and not math.isnan(estimate := estimates.power(x, y)):
        return estimate
    if y == 0.0 or x == 1.0:
        return 1.0
    if math.isnan(x) or math.isnan(y):
        return math.nan
    if x == 0.0 or math.isinf(x) or abs(y) > 1e19:  # The result is 0 or infinite.
        return math.inf if (x > 1.0) == (y > 0.0) else 0.0
    return _exp(times(_log(x), (y, 0.0)))
