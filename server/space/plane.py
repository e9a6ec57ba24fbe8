"""This module defines the world's ground plane, and rectangles on it."""

import math

from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import unlikely
from oris.server.kernel.memory import Memory
from oris.server.kernel.records import Record, Singleton
from oris.server.space.algebra import Vector
from oris.server.space.body import MAX_MAGNITUDE


class Plane(Singleton, slot=16):
    """The plane is the extent of the ground: unbounded, walled, or wrapped as a torus."""

    width: float  # It is 0 if there are no bounds.
    height: float  # The extent along the plane's y, which is the world's -z.
    wrap: bool
    period_x: float  # How far it is round the torus, or infinity.
    period_z: float
    half_period: float  # Half the lesser of those.
    # A point whose x and y lie strictly between these needs no confining.
    low: float
    high_x: float
    high_y: float

    def __init__(self, memory: Memory) -> None:
        super().__init__(memory)
        self.set_bounds(0.0, 0.0, False)

    def set_bounds(self, width: float, height: float, wrap: bool) -> None:
        """Changes the extent. If there may be bodies, call `Space.set_plane` instead."""
        self.width, self.height, self.wrap = width, height, wrap
        self.period_x, self.period_z = (width, height) if wrap else (math.inf, math.inf)
        self.half_period = 0.5 * min(self.period_x, self.period_z)
        self.low = 0.0 if width > 0.0 else -MAX_MAGNITUDE
        self.high_x, self.high_y = (width, height) if width > 0.0 else (-self.low, -self.low)

    @inline
    def confined(self, point: Vector) -> Vector:
        """Returns the point wrapped or clamped into the plane's bounds."""
        x, up, y = point[0], point[1], 0.0 - point[2]
        if not (self.low < x < self.high_x and self.low < y < self.high_y):
            x, y = self._bounded(x, self.width), self._bounded(y, self.height)
        return x + 0.0, _clamp(up, -MAX_MAGNITUDE, MAX_MAGNITUDE) + 0.0, 0.0 - y

    @noinline
    def _bounded(self, value: float, size: float) -> float:
        value = _clamp(value, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        if self.wrap:
            return _wrap(value, size)
        return _clamp(value, 0.0, size) if size > 0.0 else value

    @inline
    def offset(self, start: Vector, end: Vector) -> Vector:
        """Returns the vector between two points, the short way round a torus."""
        x, z = end[0] - start[0], end[2] - start[2]
        if unlikely(abs(x) > self.period_x):
            x = math.fmod(x, self.width)
        if unlikely(abs(z) > self.period_z):
            z = math.fmod(z, self.height)
        return _shortest(x, self.period_x), end[1] - start[1], _shortest(z, self.period_z)

    @inline
    def offset_within(self, start: Vector, end: Vector) -> Vector:
        """Does the same in less time, for two points that are confined, such as bodies' origins."""
        x, z = end[0] - start[0], end[2] - start[2]
        if unlikely(max(abs(x), abs(z)) > self.half_period):
            x, z = _shortest(x, self.period_x), _shortest(z, self.period_z)
        return x, end[1] - start[1], z


class Area(Record):
    """An area is a rectangle on the plane. A side may be at infinity, or past a torus's edge."""

    plane: Plane
    west: float
    east: float
    south: float
    north: float

    def contains(self, point: Vector, reach: float) -> bool:
        """Tells whether the area holds a point and all that is within reach of it."""
        in_x = _spans(self.west, self.east, point[0], reach, self.plane.period_x)
        return in_x and _spans(self.south, self.north, 0.0 - point[2], reach, self.plane.period_z)


def new_area(plane: Plane, west: float, east: float, south: float, north: float) -> Area:
    area = new(plane, Area)
    area.west, area.east, area.south, area.north = west, east, south, north
    return area


def _spans(low: float, high: float, value: float, reach: float, period: float) -> bool:
    """Tells whether a range holds a value and all within reach of it, on one axis of a torus."""
    if period < math.inf:
        value = value - period if value > high else value + period if value < low else value
    return low <= value - reach and value + reach <= high


def _clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def _wrap(value: float, size: float) -> float:
    if 0.0 <= value < size:
        return value
    rest = value - size if value >= size else value  # Exact, and the usual case.
    if abs(rest) >= size:
        rest = math.fmod(value, size)
    rest = rest + size if rest < 0.0 else rest
    return rest if rest < size else 0.0  # A tiny negative value may have rounded up to `size`.


@inline
def _shortest(difference: float, period: float) -> float:
    """Returns a difference of at most one period, taken the short way round."""
    lap = math.copysign(period, difference)
    return difference - lap if abs(difference) > 0.5 * period else difference
