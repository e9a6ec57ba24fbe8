"""This module validates and applies a teleport, to a place that the user can see and stand in."""

import math

from oris.protocol.errors import Denied
from oris.protocol.intents import Teleport
from oris.protocol.picture import EYE_HEIGHT
from oris.server.interp.vm.types import VEC3
from oris.server.library.headset import HeadsetState
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import state_of
from oris.server.space import algebra, walking
from oris.server.space.algebra import UP, ZERO, Vector
from oris.server.space.body import Body, body_of
from oris.server.space.solids import RayCast
from oris.server.world.input.handlers import InputContext, handles
from oris.server.world.input.tracking import move_avatar

_COOLDOWN_SECONDS = 0.2
_SIGHT_RADIUS = 0.01  # Metres. The line of sight meets flat solids as a thin column.
_DOWN = 0.0, -1.0, 0.0


@handles(Teleport)
def teleport(context: InputContext, request: Teleport) -> None:
    env, avatar = context.env, context.avatar()
    to = float(request.to[0]), float(request.to[1]), float(request.to[2])
    body, headset, plane = body_of(avatar), state_of(avatar, HeadsetState), env.space.plane
    seconds, start = env.clock.time() / 1000, body.position
    if headset.teleport_range == 0 or body.parent() is not None:
        raise Denied("you cannot teleport now")
    if seconds < headset.teleported_at + _COOLDOWN_SECONDS:
        raise Denied("you have only just teleported")
    if algebra.length(algebra.minus(to, start)) > headset.teleport_range:
        raise Denied(f"that is more than {headset.teleport_range:g} m away")
    if not plane.wrap and plane.confined(to) != to:
        raise Denied("that is outside the world")
    landing = to[0], _floor_height(env, body, to), to[2]
    if algebra.length(algebra.minus(landing, start)) > headset.teleport_range:
        raise Denied("there is nothing to stand on there")
    if _is_obstructed(env, body, landing, ZERO, walking.RADIUS, only_flat=False):
        raise Denied("there is no room to stand there")
    if not _is_in_sight(env, body, landing):
        raise Denied("something is in the way")
    headset.teleported_at = seconds
    move_avatar(env, avatar, landing)
    env.start_callback(avatar, env.linker.selector("onTeleport", VEC3), [start])
    context.answer()


def _floor_height(env: Environment, body: Body, point: Vector) -> float:
    """Returns the height of the surface on which a walker dropped at that point would stand.

    The floor at height 0 catches the walker, unless they or the point are below it already.
    """
    ray = RayCast(algebra.along(point, UP, walking.STEP_UP), _DOWN, near=0.0, far=math.inf)
    if not env.broad_phase.cast_ray(ray, None, lambda each: _is_obstacle(each, body)):
        return 0.0
    height = round(ray.at(ray.distance)[1], 12)  # This removes the ray's rounding error.
    return max(height, 0.0) if point[1] >= 0 and body.position[1] >= 0 else height


def _is_obstacle(solid: Body, walker: Body) -> bool:
    return solid.solid and not solid.flat and not solid.is_carried_by(walker)


def _is_obstructed(
    env: Environment, body: Body, start: Vector, offset: Vector, radius: float, only_flat: bool
) -> bool:
    """Returns whether a solid stops a column of that radius, moved from `start` by `offset`."""
    broad_phase = env.broad_phase
    return any(
        broad_phase.obstructs(each, walking.swept_column(each, radius, ZERO, offset), start)
        for each in broad_phase.near(start, algebra.length(offset) + 2 * walking.HEIGHT)
        if each.solid and not each.is_carried_by(body) and (each.flat or not only_flat)
    )


def _is_in_sight(env: Environment, body: Body, landing: Vector) -> bool:
    """Tests the line of sight from eye to eye. A flat solid is a wall of any height."""
    offset = algebra.minus(landing, body.position)
    level_start = body.position[0], 0.0, body.position[2]
    level_offset = offset[0], 0.0, offset[2]
    if _is_obstructed(env, body, level_start, level_offset, _SIGHT_RADIUS, only_flat=True):
        return False
    eye = algebra.along(body.position, UP, EYE_HEIGHT)
    ray = RayCast(eye, algebra.normalized(offset), near=0.0, far=algebra.length(offset))
    return algebra.is_zero(offset) or not env.broad_phase.cast_ray(
        ray, None, lambda each: _is_obstacle(each, body)
    )
