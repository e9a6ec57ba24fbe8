"""This module computes `elementary`'s tables in decimal, which is the same on every machine."""

from decimal import Context, Decimal, localcontext

from oris.server.space.double_double import Pair

_TABLE_DIGITS = 40
_REDUCTION_DIGITS = 400  # Enough to take whole turns out of the largest float.
MAX_SINE_STEP = 26  # So many steps of 1 / 32 reach past PI / 4.
LIMB_BITS = 24
LIMB_MASK = (1 << LIMB_BITS) - 1


def _series(first: Decimal, square: Decimal, order: int, factorial: bool) -> Decimal:
    """Sums the alternating series of sin, cos or atan, to the context's precision.

    `first` is the first term, `order` its power of x, and `square` is x * x. Each term is divided
    by its order's factorial, or for atan by its order alone.
    """
    total, term, previous = first, first, None
    while total != previous:
        order += 2
        term *= -square / ((order - 1) * order if factorial else 1)
        previous, total = total, total + (term if factorial else term / order)
    return total


def _atan(x: Decimal) -> Decimal:
    for _ in range(3):  # Each pass halves the angle, so that the series converges fast.
        x /= 1 + (1 + x * x).sqrt()
    return 8 * _series(x, x * x, 1, factorial=False)


def _pair(value: Decimal) -> Pair:
    """Returns a value as a double-double: its nearest float, and then the remainder."""
    return float(value), float(value - Decimal(float(value)))


with localcontext(Context(prec=_REDUCTION_DIGITS)):
    _QUARTER_TURN = 2 * _atan(Decimal(1))
    HALF_PI = _pair(_QUARTER_TURN)
    HALF_PI_TAIL = float(_QUARTER_TURN - sum(map(Decimal, HALF_PI)))
    # These are the digits of 2 / PI in base 2 ** LIMB_BITS. Two zeros come before the point.
    _SCALED = int((1 << 53 * LIMB_BITS) / _QUARTER_TURN)
    TWO_OVER_PI = tuple(_SCALED >> place * LIMB_BITS & LIMB_MASK for place in range(54, -1, -1))

with localcontext(Context(prec=_TABLE_DIGITS)):
    _LOG_TWO = Decimal(2).ln()
    _STEPS = [Decimal(step) / 32 for step in range(33)]
    LOG_TWO = _pair(_LOG_TWO)
    _ANGLES = _STEPS[: MAX_SINE_STEP + 1]
    _SINES = [_series(x, x * x, 1, factorial=True) for x in _ANGLES]
    _COSINES = [_series(Decimal(1), x * x, 0, factorial=True) for x in _ANGLES]
    _HALF_TURN = [*map(_pair, [*(-x for x in _SINES[:0:-1]), *_SINES, *_COSINES[:0:-1], *_COSINES])]
    # These are at n / 32 on either side of each of the four quarter turns, so none needs a branch.
    SINES = (*_HALF_TURN, *((-high, -low) for high, low in _HALF_TURN))
    # These two are at n / 32, from 0.
    ARCTANGENTS = tuple(_pair(_atan(x)) for x in _STEPS)
    POWERS_OF_TWO = tuple(_pair((x * _LOG_TWO).exp()) for x in _STEPS[:32])
    LOGS = tuple(
        _pair((Decimal(step) / 64).ln()) for step in range(48, 97)
    )  # At n / 64, from 0.75.
RECIPROCALS = tuple(64 / step for step in range(48, 97))  # These are at the same points.
