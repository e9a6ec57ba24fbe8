"""This module has the natives for velocity and acceleration, and integrates them in each cycle."""

from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance
from oris.server.library.vectors import Point, put_point, put_vector, vector_at
from oris.server.runtime.binding import Raw
from oris.server.runtime.environment import Environment
from oris.server.runtime.regions import ON_GHOSTS
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import Vector, from_plane, is_zero, to_plane
from oris.server.space.body import Body, Kinematics, body_of, check_number, check_vector

topic: Final = Topic("motion", "Poses and motion")
_AT_REST: Final = Kinematics()  # This stands in for a body that has never moved, for reading.


def _motion(this: object) -> Kinematics:
    motion = body_of(this).motion
    return _AT_REST if motion is None else motion


class _GetVelocity2(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        put_point(flow, f, _motion(flow.refs[r]).velocity)


class _GetVelocity3(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        put_vector(flow, f, _motion(flow.refs[r]).velocity)


class _SetVelocity2(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        velocity = check_vector(from_plane(flow.floats[f], flow.floats[f + 1]))
        self.env.space.motion_of(body_of(flow.refs[r])).velocity = velocity


class _SetVelocity3(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        velocity = check_vector(vector_at(flow, f))
        self.env.space.motion_of(body_of(flow.refs[r])).velocity = velocity


topic.add("vec2 Object2d::getVelocity()", "", _GetVelocity2, in_region=ON_GHOSTS)
topic.add(
    "vec3 Object3d::getVelocity()",
    "Metres a second, in the world's frame.",
    _GetVelocity3,
    in_region=ON_GHOSTS,
)
topic.add("void Object2d::setVelocity(vec2 v)", "", _SetVelocity2)
topic.add(
    "void Object3d::setVelocity(vec3 v)", "It moves so at the end of each cycle.", _SetVelocity3
)


@topic.native("vec2 Object2d::getAcceleration()", in_region=ON_GHOSTS)
def get_acceleration_flat(env: Environment, this: Instance) -> Point:
    return to_plane(_motion(this).acceleration)


@topic.native("vec3 Object3d::getAcceleration()", "In the world's frame.", in_region=ON_GHOSTS)
def get_acceleration(env: Environment, this: Instance) -> Vector:
    return _motion(this).acceleration


@topic.native("void Object2d::setAcceleration(vec2 a)")
def set_acceleration_flat(env: Environment, this: Instance, value: Point) -> None:
    set_acceleration(env, this, from_plane(value[0], value[1]))


@topic.native("void Object3d::setAcceleration(vec3 a)", "Changes the velocity before each move.")
def set_acceleration(env: Environment, this: Instance, value: Vector) -> None:
    env.space.motion_of(body_of(this)).acceleration = check_vector(value)


@topic.native("float Object2d::getAngularVelocity()", in_region=ON_GHOSTS)
def get_spin_flat(env: Environment, this: Instance) -> float:
    return _motion(this).angular_velocity[1]


@topic.native(
    "vec3 Object3d::getAngularVelocity()",
    "Radians a second; in 3D, times the axis in the world.",
    in_region=ON_GHOSTS,
)
def get_spin(env: Environment, this: Instance) -> Vector:
    return _motion(this).angular_velocity


@topic.native("void Object2d::setAngularVelocity(float w)")
def set_spin_flat(env: Environment, this: Instance, value: float) -> None:
    set_spin(env, this, (0.0, check_number(value), 0.0))


@topic.native("void Object3d::setAngularVelocity(vec3 w)", "It turns so at the end of each cycle.")
def set_spin(env: Environment, this: Instance, value: Vector) -> None:
    env.space.motion_of(body_of(this)).angular_velocity = check_vector(value)


@topic.native("float Object2d::getAngularAcceleration()", in_region=ON_GHOSTS)
def get_spin_acceleration_flat(env: Environment, this: Instance) -> float:
    return _motion(this).angular_acceleration[1]


@topic.native("vec3 Object3d::getAngularAcceleration()", "In the same terms.", in_region=ON_GHOSTS)
def get_spin_acceleration(env: Environment, this: Instance) -> Vector:
    return _motion(this).angular_acceleration


@topic.native("void Object2d::setAngularAcceleration(float a)")
def set_spin_acceleration_flat(env: Environment, this: Instance, value: float) -> None:
    set_spin_acceleration(env, this, (0.0, check_number(value), 0.0))


@topic.native(
    "void Object3d::setAngularAcceleration(vec3 a)",
    "Changes the angular velocity before each turn.",
)
def set_spin_acceleration(env: Environment, this: Instance, value: Vector) -> None:
    env.space.motion_of(body_of(this)).angular_acceleration = check_vector(value)


def integrate(env: Environment) -> list[Instance]:
    """Advances the moving bodies by one step (semi-implicit Euler).

    It returns the instances whose move must be made in a flow, since reflex links watch them.
    """
    watched: list[Instance] = []
    space, step = env.space, env.clock.step
    for body in list(space.moving):
        motion = _motion(body.instance)
        motion.velocity = algebra.along(motion.velocity, motion.acceleration, step)
        spin = algebra.along(motion.angular_velocity, motion.angular_acceleration, step)
        motion.angular_velocity = spin
        if not is_zero(spin):
            _turn(env, body, algebra.scaled(spin, step))
        if is_zero(motion.velocity):
            is_coasting = is_zero(motion.acceleration) and is_zero(motion.angular_acceleration)
            if is_coasting and is_zero(spin):
                del space.moving[body]
        elif body.instance.watched:
            watched.append(body.instance)
        else:
            apply_velocity(env, body.instance)
    space.carried = 0  # The engine's own moves are charged to nobody.
    return watched


def _turn(env: Environment, body: Body, turn: Vector) -> None:
    if body.flat:
        env.space.set_heading(body, body.theta + turn[1])
    else:
        rotation = algebra.from_axis_angle(algebra.normalized(turn), algebra.length(turn))
        env.space.set_rotation(body, algebra.composed(rotation, body.rotation))


def apply_velocity(env: Environment, this: Instance) -> None:
    body = body_of(this)
    offset = algebra.scaled(_motion(this).velocity, env.clock.step)
    target = algebra.plus(body.position, offset)
    if body.is_avatar:
        target = env.walk(body, offset)
    env.space.move(body, target)


topic.add("void _coast(Object object)", "", apply_velocity, assigns="position")
