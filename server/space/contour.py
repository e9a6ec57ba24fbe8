"""This module is the narrow phase of collision detection, which tests the solids of shapes.

A contour is a shape record whose parts have their solids. Poses are relative to the query's origin,
so that nothing here need know of a torus.
"""

from collections.abc import Callable
from typing import Final, TypeAlias

from oris.server.kernel.directives import noinline
from oris.server.space import algebra
from oris.server.space.algebra import ZERO, Vector
from oris.server.space.convex import bounds, gjk_intersects
from oris.server.space.mesh import CollisionMesh, boxes_meet
from oris.server.space.query_budget import QueryBudget
from oris.server.space.rays import CONTACT_TOLERANCE, Hit, Ray
from oris.server.space.shape_cache import ShapeCache
from oris.server.space.shape_record import BOX, CYLINDER, MESH, SPHERE, PartRecord, ShapeRecord
from oris.server.space.solid_pose import (
    AT_ORIGIN,
    SolidPose,
    direction_to_local,
    to_local,
    to_outer,
)
from oris.server.space.solids import (
    BoxSolid,
    FrustumSolid,
    Solid,
    SphereSolid,
    new_box,
    new_frustum,
    new_sphere,
)

_PART_WORK: Final = 25  # Placing a part, and testing a ray or a point, costs this.
_PAIR_WORK: Final = 4  # Comparing two parts' bounding spheres costs this.

_Test: TypeAlias = Callable[[Solid, SolidPose, Solid, SolidPose], bool]


def is_contour(shape: ShapeRecord | None) -> bool:
    """Tells whether a shape has anything that collides, and if so makes it a contour."""
    if shape is None:
        return False
    if not shape.is_measured:
        _measure(shape)
    return shape.has_contour


@noinline
def _measure(shape: ShapeRecord) -> None:
    shape.unpack()
    for at in range(shape.count):
        part = shape.parts[at]
        if part.solid is None:
            part.solid = _new_solid(part)
        if part.solid is not None:
            reach = algebra.length(part.position) + part.solid.bounding_radius
            shape.has_contour, shape.bounding_radius = True, max(shape.bounding_radius, reach)
    shape.is_measured = True


def _new_solid(part: PartRecord) -> Solid | None:
    source, (radius, height, _) = part.source, part.size
    if source is not None and source.is_coarse:
        return None
    if source is not None and part.kind == MESH:
        return part.singleton(ShapeCache).mesh_of(source)
    if part.kind == BOX:
        return new_box(part, part.size)
    if part.kind == SPHERE:
        return new_sphere(part, radius)
    return new_frustum(part, radius, radius if part.kind == CYLINDER else 0.0, height)


@noinline
def _placed(part: PartRecord, pose: SolidPose) -> SolidPose:
    """Returns the pose of a part, given that of its body."""
    return to_outer(pose, part.position), algebra.composed(pose[1], part.orientation), pose[2]


@noinline
def intersect_ray(contour: ShapeRecord, pose: SolidPose, ray: Ray, hit: Hit) -> Hit:
    """Returns the nearest hit, if one is nearer than `hit`. Its unit normal faces the ray."""
    (origin, direction, near), scale = ray, pose[2]
    for at in range(contour.count):
        part = contour.parts[at]
        if contour.singleton(QueryBudget).take(_PART_WORK) and part.solid is not None:
            placed = _placed(part, pose)
            local = to_local(placed, origin), direction_to_local(placed, direction), near / scale
            distance, normal, _ = _intersect(part.solid, local, (hit[0] / scale, ZERO, hit[2]))
            if not algebra.is_zero(normal):  # Only a new hit sets the normal.
                normal = algebra.normalized(algebra.rotated(placed[1], normal))
                is_away = algebra.dot(normal, direction) > 0.0
                normal = algebra.minus(ZERO, normal) if is_away else algebra.plus(ZERO, normal)
                hit = distance * scale + 0.0, normal, True
    return hit


def _intersect(solid: Solid, ray: Ray, hit: Hit) -> Hit:
    if isinstance(solid, FrustumSolid):
        return solid.intersect_ray(ray, hit)
    if isinstance(solid, BoxSolid):
        return solid.intersect_ray(ray, hit)
    if isinstance(solid, SphereSolid):
        return solid.intersect_ray(ray, hit)
    assert isinstance(solid, CollisionMesh)
    return solid.intersect_ray(ray, hit)


@noinline
def contains_origin(contour: ShapeRecord, pose: SolidPose) -> bool:
    for at in range(contour.count):
        part = contour.parts[at]
        if not contour.singleton(QueryBudget).take(_PART_WORK):
            break
        if part.solid is not None and _contains(part.solid, to_local(_placed(part, pose), ZERO)):
            return True
    return False


def _contains(solid: Solid, point: Vector) -> bool:
    if isinstance(solid, FrustumSolid):
        return solid.contains(point)
    if isinstance(solid, BoxSolid):
        return solid.contains(point)
    if isinstance(solid, SphereSolid):
        return solid.contains(point)
    assert isinstance(solid, CollisionMesh)
    return solid.contains(point)


@noinline
def touches(
    contour: ShapeRecord, pose: SolidPose, other: ShapeRecord, other_pose: SolidPose
) -> bool:
    budget = contour.singleton(QueryBudget)
    for at in range(contour.count):
        part = contour.parts[at]
        if not budget.take(_PART_WORK):
            break
        if part.solid is not None and _touches_contour(
            part.solid, _placed(part, pose), other, other_pose
        ):
            return True
    return False


def _touches_contour(solid: Solid, pose: SolidPose, other: ShapeRecord, frame: SolidPose) -> bool:
    radius = solid.bounding_radius * pose[2]
    for at in range(other.count):
        part = other.parts[at]
        if not other.singleton(QueryBudget).take(_PAIR_WORK):
            break
        if part.solid is not None:
            other_radius = part.solid.bounding_radius * frame[2]
            distance = algebra.length(algebra.minus(pose[0], to_outer(frame, part.position)))
            is_near = not distance > radius + other_radius + CONTACT_TOLERANCE
            if is_near and _overlap(solid, pose, part.solid, _placed(part, frame)):
                return True
    return False


@noinline
def obstructs(contour: ShapeRecord, pose: SolidPose, probe: Solid) -> bool:
    """Tells whether a probe at the origin meets a primitive, or the surface of a mesh."""
    for at in range(contour.count):
        part = contour.parts[at]
        if not contour.singleton(QueryBudget).take(_PART_WORK):
            break
        if part.solid is not None and _touches_convex(
            part.solid, _placed(part, pose), probe, AT_ORIGIN
        ):
            return True
    return False


@noinline
def _touches_convex(solid: Solid, pose: SolidPose, convex: Solid, convex_pose: SolidPose) -> bool:
    if isinstance(solid, CollisionMesh):
        return _any_triangle(solid, pose, convex, convex_pose, gjk_intersects)
    return gjk_intersects(solid, pose, convex, convex_pose)


@noinline
def _any_triangle(
    mesh: CollisionMesh, pose: SolidPose, other: Solid, other_pose: SolidPose, test: _Test
) -> bool:
    """Tells whether any of a mesh's triangles that are near another solid passes a test with it."""
    low, high = bounds(other, other_pose, pose)
    leaf = mesh.leaf_in(mesh.root, low, high)
    while leaf is not None:
        for at in range(leaf.start, leaf.end):
            triangle = mesh.triangles[at]
            is_near = boxes_meet(triangle.low(), triangle.high(), low, high)
            if is_near and test(triangle, pose, other, other_pose):
                return True
        leaf = mesh.leaf_in(leaf.after, low, high)
    return False


def _triangle_touches(
    triangle: Solid, pose: SolidPose, other: Solid, other_pose: SolidPose
) -> bool:
    return _touches_convex(other, other_pose, triangle, pose)


def _overlap(first: Solid, first_pose: SolidPose, second: Solid, second_pose: SolidPose) -> bool:
    # A mesh goes first, or of two meshes the larger.
    is_larger = second.bounding_radius * second_pose[2] > first.bounding_radius * first_pose[2]
    if isinstance(second, CollisionMesh) and (is_larger or not isinstance(first, CollisionMesh)):
        first, first_pose, second, second_pose = second, second_pose, first, first_pose
    if isinstance(first, CollisionMesh):
        return _mesh_overlaps(first, first_pose, second, second_pose)
    return gjk_intersects(first, first_pose, second, second_pose)


@noinline
def _mesh_overlaps(
    mesh: CollisionMesh, pose: SolidPose, other: Solid, other_pose: SolidPose
) -> bool:
    if _any_triangle(mesh, pose, other, other_pose, _triangle_touches):
        return True
    # With no surfaces crossing, one point decides whether either is inside the other.
    if isinstance(other, CollisionMesh):
        return _is_inside(other, other_pose, mesh, pose) or _is_inside(
            mesh, pose, other, other_pose
        )
    return mesh.contains(to_local(pose, other_pose[0]))


def _is_inside(
    inner: CollisionMesh, inner_pose: SolidPose, outer: CollisionMesh, outer_pose: SolidPose
) -> bool:
    """Tells whether one mesh lies inside another, given that their surfaces do not cross."""
    return outer.contains(to_local(outer_pose, to_outer(inner_pose, inner.some_point)))
