"""This module tests triangle meshes, through a bounding volume hierarchy (BVH)."""

import math
from collections.abc import Iterable
from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from oris.server.space import algebra
from oris.server.space.algebra import ZERO, Vector, cross, dot, maximum, minimum, minus, plus
from oris.server.space.convex import CONTACT_TOLERANCE, Triangle
from oris.server.space.solids import RayCast, Solid

_LEAF_SIZE: Final = 6
_SKEW: Vector = algebra.normalized((0.5377, 0.6916, 0.4823))  # Few edges are parallel to this.


class _BvhNode:
    def __init__(self, triangles: list[Triangle]) -> None:
        self.low = self.high = triangles[0].a
        for triangle in triangles:
            self.low = minimum(self.low, _low(triangle))
            self.high = maximum(self.high, _high(triangle))
        self.triangles = triangles
        self.children: list[_BvhNode] = []

    def split(self) -> None:
        """Splits a node when first entered, so that a mesh's unused parts cost nothing."""
        if len(self.triangles) > _LEAF_SIZE:
            x, y, z = minus(self.high, self.low)
            axis = algebra.RIGHT if x >= y and x >= z else algebra.UP if y >= z else algebra.BACK
            keys = [dot(plus(plus(each.a, each.b), each.c), axis) for each in self.triangles]
            ordered = [self.triangles[at] for at in sorted(range(len(keys)), key=keys.__getitem__)]
            middle = len(ordered) // 2
            self.children = [_BvhNode(ordered[:middle]), _BvhNode(ordered[middle:])]
            self.triangles = []


class CollisionMesh(Solid):
    """A collision mesh is a solid made of triangles, which need not be convex or closed."""

    def __init__(self, coordinates: Iterable[float]) -> None:
        """Takes nine numbers for each triangle, and at least one triangle."""
        numbers = vec[float](coordinates)
        triangles: list[Triangle] = []
        for at in range(0, len(numbers), 9):
            a, b, c = _vertex(numbers, at), _vertex(numbers, at + 3), _vertex(numbers, at + 6)
            triangles.append(Triangle(a, b, c))
        super().__init__(max([triangle.bounding_radius for triangle in triangles]))
        self.root = _BvhNode(triangles)
        self.some_point = triangles[0].a  # Any point of the surface serves to test containment.

    def support(self, direction: Vector) -> Vector:
        """Returns the support point of the bounding box, since a mesh is not convex."""
        x, y, z = direction
        low, high = self.root.low, self.root.high
        return (
            high[0] if x > 0.0 else low[0],
            high[1] if y > 0.0 else low[1],
            high[2] if z > 0.0 else low[2],
        )

    def intersect_ray(self, ray: RayCast) -> None:
        for triangle in self._triangles_along(ray):
            ray.record_hit(_ray_distance(ray, triangle), _normal(triangle))

    def _triangles_along(self, ray: RayCast) -> list[Triangle]:
        found: list[Triangle] = []
        pending = [self.root]
        while pending:
            node = pending.pop()
            if ray.crosses_box(node.low, node.high, CONTACT_TOLERANCE):
                node.split()
                pending += node.children
                found += node.triangles
        return found

    def triangles_in(self, low: Vector, high: Vector) -> list[Triangle]:
        """Returns the triangles whose bounding boxes meet the given box."""
        found: list[Triangle] = []
        pending = [self.root]
        while pending:
            node = pending.pop()
            if _overlap(node.low, node.high, low, high):
                node.split()
                pending += node.children
                for triangle in node.triangles:
                    if _overlap(_low(triangle), _high(triangle), low, high):
                        found.append(triangle)
        return found

    def contains(self, point: Vector) -> bool:
        """Tells whether a point is on the surface, or inside it by rays in two opposite directions.

        So an open mesh has no inside. An odd count of crossings means inside, however the faces are
        wound. Where a model's closed pieces overlap the count is even, but the winding number is
        not 0.
        """
        touching = RayCast(point, _SKEW, -2.0 * CONTACT_TOLERANCE, 2.0 * CONTACT_TOLERANCE)
        self.intersect_ray(touching)
        if touching.hit:
            return True
        ahead = self._winding(RayCast(point, _SKEW, 0.0, math.inf))
        if ahead == 0:
            return False
        behind = self._winding(RayCast(point, minus(ZERO, _SKEW), 0.0, math.inf))
        return ahead & behind & 1 == 1 or ahead == behind  # Both are odd, or they agree.

    def _winding(self, ray: RayCast) -> i64:
        """Returns the count of faces that a ray crosses from behind, less those from the front."""
        count: i64 = 0
        for triangle in self._triangles_along(ray):
            if _ray_distance(ray, triangle) >= 0.0:
                count += 1 if dot(_normal(triangle), ray.direction) > 0.0 else -1
        return count


def _vertex(numbers: vec[float], at: i64) -> Vector:
    return numbers[at], numbers[at + 1], numbers[at + 2]


def _low(triangle: Triangle) -> Vector:
    return minimum(triangle.a, minimum(triangle.b, triangle.c))


def _high(triangle: Triangle) -> Vector:
    return maximum(triangle.a, maximum(triangle.b, triangle.c))


def _normal(triangle: Triangle) -> Vector:
    return cross(minus(triangle.b, triangle.a), minus(triangle.c, triangle.a))


def _overlap(low: Vector, high: Vector, other_low: Vector, other_high: Vector) -> bool:
    x, y, z = minus(minimum(high, other_high), maximum(low, other_low))
    return x >= 0.0 and y >= 0.0 and z >= 0.0


def _ray_distance(ray: RayCast, triangle: Triangle) -> float:
    """Returns how far along the ray's line a triangle is crossed, or minus infinity.

    This is the Moeller-Trumbore test, with the edges included so that no ray slips between two.
    """
    ab, ac = minus(triangle.b, triangle.a), minus(triangle.c, triangle.a)
    normal = cross(ab, ac)
    facing = -dot(ray.direction, normal)
    if facing * facing > 1e-24 * dot(normal, normal):  # The ray is not parallel to the triangle.
        start = minus(ray.origin, triangle.a)
        moment = cross(start, ray.direction)
        u, v = dot(ac, moment) / facing, -dot(ab, moment) / facing
        if u >= -1e-12 and v >= -1e-12 and u + v <= 1.0 + 1e-12:
            return dot(start, normal) / facing
    return -math.inf
