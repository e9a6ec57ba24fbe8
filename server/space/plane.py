"""This module defines the world's ground plane, and rectangles on it."""

import math

from oris.server.space.algebra import Vector
from oris.server.space.body import MAX_MAGNITUDE


class Plane:
    """A plane is the extent of the ground: unbounded, walled, or wrapped as a torus."""

    def __init__(self, width: float = 0.0, height: float = 0.0, wrap: bool = False) -> None:
        self.width = width  # 0 if there are no bounds.
        self.height = height  # The extent along the plane's y, which is the world's -z.
        self.wrap = wrap
        self.period_x = width if wrap else math.inf  # How far it is round the torus.
        self.period_z = height if wrap else math.inf

    def confined(self, point: Vector) -> Vector:
        """Returns the point wrapped or clamped into the plane's bounds."""
        x, up, y = _clamp(point[0], -MAX_MAGNITUDE, MAX_MAGNITUDE), point[1], 0.0 - point[2]
        y = _clamp(y, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        if self.wrap:
            x, y = _wrap(x, self.width), _wrap(y, self.height)
        elif self.width > 0.0:
            x, y = _clamp(x, 0.0, self.width), _clamp(y, 0.0, self.height)
        return x + 0.0, _clamp(up, -MAX_MAGNITUDE, MAX_MAGNITUDE) + 0.0, 0.0 - y

    def offset(self, start: Vector, end: Vector) -> Vector:
        """Returns the vector between two points, the short way round a torus."""
        x, z = end[0] - start[0], end[2] - start[2]
        if abs(x) > 0.5 * self.period_x or abs(z) > 0.5 * self.period_z:
            x, z = _shortest(x, self.width), _shortest(z, self.height)
        return x, end[1] - start[1], z

    def offsets(self, start: Vector, end: Vector, reach: float) -> list[Vector]:
        """Returns the shortest offset, and on a torus any others that may be within reach."""
        x, y, z = self.offset(start, end)
        if not self.wrap or 2.0 * reach < min(self.width, self.height):
            return [(x, y, z)]
        xs = [each for each in [x, x - self.width, x + self.width] if abs(each) <= reach]
        zs = [each for each in [z, z - self.height, z + self.height] if abs(each) <= reach]
        return [(i, y, k) for i in xs for k in zs]


class Area:
    """An area is a rectangle on the plane. A side may be at infinity, or past a torus's edge."""

    def __init__(self, plane: Plane, west: float, east: float, south: float, north: float) -> None:
        self.plane = plane
        self.west = west
        self.east = east
        self.south = south
        self.north = north

    def contains(self, point: Vector, reach: float) -> bool:
        """Tells whether the area holds a point and all that is within reach of it."""
        in_x = _spans(self.west, self.east, point[0], reach, self.plane.period_x)
        return in_x and _spans(self.south, self.north, 0.0 - point[2], reach, self.plane.period_z)


def _spans(low: float, high: float, value: float, reach: float, period: float) -> bool:
    """Tells whether a range holds a value and all within reach of it, on one axis of a torus."""
    if period < math.inf:
        value = value - period if value > high else value + period if value < low else value
    return low <= value - reach and value + reach <= high


def _clamp(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def _wrap(value: float, size: float) -> float:
    if 0.0 <= value < size:
        return value
    rest = value - size if value >= size else value  # Exact, and the usual case.
    if abs(rest) >= size:
        rest = math.fmod(value, size)
    rest = rest + size if rest < 0.0 else rest
    return rest if rest < size else 0.0  # A tiny negative value may have rounded up to `size`.


def _shortest(difference: float, size: float) -> float:
    if abs(difference) > size:
        difference = math.fmod(difference, size)
    if difference > 0.5 * size:
        return difference - size
    return difference + size if difference < -0.5 * size else difference
