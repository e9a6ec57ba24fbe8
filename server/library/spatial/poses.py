"""This module has the natives that place, turn and move bodies."""

from functools import partial
from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import REMOTE, Instance
from oris.server.interp.vm.state import remote_error
from oris.server.library.vectors import Point, put_point, put_vector, vector_at
from oris.server.runtime.binding import Raw
from oris.server.runtime.environment import Environment
from oris.server.runtime.regions import ON_GHOSTS, WHILE_LOADING, InRegion
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import BACK, RIGHT, UP, Vector, from_plane, to_plane
from oris.server.space.body import MAX_MAGNITUDE, Body, body_of, check_number, check_vector
from oris.server.space.plane import Plane

topic: Final = Topic("pose", "Poses and motion")
_MOVING_WORK: Final = 10  # These are costs in micro-instructions.
_TURNING_WORK: Final = 20
# A mover fires the reflex links of "position". A getter may be called on a ghost.
_add_mover: Final = partial(topic.add, assigns="position")
_add_getter: Final = partial(topic.add, in_region=ON_GHOSTS)


def charge_for_carried(env: Environment) -> None:
    """Charges for the attached bodies that the last move or turn took along."""
    if env.space.carried:
        env.state.spend(20 * env.space.carried)
        env.space.carried = 0


def place(env: Environment, body: Body, position: Vector) -> None:
    env.state.spend(_MOVING_WORK)
    env.space.move(body, check_vector(position))
    charge_for_carried(env)


def shift(env: Environment, body: Body, offset: Vector) -> None:
    """Moves a body by an offset. Unlike `place`, this lets solids stop an avatar."""
    target = check_vector(algebra.plus(body.position, offset))
    if body.is_avatar:
        target = env.walk(body, offset)
    place(env, body, target)


def _translate(env: Environment, body: Body, offset: Vector) -> None:
    shift(env, body, body.to_world(check_vector(offset)))


def _set_heading(env: Environment, body: Body, theta: float) -> None:
    env.state.spend(_TURNING_WORK)
    env.space.set_heading(body, check_number(theta))
    charge_for_carried(env)


def _set_rotation(env: Environment, body: Body, rotation: algebra.Rotation) -> None:
    env.state.spend(2 * _TURNING_WORK)
    env.space.set_rotation(body, rotation)
    charge_for_carried(env)


class _GetPosition2(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        put_point(flow, f, body_of(flow.refs[r]).position)


class _GetPosition3(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        put_vector(flow, f, body_of(flow.refs[r]).position)


class _SetPosition2(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        place(self.env, body_of(flow.refs[r]), from_plane(flow.floats[f], flow.floats[f + 1]))


class _SetPosition3(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        place(self.env, body_of(flow.refs[r]), vector_at(flow, f))


class _GetX(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = body_of(flow.refs[r]).position[0]


class _GetY(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = 0.0 - body_of(flow.refs[r]).position[2]


class _GetTheta(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.floats[f] = body_of(flow.refs[r]).theta


class _Forward(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        body = body_of(flow.refs[r])
        shift(self.env, body, algebra.scaled(body.forward(), check_number(flow.floats[f])))


class _Rotate(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        body = body_of(flow.refs[r])
        _set_heading(self.env, body, body.theta + flow.floats[f])


_add_getter("vec2 Object2d::getPosition()", "", _GetPosition2)
_add_getter("vec3 Object3d::getPosition()", "Where it is in the world.", _GetPosition3)
_add_mover("void Object2d::setPosition(vec2 p)", "", _SetPosition2)
_add_mover("void Object3d::setPosition(vec3 p)", "Puts it there at once.", _SetPosition3)
_add_getter("float Object2d::getX()", "The x of its position.", _GetX)
_add_getter("float Object2d::getY()", "The y of its position.", _GetY)
_add_getter(
    "float Object2d::getTheta()", "Its heading in (-PI, PI]: 0 is +x, counter-clockwise.", _GetTheta
)
topic.add("void Object2d::rotate(float angle)", "Turns to the left.", _Rotate)
_add_mover("void Object2d::forward(float distance)", "", _Forward)
_add_mover("void Object3d::forward(float distance)", "Moves the way it faces.", _Forward)


class _SetTheta(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        _set_heading(self.env, body_of(flow.refs[r]), flow.floats[f])


topic.add("void Object2d::setTheta(float angle)", "Sets its heading.", _SetTheta)


class _SetLocation(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        body = body_of(flow.refs[r])
        position = check_vector(from_plane(flow.floats[f], flow.floats[f + 1]))
        body.set_theta(check_number(flow.floats[f + 2]))
        place(self.env, body, position)


_add_mover("void Object2d::setLocation(float x, float y, float theta)", "Sets both.", _SetLocation)


class _Translate2(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        _translate(self.env, body_of(flow.refs[r]), from_plane(flow.floats[f], flow.floats[f + 1]))


_add_mover("void Object2d::translate(vec2 v)", "", _Translate2)


class _Translate3(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        _translate(self.env, body_of(flow.refs[r]), vector_at(flow, f))


_add_mover("void Object3d::translate(vec3 v)", "Moves by an offset in its own frame.", _Translate3)


@topic.native("vec3 Object3d::getOrientation()", "Its yaw, pitch and roll.", in_region=ON_GHOSTS)
def get_orientation(env: Environment, this: Instance) -> Vector:
    return algebra.to_angles(body_of(this).rotation)


@topic.native(
    "void Object3d::setOrientation(float yaw, float pitch, float roll)",
    "Faces -Z, and then yaws, pitches and rolls.",
)
def set_orientation(
    env: Environment, this: Instance, yaw: float, pitch: float, roll: float
) -> None:
    body = body_of(this)
    rotation = algebra.from_angles(check_number(yaw), check_number(pitch), check_number(roll))
    _set_rotation(env, body, rotation)


class _LookAt2(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        body = body_of(flow.refs[r])
        point = check_vector(from_plane(flow.floats[f], flow.floats[f + 1]))
        way = self.env.space.plane.offset(body.position, point)
        if not algebra.is_zero(way):
            _set_heading(self.env, body, algebra.bearing(0.0 - way[2], way[0]))


topic.add("void Object2d::lookAt(vec2 p)", "", _LookAt2)


class _LookAt3(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        body = body_of(flow.refs[r])
        way = self.env.space.plane.offset(body.position, check_vector(vector_at(flow, f)))
        if not algebra.is_zero(way):
            _set_rotation(self.env, body, algebra.look_rotation(way))


topic.add("void Object3d::lookAt(vec3 p)", "Faces a point, with no roll.", _LookAt3)


def _turn_about(env: Environment, this: Instance, axis: Vector, angle: float) -> None:
    body = body_of(this)
    turn = algebra.from_axis_angle(axis, check_number(angle))
    _set_rotation(env, body, algebra.composed(body.rotation, turn))


@topic.native("void Object3d::yaw(float angle)", "Turns to the left, about its own Y.")
def yaw(env: Environment, this: Instance, angle: float) -> None:
    _turn_about(env, this, UP, angle)


@topic.native("void Object3d::pitch(float angle)", "Lifts its nose, about its own X.")
def pitch(env: Environment, this: Instance, angle: float) -> None:
    _turn_about(env, this, RIGHT, angle)


@topic.native("void Object3d::roll(float angle)", "Lifts its right side, about its own Z.")
def roll(env: Environment, this: Instance, angle: float) -> None:
    _turn_about(env, this, BACK, angle)


@topic.native("vec2 Object2d::toWorld(vec2 p)", in_region=ON_GHOSTS)
def to_world_flat(env: Environment, this: Instance, point: Point) -> Point:
    return to_plane(to_world(env, this, from_plane(point[0], point[1])))


@topic.native(
    "vec3 Object3d::toWorld(vec3 p)",
    "A point of its own frame, in the world's. Scale plays no part.",
    in_region=ON_GHOSTS,
)
def to_world(env: Environment, this: Instance, point: Vector) -> Vector:
    body, plane = body_of(this), env.space.plane
    world = algebra.plus(body.position, body.to_world(check_vector(point)))
    return plane.confined(world) if plane.wrap else world


@topic.native("vec2 Object2d::toLocal(vec2 p)", in_region=ON_GHOSTS)
def to_local_flat(env: Environment, this: Instance, point: Point) -> Point:
    return to_plane(to_local(env, this, from_plane(point[0], point[1])))


@topic.native(
    "vec3 Object3d::toLocal(vec3 p)", "A point of the world, in its own frame.", in_region=ON_GHOSTS
)
def to_local(env: Environment, this: Instance, point: Vector) -> Vector:
    body = body_of(this)
    return body.to_local(env.space.plane.offset(body.position, check_vector(point)))


def _require_local_parent(env: Environment, this: Instance, parent: Instance | None) -> None:
    if parent is not None and parent.stage == REMOTE:
        raise remote_error("attach anything to", parent)


@topic.native(
    "void Situated::attachTo(Object parent)",
    "The parent carries it from now on. It keeps its pose.",
    in_region=InRegion(guard=_require_local_parent),
)
def attach_to(env: Environment, this: Instance, parent: object) -> None:
    env.space.attach(body_of(this), body_of(parent))


@topic.native("void Situated::detach()", "Leaves its parent, and keeps its pose.")
def detach(env: Environment, this: Instance) -> None:
    env.space.detach(body_of(this))


@topic.native("Situated Situated::getParent()", "What carries it, or NONE.")
def get_parent(env: Environment, this: Instance) -> Instance | None:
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
    env.state.spend(20 * len(env.space.rows))
    env.space.set_plane(Plane(width, height, wrap))
