"""This module has deterministic elementary functions: sin, cos, exp, log and their kin.

They use only + * / and sqrt, so they give the same bits on every machine, as the C library's do
not. Each reduces its argument to a nearby point of a table, and a short series does the rest. The
leading terms are double-doubles, which makes nearly every result the correctly rounded one.
"""

import math
from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from oris.server.space import elementary_tables
from oris.server.space.double_double import Pair, divide, minus, plus, times, two_product, two_sum

_HALF_PI: Final = vec[float](elementary_tables.HALF_PI)  # It is the sum of these three.
_LOG_TWO: Final = vec[float](elementary_tables.LOG_TWO)
_SINES: Final = vec[float](elementary_tables.SINES)  # This and the next three are at n / 32.
_COSINES: Final = vec[float](elementary_tables.COSINES)
_ARCTANGENTS: Final = vec[float](elementary_tables.ARCTANGENTS)
_POWERS: Final = vec[float](elementary_tables.POWERS_OF_TWO)
_LOGS: Final = vec[float](elementary_tables.LOGS)  # These are at n / 64, for n from 48 to 96.


def _at(table: vec[float], index: i64) -> Pair:
    """Returns a table's entry, which is a double-double stored as two floats."""
    return table[2 * index], table[2 * index + 1]


def _round(x: float) -> float:
    return (x + 6755399441055744.0) - 6755399441055744.0  # 1.5 * 2 ** 52 pushes the fraction out.


def _reduce_angle(x: float) -> tuple[i64, Pair]:
    """Returns x as a number of quarter turns, modulo 4, and the remaining angle."""
    if abs(x) > 1e9:
        count, angle = elementary_tables.reduce_huge_angle(x)
        return count, angle
    turns = _round(x * 0.6366197723675814)  # 2 / PI
    if turns == 0.0:
        return 0, (x, 0.0)
    high, low = two_product(turns, _HALF_PI[0])
    rest = minus(two_sum(x - high, -low), two_product(turns, _HALF_PI[1]))
    quadrant: i64 = int(turns)
    return quadrant & 3, (rest[0], rest[1] - turns * _HALF_PI[2])


def _sine_pair(quadrant: i64, angle: Pair) -> Pair:
    """Returns the sine of `quadrant` quarter turns plus an angle within an eighth of a turn."""
    step = _round(angle[0] * 32.0)
    sine, cosine = _at(_SINES, int(abs(step))), _at(_COSINES, int(abs(step)))
    if step < 0.0:
        sine = -sine[0], -sine[1]
    value, slope = (cosine, (-sine[0], -sine[1])) if quadrant & 1 else (sine, cosine)
    r = angle[0] - step * 0.03125  # This is what is left past the table's point, step / 32.
    s = r * r  # The next two are the Taylor series of sin(r) - r and cos(r) - 1.
    sine_rest = angle[1] - r * s * (1 / 6 - s * (1 / 120 - s * (1 / 5040 - s * (1 / 362880))))
    cosine_rest = -r * angle[1] - s * (0.5 - s * (1 / 24 - s * (1 / 720 - s * (1 / 40320))))
    rise, rise_error = two_product(slope[0], r)
    total, error = two_sum(value[0], rise)
    small = value[1] + slope[1] * r + slope[0] * sine_rest + value[0] * cosine_rest
    high, low = two_sum(total, error + rise_error + small)
    return (-high, -low) if quadrant & 2 else (high, low)


def sin(x: float) -> float:
    """Returns the sine. The argument must be finite, as it must for `cos` and `tan`."""
    quadrant, angle = _reduce_angle(x)
    return x if x == 0.0 else _sine_pair(quadrant, angle)[0]


def cos(x: float) -> float:
    quadrant, angle = _reduce_angle(x)
    return _sine_pair(quadrant + 1, angle)[0]


def sin_cos(x: float) -> Pair:
    quadrant, angle = _reduce_angle(x)
    return _sine_pair(quadrant, angle)[0], _sine_pair(quadrant + 1, angle)[0]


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
    angle = plus(_at(_ARCTANGENTS, int(step)), (r[0], r[1] - rest))
    if steep:
        angle = minus(_at(_HALF_PI, 0), angle)
    return minus((2.0 * _HALF_PI[0], 2.0 * _HALF_PI[1]), angle)[0] if backwards else angle[0]


def atan2(y: float, x: float) -> float:
    if math.isnan(x) or math.isnan(y):
        return math.nan
    rise, run = abs(y), abs(x)
    if math.isinf(rise) or math.isinf(run):
        rise, run = 1.0 if math.isinf(rise) else 0.0, 1.0 if math.isinf(run) else 0.0
    larger = max(rise, run)
    if larger == 0.0:
        run = 1.0
    elif not 1e-100 < larger < 1e100:
        exponent = math.frexp(larger)[1]
        rise, run = math.ldexp(rise, -exponent), math.ldexp(run, -exponent)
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


def _exp(x: Pair) -> float:
    if not -746.0 < x[0] < 710.0:  # Beyond these a float underflows or overflows. Nan stays nan.
        return 0.0 if x[0] < 0.0 else x[0] * math.inf
    steps = _round(x[0] * 46.16624130844683)  # 32 / log 2
    r, r_error = minus(x, times(_at(_LOG_TWO, 0), (steps * 0.03125, 0.0)))
    tail = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320)))
    rest = r_error + r * r_error + r * r * (0.5 + r * (1 / 6 + r * (1 / 24 + r * tail)))
    count: i64 = int(steps)
    power = _at(_POWERS, count & 31)
    mantissa = plus(power, times(power, two_sum(r, rest)))[0]
    half = count >> 6  # It scales by 2 ** (count // 32) in halves: `ldexp` raises on overflow.
    return math.ldexp(mantissa, half) * math.ldexp(1.0, (count >> 5) - half)


def exp(x: float) -> float:
    return _exp((x, 0.0))


def _log(x: float) -> Pair:
    mantissa, exponent = math.frexp(x)
    if mantissa < 0.75:
        mantissa, exponent = 2.0 * mantissa, exponent - 1
    step = _round(mantissa * 64.0)
    near = step * 0.015625  # This is the table's nearest point, step / 64.
    r = divide((mantissa - near, 0.0), (near, 0.0))
    t = r[0]
    tail = 1 / 7 - t * (1 / 8 - t * (1 / 9 - t * (1 / 10 - t * (1 / 11))))
    rest = t * t * t * (1 / 3 - t * (0.25 - t * (0.2 - t * (1 / 6 - t * tail))))
    series = plus(minus(r, times(r, (0.5 * t, 0.5 * r[1]))), (rest, 0.0))
    of_exponent = times(_at(_LOG_TWO, 0), (float(exponent), 0.0))
    return plus(plus(of_exponent, _at(_LOGS, int(step) - 48)), series)


def log(x: float) -> float:
    """Returns the natural logarithm. The argument must be positive."""
    return x if math.isinf(x) else _log(x)[0]


def power(x: float, y: float) -> float:
    """Returns x to the power y. x must not be negative, nor 0 with a negative y."""
    if y == 0.0 or x == 1.0:
        return 1.0
    if math.isnan(x) or math.isnan(y):
        return math.nan
    if y == 2.0:
        return x * x
    if x == 0.0 or math.isinf(x) or abs(y) > 1e19:  # The result is 0 or infinite.
        return math.inf if (x > 1.0) == (y > 0.0) else 0.0
    return _exp(times(_log(x), (y, 0.0)))
