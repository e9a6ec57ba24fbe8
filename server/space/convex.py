"""This module tests convex solids for contact, by the GJK (Gilbert-Johnson-Keerthi) algorithm."""

import math
from typing import Final, TypeAlias

from oris.server.kernel.directives import noinline
from oris.server.kernel.intrinsics import bit_count
from oris.server.space import algebra
from oris.server.space.algebra import BACK, RIGHT, UP, ZERO, Vector, cross, dot, minus, plus, scaled
from oris.server.space.mesh import CollisionMesh
from oris.server.space.query_budget import QueryBudget
from oris.server.space.rays import CONTACT_TOLERANCE
from oris.server.space.solid_pose import SolidPose, direction_to_local, to_local, to_outer
from oris.server.space.solids import (
    BoxSolid,
    FrustumSolid,
    Solid,
    SphereSolid,
    SweptColumn,
    Triangle,
)

_MAX_ITERATIONS: Final = 100
_ITERATION_WORK: Final = 25  # An iteration costs this many micro-instructions,
_BOUNDS_WORK: Final = 60  # and a bounding box this many.

# This is a simplex's point nearest the origin, with a bit for each of the vertices that span it.
_Nearest: TypeAlias = tuple[Vector, int]


@noinline
def _support(solid: Solid, direction: Vector) -> Vector:
    """Returns the farthest point in a direction of a solid's core, which lacks its margin."""
    if isinstance(solid, FrustumSolid):
        return solid.support(direction)
    if isinstance(solid, BoxSolid):
        return solid.support(direction)
    if isinstance(solid, Triangle):
        return solid.support(direction)
    if isinstance(solid, SweptColumn):
        return solid.support(direction)
    if isinstance(solid, CollisionMesh):
        return solid.support(direction)
    return ZERO


def _margin(solid: Solid) -> float:
    return solid.bounding_radius if isinstance(solid, SphereSolid) else 0.0


@noinline
def bounds(solid: Solid, pose: SolidPose, frame: SolidPose) -> tuple[Vector, Vector]:
    """Returns the axis-aligned bounding box of a solid, in another frame."""
    solid.singleton(QueryBudget).take(_BOUNDS_WORK)
    low, high = (math.inf, math.inf, math.inf), (-math.inf, -math.inf, -math.inf)
    for side in range(6):
        axis = RIGHT if side < 2 else UP if side < 4 else BACK
        local_axis = direction_to_local(pose, algebra.rotated(frame[1], axis))
        direction = minus(ZERO, local_axis) if side & 1 else local_axis
        extreme = to_local(frame, to_outer(pose, _support(solid, direction)))
        low, high = algebra.minimum(low, extreme), algebra.maximum(high, extreme)
    pad = (_margin(solid) * pose[2] + CONTACT_TOLERANCE) / frame[2]
    return minus(low, (pad, pad, pad)), plus(high, (pad, pad, pad))


@noinline
def gjk_intersects(
    first: Solid, first_pose: SolidPose, second: Solid, second_pose: SolidPose
) -> bool:
    """Tells whether two convexes touch, by how near their Minkowski difference is to the origin."""
    margin = _margin(first) * first_pose[2] + _margin(second) * second_pose[2] + CONTACT_TOLERANCE
    nearest = minus(first_pose[0], second_pose[0])  # Any first guess will do, but zero.
    nearest = RIGHT if algebra.is_zero(nearest) else nearest
    a = b = c = ZERO  # The simplex is the first `count` of these.
    count = 0
    for _ in range(_MAX_ITERATIONS):
        first.singleton(QueryBudget).take(_ITERATION_WORK)
        on_first = _support(first, direction_to_local(first_pose, scaled(nearest, -1.0)))
        on_second = _support(second, direction_to_local(second_pose, nearest))
        vertex = minus(to_outer(first_pose, on_first), to_outer(second_pose, on_second))
        if dot(vertex, nearest) > margin * math.sqrt(dot(nearest, nearest)):
            return False  # There is a separating plane.
        previous = dot(nearest, nearest) if count else math.inf
        if count == 0:
            a, nearest, kept = vertex, vertex, 1
        elif count == 1:
            b = vertex
            nearest, kept = _nearest_on_segment(a, b, 1, 2)
        elif count == 2:
            c = vertex
            nearest, kept = _nearest_on_triangle(a, b, c, 1, 2, 4)
        else:
            nearest, kept = _nearest_on_tetrahedron(a, b, c, vertex)
        if dot(nearest, nearest) <= margin * margin:
            return True
        if dot(nearest, nearest) >= previous:
            break
        # The vertices that are kept close up, from the last to the first.
        c = c if kept & 4 else vertex
        b, c = (b, c) if kept & 2 else (c, vertex)
        a, b, c = (a, b, c) if kept & 1 else (b, c, vertex)
        count = bit_count(kept)
    # Rounding has stopped the descent before either side was shown, so they are very near.
    return dot(nearest, nearest) <= (margin + 1e-6) * (margin + 1e-6)


def _nearer(best: _Nearest, other: _Nearest) -> _Nearest:
    return other if dot(other[0], other[0]) < dot(best[0], best[0]) else best


@noinline
def _nearest_on_segment(a: Vector, b: Vector, a_bit: int, b_bit: int) -> _Nearest:
    ab = minus(b, a)
    if dot(a, ab) < 0.0 < dot(b, ab):
        return algebra.along(a, ab, -dot(a, ab) / dot(ab, ab)), a_bit | b_bit
    return _nearer((b, b_bit), (a, a_bit))


@noinline
def _nearest_on_triangle(
    a: Vector, b: Vector, c: Vector, a_bit: int, b_bit: int, c_bit: int
) -> _Nearest:
    normal = cross(minus(b, a), minus(c, a))
    u, v, w = dot(cross(a, b), normal), dot(cross(b, c), normal), dot(cross(c, a), normal)
    if min(u, v, w) > 0.0:  # By its barycentric weights, the origin projects inside.
        return scaled(normal, dot(a, normal) / dot(normal, normal)), a_bit | b_bit | c_bit
    best = _nearest_on_segment(b, c, b_bit, c_bit)
    best = _nearer(best, _nearest_on_segment(a, c, a_bit, c_bit))
    return _nearer(best, _nearest_on_segment(a, b, a_bit, b_bit))


@noinline
def _nearest_on_tetrahedron(a: Vector, b: Vector, c: Vector, d: Vector) -> _Nearest:
    if _encloses_origin(a, b, c, d):
        return ZERO, 15
    best = _nearest_on_triangle(b, c, d, 2, 4, 8)
    best = _nearer(best, _nearest_on_triangle(a, c, d, 1, 4, 8))
    best = _nearer(best, _nearest_on_triangle(a, b, d, 1, 2, 8))
    return _nearer(best, _nearest_on_triangle(a, b, c, 1, 2, 4))


def _encloses_origin(a: Vector, b: Vector, c: Vector, d: Vector) -> bool:
    """Tells whether a tetrahedron holds the origin, by the signed volume that each face makes."""
    volumes = dot(b, cross(c, d)), -dot(a, cross(c, d)), dot(a, cross(b, d)), -dot(a, cross(b, c))
    size = algebra.length(plus(plus(minus(b, a), minus(c, a)), minus(d, a)))
    noise = 1e-14 * size * size * size  # A flat simplex has volumes of any sign.
    return min(*volumes) > noise or max(*volumes) < -noise
