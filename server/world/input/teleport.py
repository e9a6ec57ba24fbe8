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
from oris.server.world.input.handlers import InputContext, handles
from oris.server.world.input.tracking import move_avatar

_COOLDOWN_SECONDS = 0.2
_SIGHT_RADIUS = 0.01  # Metres. The line of sight meets flat solids as a thin column.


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
    with env.broad_phase.budget.limited_to(walking.MAX_WORK):
        landing = to[0], _floor_height(env, body, to), to[2]
        is_crowded = walking.is_obstructed(
            env.broad_phase, body, walking.RADIUS, landing, ZERO, ZERO, only_flat=False
        )
        is_in_sight = _is_in_sight(env, body, landing)
    if algebra.length(algebra.minus(landing, start)) > headset.teleport_range:
        raise Denied("there is nothing to stand on there")
    if is_crowded:
        raise Denied("there is no room to stand there")
    if not is_in_sight:
        raise Denied("something is in the way")
    headset.teleported_at = seconds
    move_avatar(env, avatar, landing)
    env.start_callback(avatar, env.linker.selector("onTeleport", VEC3), [start])
    context.answer()


def _floor_height(env: Environment, body: Body, point: Vector) -> float:
    """Returns the height of the surface on which a walker dropped at that point would stand.

    The floor at height 0 catches the walker, unless they or the point are below it already.
    """
    start = algebra.along(point, UP, walking.STEP_UP)
    height, _ = walking.floor_under(env.broad_phase, body, start, math.inf)
    return max(height, 0.0) if point[1] >= 0 and body.position[1] >= 0 else height


def _is_in_sight(env: Environment, body: Body, landing: Vector) -> bool:
    """Tests the line of sight from eye to eye. A flat solid is a wall of any height."""
    offset = algebra.minus(landing, body.position)
    level_start = body.position[0], 0.0, body.position[2]
    level_offset = offset[0], 0.0, offset[2]
    if walking.is_obstructed(
        env.broad_phase, body, _SIGHT_RADIUS, level_start, ZERO, level_offset, only_flat=True
    ):
        return False
    eye = algebra.along(body.position, UP, EYE_HEIGHT)
    return algebra.is_zero(offset) or not walking.is_hidden(env.broad_phase, body, eye, offset)
