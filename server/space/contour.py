"""This module is the narrow phase of collision detection, which tests the solids of shapes.

Poses are relative to the query's origin, so that nothing here need know of a torus.
"""

from oris.server.space import algebra
from oris.server.space.algebra import IDENTITY, ZERO, Vector
from oris.server.space.convex import CONTACT_TOLERANCE, Convex, SolidPose, bounds, gjk_intersects
from oris.server.space.mesh import CollisionMesh
from oris.server.space.solids import RayCast, Solid


class Contour:
    """A contour is a compound collision shape: a list of solids, each with its local pose."""

    def __init__(self, solids: list[tuple[Solid, SolidPose]]) -> None:
        self.solids = solids
        self.bounding_radius = max(
            [algebra.length(pose.origin) + solid.bounding_radius for solid, pose in solids]
        )

    def intersect_ray(self, ray: RayCast, pose: SolidPose) -> bool:
        """Records a hit that is the nearest so far, and tells whether there was one.

        The recorded normal faces the ray.
        """
        nearer = False
        for solid, own in self.solids:
            placed = own.then(pose)
            origin, scale = placed.to_local(ray.origin), placed.scale
            direction = placed.direction_to_local(ray.direction)
            local = RayCast(origin, direction, ray.min_distance / scale, ray.distance / scale)
            local.hit = ray.hit
            solid.intersect_ray(local)
            if not algebra.is_zero(local.normal):  # Only a new hit sets the normal.
                normal = algebra.normalized(algebra.rotated(placed.rotation, local.normal))
                is_away = algebra.dot(normal, ray.direction) > 0.0
                ray.normal = algebra.minus(ZERO, normal) if is_away else algebra.plus(ZERO, normal)
                ray.distance, ray.hit, nearer = local.distance * scale + 0.0, True, True
        return nearer

    def contains(self, point: Vector, pose: SolidPose) -> bool:
        return any(solid.contains(own.then(pose).to_local(point)) for solid, own in self.solids)

    def touches(self, pose: SolidPose, other: "Contour", other_pose: SolidPose) -> bool:
        others = [(solid, own.then(other_pose)) for solid, own in other.solids]
        for solid, own in self.solids:
            placed = own.then(pose)
            for other_solid, other_placed in others:
                if _overlap(solid, placed, other_solid, other_placed):
                    return True
        return False

    def obstructs(self, pose: SolidPose, probe: Convex) -> bool:
        """Tells whether a probe at the origin meets a primitive, or the surface of a mesh."""
        at_origin = SolidPose(ZERO, IDENTITY, 1.0)
        return any(
            _touches_convex(solid, own.then(pose), probe, at_origin) for solid, own in self.solids
        )


def _touches_convex(solid: Solid, pose: SolidPose, convex: Convex, convex_pose: SolidPose) -> bool:
    if not isinstance(solid, CollisionMesh):
        return gjk_intersects(solid, pose, convex, convex_pose)
    low, high = bounds(convex, convex_pose, pose)
    triangles = solid.triangles_in(low, high)
    return any(gjk_intersects(each, pose, convex, convex_pose) for each in triangles)


def _overlap(first: Solid, first_pose: SolidPose, second: Solid, second_pose: SolidPose) -> bool:
    first_radius = first.bounding_radius * first_pose.scale
    second_radius = second.bounding_radius * second_pose.scale
    distance = algebra.length(algebra.minus(first_pose.origin, second_pose.origin))
    if distance > first_radius + second_radius + CONTACT_TOLERANCE:
        return False
    # A mesh goes first, or of two meshes the larger.
    if isinstance(second, CollisionMesh) and (
        not isinstance(first, CollisionMesh) or second_radius > first_radius
    ):
        return _overlap(second, second_pose, first, first_pose)
    if not isinstance(first, CollisionMesh):
        return gjk_intersects(first, first_pose, second, second_pose)
    low, high = bounds(second, second_pose, first_pose)
    for triangle in first.triangles_in(low, high):
        if _touches_convex(second, second_pose, triangle, first_pose):
            return True
    # With no surfaces crossing, one point decides whether either is inside the other.
    if not isinstance(second, CollisionMesh):
        return first.contains(first_pose.to_local(second_pose.origin))
    return _inside(second, second_pose, first, first_pose) or _inside(
        first, first_pose, second, second_pose
    )


def _inside(
    inner: CollisionMesh, inner_pose: SolidPose, outer: CollisionMesh, outer_pose: SolidPose
) -> bool:
    """Tells whether one mesh lies inside another, given that their surfaces do not cross."""
    return outer.contains(outer_pose.to_local(inner_pose.to_outer(inner.some_point)))
