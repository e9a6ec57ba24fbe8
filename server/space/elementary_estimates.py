"""This module has quick estimates of sin, cos, exp, log, pow and atan2, for Ziv's strategy.

Each is good to some ten bits more than a float holds, as `elementary`'s own series are. If all
numbers that near it round to one float, then those series would give the same one. Otherwise, in
about one call of 180, the estimate is nan and they must run. It is nan for unusual arguments too.
"""

import math
from typing import Final

from oris.server.kernel.directives import inline
from oris.server.kernel.intrinsics import bits_of, float_of
from oris.server.kernel.intrinsics import fused_multiply_add as fma
from oris.server.space.double_double import MANTISSA_BITS, ROUNDER, Pair, fast_two_sum, power_of_two
from oris.server.space.elementary_tables import (
    ARCTANGENTS,
    HALF_PI,
    LOG_TWO,
    LOGS,
    MAX_SINE_STEP,
    POWERS_OF_TWO,
    RECIPROCALS,
    SINES,
)

_MARGIN: Final = 2.0**-61  # This bounds the sum of the two methods' relative errors.
_CUBE_MARGIN: Final = 2.0**-49  # A logarithm's errors are within this much of its series' cube.


@inline
def _rounded(value: Pair, margin: float) -> float:
    """Returns the float to which all within a relative margin of a value round, or else nan."""
    high, low = value
    above, below = high + fma(high, margin, low), high + fma(high, -margin, low)
    return above if above == below else math.nan


@inline
def _nearest(x: float, scale: float) -> tuple[float, int]:
    """Returns the whole number nearest to a product, as a float and as an int."""
    shifted = fma(x, scale, ROUNDER)
    return shifted - ROUNDER, bits_of(shifted) - bits_of(ROUNDER)


@inline
def table_sine(quadrant: int, step: int) -> Pair:
    return SINES[(quadrant & 3) * (2 * MAX_SINE_STEP + 1) + MAX_SINE_STEP + step]


@inline
def sine(x: float, quarter_turns: int) -> float:
    """Estimates the sine of an angle plus so many quarter turns."""
    turns, quadrant = _nearest(x, 1.0 / HALF_PI[0])
    angle, r_error = fma(turns, -HALF_PI[0], x), turns * -HALF_PI[1]  # The first is exact.
    if not (abs(x) < 1e5 and abs(angle) > 1e-4):  # Otherwise PI needs more digits.
        return math.nan
    step, index = _nearest(angle, 32.0)
    value, value_error = table_sine(quadrant + quarter_turns, index)
    slope, slope_error = table_sine(quadrant + quarter_turns + 1, index)
    r = fma(step, -0.03125, angle)
    s = r * r
    sine_series = fma(s * s, fma(s, 1 / 362880, -1 / 5040), fma(s, 1 / 120, -1 / 6))
    cosine_series = fma(s * s, fma(s, 1 / 40320, -1 / 720), fma(s, 1 / 24, -0.5))
    sine_rest = fma(r * s, sine_series, r_error * fma(s, cosine_series, 1.0))
    cosine_rest = fma(s, cosine_series, -r_error * fma(r * s, sine_series, r))
    high = fma(slope, r, value)
    low = fma(slope, r, value - high) + fma(slope_error, r, value_error)
    return _rounded((high, fma(value, cosine_rest, fma(slope, sine_rest, low))), _MARGIN)


@inline
def _exp(x: Pair, margin: float) -> float:
    if not abs(x[0]) < 700.0:  # The result may be subnormal or infinite.
        return math.nan
    steps, count = _nearest(x[0], 32.0 / LOG_TWO[0])
    r = fma(steps, LOG_TWO[0] / -32.0, x[0])  # This is exact.
    r_error = fma(steps, LOG_TWO[1] / -32.0, x[1])
    s = r * r
    tail = fma(s, fma(r, 1 / 5040, 1 / 720), fma(r, 1 / 120, 1 / 24))
    rest = s * fma(s, tail, fma(r, 1 / 6, 0.5))
    rest = fma(r_error, 1.0 + r + rest, rest)
    power, power_error = POWERS_OF_TWO[count & 31]
    high = fma(power, r, power)
    low = fma(power, rest, fma(power, r, power - high) + fma(power_error, r + rest, power_error))
    return _rounded((high, low), margin) * power_of_two(count >> 5)


@inline
def exp(x: float) -> float:
    return _exp((x, 0.0), _MARGIN)


@inline
def _log(x: float) -> tuple[Pair, float]:
    """Returns the logarithm of a normal float, and the cube of its series' argument."""
    exponent = bits_of(x) - bits_of(0.75) >> MANTISSA_BITS
    mantissa = float_of(bits_of(x) - (exponent << MANTISSA_BITS))  # It is from 0.75 to 1.5.
    step, index = _nearest(mantissa, 64.0)
    near, reciprocal, table = step * 0.015625, RECIPROCALS[index - 48], LOGS[index - 48]
    t = (mantissa - near) * reciprocal
    t_error = fma(-t, near, mantissa - near) * reciprocal
    s = t * t
    tail = fma(s, fma(s, 1 / 11, fma(t, -1 / 10, 1 / 9)), fma(t, -1 / 8, 1 / 7))
    series = fma(s * s, tail, fma(s, fma(t, -1 / 6, 1 / 5), fma(t, -1 / 4, 1 / 3)))
    octaves = exponent * LOG_TWO[0]
    high, first_error = fast_two_sum(octaves, table[0])
    high, second_error = fast_two_sum(high, t)
    high, third_error = fast_two_sum(high, -0.5 * s)
    low = fma(exponent, LOG_TWO[1], fma(exponent, LOG_TWO[0], -octaves)) + (table[1] + first_error)
    low += fma(t_error, 1.0 - t + s, -0.5 * fma(t, t, -s)) + (second_error + third_error)
    return (high, fma(s * t, series, low)), s * t


@inline
def _is_normal(x: float) -> bool:
    return 2.0**-1022 <= x < math.inf


@inline
def log(x: float) -> float:
    return _rounded(_log(x)[0], _MARGIN) if _is_normal(x) else math.nan


@inline
def power(x: float, y: float) -> float:
    if not _is_normal(x):
        return math.nan
    logarithm, cube = _log(x)
    high, low = fast_two_sum(*logarithm)
    product = y * high
    margin = fma(abs(y * cube), _CUBE_MARGIN, _MARGIN)
    return _exp((product, fma(y, low, fma(y, high, -product))), margin)


@inline
def atan2(y: float, x: float) -> float:
    rise, run = abs(y), abs(x)
    small, large = min(rise, run), max(rise, run)
    if not (small > 1e-100 and rise + run < 1e100):
        return math.nan
    step, index = _nearest(small / large, 32.0)
    near = step * 0.03125
    top, bottom = fma(-near, large, small), fma(near, small, large)  # The first is exact.
    reciprocal = 1.0 / bottom
    r = top * reciprocal
    r_error = fma(-r, fma(near, small, large - bottom), fma(-r, bottom, top)) * reciprocal
    s = r * r
    series = fma(s * s, fma(s, fma(s, -1 / 11, 1 / 9), -1 / 7), fma(s, 1 / 5, -1 / 3))
    high, low = fast_two_sum(ARCTANGENTS[index][0], r)
    low = fma(r * s, series, low + fma(r_error, 1.0 - s, ARCTANGENTS[index][1]))
    # The angle so far is from the nearest axis. Arithmetic finds the octant, with no branch.
    is_steep, is_backwards = rise > run, x < 0.0
    quarters = float(is_steep + 2 * (is_backwards > is_steep))
    sign = float(1 - 2 * (is_steep ^ is_backwards))
    high, error = fast_two_sum(quarters * HALF_PI[0], sign * high)
    low = fma(sign, low, fma(quarters, HALF_PI[1], error))
    return math.copysign(_rounded((high, low), _MARGIN), y)
