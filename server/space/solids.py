"""This module defines the convex solids of contours, each in its own frame.

A solid's `support` is its farthest point in a direction, which is all that GJK needs to know of it.
"""

import math

from oris.server.kernel.directives import noinline
from oris.server.kernel.heap import new
from oris.server.kernel.records import Record, Tagged
from oris.server.space import algebra
from oris.server.space.algebra import BACK, RIGHT, UP, Vector, along, cross, dot, minus
from oris.server.space.rays import CONTACT_TOLERANCE, Hit, Ray, nearer_hit, point_at


class Solid(Tagged):
    """A solid is the volume of one part of a shape, or of a probe that is tested against one."""

    bounding_radius: float  # No point is farther from the origin.


class SphereSolid(Solid, tag=15):
    """A sphere solid is centred on its origin. To GJK it is a point with a margin."""

    def intersect_ray(self, ray: Ray, hit: Hit) -> Hit:
        closest = -dot(ray[0], ray[1])
        nearest = point_at(ray, closest)
        square = self.bounding_radius * self.bounding_radius - dot(nearest, nearest)
        if square >= 0.0:
            enter, leave = closest - math.sqrt(square), closest + math.sqrt(square)
            hit = nearer_hit(ray, hit, enter, point_at(ray, enter))
            hit = nearer_hit(ray, hit, leave, point_at(ray, leave))
        return hit

    def contains(self, point: Vector) -> bool:
        return algebra.length(point) <= self.bounding_radius + CONTACT_TOLERANCE


def new_sphere(world: Record, radius: float) -> SphereSolid:
    sphere = new(world, SphereSolid)
    sphere.bounding_radius = radius
    return sphere


class BoxSolid(Solid, tag=16):
    """A box solid is centred on its origin, and aligned with its axes."""

    half: Vector

    def support(self, direction: Vector) -> Vector:
        x, y, z = self.half
        return (
            math.copysign(x, direction[0]),
            math.copysign(y, direction[1]),
            math.copysign(z, direction[2]),
        )

    def intersect_ray(self, ray: Ray, hit: Hit) -> Hit:
        hit = self._intersect_faces(ray, hit, RIGHT)
        hit = self._intersect_faces(ray, hit, UP)
        return self._intersect_faces(ray, hit, BACK)

    @noinline
    def _intersect_faces(self, ray: Ray, hit: Hit, axis: Vector) -> Hit:
        """Tests the two faces that lie across an axis."""
        start, speed, half = dot(ray[0], axis), dot(ray[1], axis), dot(self.half, axis)
        for side in range(2 if speed != 0.0 else 0):
            distance = ((half if side else -half) - start) / speed
            point = point_at(ray, distance)
            # Its part along the axis is dropped, as rounding may put a far hit off its own face.
            if self.contains(along(point, axis, -dot(point, axis))):
                hit = nearer_hit(ray, hit, distance, axis)
        return hit

    def contains(self, point: Vector) -> bool:
        x, y, z = self.half
        return (
            abs(point[0]) <= x + CONTACT_TOLERANCE
            and abs(point[1]) <= y + CONTACT_TOLERANCE
            and abs(point[2]) <= z + CONTACT_TOLERANCE
        )


def new_box(world: Record, size: Vector) -> BoxSolid:
    box = new(world, BoxSolid)
    box.half = algebra.scaled(size, 0.5)
    box.bounding_radius = algebra.length(box.half)
    return box


class FrustumSolid(Solid, tag=17):
    """A frustum solid is a cylinder or a cone round the Y axis."""

    half: float  # It reaches this far above and below its origin.
    middle_radius: float
    slope: float  # The radius gained for each unit of height.

    def set_size(self, bottom: float, top: float, height: float) -> None:
        """Takes its radius at each end. `top` must not exceed `bottom`."""
        self.bounding_radius = algebra.length((bottom, 0.5 * height, 0.0))
        self.half, self.middle_radius = 0.5 * height, 0.5 * (bottom + top)
        self.slope = (top - bottom) / height if height > 0.0 else 0.0

    def radius_at(self, y: float) -> float:
        return self.middle_radius + self.slope * y

    def support(self, direction: Vector) -> Vector:
        level = direction[0], 0.0, direction[2]
        y = math.copysign(self.half, direction[1] + self.slope * algebra.length(level))
        return along((0.0, y, 0.0), algebra.normalized(level), self.radius_at(y))

    def intersect_ray(self, ray: Ray, hit: Hit) -> Hit:
        origin, direction, _ = ray
        # Solved from the ray's nearest approach, since a far origin would swamp the radius.
        closest = -dot(origin, direction)
        x, y, z = point_at(ray, closest)
        dx, dy, dz = direction
        radius, growth = self.radius_at(y), self.slope * dy
        roots = _roots(
            dx * dx + dz * dz - growth * growth,
            x * dx + z * dz - radius * growth,
            x * x + z * z - radius * radius,
        )
        for at in range(2):
            if abs(y + dy * roots[at]) <= self.half + CONTACT_TOLERANCE:
                px, py, pz = along((x, y, z), direction, roots[at])
                is_tip = px == 0.0 and pz == 0.0
                normal = UP if is_tip else (px, -self.slope * self.radius_at(py), pz)
                hit = nearer_hit(ray, hit, closest + roots[at], normal)
        for cap in range(2 if dy != 0.0 else 0):
            level = self.half if cap else -self.half
            distance = (level - origin[1]) / dy
            px, _height, pz = point_at(ray, distance)
            if self.contains((px, level, pz)):
                hit = nearer_hit(ray, hit, distance, UP)
        return hit

    def contains(self, point: Vector) -> bool:
        x, y, z = point
        return (
            abs(y) <= self.half + CONTACT_TOLERANCE
            and algebra.length((x, 0.0, z)) <= self.radius_at(y) + CONTACT_TOLERANCE
        )


def new_frustum(world: Record, bottom: float, top: float, height: float) -> FrustumSolid:
    frustum = new(world, FrustumSolid)
    frustum.set_size(bottom, top, height)
    return frustum


def _roots(a: float, half_b: float, c: float) -> tuple[float, float]:
    """Returns the roots of a t^2 + 2 half_b t + c, with minus infinity for each that is missing."""
    discriminant = half_b * half_b - a * c
    if discriminant < 0.0 or (a == 0.0 and half_b == 0.0):
        return -math.inf, -math.inf
    q = -(half_b + math.copysign(math.sqrt(discriminant), half_b))  # This form does not cancel.
    return (q / a if a != 0.0 else -math.inf), (c / q if q != 0.0 else 0.0)


class SweptColumn(Solid, tag=18):
    """A swept column is the volume that an upright cylinder passes through between two places."""

    core: FrustumSolid
    start: Vector
    end: Vector

    def set_sweep(self, radius: float, height: float, start: Vector, end: Vector) -> None:
        self.core.set_size(radius, radius, height)
        self.start, self.end = start, end
        reach = max(algebra.length(start), algebra.length(end))
        self.bounding_radius = self.core.bounding_radius + reach

    def support(self, direction: Vector) -> Vector:
        ahead = dot(self.end, direction) > dot(self.start, direction)
        return algebra.plus(self.core.support(direction), self.end if ahead else self.start)


def new_column(world: Record) -> SweptColumn:
    column = new(world, SweptColumn)
    column.core = new(world, FrustumSolid)
    return column


class Triangle(Solid, tag=19):
    """A triangle is one face of a collision mesh."""

    a: Vector
    b: Vector
    c: Vector

    def support(self, direction: Vector) -> Vector:
        best = self.a if dot(self.a, direction) >= dot(self.b, direction) else self.b
        return best if dot(best, direction) >= dot(self.c, direction) else self.c

    def low(self) -> Vector:
        return algebra.minimum(self.a, algebra.minimum(self.b, self.c))

    def high(self) -> Vector:
        return algebra.maximum(self.a, algebra.maximum(self.b, self.c))

    def normal(self) -> Vector:
        return cross(minus(self.b, self.a), minus(self.c, self.a))

    def ray_distance(self, ray: Ray) -> float:
        """Returns how far along the ray's line it is crossed, or minus infinity.

        This is the Moeller-Trumbore test, with the edges included so that no ray slips between two.
        """
        origin, direction, _ = ray
        ab, ac = minus(self.b, self.a), minus(self.c, self.a)
        normal = cross(ab, ac)
        facing = -dot(direction, normal)
        if facing * facing > 1e-24 * dot(normal, normal):  # The ray is not parallel to it.
            start = minus(origin, self.a)
            moment = cross(start, direction)
            u, v = dot(ac, moment) / facing, -dot(ab, moment) / facing
            if u >= -1e-12 and v >= -1e-12 and u + v <= 1.0 + 1e-12:
                return dot(start, normal) / facing
        return -math.inf


def new_triangle(world: Record, a: Vector, b: Vector, c: Vector) -> Triangle:
    triangle = new(world, Triangle)
    triangle.a, triangle.b, triangle.c = a, b, c
    triangle.bounding_radius = math.sqrt(max(dot(a, a), dot(b, b), dot(c, c)))
    return triangle
