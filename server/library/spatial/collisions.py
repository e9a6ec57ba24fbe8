"""This module has the natives for ray casts and overlap tests."""

import math

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.texts import Text
from oris.server.kernel.directives import noinline
from oris.server.kernel.intrinsics import bits_of
from oris.server.library.spatial.result_classes import result_classes
from oris.server.runtime.environment import Environment
from oris.server.runtime.regions import ON_GHOSTS
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import Vector
from oris.server.space.body import Body, body_of, check_vector
from oris.server.space.broad_phase import BroadPhase
from oris.server.space.plane import Plane
from oris.server.space.ray_casts import cast_ray
from oris.server.space.rays import CONTACT_TOLERANCE, Hit, Ray, point_at
from oris.server.space.shape_record import Point
from oris.server.space.space import Space

topic = Topic("contact", "Contours")


@noinline
def _require_in_halo(space: Space, start: Vector, way: Vector, length: float) -> None:
    """Raises `Fault` unless the region sees all of the line from `start` to `start + way * length`.

    Each axis is tested without wrapping, since on a torus a line may leave the halo and come back.
    """
    known, plane = space.known_area, space.plane
    assert known is not None
    space.require_known(start, 0.0)
    if _leaves(known.west, known.east, plane.period_x, start[0], way[0], length) or _leaves(
        known.south, known.north, plane.period_z, -start[2], -way[2], length
    ):
        space.require_known(start, math.inf)  # An endless reach raises the usual error.


def _leaves(low: float, high: float, period: float, at: float, slope: float, length: float) -> bool:
    at += -period if at > high else period if at < low else 0.0
    return slope != 0.0 and not low <= at + slope * length <= high


@topic.kernel("Hit Object2d::throwRay(Class<Object> className, vec2 direction, float range)")
def throw_flat_ray(
    env: Environment, this: Instance, class_name: Text, direction: Point, range: float
) -> Instance | None:
    return throw_ray(env, this, class_name, algebra.from_plane(*direction), range)


@topic.kernel(
    "Hit Object3d::throwRay(Class<Object> className, vec3 direction, float range)",
    "The first contour of that class in a direction of its own frame, or NONE. "
    "It never hits itself or what it carries.",
)
@noinline
def throw_ray(
    env: Environment, this: Instance, class_name: Text, direction: Vector, range: float
) -> Instance | None:
    body, kind = body_of(this), env.state.require_class_named(class_name)
    if algebra.is_zero(check_vector(direction)) or not range >= 0.0:
        raise Fault("a ray needs a direction that is not zero, and a range of 0 or more")
    broad_phase = env.singleton(BroadPhase)
    ray = body.position, algebra.normalized(body.to_world(direction)), 0.0
    broad_phase.budget.begin()
    target, hit = cast_ray(broad_phase, ray, range, (kind, body, None, False))
    broad_phase.budget.pay()
    found = None if target is None else _new_hit(env, target, ray, hit)
    if broad_phase.space.known_area is not None:  # In a region, it must end within sight.
        _require_in_halo(broad_phase.space, ray[0], ray[1], range if target is None else hit[0])
    return found


def _new_hit(env: Environment, target: Body, ray: Ray, hit: Hit) -> Instance:
    plane, classes, (distance, normal, _) = env.singleton(Plane), result_classes(env), hit
    point = plane.confined(point_at(ray, distance)) if plane.wrap else point_at(ray, distance)
    instance, members = env.new_collectable(classes.hit), classes.hit_members
    if place := instance.layout.entry(members[0])[0]:
        instance.row[place - 1] = target.instance.address
    _set_floats(instance, members[1], (distance, 0.0, 0.0), 1)
    _set_floats(instance, members[2], point, 3)
    _set_floats(instance, members[3], normal, 3)
    (x, y), (normal_x, normal_y) = algebra.to_plane(point), algebra.to_plane(normal)
    _set_floats(instance, members[4], (x, y, 0.0), 2)
    _set_floats(instance, members[5], (normal_x, normal_y, 0.0), 2)
    return instance


@noinline
def _set_floats(instance: Instance, member: int, numbers: Vector, width: int) -> None:
    if place := instance.layout.entry(member)[0]:
        for at in range(width):
            instance.row[place - 1 + at] = bits_of(numbers[at])


@topic.kernel(
    "bool Situated::canSee(Object other)", "Whether no third contour lies between their origins."
)
@noinline
def can_see(broad_phase: BroadPhase, this: Instance, other: Instance | None) -> bool:
    body, target, space = body_of(this), body_of(other), broad_phase.space
    x, y, z = space.plane.offset(body.position, target.position)
    if space.known_area is not None:
        _require_in_halo(space, body.position, (x, y, z), 1.0)
    way = x, 0.0 if body.flat else y, z
    length = algebra.length(way)
    if length <= 2 * CONTACT_TOLERANCE:
        return True
    ray = body.position, algebra.normalized(way), CONTACT_TOLERANCE
    broad_phase.budget.begin()
    found, _ = cast_ray(broad_phase, ray, length - CONTACT_TOLERANCE, (None, body, target, False))
    broad_phase.budget.pay()
    return found is None


@topic.kernel(
    "bool Situated::intersects(Object other)",
    "Whether their shapes overlap or touch.",
    in_region=ON_GHOSTS,
)
def intersects(broad_phase: BroadPhase, this: Instance, other: Instance | None) -> bool:
    broad_phase.budget.begin()
    is_touching = broad_phase.are_touching(body_of(this), body_of(other))
    broad_phase.budget.pay()
    return is_touching


@topic.kernel("bool Object2d::contains(vec2 p)", in_region=ON_GHOSTS)
def contains_flat(broad_phase: BroadPhase, this: Instance, point: Point) -> bool:
    return contains(broad_phase, this, algebra.from_plane(*point))


@topic.kernel(
    "bool Object3d::contains(vec3 p)",
    "Whether a point of the world is in its shape, or on it.",
    in_region=ON_GHOSTS,
)
@noinline
def contains(broad_phase: BroadPhase, this: Instance, point: Vector) -> bool:
    broad_phase.budget.begin()
    is_inside = broad_phase.contains(body_of(this), check_vector(point))
    broad_phase.budget.pay()
    return is_inside
