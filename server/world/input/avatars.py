"""This module spawns and removes users' avatars, and lets a user take an agent over."""

import colorsys
from collections.abc import Iterator
from itertools import product

from oris.protocol import intents
from oris.protocol.errors import Denied
from oris.protocol.events import Embodied
from oris.protocol.picture import Part, Shape
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import ALIVE, DELETED, Instance
from oris.server.library import gamepads
from oris.server.library.effects import sensors
from oris.server.library.spatial import colors
from oris.server.library.spatial.appearance import set_shape
from oris.server.library.users import AvatarState, TakeoverState, Users, end_takeover, take_over
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import find_state, state_of
from oris.server.space import algebra, walking
from oris.server.space.algebra import Vector
from oris.server.space.body import body_of
from oris.server.space.query_budget import MAX_QUERY_WORK
from oris.server.world.input import tracking
from oris.server.world.input.handlers import InputContext, handles
from oris.server.world.subsystems import Subsystems
from oris.server.world.tasks import library_code, numbered_flow, schedule_flows

_SPAWN_SPACING = 1.2  # Metres between newcomers.
_SPAWN_SHIFTS = (-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0)  # Metres, to put a newcomer clear of solids.
# Of equally near spots, the farthest back comes first, which leaves the obstacle in view.
_SPAWN_OFFSETS = sorted(
    product(_SPAWN_SHIFTS, [0.0], _SPAWN_SHIFTS),
    key=lambda offset: (algebra.length(offset), -offset[2]),
)
_HUE_STEP = 0.381966  # The golden angle, in turns, keeps successive users' colours far apart.


@handles(intents.Join)
def join(context: InputContext, intent: intents.Join) -> None:
    context.systems.history.join(context.user, intent.name, intent.role)
    schedule_flows(context.env, _spawn(context.systems, context.user, intent))


@handles(intents.Leave)
def leave(context: InputContext, intent: intents.Leave) -> None:
    context.systems.history.leave(context.user)
    context.systems.jobs.cancel(context.user)
    schedule_flows(context.env, _despawn(context.systems, context.user))


def _spawn(systems: Subsystems, user: int, intent: intents.Join) -> Iterator[Flow]:
    """Gives a user an avatar, even if the program's constructor for it fails."""
    env = systems.env
    if not intent.avatar:
        systems.events.send(user, Embodied(None))
        return
    try:
        avatar = _create_avatar(env, systems.users, user, intent)
        yield numbered_flow(env, env.linker.builder("Avatar", {}), avatar)
        if avatar.stage == DELETED:  # The constructor failed, so make one without it.
            avatar = _create_avatar(env, systems.users, user, intent)
            env.flow_table.activate(avatar)
        if body_of(avatar).shape is None:
            model = tracking.bundled_model(systems.content, "avatar")
            set_shape(env, body_of(avatar), Shape((Part("model", model=model),)))
    except Fault:  # Memory is full.
        systems.events.send(user, Embodied(None))
        return
    systems.events.send(user, Embodied(avatar.name))
    env.start_callback(avatar, env.linker.selector("onJoin"), [])


def _create_avatar(env: Environment, users: Users, user: int, intent: intents.Join) -> Instance:
    avatar = env.state.create(env.state.classes["Avatar"])
    state, body, plane = state_of(avatar, AvatarState), body_of(avatar), env.space.plane
    state.user, state.name, state.role = user, intent.name, intent.role
    number = int(avatar.number)
    slot = (number - 1) % 12  # A row of twelve fills outwards, to right and left in turn.
    offset = _SPAWN_SPACING * ((slot + 1) // 2) * (1 if slot % 2 else -1)
    wanted = algebra.from_plane(plane.width / 2 + offset, plane.height / 2)
    env.space.move(body, _free_spawn_point(env, wanted))
    red, green, blue = colorsys.hsv_to_rgb(h=number * _HUE_STEP % 1, s=0.3, v=1)
    body.color = colors.pack_color(red, green, blue, 1.0)
    body.label = intent.name
    users.avatars[user] = avatar
    return avatar


def _free_spawn_point(env: Environment, wanted: Vector) -> Vector:
    """Returns the nearest spot clear of solids, since a model's origin is often in a wall."""
    with env.broad_phase.budget.limited_to(MAX_QUERY_WORK):
        for offset in _SPAWN_OFFSETS:
            spot = algebra.plus(wanted, offset)
            if not (env.space.has_solids and walking.is_occupied(env.broad_phase, spot)):
                return spot
    return wanted


def _despawn(systems: Subsystems, user: int) -> Iterator[Flow]:
    """Releases whatever the user holds or controls, and removes their avatar.

    The library's `_seeOff` calls `onLeave`, and then deletes the avatar.
    """
    env = systems.env
    if avatar := systems.users.avatars.get(user):
        gamepads.apply_pad(env, controlled_by(avatar), intents.Pad())  # Nothing is pressed.
        end_takeover(env, state_of(avatar, AvatarState))
        # The callbacks run now, and not in the next cycle, so that they still find the avatar.
        for target, selector, arguments in [
            *sensors.release_sensors(env, systems.content, avatar),
            *tracking.drop_held(env, avatar),
        ]:
            if target.stage == ALIVE and (code := env.find_callback(target.layout, selector)):
                yield numbered_flow(env, code, target, *arguments)
        yield numbered_flow(env, library_code(env, "_seeOff"), avatar)
        env.flow_table.remove(avatar)  # The avatar goes even if that flow failed.


@handles(intents.TakeOver, intents.Release)
def transfer_control(context: InputContext, request: intents.TakeOver | intents.Release) -> None:
    env, avatar = context.env, context.avatar()
    state, previous = state_of(avatar, AvatarState), controlled_by(avatar)
    if isinstance(request, intents.Release):
        end_takeover(env, state)
    elif (agent := find_situated(env, request.target)) is None:
        raise Denied(f"there is no situated object called {request.target!r}")
    elif find_state(agent, AvatarState):
        raise Denied(f"{agent.name} is a user's avatar")
    elif agent is not state.agent:
        if find_state(agent, TakeoverState):
            raise Denied(f"another user has taken over {agent.name}")
        take_over(env, avatar, agent)
    gamepads.transfer_pad(env, previous, controlled_by(avatar))
    agent_name = state.agent.name if state.agent else None
    context.systems.events.send(state.user, Embodied(avatar.name, agent_name))
    context.answer()


def controlled_by(avatar: Instance) -> Instance:
    """Returns the agent that the avatar's user has taken over, or else the avatar itself."""
    return state_of(avatar, AvatarState).agent or avatar


def find_situated(env: Environment, name: str) -> Instance | None:
    """Returns the named instance if it is alive and has a body."""
    found = env.state.find(name)
    return found if found and found.body and found.stage == ALIVE else None
