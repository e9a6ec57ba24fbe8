"""This module has avatars and speech, and moves the avatar or agent that a user steers."""

import math
from collections.abc import Callable
from typing import Any

from oris.protocol.events import EVERYONE, Embodied, Speech
from oris.server.interp.vm.flow import TAKEN_OVER
from oris.server.interp.vm.heap import ALIVE, Instance
from oris.server.interp.vm.types import OBJECT, STRING, VEC3
from oris.server.runtime.environment import Environment
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.native_state import NativeState, StateFormat, find_state, state_of
from oris.server.runtime.regions import ON_REMOTE
from oris.server.runtime.subsystems import Subsystem, SubsystemRegistry
from oris.server.runtime.topic import Topic
from oris.server.space import algebra, walking
from oris.server.space.algebra import ZERO, Vector
from oris.server.space.body import Body, body_of
from oris.server.space.rays import CONTACT_TOLERANCE

topic = Topic("user", "Users")

GRAVITY = 9.81
MAX_SPEECH_LENGTH = 1000


class AvatarState(NativeState):
    """This state ties an avatar to its user, and has their latest movement input."""

    format = StateFormat("user", 1, "user name role velocity yaw flying changed agent")

    def __init__(self) -> None:
        self.user = 0
        self.name = ""
        self.role = "actor"
        self.velocity: Vector = ZERO  # The user asks for this, in the world's frame.
        self.yaw: float | None = None  # The user looks this way, if they have said.
        self.flying = False
        self.changed = False  # The input has changed since the last cycle.
        self.agent: Instance | None = None  # The user has taken this agent over, and steers it.

    def references(self) -> list[object]:
        return [self.agent]

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        end_takeover(systems.env, self)
        del systems[Users].avatars[self.user]
        systems[EventQueue].send(self.user, Embodied(None))

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        super().restore(systems, owner, fields)
        systems[Users].avatars[self.user] = owner


class TakeoverState(NativeState):
    """This state marks an agent that a user has taken over."""

    format = StateFormat("taken over", 1, "avatar own_velocity")

    def __init__(self) -> None:
        self.avatar: Instance | None = None
        # The agent gets this velocity back afterwards. It is None if `onControl` does the moving.
        self.own_velocity: Vector | None = None

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        if self.avatar is not None and (state := find_state(self.avatar, AvatarState)):
            state.agent = None
            systems[EventQueue].send(state.user, Embodied(self.avatar.name))


class Users(Subsystem):
    """This subsystem knows each user's avatar, and carries speech to the users and the listeners.

    Snapshots hold nothing of it: each `AvatarState` registers its avatar again when it is restored.
    """

    def __init__(self, env: Environment, events: EventQueue) -> None:
        self._env = env
        self._events = events
        self.avatars: dict[int, Instance] = {}  # The keys are the users' numbers.
        # A region passes speech on with this. It takes the speaker, the text and the listeners.
        self.on_speech: Callable[[Instance, str, list[Instance]], None] | None = None

    def speak(self, speaker: Instance, label: str, text: str) -> None:
        """Shows a text to every user under `label`, and starts each other instance's `onHear`."""
        env, text = self._env, text[:MAX_SPEECH_LENGTH]
        self._events.send(EVERYONE, Speech(speaker.name, label, text, bodiless=not speaker.body))
        on_hear = env.linker.selector("onHear", OBJECT, STRING)
        listeners = env.instances_with_callback(on_hear)
        env.state.spend(200 + 50 * len(listeners))
        env.state.charge(400 * len(listeners))
        if self.on_speech:
            self.on_speech(speaker, text, listeners)
        for listener in listeners:
            if listener is not speaker and listener.stage == ALIVE:
                env.start_callback(listener, on_hear, [speaker, text])


def take_over(env: Environment, avatar: Instance, agent: Instance) -> None:
    """Lets an avatar's user steer an agent, whose `main` is blocked meanwhile."""
    state, takeover = state_of(avatar, AvatarState), state_of(agent, TakeoverState)
    end_takeover(env, state)
    state.agent, state.velocity, state.yaw, state.changed = agent, ZERO, None, False
    takeover.avatar = avatar
    env.space.motion_of(body_of(avatar)).velocity = ZERO
    agent.main_blocked_by = TAKEN_OVER
    if agent.main is not None:
        env.flow_table.block(agent.main, TAKEN_OVER)


def end_takeover(env: Environment, state: AvatarState) -> None:
    agent, state.agent = state.agent, None
    if agent is not None and agent.native_states is not None:
        velocity = state_of(agent, TakeoverState).own_velocity
        del agent.native_states[TakeoverState]
        if velocity is not None:
            env.space.motion_of(body_of(agent)).velocity = velocity
        state.velocity, state.yaw, agent.main_blocked_by = ZERO, None, 0
        if agent.main is not None:
            env.flow_table.unblock(agent.main, TAKEN_OVER)


def apply_steering(env: Environment, users: Users) -> None:
    """Turns each user's input into a velocity or a call of `onControl`, before each cycle."""
    on_control = env.linker.selector("onControl", VEC3)
    for _, avatar in sorted(users.avatars.items()):
        state = state_of(avatar, AvatarState)
        steered = state.agent or avatar
        body = body_of(steered)
        x, y, z = state.velocity
        velocity = x, y if state.flying and not body.flat else 0.0, z
        is_steering = state.changed or not algebra.is_zero(velocity)
        if steered is not avatar and _moves_itself(env, steered, on_control):
            if is_steering:
                env.start_callback(steered, on_control, [velocity])
        elif is_steering:
            motion, may_fall = env.space.motion_of(body), steered is avatar and not state.flying
            motion.velocity = (x, motion.velocity[1], z) if may_fall else velocity
            _face(env, body, state.yaw, ZERO if steered is avatar else velocity)
        state.changed = False


def _moves_itself(env: Environment, agent: Instance, on_control: int) -> bool:
    """Tells whether an agent has `onControl`, and sets its own velocity aside if it has not.

    An edit may change the answer at any time.
    """
    takeover = state_of(agent, TakeoverState)
    has_control = bool(env.find_callback(agent.layout, on_control))
    if has_control != (takeover.own_velocity is None):  # The answer has changed.
        motion = env.space.motion_of(body_of(agent))
        takeover.own_velocity, motion.velocity = None if has_control else motion.velocity, ZERO
    return has_control


def _face(env: Environment, body: Body, yaw: float | None, heading: Vector) -> None:
    """Turns an agent the way that it goes, and an avatar to where its user looks."""
    if heading[0] or heading[2]:
        yaw = algebra.bearing(0.0 - heading[0], 0.0 - heading[2])
    if yaw is not None and body.flat:
        env.space.set_heading(body, yaw + math.pi / 2)  # Yaw is from -Z, and a heading from +X.
    elif yaw is not None:
        env.space.set_rotation(body, algebra.from_axis_angle(algebra.UP, algebra.wrap_angle(yaw)))


def apply_gravity(env: Environment, users: Users) -> None:
    """Pulls down the avatars that do not fly, after each cycle's motion.

    It acts on their velocity, so that a program can make them jump, and its links see them fall.
    """
    for _, avatar in sorted(users.avatars.items()):
        body = body_of(avatar)
        if not state_of(avatar, AvatarState).flying:
            x, rise, z = body.motion.velocity if body.motion else ZERO
            new_rise = 0.0 if body.parent() else _vertical_speed(env, body, rise)
            if new_rise != rise:
                env.space.motion_of(body).velocity = x, new_rise, z


def _vertical_speed(env: Environment, body: Body, rise: float) -> float:
    """Returns an avatar's next vertical speed.

    The ground stops a fall, and an avatar below it with no floor to stand on is put back on it.
    """
    (x, y, z), step = body.position, env.clock.step
    is_sunk = y <= -CONTACT_TOLERANCE and not walking.has_floor(env.broad_phase, body)
    if is_sunk or 0.0 < abs(y) < CONTACT_TOLERANCE:
        env.space.move(body, (x, 0.0, z))
        return 0.0
    # A fall from above the ground is slowed to end exactly on it.
    rise = max(rise - GRAVITY * step, -y / step if y >= 0.0 else -math.inf) + 0.0
    if rise >= 0.0:
        return rise
    landing = env.walk(body, (0.0, rise * step, 0.0))[1]
    if landing < y - CONTACT_TOLERANCE:
        return rise
    # It stands on a floor. If that has risen, a little downward speed makes it step up too.
    return -GRAVITY * step if landing > y + CONTACT_TOLERANCE else 0.0


@topic.native(
    "void Object::say(any... text)",
    "Every user reads it, under this object's name, and every other object's `onHear` is called.",
)
def say(users: Users, this: Instance, text: str) -> None:
    users.speak(this, this.name, text)


@topic.native(
    "void Avatar::tell(any... text)", "Only this avatar's user reads it.", in_region=ON_REMOTE
)
def tell(env: Environment, events: EventQueue, this: Instance, text: str) -> None:
    env.state.spend(200)
    if state := find_state(this, AvatarState):
        events.send(state.user, Speech("", "to you", text[:MAX_SPEECH_LENGTH], private=True))


@topic.native(
    "string Avatar::getUser()", 'Its user\'s name; "" if a program made it.', in_region=ON_REMOTE
)
def get_user(this: Instance) -> str:
    return (find_state(this, AvatarState) or AvatarState()).name


@topic.native("string Avatar::getRole()", '"actor", "creator" or "host".', in_region=ON_REMOTE)
def get_role(this: Instance) -> str:
    return (find_state(this, AvatarState) or AvatarState()).role
