"""This module tests convex solids for contact, by the GJK (Gilbert-Johnson-Keerthi) algorithm."""

import math
from typing import Final

from oris.server.space import algebra
from oris.server.space.algebra import ZERO, Rotation, Vector, cross, dot, minus, plus, scaled

CONTACT_TOLERANCE: Final = 1e-9  # Metres. Solids this close are in contact.
_MAX_ITERATIONS: Final = 100


class SolidPose:
    """A solid pose is a similarity transform, from a solid's own frame to an outer one."""

    def __init__(self, origin: Vector, rotation: Rotation, scale: float) -> None:
        self.origin = origin
        self.rotation = rotation
        self.scale = scale

    def to_outer(self, point: Vector) -> Vector:
        return algebra.along(self.origin, algebra.rotated(self.rotation, point), self.scale)

    def to_local(self, point: Vector) -> Vector:
        return scaled(self.direction_to_local(minus(point, self.origin)), 1.0 / self.scale)

    def direction_to_local(self, direction: Vector) -> Vector:
        return algebra.rotated(algebra.inverse(self.rotation), direction)

    def then(self, outer: "SolidPose") -> "SolidPose":
        """Returns the transform that applies this pose, and then `outer`."""
        rotation = algebra.composed(outer.rotation, self.rotation)
        return SolidPose(outer.to_outer(self.origin), rotation, outer.scale * self.scale)


class Convex:
    """A convex is a core, given by its support function, and all within `margin` of that core."""

    def __init__(self, bounding_radius: float) -> None:
        self.bounding_radius = bounding_radius  # No point is farther from the origin.
        self.margin = 0.0

    def support(self, direction: Vector) -> Vector:
        """Returns the core's farthest point in a direction."""
        return ZERO


class Triangle(Convex):
    """A triangle is one face of a collision mesh."""

    def __init__(self, a: Vector, b: Vector, c: Vector) -> None:
        super().__init__(math.sqrt(max(dot(a, a), max(dot(b, b), dot(c, c)))))
        self.a = a
        self.b = b
        self.c = c

    def support(self, direction: Vector) -> Vector:
        best = self.a if dot(self.a, direction) >= dot(self.b, direction) else self.b
        return best if dot(best, direction) >= dot(self.c, direction) else self.c


class SweptConvex(Convex):
    """A swept convex is the volume that a core passes through between two places."""

    def __init__(self, core: Convex, start: Vector, end: Vector) -> None:
        super().__init__(core.bounding_radius + max(algebra.length(start), algebra.length(end)))
        self.core = core
        self.start = start
        self.end = end

    def support(self, direction: Vector) -> Vector:
        ahead = dot(self.end, direction) > dot(self.start, direction)
        return plus(self.core.support(direction), self.end if ahead else self.start)


def bounds(convex: Convex, pose: SolidPose, frame: SolidPose) -> tuple[Vector, Vector]:
    """Returns the axis-aligned bounding box of a convex, in another frame."""
    low = high = frame.to_local(pose.to_outer(convex.support(algebra.UP)))
    for axis in (algebra.RIGHT, algebra.UP, algebra.BACK):
        local_axis = pose.direction_to_local(algebra.rotated(frame.rotation, axis))
        for direction in (local_axis, minus(ZERO, local_axis)):
            extreme = frame.to_local(pose.to_outer(convex.support(direction)))
            low, high = algebra.minimum(low, extreme), algebra.maximum(high, extreme)
    pad = (convex.margin * pose.scale + CONTACT_TOLERANCE) / frame.scale
    return minus(low, (pad, pad, pad)), plus(high, (pad, pad, pad))


def gjk_intersects(
    first: Convex, first_pose: SolidPose, second: Convex, second_pose: SolidPose
) -> bool:
    """Tells whether two convexes touch, by how near their Minkowski difference is to the origin."""
    margin = first.margin * first_pose.scale + second.margin * second_pose.scale + CONTACT_TOLERANCE
    nearest = minus(first_pose.origin, second_pose.origin)  # Any first guess will do, but zero.
    nearest = algebra.RIGHT if algebra.is_zero(nearest) else nearest
    simplex: list[Vector] = []
    for _ in range(_MAX_ITERATIONS):
        on_first = first.support(first_pose.direction_to_local(scaled(nearest, -1.0)))
        on_second = second.support(second_pose.direction_to_local(nearest))
        vertex = minus(first_pose.to_outer(on_first), second_pose.to_outer(on_second))
        distance = math.sqrt(dot(nearest, nearest))
        if dot(vertex, nearest) > margin * distance:
            return False  # There is a separating plane.
        previous = dot(nearest, nearest) if simplex else math.inf
        nearest, simplex = _nearest_on([*simplex, vertex])
        if dot(nearest, nearest) <= margin * margin:
            return True
        if dot(nearest, nearest) >= previous:
            break
    # Rounding has stopped the descent before either side was shown, so they are very near.
    return dot(nearest, nearest) <= (margin + 1e-6) * (margin + 1e-6)


def _nearest_on(vertices: list[Vector]) -> tuple[Vector, list[Vector]]:
    """Returns the simplex's point nearest the origin, and the fewest vertices that span it."""
    if len(vertices) == 1:
        return vertices[0], vertices
    a, ab = vertices[0], minus(vertices[1], vertices[0])
    if len(vertices) == 2:
        if dot(a, ab) < 0.0 < dot(vertices[1], ab):
            return algebra.along(a, ab, -dot(a, ab) / dot(ab, ab)), vertices
    elif len(vertices) == 3:
        b, c = vertices[1], vertices[2]
        normal = cross(ab, minus(c, a))
        u, v, w = dot(cross(a, b), normal), dot(cross(b, c), normal), dot(cross(c, a), normal)
        if min(min(u, v), w) > 0.0:  # By its barycentric weights, the origin projects inside.
            return scaled(normal, dot(a, normal) / dot(normal, normal)), vertices
    elif _encloses_origin(a, vertices[1], vertices[2], vertices[3]):
        return ZERO, vertices
    # The nearest point is on the boundary, so each simplex with one vertex fewer is tried.
    best, best_vertices = _nearest_on(vertices[1:])
    for left_out in range(1, len(vertices)):
        point, fewer = _nearest_on(vertices[:left_out] + vertices[left_out + 1 :])
        if dot(point, point) < dot(best, best):
            best, best_vertices = point, fewer
    return best, best_vertices


def _encloses_origin(a: Vector, b: Vector, c: Vector, d: Vector) -> bool:
    """Tells whether a tetrahedron holds the origin, by the signed volume that each face makes."""
    volumes = [dot(b, cross(c, d)), -dot(a, cross(c, d)), dot(a, cross(b, d)), -dot(a, cross(b, c))]
    size = algebra.length(plus(plus(minus(b, a), minus(c, a)), minus(d, a)))
    noise = 1e-14 * size * size * size  # A flat simplex has volumes of any sign.
    return min(volumes) > noise or max(volumes) < -noise
