"""This module defines rays and their hits. Both are tuples, which compile to registers."""

import math
from typing import Final, TypeAlias

from oris.server.space import algebra
from oris.server.space.algebra import ZERO, Vector

CONTACT_TOLERANCE: Final = 1e-9  # Metres. Solids this close are in contact.

# A ray has an origin, a unit direction, and the least distance at which it hits anything.
Ray: TypeAlias = tuple[Vector, Vector, float]
# A hit has a distance, a normal of any length and either sign, and whether there is a hit at all.
# If there is none, the distance is the ray's length.
Hit: TypeAlias = tuple[float, Vector, bool]


def no_hit(length: float) -> Hit:
    return length, ZERO, False


def point_at(ray: Ray, distance: float) -> Vector:
    return algebra.along(ray[0], ray[1], distance)


def nearer_hit(ray: Ray, hit: Hit, distance: float, normal: Vector) -> Hit:
    """Returns a hit at that distance, unless it is off the ray or `hit` is at least as near."""
    is_tie = hit[2] & (distance == hit[0])
    return (distance, normal, True) if ray[2] <= distance <= hit[0] and not is_tie else hit


def box_entry(ray: Ray, length: float, low: Vector, high: Vector, margin: float) -> float:
    """Returns where a ray enters a box grown by a margin, or else infinity: the slab test."""
    origin, direction, near = ray
    first, last = algebra.minus(low, origin), algebra.minus(high, origin)
    x = _slab(first[0] - margin, last[0] + margin, direction[0])
    y = _slab(first[1] - margin, last[1] + margin, direction[1])
    z = _slab(first[2] - margin, last[2] + margin, direction[2])
    enter = max(near, x[0], y[0], z[0])
    return enter if enter <= min(length, x[1], y[1], z[1]) else math.inf


def _slab(first: float, last: float, speed: float) -> tuple[float, float]:
    """Returns the distances between which a ray is in a range of one axis, from its origin."""
    if speed != 0.0:
        return min(first / speed, last / speed), max(first / speed, last / speed)
    return (math.inf, -math.inf) if first > 0.0 or last < 0.0 else (-math.inf, math.inf)
