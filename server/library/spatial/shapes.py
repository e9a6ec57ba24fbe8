"""This module has the natives that build a body's shape from parts, and set its appearance."""

import math
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from oris.protocol.picture import EFFECT_PART, Color, Part, PartKind, Shape
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import REMOTE, Instance
from oris.server.interp.vm.state import remote_error
from oris.server.library.spatial import colors
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import NativeState, StateFormat, state_of
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import Vector
from oris.server.space.body import Body, body_of, check_number, check_vector

topic = Topic("shape", "Shapes")

FLAT_THICKNESS = 0.1  # A 2D shape is this thick, with half of it above the ground.
MAX_PARTS = 1000  # One body has at most this many.
MAX_POINTS = 100_000  # One part has at most this many.
MAX_INDICES = 6 * MAX_POINTS  # A closed mesh has about two triangles for each point.
MAX_LABEL_LENGTH = 200
SETTING_BYTES = 250  # These are charged against the memory budget.
_APPEARANCE_BYTES = 400
_POINT_BYTES = 150
_MODEL_ON_FLAT = algebra.from_axis_angle(algebra.UP, -math.pi / 2)  # It turns -Z to face +X.
_Faces = list[tuple[int, ...]]


class Appearance(NativeState):
    """An appearance records the memory that a body's shape uses, and the shape's generation.

    The generation rises when `noShape` removes the parts, which makes their handles stale.
    """

    format = StateFormat("appearance", 1, "generation points settings")

    def __init__(self) -> None:
        self.generation = 0
        self.points = 0  # It counts the parts' points and faces, and 3 more for each part.
        self.settings = 0  # It counts the fields that have been set in its models.

    def byte_size(self) -> int:
        return _APPEARANCE_BYTES + _POINT_BYTES * self.points + SETTING_BYTES * self.settings


class PartHandle(NativeState):
    """A part handle is the state of a `ShapePart`, which refers to one part of a body's shape."""

    format = StateFormat("shape part", 1, "owner generation index")

    def __init__(self) -> None:
        self.owner: Instance | None = None
        self.generation = 0
        self.index = 0


def shape_of(body: Body) -> Shape:
    return body.shape if isinstance(body.shape, Shape) else Shape(())


def set_shape(env: Environment, body: Body, shape: Shape) -> None:
    env.state.spend(50 + len(shape.parts))
    body.shape = shape
    env.space.mark_reshaped(body)


def change_shape(env: Environment, this: Instance, **fields: Any) -> None:
    body = body_of(this)
    set_shape(env, body, replace(shape_of(body), **fields))


def add_part(env: Environment, this: Instance, part: Part) -> Instance:
    shape, appearance = shape_of(body_of(this)), state_of(this, Appearance)
    if len(shape.parts) >= MAX_PARTS:
        raise Fault(f"{this.name} has {MAX_PARTS} parts already; shapes add up until noShape()")
    size = 3 + len(part.points) + len(part.faces)
    env.state.charge_items(size, _POINT_BYTES)
    if part.kind == "mesh":
        env.state.spend(3000)  # This pays ahead for its contour, which is costly to build.
    appearance.points += size
    change_shape(env, this, parts=(*shape.parts, part))
    handle = env.create_instance("@ShapePart")
    state = state_of(handle, PartHandle)
    state.owner, state.generation, state.index = this, appearance.generation, len(shape.parts)
    return handle


def not_negative(value: float, what: str) -> float:
    """Returns a number, or raises `Fault` if it is negative. `what` is as in "a radius"."""
    if check_number(value) < 0.0:
        raise Fault(f"{what} cannot be {value!r}")
    return value


def _primitive(env: Environment, this: Instance, kind: PartKind, *size: float) -> Instance:
    return add_part(env, this, Part(kind, tuple(not_negative(each, "a size") for each in size)))


@topic.native("ShapePart Object2d::circle(float radius)", "Adds a disc.")
def circle(env: Environment, this: Instance, radius: float) -> Instance:
    return _primitive(env, this, "cylinder", radius, FLAT_THICKNESS)


@topic.native(
    "ShapePart Object2d::rectangle(float width, float height)",
    "Adds a rectangle, with its width along the heading.",
)
def rectangle(env: Environment, this: Instance, width: float, height: float) -> Instance:
    return _primitive(env, this, "box", width, FLAT_THICKNESS, height)


@topic.native(
    "ShapePart Object2d::polygon(vec2[] points)", "Adds a polygon, concave or not. Ahead is +x."
)
def polygon(env: Environment, this: Instance, points: Array) -> Instance:
    count = points.length
    if not 3 <= count <= MAX_POINTS // 2:
        raise Fault(f"a polygon has from 3 to {MAX_POINTS // 2} points, found {count}")
    outline: list[Any] = points.values()
    levels = FLAT_THICKNESS / 2, -FLAT_THICKNESS / 2  # It is a thin prism, with the top first.
    corners = tuple(check_vector((x, level, 0.0 - y)) for level in levels for x, y in outline)
    top, bottom = tuple(range(count)), tuple(reversed(range(count, 2 * count)))
    sides = [(at, at + count, (at + 1) % count + count, (at + 1) % count) for at in top]
    return add_part(env, this, Part("mesh", points=corners, faces=(top, bottom, *sides)))


@topic.native(
    "ShapePart Object3d::box(float x, float y, float z)",
    "Adds a box. Each primitive is centred on the origin.",
)
def box(env: Environment, this: Instance, x: float, y: float, z: float) -> Instance:
    return _primitive(env, this, "box", x, y, z)


@topic.native("ShapePart Object3d::sphere(float radius)", "Adds a sphere.")
def sphere(env: Environment, this: Instance, radius: float) -> Instance:
    return _primitive(env, this, "sphere", radius)


@topic.native(
    "ShapePart Object3d::cylinder(float radius, float height)", "Adds an upright cylinder."
)
def cylinder(env: Environment, this: Instance, radius: float, height: float) -> Instance:
    return _primitive(env, this, "cylinder", radius, height)


@topic.native("ShapePart Object3d::cone(float radius, float height)", "Adds a cone that points up.")
def cone(env: Environment, this: Instance, radius: float, height: float) -> Instance:
    return _primitive(env, this, "cone", radius, height)


@topic.native("ShapePart Object3d::mesh(vec3[] points, int[] faces)")
def mesh_from_indices(env: Environment, this: Instance, points: Array, indices: Array) -> Instance:
    numbers = indices.values()
    if -1 in numbers:
        ends = [-1, *(at for at, number in enumerate(numbers) if number == -1), len(numbers)]
        faces = [tuple(numbers[a + 1 : b]) for a, b in pairwise(ends) if b > a + 1]
    elif len(numbers) % 3:
        raise Fault(f"{len(numbers)} indices make no whole triangles; end other faces with -1")
    else:
        faces = [tuple(numbers[at : at + 3]) for at in range(0, len(numbers), 3)]
    return _mesh(env, this, points, faces)


@topic.native(
    "ShapePart Object3d::mesh(vec3[] points, int[][] faces)",
    "Adds polygons, as indices into the points. "
    "One flat list holds triangles, or faces that end in -1.",
)
def mesh(env: Environment, this: Instance, points: Array, faces: Array) -> Instance:
    rows: list[Any] = faces.values()
    if sum(row.length for row in rows) > MAX_INDICES:
        raise _too_large()
    return _mesh(env, this, points, [tuple(row.values()) for row in rows])


def _too_large() -> Fault:
    return Fault(f"a mesh has at most {MAX_POINTS} points and {MAX_INDICES} indices")


def _mesh(env: Environment, this: Instance, points: Array, faces: _Faces) -> Instance:
    if points.length > MAX_POINTS or sum(map(len, faces)) > MAX_INDICES:
        raise _too_large()
    if not faces:
        raise Fault("a mesh needs at least one face")
    for face in faces:
        if len(face) < 3 or min(face) < 0 or max(face) >= points.length:
            found = list(face[:9])
            raise Fault(f"a face needs 3 or more indices below {points.length}, found {found}")
    values: list[Any] = points.values()
    corners = tuple(map(check_vector, values))
    return add_part(env, this, Part("mesh", points=corners, faces=tuple(faces)))


@topic.native(
    "ShapePart Situated::loadShape(string file)",
    "Adds a model: VRML97, glTF, GLB, OBJ, STL or PLY.",
)
def load_shape(env: Environment, content: ContentStore, this: Instance, file: str) -> Instance:
    model = content.asset("model", file, env.author())
    orientation = _MODEL_ON_FLAT if body_of(this).flat else algebra.IDENTITY
    return add_part(env, this, Part("model", model=model, orientation=orientation))


@topic.native("void Situated::noShape()", "Removes every part.")
def no_shape(env: Environment, this: Instance) -> None:
    appearance = state_of(this, Appearance)
    appearance.generation, appearance.points, appearance.settings = appearance.generation + 1, 0, 0
    effects = (each for each in shape_of(body_of(this)).settings if each.part == EFFECT_PART)
    change_shape(env, this, parts=(), settings=tuple(effects))


def color_of(*channels: float) -> Color:
    red, green, blue, opacity = map(colors.clamp_channel, channels)
    return red, green, blue, opacity


topic.add(
    "void Situated::setColor(float r, float g, float b, float a = 1.0)",
    "Each channel is from 0 to 1. It colours the parts that have no colour, and tints a model.",
    colors.set_color,
    is_kernel=True,
)


@topic.native(
    "void Situated::setTexture(string file)",
    'An image for the parts that have none; "" removes it.',
)
def set_texture(env: Environment, content: ContentStore, this: Instance, file: str) -> None:
    texture = content.asset("image", file, env.author()) if file else None
    change_shape(env, this, texture=texture)


@topic.native("void Situated::setScale(float scale)", "Scales its whole shape.")
def set_scale(env: Environment, this: Instance, scale: float) -> None:
    """Sets a body's scale. A tiny one becomes 0, since collision tests divide by it."""
    body_of(this).scale = scale if not_negative(scale, "a scale") >= 1e-12 else 0.0
    env.space.mark_reshaped(body_of(this))


@topic.native("void Situated::setLabel(any... text)", "Text that users see above it.")
def set_label(env: Environment, this: Instance, text: str) -> None:
    body_of(this).label = text[:MAX_LABEL_LENGTH]


@topic.native(
    "void Situated::setSolid(bool solid)", "A solid stops avatars, who can also stand on it."
)
def set_solid(env: Environment, this: Instance, solid: bool) -> None:
    body_of(this).solid = solid
    env.space.has_solids |= solid


def _part(this: Instance) -> tuple[Body, int]:
    """Returns the body and the index of the part that a `ShapePart` refers to."""
    state = state_of(this, PartHandle)
    if state.owner is not None and state.owner.stage == REMOTE:
        raise remote_error("change the shape of", state.owner)
    body = None if state.owner is None else body_of(state.owner)
    if body is None or state_of(body.instance, Appearance).generation != state.generation:
        raise Fault(f"{this.name} is no longer part of a shape")
    return body, state.index


def change_part(env: Environment, this: Instance, **fields: Any) -> Instance:
    body, index = _part(this)
    parts = list(shape_of(body).parts)
    parts[index] = replace(parts[index], **fields)
    change_shape(env, body.instance, parts=tuple(parts))
    return this


@topic.native("ShapePart ShapePart::setPosition(vec2 p)")
def place_flat_part(env: Environment, this: Instance, point: tuple[float, float]) -> Instance:
    return place_part(env, this, algebra.from_plane(*point))


@topic.native(
    "ShapePart ShapePart::setPosition(vec3 p)",
    "Places the part in its body's frame. Each method returns the part, so calls chain.",
)
def place_part(env: Environment, this: Instance, point: Vector) -> Instance:
    return change_part(env, this, position=check_vector(point))


@topic.native(
    "ShapePart ShapePart::setOrientation(float yaw, float pitch = 0.0, float roll = 0.0)",
    "Turns the part in its body's frame.",
)
def turn_part(env: Environment, this: Instance, *angles: float) -> Instance:
    body, index = _part(this)
    orientation = algebra.from_angles(*map(check_number, angles))
    if body.flat and shape_of(body).parts[index].model:
        orientation = algebra.composed(_MODEL_ON_FLAT, orientation)
    return change_part(env, this, orientation=orientation)


topic.add(
    "ShapePart ShapePart::setTheta(float angle)",
    "Turns the part by a yaw alone.",
    lambda env, this, angle: turn_part(env, this, angle, 0.0, 0.0),
)


@topic.native(
    "ShapePart ShapePart::setColor(float r, float g, float b, float a = 1.0)",
    "Gives the part a colour of its own.",
)
def color_part(env: Environment, this: Instance, *channels: float) -> Instance:
    return change_part(env, this, color=color_of(*channels))


@topic.native("ShapePart ShapePart::setTexture(string file)", "Gives the part its own image.")
def texture_part(env: Environment, content: ContentStore, this: Instance, file: str) -> Instance:
    texture = content.asset("image", file, env.author()) if file else None
    return change_part(env, this, texture=texture)
