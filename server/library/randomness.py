"""This module has the natives that draw from the world's random number generator."""

import math
from typing import Final

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.state import VmState
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.intrinsics import wrap
from oris.server.library.maths import SERIES_WORK
from oris.server.runtime.topic import Topic
from oris.server.scheduler.rng import Rng
from oris.server.space import elementary

topic: Final = Topic("random", "Chance")


@topic.kernel("float random()", "Uniform from 0 up to, but without, 1.")
def random_fraction(rng: Rng) -> float:
    return rng.fraction()


@topic.kernel("float random(float low, float high)", "Uniform from low up to, but without, high.")
def random_between(rng: Rng, low: float, high: float) -> float:
    if not low <= high or math.isinf(high - low):
        raise Fault(f"cannot draw a number from {low!r} to {high!r}")
    value = low + (high - low) * rng.fraction()
    return value if value < high else low  # Rounding can reach the high end.


@topic.kernel("int randomInt(int low, int high)", "Uniform, with both ends included.")
@inline
def random_int(rng: Rng, low: int, high: int) -> int:
    if low > high:
        raise Fault(f"cannot draw an int from {low} to {high}")
    count = wrap(high - low + 1)  # It overflows to 0 or less for a huge range.
    return low + rng.below(count) if count > 0 else _draw_from_huge_range(rng, low, high)


@noinline
def _draw_from_huge_range(rng: Rng, low: int, high: int) -> int:
    draw = rng.bits()  # The range has half of all ints or more, so few draws miss it.
    while not low <= draw <= high:
        draw = rng.bits()
    return draw


@topic.kernel("float gaussian(float mean = 0.0, float sd = 1.0)", "Normally distributed.")
def gaussian(state: VmState, rng: Rng, mean: float, sd: float) -> float:
    if not sd >= 0.0:
        raise Fault(f"a standard deviation cannot be {sd!r}")
    state.spend_little(2 * SERIES_WORK)
    radius = math.sqrt(-2.0 * elementary.log(1.0 - rng.fraction()))  # The Box-Muller transform.
    return mean + sd * radius * elementary.cos(2.0 * math.pi * rng.fraction())


@topic.kernel("float exponential(float mean)", "Exponentially distributed.")
def exponential(state: VmState, rng: Rng, mean: float) -> float:
    if not mean >= 0.0:
        raise Fault(f"an exponential distribution cannot have the mean {mean!r}")
    state.spend_little(SERIES_WORK)
    return 0.0 - mean * elementary.log(1.0 - rng.fraction())
