"""Natives that test contours, and the collisions at the end of each cycle."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from oris.protocol.picture import Part
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import ALIVE, REMOTE, Instance
from oris.server.interp.vm.types import OBJECT
from oris.server.library.spatial.shapes import shape_of
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import Vector
from oris.server.space.body import Body, body_of, check_vector
from oris.server.space.contour import Contour
from oris.server.space.convex import CONTACT_TOLERANCE, SolidPose
from oris.server.space.mesh import CollisionMesh
from oris.server.space.solids import BoxSolid, FrustumSolid, RayCast, Solid, SphereSolid

topic = Topic("contact", "Contours")
_WORK = 300  # What one test counts as, in micro-instructions.


def contour_maker(content: ContentStore) -> Callable[[Body], Contour | None]:
    """Bodies that look alike share one contour."""

    @lru_cache(maxsize=256)
    def mesh_of(part: Part) -> CollisionMesh | None:
        coordinates = content.triangles(part)
        return CollisionMesh(coordinates) if coordinates else None

    def solid_of(part: Part) -> Solid | None:
        match part.kind, part.size:
            case "box", (x, y, z):
                return BoxSolid((x, y, z))
            case "sphere", (radius,):
                return SphereSolid(radius)
            case "cylinder" | "cone", (radius, height):
                return FrustumSolid(radius, radius if part.kind == "cylinder" else 0.0, height)
        return mesh_of(Part(part.kind, points=part.points, faces=part.faces, model=part.model))

    @lru_cache(maxsize=1024)
    def contour_of(parts: tuple[Part, ...]) -> Contour | None:
        solids = [
            (solid, SolidPose(part.position, part.orientation, 1.0))
            for part in parts
            if _is_finest(part) and (solid := solid_of(part))
        ]
        return Contour(solids) if solids else None

    return lambda body: contour_of(shape_of(body).parts)


def _is_finest(part: Part) -> bool:
    """The coarser levels of detail, which are seen from afar, are no part of a contour."""
    return part.distances is None or part.distances[0] <= 0.0


@topic.native("Hit Object2d::throwRay(Class<Object> className, vec2 direction, float range)")
def throw_flat_ray(
    env: Environment, this: Instance, class_name: str, direction: tuple[float, float], range: float
) -> Instance | None:
    return throw_ray(env, this, class_name, algebra.from_plane(*direction), range)


@topic.native(
    "Hit Object3d::throwRay(Class<Object> className, vec3 direction, float range)",
    "The first contour of that class in a direction of its own frame, or NONE. "
    "It never hits itself or what it carries.",
)
def throw_ray(
    env: Environment, this: Instance, class_name: str, direction: Vector, range: float
) -> Instance | None:
    body, kind, plane = body_of(this), env.state.require_class(class_name), env.space.plane
    if algebra.is_zero(check_vector(direction)) or not range >= 0.0:
        raise Fault("a ray needs a direction that is not zero, and a range of 0 or more")
    env.state.spend(_WORK)
    ray = RayCast(body.position, algebra.normalized(body.to_world(direction)), 0.0, range)
    struck = env.services.outlines.cast_ray(ray, kind, lambda other: not other.is_carried_by(body))
    if struck is None:
        return None
    point = plane.confined(ray.at(ray.distance)) if plane.wrap else ray.at(ray.distance)
    values: dict[str, Any] = {
        "object": struck.instance,
        "distance": ray.distance,
        "point": point,
        "normal": ray.normal,
        "point2d": algebra.to_plane(point),
        "normal2d": algebra.to_plane(ray.normal),
    }
    hit = env.create_instance("@Hit")
    for variable in env.services.program.variables["@Hit"].values():
        if variable.node.span.source.library:
            hit.set(env.services.linker.member(variable.member), values[variable.member[0]])
    return hit


@topic.native(
    "bool Situated::canSee(Object other)", "Whether no third contour lies between their origins."
)
def can_see(env: Environment, this: Instance, other: Instance | None) -> bool:
    body, target = body_of(this), body_of(other)
    x, y, z = env.space.plane.offset(body.position, target.position)
    way = x, 0.0 if body.flat else y, z
    if algebra.length(way) <= 2 * CONTACT_TOLERANCE:
        return True
    env.state.spend(_WORK)
    ray = RayCast(
        body.position,
        algebra.normalized(way),
        CONTACT_TOLERANCE,
        algebra.length(way) - CONTACT_TOLERANCE,
    )
    return not env.services.outlines.cast_ray(
        ray, None, lambda each: not (each.is_carried_by(body) or each.is_carried_by(target))
    )


@topic.native("bool Situated::intersects(Object other)", "Whether their shapes overlap or touch.")
def intersects(env: Environment, this: Instance, other: Instance | None) -> bool:
    env.state.spend(_WORK)
    return env.services.outlines.are_touching(body_of(this), body_of(other))


@topic.native("bool Object2d::contains(vec2 p)")
def contains_flat(env: Environment, this: Instance, point: tuple[float, float]) -> bool:
    return contains(env, this, algebra.from_plane(*point))


@topic.native(
    "bool Object3d::contains(vec3 p)", "Whether a point of the world is in its shape, or on it."
)
def contains(env: Environment, this: Instance, point: Vector) -> bool:
    env.state.spend(_WORK)
    return env.services.outlines.contains(body_of(this), check_vector(point))


def detect_collisions(env: Environment) -> None:
    """Calls back both sides of each contact that the last cycle did not have."""
    services = env.services
    selector = services.linker.selector("onCollision", OBJECT)
    listeners = [body_of(each) for each in services.with_callback(selector) if each.body]
    before, services.contacts = services.contacts, set()
    for body, other_body in services.outlines.contacts(listeners):
        first, second = body.instance, other_body.instance
        if first.stage == ALIVE and second.stage in (ALIVE, REMOTE):
            pair = min(first.serial, second.serial), max(first.serial, second.serial)
            services.contacts.add(pair)
            if pair not in before:
                env.start_callback(first, selector, [second])
                if second.stage == ALIVE:  # If not, its own region calls it.
                    env.start_callback(second, selector, [first])
