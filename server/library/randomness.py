"""This module has the natives that draw from the world's random number generator."""

import math
from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow
from oris.server.kernel.intrinsics import wrap
from oris.server.runtime.binding import Raw
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic
from oris.server.space import elementary

topic: Final = Topic("random", "Chance")


class _RandomFraction(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = self.env.rng.fraction()


class _RandomBetween(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        low, high = flow.floats[f], flow.floats[f + 1]
        if not low <= high or math.isinf(high - low):
            raise Fault(f"cannot draw a number from {low!r} to {high!r}")
        value = low + (high - low) * self.env.rng.fraction()
        flow.floats[f] = value if value < high else low  # Rounding can reach the high end.


class _RandomInt(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        low, high, rng = flow.ints[i], flow.ints[i + 1], self.env.rng
        if low > high:
            raise Fault(f"cannot draw an int from {low} to {high}")
        count = wrap(high - low + 1)  # It overflows to 0 or less for a huge range.
        if count > 0:
            flow.ints[i] = low + rng.below(count)
            return
        draw = rng.bits()  # The range has half of all ints or more, so few draws miss it.
        while not low <= draw <= high:
            draw = rng.bits()
        flow.ints[i] = draw


topic.add("float random()", "Uniform from 0 up to, but without, 1.", _RandomFraction)
topic.add(
    "float random(float low, float high)",
    "Uniform from low up to, but without, high.",
    _RandomBetween,
)
topic.add("int randomInt(int low, int high)", "Uniform, with both ends included.", _RandomInt)


class _Gaussian(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        mean, sd, rng = flow.floats[f], flow.floats[f + 1], self.env.rng
        if not sd >= 0.0:
            raise Fault(f"a standard deviation cannot be {sd!r}")
        self.env.state.spend(40)
        radius = math.sqrt(-2.0 * elementary.log(1.0 - rng.fraction()))  # The Box-Muller transform.
        flow.floats[f] = mean + sd * radius * elementary.cos(2.0 * math.pi * rng.fraction())


topic.add("float gaussian(float mean = 0.0, float sd = 1.0)", "Normally distributed.", _Gaussian)


@topic.native("float exponential(float mean)", "Exponentially distributed.")
def exponential(env: Environment, mean: float) -> float:
    if not mean >= 0.0:
        raise Fault(f"an exponential distribution cannot have the mean {mean!r}")
    return 0.0 - mean * elementary.log(1.0 - env.rng.fraction())
