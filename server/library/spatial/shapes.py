"""This module has the natives that build a body's shape from parts, and set its appearance."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any, Final

from msgspec.structs import asdict

from oris.protocol.picture import EFFECT_PART, Color, Part
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.kernel.directives import host, inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.records import Buffer
from oris.server.kernel.units import export
from oris.server.library.spatial import colors
from oris.server.library.spatial.appearance import (
    Appearance,
    add_part,
    change_extras,
    change_part,
    find_part,
    parts_of,
    put_part,
)
from oris.server.library.spatial.models import Models
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic
from oris.server.space import algebra
from oris.server.space.algebra import IDENTITY, Vector
from oris.server.space.body import Body, body_of, check_number, check_vector
from oris.server.space.shape_cache import ShapeCache
from oris.server.space.shape_record import (
    BOX,
    CONE,
    CYLINDER,
    FLAT_THICKNESS,
    MESH,
    NO_COLOR,
    SPHERE,
    PartRecord,
    PartSource,
    Point,
    ShapeRecord,
    part_record_of,
)
from oris.server.space.space import Space

topic = Topic("shape", "Shapes")

MAX_POINTS: Final = 100_000  # One part has at most this many.
MAX_INDICES: Final = 6 * MAX_POINTS  # A closed mesh has about two triangles for each point.
MAX_LABEL_LENGTH: Final = 200
# These prices, in micro-instructions, include the collision mesh, whenever that comes to be built.
_MESH_WORK: Final = 25_000
_POINT_WORK: Final = 300
_INDEX_WORK: Final = 50
_ROW_WORK: Final = 800  # A face that is given as an array of its own costs this more,
_CLIPPING_WORK: Final = 1000  # and one that may be concave at least this.
_CORNER_WORK: Final = 1700  # Each corner of a polygon makes two points, and a side.
_MODEL_ON_FLAT: Final = algebra.from_axis_angle(algebra.UP, -math.pi / 2)  # It turns -Z to face +X.
_Faces = list[tuple[int, ...]]


@inline
def not_negative(value: float, what: str) -> float:
    """Returns a number, or raises `Fault` if it is negative. `what` is as in "a radius"."""
    if check_number(value) < 0.0:
        raise Fault(f"{what} cannot be {value!r}")
    return value


@inline
def _new_part(world: Environment, kind: int) -> PartRecord:
    part = new(world, PartRecord)
    part.kind, part.orientation, part.color = kind, IDENTITY, NO_COLOR
    return part


@noinline
def _add_primitive(env: Environment, this: Instance, kind: int, size: Vector) -> Instance:
    for axis in range(3):
        not_negative(size[axis], "a size")
    part = _new_part(env, kind)
    part.size = size
    return add_part(env, this, part, 0)


def _clipping_work(corners: int) -> int:
    """Returns the price of triangulating a face, which at worst compares all its corners."""
    return 0 if corners == 3 else _CLIPPING_WORK + corners * corners


def _build_if_served(env: Environment, source: PartSource) -> None:
    """Builds a collision mesh as it is paid for, so that no later query has thousands to build."""
    if env.state.limits.has_quotas():
        env.singleton(ShapeCache).mesh_of(source)


@topic.kernel("ShapePart Object2d::circle(float radius)", "Adds a disc.")
def circle(env: Environment, this: Instance, radius: float) -> Instance:
    return _add_primitive(env, this, CYLINDER, (radius, FLAT_THICKNESS, 0.0))


@topic.kernel(
    "ShapePart Object2d::rectangle(float width, float height)",
    "Adds a rectangle, with its width along the heading.",
)
def rectangle(env: Environment, this: Instance, width: float, height: float) -> Instance:
    return _add_primitive(env, this, BOX, (width, FLAT_THICKNESS, height))


@topic.kernel(
    "ShapePart Object2d::polygon(vec2[] points)", "Adds a polygon, concave or not. Ahead is +x."
)
@noinline
def polygon(env: Environment, this: Instance, points: Array) -> Instance:
    count = points.length
    if not 3 <= count <= MAX_POINTS // 2:
        raise Fault(f"a polygon has from 3 to {MAX_POINTS // 2} points, found {count}")
    env.state.spend(_MESH_WORK + _CORNER_WORK * count + _clipping_work(count))
    outline = env.at(Buffer[Point], points.items.address)
    for at in range(count):
        check_vector(algebra.from_plane(*outline[at]))
    part = _new_part(env, MESH)
    part.source = source = env.singleton(ShapeCache).polygon(outline, count)
    _build_if_served(env, source)
    return add_part(env, this, part, 3 * count + 2)


@topic.kernel(
    "ShapePart Object3d::box(float x, float y, float z)",
    "Adds a box. Each primitive is centred on the origin.",
)
def box(env: Environment, this: Instance, x: float, y: float, z: float) -> Instance:
    return _add_primitive(env, this, BOX, (x, y, z))


@topic.kernel("ShapePart Object3d::sphere(float radius)", "Adds a sphere.")
def sphere(env: Environment, this: Instance, radius: float) -> Instance:
    return _add_primitive(env, this, SPHERE, (radius, 0.0, 0.0))


@topic.kernel(
    "ShapePart Object3d::cylinder(float radius, float height)", "Adds an upright cylinder."
)
def cylinder(env: Environment, this: Instance, radius: float, height: float) -> Instance:
    return _add_primitive(env, this, CYLINDER, (radius, height, 0.0))


@topic.kernel("ShapePart Object3d::cone(float radius, float height)", "Adds a cone that points up.")
def cone(env: Environment, this: Instance, radius: float, height: float) -> Instance:
    return _add_primitive(env, this, CONE, (radius, height, 0.0))


@topic.native("ShapePart Object3d::mesh(vec3[] points, int[] faces)")
def mesh_from_indices(env: Environment, this: Instance, points: Array, indices: Array) -> Instance:
    env.state.spend(_INDEX_WORK * indices.length)
    numbers = indices.values()
    if -1 in numbers:
        ends = [-1, *(at for at, number in enumerate(numbers) if number == -1), len(numbers)]
        faces = [tuple(numbers[a + 1 : b]) for a, b in pairwise(ends) if b > a + 1]
    elif len(numbers) % 3:
        raise Fault(f"{len(numbers)} indices make no whole triangles; end other faces with -1")
    else:
        faces = list(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True))
    return _mesh(env, this, points, faces)


@topic.native(
    "ShapePart Object3d::mesh(vec3[] points, int[][] faces)",
    "Adds polygons, as indices into the points. "
    "One flat list holds triangles, or faces that end in -1.",
)
def mesh(env: Environment, this: Instance, points: Array, faces: Array) -> Instance:
    env.state.spend(_ROW_WORK * faces.length)
    rows: list[Any] = faces.values()
    if (count := sum(row.length for row in rows)) > MAX_INDICES:
        raise _too_large()
    env.state.spend(_INDEX_WORK * count)
    return _mesh(env, this, points, [tuple(row.values()) for row in rows])


def _too_large() -> Fault:
    return Fault(f"a mesh has at most {MAX_POINTS} points and {MAX_INDICES} indices")


def _are_below(indices: Sequence[int], count: int) -> bool:
    return min(indices) >= 0 and max(indices) < count


def _mesh(env: Environment, this: Instance, points: Array, faces: _Faces) -> Instance:
    sizes, indices = [*map(len, faces)], [*chain.from_iterable(faces)]
    if points.length > MAX_POINTS or len(indices) > MAX_INDICES:
        raise _too_large()
    if not faces:
        raise Fault("a mesh needs at least one face")
    count = points.length
    if min(sizes) < 3 or not _are_below(indices, count):
        bad = next(face for face in faces if len(face) < 3 or not _are_below(face, count))
        raise Fault(f"a face needs 3 or more indices below {count}, found {list(bad[:9])}")
    env.state.spend(_MESH_WORK + _POINT_WORK * count)
    env.state.spend(sum(_clipping_work(size) * times for size, times in Counter(sizes).items()))
    values: list[Any] = points.values()
    corners = tuple(map(check_vector, values))
    part = part_record_of(env, Part("mesh", points=corners, faces=tuple(faces)))
    assert part.source is not None
    _build_if_served(env, part.source)
    return add_part(env, this, part, len(corners) + len(faces))


@topic.kernel(
    "ShapePart Situated::loadShape(string file)",
    "Adds a model: VRML97, glTF, GLB, OBJ, STL or PLY.",
)
def load_shape(models: Models, this: Instance, file: Text) -> Instance:
    models.env.state.require_stack()
    return add_model(models.env, this, models.find(file))


@export
@noinline
def add_model(env: Environment, this: Instance, source: PartSource) -> Instance:
    part = _new_part(env, MESH)
    part.source, part.orientation = source, _MODEL_ON_FLAT if body_of(this).flat else IDENTITY
    return add_part(env, this, part, 0)


@topic.kernel("void Situated::noShape()", "Removes every part.")
def no_shape(env: Environment, this: Instance) -> None:
    appearance = this.state(Appearance)
    appearance.generation, appearance.points, appearance.settings = appearance.generation + 1, 0, 0
    body = body_of(this)
    old, body.shape_record = body.shape_record, env.singleton(ShapeCache).empty
    env.state.spend_little(10)
    env.singleton(Space).mark_reshaped(body)
    if old is not None and old.base is not None:
        _keep_extras(env, body, old)


@host
def _keep_extras(env: Environment, body: Body, old: ShapeRecord) -> None:
    """Gives a body the extras of its old shape, but for the settings of its models."""
    extras = asdict(old.extras)
    env.state.spend(10 * len(extras["settings"]))
    effects = tuple(each for each in extras["settings"] if each.part == EFFECT_PART)
    change_extras(body, **extras | {"settings": effects})


def color_of(red: float, green: float, blue: float, opacity: float) -> Color:
    return (
        colors.clamp_channel(red),
        colors.clamp_channel(green),
        colors.clamp_channel(blue),
        colors.clamp_channel(opacity),
    )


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
    change_extras(body_of(this), texture=texture)


@topic.kernel("void Situated::setScale(float scale)", "Scales its whole shape.")
def set_scale(space: Space, this: Instance, scale: float) -> None:
    """Sets a body's scale. A tiny one becomes 0, since collision tests divide by it."""
    body_of(this).scale = scale if not_negative(scale, "a scale") >= 1e-12 else 0.0
    space.mark_reshaped(body_of(this))


@topic.kernel("void Situated::setLabel(any... text)", "Text that users see above it.")
@noinline
def set_label(state: VmState, this: Instance, text: Text) -> None:
    body = body_of(this)
    state.spend_little(5)
    if text.length > MAX_LABEL_LENGTH:
        state.spend_little(MAX_LABEL_LENGTH // 4)
        text = text.slice(0, MAX_LABEL_LENGTH)
    if text.length > 0 or body.details is not None:
        body.ensure_details().label_text = text if text.length > 0 else None


@topic.kernel(
    "void Situated::setSolid(bool solid)", "A solid stops avatars, who can also stand on it."
)
def set_solid(space: Space, this: Instance, solid: bool) -> None:
    body_of(this).solid = solid
    space.has_solids |= solid


@topic.kernel("ShapePart ShapePart::setPosition(vec2 p)")
def place_flat_part(this: Instance, point: Point) -> Instance:
    return place_part(this, algebra.from_plane(*point))


@topic.kernel(
    "ShapePart ShapePart::setPosition(vec3 p)",
    "Places the part in its body's frame. Each method returns the part, so calls chain.",
)
@noinline
def place_part(this: Instance, point: Vector) -> Instance:
    check_vector(point)
    body, index = find_part(this)
    part = parts_of(body).parts[index].copy()
    part.position = point
    put_part(body, index, part)
    return this


@topic.kernel(
    "ShapePart ShapePart::setOrientation(float yaw, float pitch = 0.0, float roll = 0.0)",
    "Turns the part in its body's frame.",
)
@noinline
def turn_part(this: Instance, yaw: float, pitch: float, roll: float) -> Instance:
    body, index = find_part(this)
    part = parts_of(body).parts[index].copy()
    part.orientation = algebra.from_angles(*check_vector((yaw, pitch, roll)))
    if body.flat and part.source is not None and part.source.is_model:
        part.orientation = algebra.composed(_MODEL_ON_FLAT, part.orientation)
    put_part(body, index, part)
    return this


@topic.kernel("ShapePart ShapePart::setTheta(float angle)", "Turns the part by a yaw alone.")
def turn_flat_part(this: Instance, angle: float) -> Instance:
    return turn_part(this, angle, 0.0, 0.0)


@topic.kernel(
    "ShapePart ShapePart::setColor(float r, float g, float b, float a = 1.0)",
    "Gives the part a colour of its own.",
)
@noinline
def color_part(this: Instance, red: float, green: float, blue: float, opacity: float) -> Instance:
    color = color_of(red, green, blue, opacity)
    body, index = find_part(this)
    part = parts_of(body).parts[index].copy()
    part.color = color
    put_part(body, index, part)
    return this


@topic.native("ShapePart ShapePart::setTexture(string file)", "Gives the part its own image.")
def texture_part(env: Environment, content: ContentStore, this: Instance, file: str) -> Instance:
    texture = content.asset("image", file, env.author()) if file else None
    return change_part(this, texture=texture)
