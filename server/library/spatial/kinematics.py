"""This module has the natives for velocity and acceleration, and integrates them in each cycle."""

from functools import partial
from typing import Final, cast

from oris.server.interp.vm.heap import Instance
from oris.server.kernel.directives import inline
from oris.server.kernel.heap import new
from oris.server.kernel.intrinsics import MAX_INT
from oris.server.kernel.lists import List
from oris.server.kernel.units import export
from oris.server.library.spatial.poses import CARRYING_WORK, charge_for_move
from oris.server.runtime.environment import Environment
from oris.server.runtime.regions import ON_GHOSTS
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import Point, Vector, from_plane, is_zero, to_plane
from oris.server.space.body import Body, Kinematics, body_of, check_vector
from oris.server.space.space import Space

topic: Final = Topic("motion", "Poses and motion")
_MAX_CARRIED: Final = 100_000  # A served cycle carries this many attached bodies, and two for each.
_FEW_CARRIED: Final = 16  # A body with no more descendants than this always moves.
_getter: Final = partial(topic.kernel, in_region=ON_GHOSTS)  # It may be called on a ghost.


@inline
def _motion(this: Instance) -> Kinematics:
    """Returns a body's kinematics for reading. Compiled code reads zeros if it has none."""
    return cast(Kinematics, body_of(this).motion)


@_getter("vec2 Object2d::getVelocity()")
def get_velocity_flat(this: Instance) -> Point:
    return to_plane(_motion(this).velocity)


@_getter("vec3 Object3d::getVelocity()", "Metres a second, in the world's frame.")
def get_velocity(this: Instance) -> Vector:
    return _motion(this).velocity


@topic.kernel("void Object2d::setVelocity(vec2 v)")
def set_velocity_flat(space: Space, this: Instance, value: Point) -> None:
    set_velocity(space, this, from_plane(*value))


@topic.kernel("void Object3d::setVelocity(vec3 v)", "It moves so at the end of each cycle.")
def set_velocity(space: Space, this: Instance, value: Vector) -> None:
    space.motion_of(body_of(this)).velocity = check_vector(value)


@_getter("vec2 Object2d::getAcceleration()")
def get_acceleration_flat(this: Instance) -> Point:
    return to_plane(_motion(this).acceleration)


@_getter("vec3 Object3d::getAcceleration()", "In the world's frame.")
def get_acceleration(this: Instance) -> Vector:
    return _motion(this).acceleration


@topic.kernel("void Object2d::setAcceleration(vec2 a)")
def set_acceleration_flat(space: Space, this: Instance, value: Point) -> None:
    set_acceleration(space, this, from_plane(*value))


@topic.kernel("void Object3d::setAcceleration(vec3 a)", "Changes the velocity before each move.")
def set_acceleration(space: Space, this: Instance, value: Vector) -> None:
    space.motion_of(body_of(this)).acceleration = check_vector(value)


@_getter("float Object2d::getAngularVelocity()")
def get_spin_flat(this: Instance) -> float:
    return _motion(this).angular_velocity[1]


@_getter(
    "vec3 Object3d::getAngularVelocity()", "Radians a second; in 3D, times the axis in the world."
)
def get_spin(this: Instance) -> Vector:
    return _motion(this).angular_velocity


@topic.kernel("void Object2d::setAngularVelocity(float w)")
def set_spin_flat(space: Space, this: Instance, value: float) -> None:
    set_spin(space, this, (0.0, value, 0.0))


@topic.kernel("void Object3d::setAngularVelocity(vec3 w)", "It turns so at the end of each cycle.")
def set_spin(space: Space, this: Instance, value: Vector) -> None:
    space.motion_of(body_of(this)).angular_velocity = check_vector(value)


@_getter("float Object2d::getAngularAcceleration()")
def get_spin_acceleration_flat(this: Instance) -> float:
    return _motion(this).angular_acceleration[1]


@_getter("vec3 Object3d::getAngularAcceleration()", "In the same terms.")
def get_spin_acceleration(this: Instance) -> Vector:
    return _motion(this).angular_acceleration


@topic.kernel("void Object2d::setAngularAcceleration(float a)")
def set_spin_acceleration_flat(space: Space, this: Instance, value: float) -> None:
    set_spin_acceleration(space, this, (0.0, value, 0.0))


@topic.kernel(
    "void Object3d::setAngularAcceleration(vec3 a)",
    "Changes the angular velocity before each turn.",
)
def set_spin_acceleration(space: Space, this: Instance, value: Vector) -> None:
    space.motion_of(body_of(this)).angular_acceleration = check_vector(value)


@export
def integrate(env: Environment) -> List[Instance]:
    """Advances the moving bodies by one step (semi-implicit Euler).

    It returns the instances whose move must be made in a flow, since reflex links watch them.

    A moving body takes its descendants along, which in a chain of moving bodies is quadratic work.
    So on a server, once a cycle has carried its limit, those with many descendants stand still.
    """
    space, step, watched = env.space, env.clock.step, new(env, List[Instance])
    carried, limit = 0, _carrying_limit(space)
    for body in space.moving:
        if body is None or (carried > limit and body.carries_more_than(_FEW_CARRIED)):
            continue
        motion = cast(Kinematics, body.motion)
        motion.velocity = algebra.along(motion.velocity, motion.acceleration, step)
        spin = algebra.along(motion.angular_velocity, motion.angular_acceleration, step)
        motion.angular_velocity = spin
        if not is_zero(spin):
            carried += _turn(space, body, algebra.scaled(spin, step))
        if is_zero(motion.velocity):
            is_coasting = is_zero(motion.acceleration) and is_zero(motion.angular_acceleration)
            if is_coasting and is_zero(spin):
                space.stop(body)
        elif body.instance.is_watched:
            watched.append(body.instance)
        else:
            carried += _coast(env, body)
    if len(space.moving) != space.moving_count:
        space.close_gaps()
    env.state.spend_little(CARRYING_WORK * carried)
    return watched


def _carrying_limit(space: Space) -> int:
    return _MAX_CARRIED + 2 * space.body_count if space.state.limits.has_quotas() else MAX_INT


@export
def has_watched_mover(space: Space) -> bool:
    for body in space.moving:  # noqa: SIM110
        if body is not None and body.instance.is_watched:
            return True
    return False


def _turn(space: Space, body: Body, turn: Vector) -> int:
    if body.flat:
        return space.set_heading(body, body.theta + turn[1])
    rotation = algebra.from_axis_angle(algebra.normalized(turn), algebra.length(turn))
    return space.set_rotation(body, algebra.composed(rotation, body.rotation))


def _coast(env: Environment, body: Body) -> int:
    offset = algebra.scaled(cast(Kinematics, body.motion).velocity, env.clock.step)
    target = env.walk(body, offset) if body.is_avatar else algebra.plus(body.position, offset)
    return env.space.move(body, target)


@topic.kernel("void _coast(Object object)", assigns="position")
def apply_velocity(env: Environment, this: Instance | None) -> None:
    charge_for_move(env.space, _coast(env, body_of(this)))
