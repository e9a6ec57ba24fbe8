"""This module has the natives for numbers."""

import math
from typing import Final

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.integers import truncate
from oris.server.interp.vm.operations.numbers import Triple, clamp
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.kernel.directives import inline
from oris.server.runtime.topic import Topic
from oris.server.space import elementary

topic: Final = Topic("math", "Numbers")
SERIES_WORK: Final = 4  # A sine or the like costs this many micro-instructions.


def _undefined(function: str, x: float) -> Fault:
    return Fault(f"{function}({x!r}) is not defined")


@topic.kernel("int abs(int x)")
def int_abs(x: int) -> int:
    return abs(x)


@topic.kernel("float abs(float x)", "The size of x, without its sign.")
def float_abs(x: float) -> float:
    return abs(x)


@topic.kernel("int min(int a, int b)")
def int_min(a: int, b: int) -> int:
    return min(a, b)


@topic.kernel("float min(float a, float b)", "The smaller of the two.")
def float_min(a: float, b: float) -> float:
    return min(a, b)


@topic.kernel("int max(int a, int b)")
def int_max(a: int, b: int) -> int:
    return max(a, b)


@topic.kernel("float max(float a, float b)", "The larger of the two.")
def float_max(a: float, b: float) -> float:
    return max(a, b)


def round_int(x: int) -> int:
    """Leaves an int as it is. The float overload would lose its digits."""
    return x


topic.add("int floor(int x)", "", round_int, is_kernel=True)


@topic.kernel("int floor(float x)", "Rounds down.")
def floor(x: float) -> int:
    whole = truncate(x)
    return whole - (float(whole) > x)


topic.add("int ceil(int x)", "", round_int, is_kernel=True)


@topic.kernel("int ceil(float x)", "Rounds up.")
def ceil(x: float) -> int:
    whole = truncate(x)
    return whole + (float(whole) < x)


topic.add("int round(int x)", "", round_int, is_kernel=True)


@topic.kernel("int round(float x)", "Rounds to the nearest int, and halves away from zero.")
def round_float(x: float) -> int:
    whole = truncate(x)
    fraction = x - float(whole)
    return whole + (fraction >= 0.5) - (fraction <= -0.5)


@topic.kernel("float sqrt(float x)", "The square root.")
def sqrt(x: float) -> float:
    if x < 0.0:
        raise _undefined("sqrt", x)
    return math.sqrt(x)


@inline
def _is_angle(state: VmState, function: str, x: float) -> bool:
    """Charges, and tells whether x is finite. It raises for an infinity, and lets nan pass."""
    state.spend_little(SERIES_WORK)
    if math.isinf(x):
        raise _undefined(function, x)
    return not math.isnan(x)


@topic.kernel("float sin(float x)", "The sine. Angles are in radians.")
def sin(state: VmState, x: float) -> float:
    return elementary.sin(x) if _is_angle(state, "sin", x) else x


@topic.kernel("float cos(float x)", "The cosine.")
def cos(state: VmState, x: float) -> float:
    return elementary.cos(x) if _is_angle(state, "cos", x) else x


@topic.kernel("float atan2(float y, float x)", "The angle of the direction (x, y), from -PI to PI.")
def atan2(state: VmState, y: float, x: float) -> float:
    state.spend_little(SERIES_WORK)
    return elementary.atan2(y, x)


@topic.kernel("float tan(float x)", "The tangent.")
def tan(state: VmState, x: float) -> float:
    state.spend_little(SERIES_WORK)  # It takes two series.
    return elementary.tan(x) if _is_angle(state, "tan", x) else x


@inline
def _is_sine(state: VmState, function: str, x: float) -> bool:
    """Charges, and tells whether x is from -1 to 1. It raises if not, but lets nan pass."""
    state.spend_little(4 * SERIES_WORK)
    if abs(x) > 1.0:
        raise _undefined(function, x)
    return not math.isnan(x)


@topic.kernel("float asin(float x)", "The angle whose sine is x.")
def asin(state: VmState, x: float) -> float:
    return elementary.asin(x) if _is_sine(state, "asin", x) else x


@topic.kernel("float acos(float x)", "The angle whose cosine is x.")
def acos(state: VmState, x: float) -> float:
    return elementary.acos(x) if _is_sine(state, "acos", x) else x


@topic.kernel("float atan(float x)", "The angle whose tangent is x.")
def atan(state: VmState, x: float) -> float:
    return atan2(state, x, 1.0)


@topic.kernel("float exp(float x)", "e to the power x.")
def exp(state: VmState, x: float) -> float:
    state.spend_little(SERIES_WORK)
    return elementary.exp(x)


@topic.kernel("float log(float x)", "The natural logarithm.")
def log(state: VmState, x: float) -> float:
    state.spend_little(SERIES_WORK)
    if x <= 0.0:
        raise _undefined("log", x)
    return x if math.isnan(x) else elementary.log(x)


@topic.kernel("float pow(float x, float y)", "x to the power y.")
def power(state: VmState, x: float, y: float) -> float:
    state.spend_little(2 * SERIES_WORK)
    return elementary.power(x, y) if x > 0.0 else _signed_power(x, y)


def _signed_power(x: float, y: float) -> float:
    """Returns a power of a number that is negative, zero or nan."""
    if not math.isfinite(y):
        return elementary.power(abs(x), y) if x != -1.0 or math.isinf(y) else y
    whole = int(min(abs(y), 2.0**53))  # Every larger float is even, as this one is.
    is_root = float(whole) < abs(y) < 2.0**53
    if (x == 0.0 and y < 0.0) or (is_root and x < 0.0 and not math.isinf(x)):
        raise Fault(f"pow({x!r}, {y!r}) is not defined")
    size = elementary.power(abs(x), y)
    return math.copysign(size, x) if whole & 1 and not is_root else size


@topic.kernel(
    "float clamp(float x, float low, float high)", "x, or the end of the range that it is past."
)
def clamp_float(x: float, low: float, high: float) -> float:
    _require_range(low, high)
    return max(min(x, high), low)


@topic.kernel(
    "bounded bounded(float value, float low, float high)",
    "A bounded number. Its value is clamped to its range, now and at every assignment.",
)
def bounded(value: float, low: float, high: float) -> Triple:
    _require_range(low, high)
    return clamp(value, low, high), low, high


@topic.kernel("bounded _within(bounded range, float value, string name)")
def within(range: Triple, value: float, name: Text) -> Triple:
    """Returns a bounded number with a user's value, which is refused, not clamped, out of range."""
    _, low, high = range
    if not low <= value <= high:
        raise Fault(f"{value!r} is outside the range of '{name}', which is {low!r} to {high!r}")
    return value, low, high


def _require_range(low: float, high: float) -> None:
    if not low <= high:
        raise Fault(f"the range {low!r} to {high!r} is empty")
