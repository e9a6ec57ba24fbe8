"""This module has `isClear`, with which steering and path-finding test for solids in the way."""

from oris.server.interp.vm.code import Fault
from oris.server.library.vectors import Point
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic
from oris.server.space import algebra, walking
from oris.server.space.body import body_of, check_number, check_vector

topic = Topic("clearance", "Contours")
_WORK = 300  # The search for solids, and the test of each, costs this in micro-instructions.


@topic.native(
    "bool isClear(vec2 from, vec2 to, float radius, Object walker = NONE)",
    "Whether a walker of that radius, as tall as an avatar, can go straight between two points of "
    "the ground: it touches no solid, and stays within the space. The `walker` and what it "
    "carries are no obstacles.",
)
def is_clear(env: Environment, start: Point, end: Point, radius: float, walker: object) -> bool:
    if not check_number(radius) > 0.0:
        raise Fault(f"a walker's radius must be above 0, and this is {radius!r}")
    plane, broad_phase = env.space.plane, env.broad_phase
    first, last = (check_vector(algebra.from_plane(*each)) for each in (start, end))
    if not plane.wrap and (plane.confined(first), plane.confined(last)) != (first, last):
        return False
    own = None if walker is None else body_of(walker)
    half = algebra.scaled(algebra.minus(last, first), 0.5)
    middle = algebra.plus(first, half)
    env.state.spend(_WORK)
    for body in broad_phase.near(middle, algebra.length(half) + radius + walking.HEIGHT):
        if body.solid and not (own is not None and body.is_carried_by(own)):
            env.state.spend(_WORK)
            column = walking.swept_column(body, radius, algebra.scaled(half, -1.0), half)
            if broad_phase.obstructs(body, column, middle):
                return False
    return True
