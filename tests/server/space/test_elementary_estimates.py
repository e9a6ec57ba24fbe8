"""The quick estimates give the bits of the full series, or none, and so does Python."""

import math
import random

import pytest

from oris.server.kernel.heap import Heap
from oris.server.kernel.units import export
from oris.server.scheduler.rng import Rng
from oris.server.space import elementary
from oris.server.space import elementary_estimates as estimates
from oris.server.space.double_double import times

EXP, LOG, POWER, ATAN2, SIN, COS = range(6)
DRAWS = 500_000


@export
def count_outcomes(
    rng: Rng, function: int, centre: float, spread: float, reach: float, draws: int
) -> tuple[int, int]:
    """Returns how many estimates are wrong and how many undecided, for x near a centre."""
    wrong = undecided = 0
    for _ in range(draws):
        x = centre + spread * (2.0 * rng.fraction() - 1.0)
        y = reach * (2.0 * rng.fraction() - 1.0)
        if function == EXP:
            quick, full = estimates.exp(x), elementary._exp((x, 0.0))
        elif function == LOG:
            quick, full = estimates.log(x), elementary._log(x)[0]
        elif function == POWER:
            quick, full = (
                estimates.power(x, y),
                elementary._exp(times(elementary._log(x), (y, 0.0))),
            )
        elif function >= SIN:
            quick, full = estimates.sine(x, function - SIN), elementary._sine(x, function - SIN)
        else:
            quick, full = estimates.atan2(y, x), elementary._atan2(y, x)
        undecided += math.isnan(quick)
        wrong += quick != full and not math.isnan(quick)
    return wrong, undecided


CASES = [
    (EXP, 0.0, 1.0, 0.0),
    (EXP, 0.0, 700.0, 0.0),
    (LOG, 1.0, 0.03, 0.0),
    (LOG, 1.0, 1e-9, 0.0),
    (LOG, 50.0, 50.0, 0.0),
    (LOG, 1e300, 1e300, 0.0),
    (POWER, 50.0, 50.0, 3.0),
    (POWER, 5.0, 5.0, 100.0),
    (POWER, 1.0, 0.03, 1000.0),
    (POWER, 1.0, 1e-7, 1e9),
    (ATAN2, 0.0, 1.0, 1.0),
    (ATAN2, 1.0, 0.5, 0.05),
    (SIN, 0.0, 7.0, 0.0),
    (SIN, 0.02, 0.01, 0.0),
    (SIN, 0.0, 1e5, 0.0),
    (SIN, 31830 * math.pi, 0.003, 0.0),
    (COS, 0.0, 7.0, 0.0),
    (COS, 31829.5 * math.pi, 0.05, 0.0),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_an_estimate_is_never_wrong_and_seldom_undecided(case):
    wrong, undecided = count_outcomes(Rng(Heap().memory, 1), *case, DRAWS)
    assert wrong == 0
    assert 0 < undecided < DRAWS // 10


@export
def compiled_results(
    heap: Heap, x: float, y: float
) -> tuple[float, float, float, float, float, float]:
    return results(x, y)


def results(x: float, y: float) -> tuple[float, float, float, float, float, float]:
    sine, cosine = elementary.sin_cos(x)
    power = elementary.power(abs(x), y)
    return sine, cosine, elementary.exp(x), elementary.log(abs(x)), power, elementary.atan2(y, x)


def test_compiled_code_and_python_give_the_same_bits():
    rng, heap = random.Random(1), Heap()
    for exponent in [3, 1023] * 1000:
        x, y = (rng.choice([-1, 1]) * 2 ** rng.uniform(-exponent - 50, exponent) for _ in "xy")
        assert repr(compiled_results(heap, x, y)) == repr(results(x, y))
