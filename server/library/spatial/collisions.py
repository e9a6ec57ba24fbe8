"""This module has the natives for ray casts and overlap tests, and detects collisions."""

import math
from typing import Any, cast

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import ALIVE, REMOTE, Instance
from oris.server.interp.vm.types import FLOAT, OBJECT
from oris.server.library.vectors import Point
from oris.server.runtime.environment import Environment
from oris.server.runtime.regions import ON_GHOSTS, InRegion
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import Vector
from oris.server.space.body import body_of, check_vector
from oris.server.space.convex import CONTACT_TOLERANCE
from oris.server.space.solids import RayCast

topic = Topic("contact", "Contours")
_WORK = 300  # One test costs this many micro-instructions.


def _throw_ray_in_halo(
    env: Environment, this: Instance, class_name: str, way: tuple[float, ...], range: float
) -> Instance | None:
    """Throws a ray of any range, which must end before it leaves the area that the region sees."""
    direction = algebra.from_plane(*way) if len(way) == 2 else (way[0], way[1], way[2])
    hit, body = throw_ray(env, this, class_name, direction, range), body_of(this)
    if hit is not None:
        range = cast(float, hit.get(env.linker.member(("distance", FLOAT))))
    _require_in_halo(env, body.position, algebra.normalized(body.to_world(direction)), range)
    return hit


def _require_in_halo(env: Environment, start: Vector, way: Vector, length: float) -> None:
    """Raises `Fault` unless the region sees all of the line from `start` to `start + way * length`.

    Each axis is tested without wrapping, since on a torus a line may leave the halo and come back.
    """
    known, plane = env.space.known_area, env.space.plane
    assert known is not None
    env.space.require_known(start, 0.0)
    for low, high, at, slope, period in (
        (known.west, known.east, start[0], way[0], plane.period_x),
        (known.south, known.north, -start[2], -way[2], plane.period_z),
    ):
        at += -period if at > high else period if at < low else 0.0
        if slope and not low <= at + slope * length <= high:
            env.space.require_known(start, math.inf)  # An endless reach raises the usual error.


@topic.native(
    "Hit Object2d::throwRay(Class<Object> className, vec2 direction, float range)",
    in_region=InRegion(implementation=_throw_ray_in_halo),
)
def throw_flat_ray(
    env: Environment, this: Instance, class_name: str, direction: Point, range: float
) -> Instance | None:
    return throw_ray(env, this, class_name, algebra.from_plane(*direction), range)


@topic.native(
    "Hit Object3d::throwRay(Class<Object> className, vec3 direction, float range)",
    "The first contour of that class in a direction of its own frame, or NONE. "
    "It never hits itself or what it carries.",
    in_region=InRegion(implementation=_throw_ray_in_halo),
)
def throw_ray(
    env: Environment, this: Instance, class_name: str, direction: Vector, range: float
) -> Instance | None:
    body, kind, plane = body_of(this), env.state.require_class(class_name), env.space.plane
    if algebra.is_zero(check_vector(direction)) or not range >= 0.0:
        raise Fault("a ray needs a direction that is not zero, and a range of 0 or more")
    env.state.spend(_WORK)
    ray = RayCast(body.position, algebra.normalized(body.to_world(direction)), 0.0, range)
    target = env.broad_phase.cast_ray(ray, kind, lambda other: not other.is_carried_by(body))
    if target is None:
        return None
    point = plane.confined(ray.at(ray.distance)) if plane.wrap else ray.at(ray.distance)
    values: dict[str, Any] = {
        "object": target.instance,
        "distance": ray.distance,
        "point": point,
        "normal": ray.normal,
        "point2d": algebra.to_plane(point),
        "normal2d": algebra.to_plane(ray.normal),
    }
    hit = env.create_instance("@Hit")
    for variable in env.program.variables["@Hit"].values():
        if variable.node.span.source.library:  # A program may have added attributes of its own.
            name, _ = variable.member
            hit.set(env.linker.member(variable.member), values[name])
    return hit


def _require_sight_in_halo(env: Environment, this: Instance, other: Instance | None) -> None:
    start = body_of(this).position
    _require_in_halo(env, start, env.space.plane.offset(start, body_of(other).position), length=1.0)


@topic.native(
    "bool Situated::canSee(Object other)",
    "Whether no third contour lies between their origins.",
    in_region=InRegion(guard=_require_sight_in_halo),
)
def can_see(env: Environment, this: Instance, other: Instance | None) -> bool:
    body, target = body_of(this), body_of(other)
    x, y, z = env.space.plane.offset(body.position, target.position)
    way = x, 0.0 if body.flat else y, z
    if (length := algebra.length(way)) <= 2 * CONTACT_TOLERANCE:
        return True
    env.state.spend(_WORK)
    near, far = CONTACT_TOLERANCE, length - CONTACT_TOLERANCE
    ray = RayCast(body.position, algebra.normalized(way), near, far)
    return not env.broad_phase.cast_ray(
        ray, None, lambda each: not (each.is_carried_by(body) or each.is_carried_by(target))
    )


@topic.native(
    "bool Situated::intersects(Object other)",
    "Whether their shapes overlap or touch.",
    in_region=ON_GHOSTS,
)
def intersects(env: Environment, this: Instance, other: Instance | None) -> bool:
    env.state.spend(_WORK)
    return env.broad_phase.are_touching(body_of(this), body_of(other))


@topic.native("bool Object2d::contains(vec2 p)", in_region=ON_GHOSTS)
def contains_flat(env: Environment, this: Instance, point: Point) -> bool:
    return contains(env, this, algebra.from_plane(*point))


@topic.native(
    "bool Object3d::contains(vec3 p)",
    "Whether a point of the world is in its shape, or on it.",
    in_region=ON_GHOSTS,
)
def contains(env: Environment, this: Instance, point: Vector) -> bool:
    env.state.spend(_WORK)
    return env.broad_phase.contains(body_of(this), check_vector(point))


def detect_collisions(env: Environment) -> None:
    """Starts `onCollision` on both sides of each contact that the last cycle did not have."""
    selector = env.linker.selector("onCollision", OBJECT)
    listeners = [body_of(each) for each in env.instances_with_callback(selector) if each.body]
    before, env.space.contacts = env.space.contacts, set()
    for body, other_body in env.broad_phase.contacts(listeners):
        first, second = body.instance, other_body.instance
        if first.stage == ALIVE and second.stage in (ALIVE, REMOTE):
            pair = min(first.serial, second.serial), max(first.serial, second.serial)
            env.space.contacts.add(pair)
            if pair not in before:
                env.start_callback(first, selector, [second])
                if second.stage == ALIVE:  # A ghost's callback is its own region's to start.
                    env.start_callback(second, selector, [first])
