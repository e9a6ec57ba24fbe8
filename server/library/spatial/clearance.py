"""This module has `isClear`, with which steering and path-finding test for solids in the way."""

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.runtime.topic import Topic
from oris.server.space import algebra, walking
from oris.server.space.algebra import Vector
from oris.server.space.body import body_of, check_number, check_vector
from oris.server.space.broad_phase import BroadPhase
from oris.server.space.plane import Plane
from oris.server.space.shape_record import Point

topic = Topic("clearance", "Contours")


@topic.kernel(
    "bool isClear(vec2 from, vec2 to, float radius, Object walker = NONE)",
    "Whether a walker of that radius, as tall as an avatar, can go straight between two points of "
    "the ground: it touches no solid, and stays within the space. The `walker` and what it "
    "carries are no obstacles.",
)
def is_clear(
    broad_phase: BroadPhase, start: Point, end: Point, radius: float, walker: Instance | None
) -> bool:
    if not check_number(radius) > 0.0:
        raise Fault(f"a walker's radius must be above 0, and this is {radius!r}")
    plane = broad_phase.space.plane
    first, last = check_vector(algebra.from_plane(*start)), check_vector(algebra.from_plane(*end))
    if not (plane.wrap or (_is_within(plane, first) and _is_within(plane, last))):
        return False
    own = None if walker is None else body_of(walker)
    half = algebra.scaled(algebra.minus(last, first), 0.5)
    middle, back = algebra.plus(first, half), algebra.scaled(half, -1.0)
    broad_phase.budget.begin()
    is_obstructed = walking.is_obstructed(broad_phase, own, radius, middle, back, half, False)
    broad_phase.budget.pay()
    return not is_obstructed


def _is_within(plane: Plane, point: Vector) -> bool:
    return algebra.is_zero(algebra.minus(plane.confined(point), point))
