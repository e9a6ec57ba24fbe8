"""This module defines the volume of a spatial query, with the exact test of what lies in it."""

import math
from typing import Final

from oris.server.kernel.directives import inline
from oris.server.kernel.intrinsics import unlikely
from oris.server.kernel.records import Record
from oris.server.space import algebra
from oris.server.space.algebra import Vector
from oris.server.space.body import Body
from oris.server.space.plane import Plane

ROUNDING: Final = 1.0 + 1e-12  # Squares are compared loosely first, and then roots exactly.


class QueryVolume(Record):
    """A query volume is a sphere, its surface included, or the part of one that lies in a cone."""

    plane: Plane
    centre: Vector
    radius: float
    viewer: Body | None  # This body is left out of the results.
    ignores_height: bool
    is_cone: bool
    forward: Vector
    sine: float  # The sine and cosine of half the cone's angle.
    cosine: float

    @inline
    def squared_distance(self, point: Vector) -> float:
        x, z = abs(point[0] - self.centre[0]), abs(point[2] - self.centre[2])
        x, z = min(x, self.plane.period_x - x), min(z, self.plane.period_z - z)
        y = 0.0 if self.ignores_height else point[1] - self.centre[1]
        return x * x + y * y + z * z

    @inline
    def holds(self, point: Vector, square: float, radius: float) -> bool:
        """Tells whether a sphere meets the volume, given the square of the distance to its centre.

        Only its centre counts for a cone.
        """
        limit = self.radius + radius
        if square > limit * limit * ROUNDING:
            return False
        distance = math.sqrt(square)
        if self.is_cone:
            return (distance <= limit) & self._is_in_cone(point, distance)
        return distance <= limit

    @inline
    def _is_in_cone(self, point: Vector, distance: float) -> bool:
        x, y, z = self.plane.offset_within(self.centre, point)
        offset = x, 0.0 if self.ignores_height else y, z
        lead = algebra.dot(self.forward, offset) - self.cosine * distance
        if unlikely(abs(lead) <= 1e-6 * distance + 1e-100):  # A cosine is too blunt near the edge.
            return self._cone_distance(offset) <= 0.0
        return lead > 0.0

    @inline
    def squared_gap(self, low: Vector, high: Vector) -> float:
        """Returns an exact lower bound for the points in a box: infinity if it is empty."""
        x = _gap(self.centre[0], low[0], high[0], self.plane.period_x)
        z = _gap(self.centre[2], low[2], high[2], self.plane.period_z)
        y = 0.0 if self.ignores_height else _gap(self.centre[1], low[1], high[1], math.inf)
        return x * x + y * y + z * z

    def cone_misses(self, low: Vector, high: Vector) -> bool:
        """Tells whether the sphere round a box misses the cone, with slack for rounding."""
        if low[0] > high[0]:
            return True
        x, y, z = algebra.scaled(algebra.minus(high, low), 0.5)
        plane = self.plane
        offset = plane.offset(self.centre, algebra.plus(low, (x, y, z)))
        slack = 1e-12 * (_manhattan(self.centre) + _manhattan(offset) + x + y + z)
        if plane.wrap and (
            abs(offset[0]) + x + slack >= 0.5 * plane.width
            or abs(offset[2]) + z + slack >= 0.5 * plane.height
        ):
            return False  # The short way to a part of it goes round the other side.
        if self.ignores_height:
            offset, y = (offset[0], 0.0, offset[2]), 0.0
        return self._cone_distance(offset) > algebra.length((x, y, z)) + slack

    def _cone_distance(self, offset: Vector) -> float:
        """Returns a lower bound on the distance to the cone, which is positive only outside it."""
        lateral = algebra.length(algebra.cross(self.forward, offset))
        return lateral * self.cosine - algebra.dot(self.forward, offset) * self.sine


def _manhattan(a: Vector) -> float:
    return abs(a[0]) + abs(a[1]) + abs(a[2])


@inline
def _gap(value: float, low: float, high: float, period: float) -> float:
    """Returns the distance from a value to a range, the short way round a torus."""
    near, far = max(low - value, value - high), max(high - value, value - low)
    return max(0.0, min(near, period - far))
