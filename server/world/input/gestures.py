"""This module handles what users do as their avatars: moving, speaking, clicking and so on.

A gesture from a user who has no avatar, or one that finds memory full, has no effect.
"""

from oris.protocol import intents
from oris.protocol.picture import MAX_AVATAR_SPEED
from oris.server.interp.vm.types import BOOL, STRING, VEC3
from oris.server.library import gamepads
from oris.server.library.effects import sensors
from oris.server.library.users import AvatarState
from oris.server.runtime.native_state import state_of
from oris.server.space import algebra
from oris.server.space.body import MAX_MAGNITUDE
from oris.server.world.input.avatars import controlled_by, find_situated
from oris.server.world.input.handlers import InputContext, handles
from oris.server.world.input.tracking import AVATAR


@handles(intents.Move)
def move(context: InputContext, intent: intents.Move) -> None:
    state, speed = state_of(context.avatar(), AvatarState), algebra.length(intent.velocity)
    scale = MAX_AVATAR_SPEED / max(speed, MAX_AVATAR_SPEED)
    state.velocity = algebra.scaled(intent.velocity, scale)
    state.yaw, state.flying, state.changed = intent.yaw, intent.flying, True


@handles(intents.Key)
def press_key(context: InputContext, intent: intents.Key) -> None:
    avatar, env = context.avatar(), context.env
    on_key = env.linker.selector("onKey", STRING, BOOL)
    env.start_callback(avatar, on_key, [intent.key, intent.down])


@handles(intents.Pad)
def use_gamepad(context: InputContext, intent: intents.Pad) -> None:
    gamepads.apply_pad(context.env, controlled_by(context.avatar()), intent)


@handles(intents.Say)
def say(context: InputContext, intent: intents.Say) -> None:
    """Speaks. An agent that is taken over speaks as itself, so that others see no difference."""
    avatar = context.avatar()
    state = state_of(avatar, AvatarState)
    name = state.agent.name if state.agent else state.name
    context.systems.users.speak(state.agent or avatar, name, intent.text)


@handles(intents.Click)
def click(context: InputContext, intent: intents.Click) -> None:
    avatar, env = context.avatar(), context.env
    if target := find_situated(env, intent.target):
        env.start_callback(target, env.linker.selector("onClick", AVATAR), [avatar])


@handles(intents.Drag)
def drag(context: InputContext, intent: intents.Drag) -> None:
    avatar, env = context.avatar(), context.env
    if target := find_situated(env, intent.target):
        to = tuple(max(-MAX_MAGNITUDE, min(float(each), MAX_MAGNITUDE)) for each in intent.to)
        env.start_callback(target, env.linker.selector("onDrag", AVATAR, VEC3), [avatar, to])


@handles(intents.Sense)
def use_sensor(context: InputContext, intent: intents.Sense) -> None:
    avatar, env, content = context.avatar(), context.env, context.systems.content
    if target := find_situated(env, intent.target):
        event = intent.sensor, intent.event, tuple(map(float, intent.values))
        if callback := sensors.apply_sensor_event(env, content, avatar, target, *event):
            env.start_callback(*callback)
