"""This module defines rays, and the primitive solids of contours, each in its own frame."""

import math

from oris.server.space import algebra
from oris.server.space.algebra import UP, ZERO, Vector, along, component, dot
from oris.server.space.convex import CONTACT_TOLERANCE, Convex


class RayCast:
    """A ray cast is a ray, and the nearest hit that has been recorded on it."""

    def __init__(self, origin: Vector, direction: Vector, near: float, far: float) -> None:
        self.origin = origin
        self.direction = direction  # A unit vector.
        self.min_distance = near
        self.distance = far  # The ray's length, or the nearest hit's distance once `hit`.
        self.hit = False
        self.normal = ZERO  # It is perpendicular to the surface, with any length and either sign.

    def at(self, distance: float) -> Vector:
        return along(self.origin, self.direction, distance)

    def crosses_box(self, low: Vector, high: Vector, margin: float) -> bool:
        """Tells whether the rest of the ray meets a box grown by a margin: the slab test."""
        enter, leave = self.min_distance, self.distance
        for axis in range(3):
            start, speed = component(self.origin, axis), component(self.direction, axis)
            first = component(low, axis) - start - margin
            last = component(high, axis) - start + margin
            if speed != 0.0:
                enter = max(enter, min(first / speed, last / speed))
                leave = min(leave, max(first / speed, last / speed))
            elif first > 0.0 or last < 0.0:
                return False
        return enter <= leave

    def record_hit(self, distance: float, normal: Vector) -> None:
        is_tie = self.hit and distance == self.distance
        if self.min_distance <= distance <= self.distance and not is_tie:
            self.distance, self.normal, self.hit = distance, normal, True


class Solid(Convex):
    """A solid is a shape that rays can hit and that can contain points."""

    def intersect_ray(self, ray: RayCast) -> None:
        raise NotImplementedError

    def contains(self, point: Vector) -> bool:
        raise NotImplementedError


def _roots(a: float, half_b: float, c: float) -> tuple[float, float]:
    """Returns the roots of a t^2 + 2 half_b t + c, with minus infinity for each that is missing."""
    discriminant = half_b * half_b - a * c
    if discriminant < 0.0 or (a == 0.0 and half_b == 0.0):
        return -math.inf, -math.inf
    q = -(half_b + math.copysign(math.sqrt(discriminant), half_b))  # This form does not cancel.
    return (q / a if a != 0.0 else -math.inf), (c / q if q != 0.0 else 0.0)


def _project(point: Vector, axis: Vector) -> Vector:
    """Drops a point's part along an axis, as rounding may put a far hit off its own face."""
    return along(point, axis, -dot(point, axis))


class SphereSolid(Solid):
    """A sphere solid is centred on its origin. As a convex, it is a point with a margin."""

    def __init__(self, radius: float) -> None:
        super().__init__(radius)
        self.margin = radius

    def intersect_ray(self, ray: RayCast) -> None:
        closest = -dot(ray.origin, ray.direction)
        nearest = ray.at(closest)
        square = self.bounding_radius * self.bounding_radius - dot(nearest, nearest)
        if square >= 0.0:
            for distance in (closest - math.sqrt(square), closest + math.sqrt(square)):
                ray.record_hit(distance, ray.at(distance))

    def contains(self, point: Vector) -> bool:
        return algebra.length(point) <= self.bounding_radius + CONTACT_TOLERANCE


class BoxSolid(Solid):
    """A box solid is centred on its origin, and aligned with its axes."""

    def __init__(self, size: Vector) -> None:
        half = algebra.scaled(size, 0.5)
        super().__init__(algebra.length(half))
        self.half = half

    def support(self, direction: Vector) -> Vector:
        x, y, z = self.half
        return (
            math.copysign(x, direction[0]),
            math.copysign(y, direction[1]),
            math.copysign(z, direction[2]),
        )

    def intersect_ray(self, ray: RayCast) -> None:
        for axis in (algebra.RIGHT, UP, algebra.BACK):
            speed, start = dot(ray.direction, axis), dot(ray.origin, axis)
            half = dot(self.half, axis)
            if speed != 0.0:
                for distance in ((-half - start) / speed, (half - start) / speed):
                    if self.contains(_project(ray.at(distance), axis)):
                        ray.record_hit(distance, axis)

    def contains(self, point: Vector) -> bool:
        x, y, z = self.half
        return (
            abs(point[0]) <= x + CONTACT_TOLERANCE
            and abs(point[1]) <= y + CONTACT_TOLERANCE
            and abs(point[2]) <= z + CONTACT_TOLERANCE
        )


class FrustumSolid(Solid):
    """A frustum solid is a cylinder or a cone round the Y axis, given its radius at each end.

    `top` must not exceed `bottom`, from which the bounding radius is taken.
    """

    def __init__(self, bottom: float, top: float, height: float) -> None:
        super().__init__(algebra.length((bottom, 0.5 * height, 0.0)))
        self.half = 0.5 * height  # It reaches this far above and below its origin.
        self.middle_radius = 0.5 * (bottom + top)
        self.slope = (top - bottom) / height if height > 0.0 else 0.0  # Radius gained per height.

    def radius_at(self, y: float) -> float:
        return self.middle_radius + self.slope * y

    def support(self, direction: Vector) -> Vector:
        level = direction[0], 0.0, direction[2]
        y = math.copysign(self.half, direction[1] + self.slope * algebra.length(level))
        return along((0.0, y, 0.0), algebra.normalized(level), self.radius_at(y))

    def intersect_ray(self, ray: RayCast) -> None:
        # Solved from the ray's nearest approach, since a far origin would swamp the radius.
        closest = -dot(ray.origin, ray.direction)
        x, y, z = ray.at(closest)
        dx, dy, dz = ray.direction
        radius, growth = self.radius_at(y), self.slope * dy
        for root in _roots(
            dx * dx + dz * dz - growth * growth,
            x * dx + z * dz - radius * growth,
            x * x + z * z - radius * radius,
        ):
            if abs(y + dy * root) <= self.half + CONTACT_TOLERANCE:
                px, py, pz = along((x, y, z), ray.direction, root)
                normal = (px, -self.slope * self.radius_at(py), pz) if px or pz else UP
                ray.record_hit(closest + root, normal)
        if dy != 0.0:  # The side is done, and these are the two caps.
            for level in (-self.half, self.half):
                distance = (level - ray.origin[1]) / dy
                px, _, pz = ray.at(distance)
                if self.contains((px, level, pz)):
                    ray.record_hit(distance, UP)

    def contains(self, point: Vector) -> bool:
        x, y, z = point
        return (
            abs(y) <= self.half + CONTACT_TOLERANCE
            and algebra.length((x, 0.0, z)) <= self.radius_at(y) + CONTACT_TOLERANCE
        )
