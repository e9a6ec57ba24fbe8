"""This module has the natives that place, turn and move bodies."""

from functools import partial
from typing import Final

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import REMOTE, Instance
from oris.server.interp.vm.state import remote_error
from oris.server.kernel.directives import inline
from oris.server.runtime.environment import Environment
from oris.server.runtime.regions import ON_GHOSTS, WHILE_LOADING
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import BACK, RIGHT, UP, Point, Rotation, Vector, from_plane, to_plane
from oris.server.space.body import MAX_MAGNITUDE, Body, body_of, check_number, check_vector
from oris.server.space.plane import Plane
from oris.server.space.space import Space

topic: Final = Topic("pose", "Poses and motion")
_MOVING_WORK: Final = 8  # These are costs in micro-instructions.
_ANGLE_WORK: Final = 8  # That of one sine and cosine, or of one arctangent.
CARRYING_WORK: Final = 30  # Each attached body that is taken along costs this.
# A mover fires the reflex links of "position". A getter may be called on a ghost.
_mover: Final = partial(topic.kernel, assigns="position")
_getter: Final = partial(topic.kernel, in_region=ON_GHOSTS)


@inline
def _charge(space: Space, work: int, carried: int) -> None:
    space.state.spend_little(work)
    if carried != 0:
        space.state.spend(CARRYING_WORK * carried)


@inline
def charge_for_move(space: Space, carried: int) -> None:
    _charge(space, _MOVING_WORK, carried)


@inline
def place(space: Space, body: Body, position: Vector) -> None:
    charge_for_move(space, space.move(body, check_vector(position)))


def shift(space: Space, body: Body, offset: Vector) -> None:
    """Moves a body by an offset. Unlike `place`, this lets solids stop an avatar."""
    target = check_vector(algebra.plus(body.position, offset))
    if body.is_avatar:
        target = space.singleton(Environment).walk(body, offset)
    place(space, body, target)


def _set_heading(space: Space, body: Body, theta: float) -> None:
    _charge(space, _ANGLE_WORK, space.set_heading(body, check_number(theta)))


def _set_rotation(space: Space, body: Body, rotation: Rotation, angles: int) -> None:
    _charge(space, _ANGLE_WORK * (1 + angles), space.set_rotation(body, rotation))


@_getter("vec2 Object2d::getPosition()")
@inline
def get_position_flat(this: Instance) -> Point:
    return to_plane(body_of(this).position)


@_getter("vec3 Object3d::getPosition()", "Where it is in the world.")
@inline
def get_position(this: Instance) -> Vector:
    return body_of(this).position


@_mover("void Object2d::setPosition(vec2 p)")
def set_position_flat(space: Space, this: Instance, point: Point) -> None:
    place(space, body_of(this), from_plane(*point))


@_mover("void Object3d::setPosition(vec3 p)", "Puts it there at once.")
def set_position(space: Space, this: Instance, point: Vector) -> None:
    place(space, body_of(this), point)


@_getter("float Object2d::getX()", "The x of its position.")
@inline
def get_x(this: Instance) -> float:
    return get_position_flat(this)[0]


@_getter("float Object2d::getY()", "The y of its position.")
@inline
def get_y(this: Instance) -> float:
    return get_position_flat(this)[1]


@_getter("float Object2d::getTheta()", "Its heading in (-PI, PI]: 0 is +x, counter-clockwise.")
@inline
def get_theta(this: Instance) -> float:
    return body_of(this).theta


@topic.kernel("void Object2d::rotate(float angle)", "Turns to the left.")
def rotate(space: Space, this: Instance, angle: float) -> None:
    body = body_of(this)
    _set_heading(space, body, body.theta + angle)


@_mover("void Object3d::forward(float distance)", "Moves the way it faces.")
@_mover("void Object2d::forward(float distance)")
def forward(space: Space, this: Instance, distance: float) -> None:
    body = body_of(this)
    shift(space, body, algebra.scaled(body.forward(), check_number(distance)))


@topic.kernel("void Object2d::setTheta(float angle)", "Sets its heading.")
def set_theta(space: Space, this: Instance, angle: float) -> None:
    _set_heading(space, body_of(this), angle)


@_mover("void Object2d::setLocation(float x, float y, float theta)", "Sets both.")
def set_location(space: Space, this: Instance, x: float, y: float, theta: float) -> None:
    body = body_of(this)
    position = check_vector(from_plane(x, y))
    body.set_theta(check_number(theta))
    _charge(space, _ANGLE_WORK + _MOVING_WORK, space.move(body, position))


@_mover("void Object2d::translate(vec2 v)")
def translate_flat(space: Space, this: Instance, offset: Point) -> None:
    translate(space, this, from_plane(*offset))


@_mover("void Object3d::translate(vec3 v)", "Moves by an offset in its own frame.")
def translate(space: Space, this: Instance, offset: Vector) -> None:
    body = body_of(this)
    shift(space, body, body.to_world(check_vector(offset)))


@_getter("vec3 Object3d::getOrientation()", "Its yaw, pitch and roll.")
def get_orientation(space: Space, this: Instance) -> Vector:
    space.state.spend_little(4 * _ANGLE_WORK)
    return algebra.to_angles(body_of(this).rotation)


@topic.kernel(
    "void Object3d::setOrientation(float yaw, float pitch, float roll)",
    "Faces -Z, and then yaws, pitches and rolls.",
)
def set_orientation(space: Space, this: Instance, yaw: float, pitch: float, roll: float) -> None:
    body = body_of(this)
    rotation = algebra.from_angles(check_number(yaw), check_number(pitch), check_number(roll))
    _set_rotation(space, body, rotation, angles=3)


@topic.kernel("void Object2d::lookAt(vec2 p)")
def look_at_flat(space: Space, this: Instance, point: Point) -> None:
    body = body_of(this)
    way = space.plane.offset(body.position, check_vector(from_plane(*point)))
    if not algebra.is_zero(way):
        space.state.spend_little(_ANGLE_WORK)
        _set_heading(space, body, algebra.bearing(0.0 - way[2], way[0]))


@topic.kernel("void Object3d::lookAt(vec3 p)", "Faces a point, with no roll.")
def look_at(space: Space, this: Instance, point: Vector) -> None:
    body = body_of(this)
    way = space.plane.offset(body.position, check_vector(point))
    if not algebra.is_zero(way):
        _set_rotation(space, body, algebra.look_rotation(way), angles=5)


def _turn_about(space: Space, this: Instance, axis: Vector, angle: float) -> None:
    body = body_of(this)
    turn = algebra.from_axis_angle(axis, check_number(angle))
    _set_rotation(space, body, algebra.composed(body.rotation, turn), angles=1)


@topic.kernel("void Object3d::yaw(float angle)", "Turns to the left, about its own Y.")
def yaw(space: Space, this: Instance, angle: float) -> None:
    _turn_about(space, this, UP, angle)


@topic.kernel("void Object3d::pitch(float angle)", "Lifts its nose, about its own X.")
def pitch(space: Space, this: Instance, angle: float) -> None:
    _turn_about(space, this, RIGHT, angle)


@topic.kernel("void Object3d::roll(float angle)", "Lifts its right side, about its own Z.")
def roll(space: Space, this: Instance, angle: float) -> None:
    _turn_about(space, this, BACK, angle)


@_getter("vec2 Object2d::toWorld(vec2 p)")
def to_world_flat(plane: Plane, this: Instance, point: Point) -> Point:
    return to_plane(to_world(plane, this, from_plane(*point)))


@_getter(
    "vec3 Object3d::toWorld(vec3 p)",
    "A point of its own frame, in the world's. Scale plays no part.",
)
def to_world(plane: Plane, this: Instance, point: Vector) -> Vector:
    body = body_of(this)
    world = algebra.plus(body.position, body.to_world(check_vector(point)))
    return plane.confined(world) if plane.wrap else world


@_getter("vec2 Object2d::toLocal(vec2 p)")
def to_local_flat(plane: Plane, this: Instance, point: Point) -> Point:
    return to_plane(to_local(plane, this, from_plane(*point)))


@_getter("vec3 Object3d::toLocal(vec3 p)", "A point of the world, in its own frame.")
def to_local(plane: Plane, this: Instance, point: Vector) -> Vector:
    body = body_of(this)
    return body.to_local(plane.offset(body.position, check_vector(point)))


@topic.kernel(
    "void Situated::attachTo(Object parent)",
    "The parent carries it from now on. It keeps its pose.",
)
def attach_to(space: Space, this: Instance, parent: Instance | None) -> None:
    if parent is not None and parent.stage == REMOTE:
        raise remote_error("attach anything to", parent)
    ancestors = space.attach(body_of(this), body_of(parent))
    space.state.spend_little(CARRYING_WORK + ancestors)


@topic.kernel("void Situated::detach()", "Leaves its parent, and keeps its pose.")
def detach(this: Instance) -> None:
    body_of(this).unlink()


@topic.kernel("Situated Situated::getParent()", "What carries it, or NONE.")
def get_parent(this: Instance) -> Instance | None:
    parent = body_of(this).parent()
    return None if parent is None else parent.instance


@topic.native(
    "void setSpace(float width, float height, bool wrap = false)",
    "Bounds the plane. With `wrap` it is a torus; without, positions stop at the edge.",
    host_only=True,
    in_region=WHILE_LOADING,
)
def set_space(env: Environment, width: float, height: float, wrap: bool) -> None:
    if not (0.0 < width <= MAX_MAGNITUDE and 0.0 < height <= MAX_MAGNITUDE):
        raise Fault(f"space cannot be {width!r} by {height!r}")
    env.state.spend(20 * env.space.body_count)
    env.space.set_plane(width, height, wrap)
