"""Applies what users do with their avatars."""

import colorsys
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from oris.protocol import intents
from oris.protocol.events import Answer, Embodied
from oris.protocol.picture import MAX_AVATAR_SPEED, Part, Shape
from oris.server.interp.vm.code import ENGINE_SOURCE, Fault
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import ALIVE, DELETED, Instance
from oris.server.interp.vm.types import BOOL, STRING, VEC3, class_type
from oris.server.library import gamepads
from oris.server.library.effects import sensors
from oris.server.library.spatial import colors, shapes
from oris.server.library.users import AvatarState, TakeoverState, Users, end_takeover, take_over
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.external import BUNDLED
from oris.server.runtime.native_state import find_state, state_of
from oris.server.space import algebra
from oris.server.space.algebra import Vector
from oris.server.space.body import MAX_MAGNITUDE, body_of
from oris.server.space.convex import SweptConvex
from oris.server.space.solids import FrustumSolid
from oris.server.space.walking import HEIGHT, RADIUS, STEP_UP
from oris.server.world.input import tracking
from oris.server.world.input.teleport import teleport
from oris.server.world.subsystems import Subsystems
from oris.server.world.tasks import library_code, numbered_flow

_AVATAR = class_type("Avatar")
_SPAWN_SPACING = 1.2  # Metres between newcomers.
_SPAWN_SHIFTS = (-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0)  # Metres, to put a newcomer clear of solids.
# The nearest first, and of those the farthest back, which leaves the obstacle in view.
_SPAWN_OFFSETS = sorted(
    product(_SPAWN_SHIFTS, [0.0], _SPAWN_SHIFTS),
    key=lambda offset: (algebra.length(offset), -offset[2]),
)
_HUE_STEP = 0.381966  # Of the colour wheel, between one user's colour and the next's.


def join(systems: Subsystems, user: int, joining: intents.Join) -> Iterator[Flow]:
    """A user gets an avatar even if the model's constructor for it fails."""
    env = systems.env
    if not joining.avatar:
        systems.events.send(user, Embodied(None))
        return
    try:
        avatar = _create_avatar(env, systems.users, user, joining)
        yield numbered_flow(env, env.linker.builder("Avatar", {}), avatar)
        if avatar.stage == DELETED:
            avatar = _create_avatar(env, systems.users, user, joining)
            env.flow_table.activate(avatar)
        if body_of(avatar).shape is None:
            model = systems.content.asset(
                f"{BUNDLED}/vrml/avatar.wrl", ENGINE_SOURCE, is_model=True
            )
            shapes.set_shape(env, body_of(avatar), Shape((Part("model", model=model),)))
    except Fault:  # Memory is full.
        systems.events.send(user, Embodied(None))
        return
    systems.events.send(user, Embodied(avatar.name))
    env.start_callback(avatar, env.linker.selector("onJoin"), [])


def _create_avatar(env: Environment, users: Users, user: int, joining: intents.Join) -> Instance:
    avatar = env.state.create(env.state.classes["Avatar"])
    visitor, body, plane = state_of(avatar, AvatarState), body_of(avatar), env.space.plane
    visitor.user, visitor.name, visitor.role = user, joining.name, joining.role
    number = int(avatar.number)
    place = (number - 1) % 12
    aside = _SPAWN_SPACING * ((place + 1) // 2) * (1 if place % 2 else -1)
    wanted = algebra.from_plane(plane.width / 2 + aside, plane.height / 2)
    env.space.move(body, _free_spawn_point(env, wanted))
    red, green, blue = colorsys.hsv_to_rgb(number * _HUE_STEP % 1, 0.3, 1)
    body_of(avatar).color = colors.pack_color(red, green, blue, 1.0)
    body.label = joining.name
    users.avatars[user] = avatar
    return avatar


def _free_spawn_point(env: Environment, wanted: Vector) -> Vector:
    """A model's origin is often in a wall, where a newcomer could neither see nor walk."""
    outlines = env.broad_phase
    reach = algebra.length(_SPAWN_OFFSETS[-1]) + 2 * HEIGHT
    solids = [each for each in outlines.near(wanted, reach) if each.solid]
    middle = 0.0, (STEP_UP + HEIGHT) / 2, 0.0
    column = SweptConvex(FrustumSolid(RADIUS, RADIUS, HEIGHT - STEP_UP), middle, middle)
    for offset in _SPAWN_OFFSETS:
        spot = algebra.plus(wanted, offset)
        if not any(outlines.obstructs(each, column, spot) for each in solids):
            return spot
    return wanted


def leave(systems: Subsystems, user: int) -> Iterator[Flow]:
    env = systems.env
    if avatar := systems.users.avatars.get(user):
        gamepads.apply_pad(env, _controlled_by(avatar), intents.Pad())
        end_takeover(env, state_of(avatar, AvatarState))
        # These run alone and at once, so that they still find the avatar there.
        for target, selector, arguments in [
            *sensors.release_sensors(env, systems.content, avatar),
            *tracking.drop_held(env, avatar),
        ]:
            if target.stage == ALIVE and (code := env.find_callback(target.layout, selector)):
                yield numbered_flow(env, code, target, *arguments)
        yield numbered_flow(env, library_code(env, "_seeOff"), avatar)
        env.flow_table.remove(avatar)  # Whatever became of that flow.


def act(systems: Subsystems, user: int, intent: intents.Gesture) -> None:
    env = systems.env
    avatar, selector = systems.users.avatars.get(user), env.linker.selector
    if isinstance(intent, intents.TakeOver | intents.Release):
        denial = (
            _transfer_control(env, systems.events, avatar, intent)
            if avatar
            else "you have no avatar"
        )
        systems.events.send(user, Answer(intent.request, denial=denial))
    if isinstance(intent, intents.Wear | intents.Teleport):
        systems.events.send(user, _immerse(env, systems.content, avatar, intent))
    if avatar is None:
        return
    visitor = state_of(avatar, AvatarState)
    match intent:
        case intents.Move():
            speed = algebra.length(intent.velocity)
            visitor.velocity = algebra.scaled(
                intent.velocity, MAX_AVATAR_SPEED / max(speed, MAX_AVATAR_SPEED)
            )
            visitor.yaw, visitor.flying, visitor.changed = intent.yaw, intent.flying, True
        case intents.Key():
            env.start_callback(avatar, selector("onKey", STRING, BOOL), [intent.key, intent.down])
        case intents.Pad():
            gamepads.apply_pad(env, _controlled_by(avatar), intent)
        case intents.Track():
            tracking.track(env, systems.content, avatar, intent)
        case intents.Say():
            # Others must see no difference in an agent that is taken over, so it speaks as itself.
            speaker = visitor.agent or avatar
            with suppress(Fault):
                systems.users.speak(
                    speaker, speaker.name if visitor.agent else visitor.name, intent.text
                )
        case intents.Click() if target := _situated(env, intent.target):
            env.start_callback(target, selector("onClick", _AVATAR), [avatar])
        case intents.Drag() if target := _situated(env, intent.target):
            to = tuple(max(-MAX_MAGNITUDE, min(float(each), MAX_MAGNITUDE)) for each in intent.to)
            env.start_callback(target, selector("onDrag", _AVATAR, VEC3), [avatar, to])
        case intents.Sense() if target := _situated(env, intent.target):
            values = tuple(map(float, intent.values))
            if callback := sensors.apply_sensor_event(
                env, systems.content, avatar, target, intent.sensor, intent.event, values
            ):
                env.start_callback(*callback)


def _immerse(
    env: Environment,
    content: ContentStore,
    avatar: Instance | None,
    intent: intents.Wear | intents.Teleport,
) -> Answer:
    try:
        if avatar is None:
            return Answer(intent.request, denial="you have no avatar")
        if isinstance(intent, intents.Wear):
            return Answer(intent.request, value=tracking.create_parts(env, content, avatar))
        x, y, z = map(float, intent.to)
        return Answer(intent.request, denial=teleport(env, avatar, (x, y, z)))
    except Fault as fault:  # Memory is full.
        return Answer(intent.request, denial=str(fault))


def _controlled_by(avatar: Instance) -> Instance:
    return state_of(avatar, AvatarState).agent or avatar


def _situated(env: Environment, name: str) -> Instance | None:
    found = env.state.find(name)
    return found if found and found.body and found.stage == ALIVE else None


def _transfer_control(
    env: Environment,
    events: EventQueue,
    avatar: Instance,
    intent: intents.TakeOver | intents.Release,
) -> str:
    """Gives the reason why not, if any."""
    visitor, steered = state_of(avatar, AvatarState), _controlled_by(avatar)
    if isinstance(intent, intents.Release):
        end_takeover(env, visitor)
    elif (agent := _situated(env, intent.target)) is None:
        return f"there is no situated object called {intent.target!r}"
    elif find_state(agent, AvatarState):
        return f"{agent.name} is a user's avatar"
    elif agent is not visitor.agent:
        if find_state(agent, TakeoverState):
            return f"another user has taken over {agent.name}"
        take_over(env, avatar, agent)
    gamepads.transfer_pad(env, steered, _controlled_by(avatar))
    events.send(visitor.user, Embodied(avatar.name, visitor.agent.name if visitor.agent else None))
    return ""
