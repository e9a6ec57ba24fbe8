"""This module has the natives for numbers."""

import math
from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.integers import truncate
from oris.server.interp.vm.operations.numbers import clamp
from oris.server.kernel.intrinsics import wrap
from oris.server.runtime.binding import Raw
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic
from oris.server.space import elementary

topic: Final = Topic("math", "Numbers")
_SERIES_WORK: Final = 15  # A sine or the like costs this many micro-instructions.


def _undefined(function: str, x: float) -> Fault:
    return Fault(f"{function}({x!r}) is not defined")


def _is_angle(function: str, x: float) -> bool:
    """Tells whether x is finite. It raises for an infinity, and is False for nan, which passes."""
    if math.isinf(x):
        raise _undefined(function, x)
    return not math.isnan(x)


class _IntAbs(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        if flow.ints[i] < 0:
            flow.ints[i] = wrap(-flow.ints[i])


class _Abs(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = abs(flow.floats[f])


class _IntMin(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.ints[i] = min(flow.ints[i], flow.ints[i + 1])


class _Min(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = min(flow.floats[f], flow.floats[f + 1])


class _IntMax(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.ints[i] = max(flow.ints[i], flow.ints[i + 1])


class _Max(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = max(flow.floats[f], flow.floats[f + 1])


class _RoundInt(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        """Leaves an int as it is. The float overload would lose its digits."""


class _Floor(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        whole = truncate(flow.floats[f])
        flow.ints[i] = whole - 1 if float(whole) > flow.floats[f] else whole


class _Ceil(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        whole = truncate(flow.floats[f])
        flow.ints[i] = whole + 1 if float(whole) < flow.floats[f] else whole


class _Round(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        whole = truncate(flow.floats[f])
        fraction = flow.floats[f] - float(whole)
        flow.ints[i] = whole + 1 if fraction >= 0.5 else whole - 1 if fraction <= -0.5 else whole


class _Sqrt(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        if flow.floats[f] < 0.0:
            raise _undefined("sqrt", flow.floats[f])
        flow.floats[f] = math.sqrt(flow.floats[f])


class _Sin(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        self.env.state.spend(_SERIES_WORK)
        if _is_angle("sin", flow.floats[f]):
            flow.floats[f] = elementary.sin(flow.floats[f])


class _Cos(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        self.env.state.spend(_SERIES_WORK)
        if _is_angle("cos", flow.floats[f]):
            flow.floats[f] = elementary.cos(flow.floats[f])


class _Atan2(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        self.env.state.spend(_SERIES_WORK)
        flow.floats[f] = elementary.atan2(flow.floats[f], flow.floats[f + 1])


topic.add("int abs(int x)", "", _IntAbs)
topic.add("float abs(float x)", "The size of x, without its sign.", _Abs)
topic.add("int min(int a, int b)", "", _IntMin)
topic.add("float min(float a, float b)", "The smaller of the two.", _Min)
topic.add("int max(int a, int b)", "", _IntMax)
topic.add("float max(float a, float b)", "The larger of the two.", _Max)
topic.add("int floor(int x)", "", _RoundInt)
topic.add("int floor(float x)", "Rounds down.", _Floor)
topic.add("int ceil(int x)", "", _RoundInt)
topic.add("int ceil(float x)", "Rounds up.", _Ceil)
topic.add("int round(int x)", "", _RoundInt)
topic.add("int round(float x)", "Rounds to the nearest int, and halves away from zero.", _Round)
topic.add("float sqrt(float x)", "The square root.", _Sqrt)
topic.add("float sin(float x)", "The sine. Angles are in radians.", _Sin)
topic.add("float cos(float x)", "The cosine.", _Cos)
topic.add(
    "float atan2(float y, float x)", "The angle of the direction (x, y), from -PI to PI.", _Atan2
)


@topic.native("float tan(float x)", "The tangent.")
def tan(env: Environment, x: float) -> float:
    return elementary.tan(x) if _is_angle("tan", x) else x


@topic.native("float asin(float x)", "The angle whose sine is x.")
def asin(env: Environment, x: float) -> float:
    if abs(x) > 1.0:
        raise _undefined("asin", x)
    return x if math.isnan(x) else elementary.asin(x)


@topic.native("float acos(float x)", "The angle whose cosine is x.")
def acos(env: Environment, x: float) -> float:
    if abs(x) > 1.0:
        raise _undefined("acos", x)
    return x if math.isnan(x) else elementary.acos(x)


@topic.native("float atan(float x)", "The angle whose tangent is x.")
def atan(env: Environment, x: float) -> float:
    return elementary.atan2(x, 1.0)


class _Exp(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        self.env.state.spend(_SERIES_WORK)
        flow.floats[f] = elementary.exp(flow.floats[f])


topic.add("float exp(float x)", "e to the power x.", _Exp)


@topic.native("float log(float x)", "The natural logarithm.")
def log(env: Environment, x: float) -> float:
    if x <= 0.0:
        raise _undefined("log", x)
    return x if math.isnan(x) else elementary.log(x)


@topic.native("float pow(float x, float y)", "x to the power y.")
def power(env: Environment, x: float, y: float) -> float:
    if math.isinf(y) or math.isnan(y):
        return elementary.power(abs(x), y) if x != -1.0 or math.isinf(y) else y
    parity = abs(math.fmod(y, 2.0))  # It is 0 for an even y, and 1 for an odd one.
    is_root = parity != 0.0 and parity != 1.0
    if (x == 0.0 and y < 0.0) or (is_root and x < 0.0 and not math.isinf(x)):
        raise Fault(f"pow({x!r}, {y!r}) is not defined")
    size = elementary.power(abs(x), y)
    return math.copysign(size, x) if parity == 1.0 else size


class _Clamp(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        low, high = flow.floats[f + 1], flow.floats[f + 2]
        _require_range(low, high)
        flow.floats[f] = max(min(flow.floats[f], high), low)


topic.add(
    "float clamp(float x, float low, float high)",
    "x, or the end of the range that it is past.",
    _Clamp,
)


@topic.native(
    "bounded bounded(float value, float low, float high)",
    "A bounded number. Its value is clamped to its range, now and at every assignment.",
)
def bounded(env: Environment, value: float, low: float, high: float) -> tuple[float, float, float]:
    _require_range(low, high)
    return clamp(value, low, high), low, high


@topic.native("bounded _within(bounded range, float value, string name)")
def within(
    env: Environment, range: tuple[float, float, float], value: float, name: str
) -> tuple[float, float, float]:
    """Returns a bounded number with a user's value, which is refused, not clamped, out of range."""
    _, low, high = range
    if not low <= value <= high:
        raise Fault(f"{value!r} is outside the range of '{name}', which is {low!r} to {high!r}")
    return value, low, high


def _require_range(low: float, high: float) -> None:
    if not low <= high:
        raise Fault(f"the range {low!r} to {high!r} is empty")
