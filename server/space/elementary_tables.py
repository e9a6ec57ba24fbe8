"""This module computes `elementary`'s tables in decimal, which is the same on every machine."""

from decimal import Context, Decimal, localcontext

_TABLE_DIGITS = 40
_REDUCTION_DIGITS = 380  # Enough to take whole turns out of the largest float.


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


def _pairs(*values: Decimal) -> list[float]:
    """Returns each value as a double-double: its nearest float, and then the remainder."""
    return [
        part for value in values for part in (float(value), float(value - Decimal(float(value))))
    ]


with localcontext(Context(prec=_REDUCTION_DIGITS)):
    _QUARTER_TURN = 2 * _atan(Decimal(1))
    HALF_PI = _pairs(_QUARTER_TURN)
    HALF_PI.append(float(_QUARTER_TURN - sum(map(Decimal, HALF_PI))))

with localcontext(Context(prec=_TABLE_DIGITS)):
    _LOG_TWO = Decimal(2).ln()
    _STEPS = [Decimal(step) / 32 for step in range(33)]  # The first 27 reach past PI / 4.
    LOG_TWO = _pairs(_LOG_TWO)
    SINES = _pairs(*(_series(x, x * x, 1, factorial=True) for x in _STEPS[:27]))
    COSINES = _pairs(*(_series(Decimal(1), x * x, 0, factorial=True) for x in _STEPS[:27]))
    ARCTANGENTS = _pairs(*map(_atan, _STEPS))
    POWERS_OF_TWO = _pairs(*((x * _LOG_TWO).exp() for x in _STEPS[:32]))
    LOGS = _pairs(*((Decimal(step) / 64).ln() for step in range(48, 97)))


def reduce_huge_angle(x: float) -> tuple[int, tuple[float, float]]:
    """Returns x as a number of quarter turns, modulo 4, and the remaining angle."""
    with localcontext(Context(prec=_REDUCTION_DIGITS)):
        whole = (Decimal(x) / _QUARTER_TURN).to_integral_value()
        high, low = _pairs(Decimal(x) - whole * _QUARTER_TURN)
        return int(whole) % 4, (high, low)
