"""This module holds shapes in the form that compiled code builds and tests.

A shape record and its parts never change once a body has them, so bodies that look alike can share
them. Each can be made from the `Shape` or `Part` that pictures and snapshots use, and can make one.
Both conversions wait until they are needed.
"""

import struct
from typing import Final, TypeAlias

from msgspec.structs import replace

from oris.protocol.picture import Color, Part, PartKind, Shape
from oris.server.kernel.directives import host
from oris.server.kernel.heap import new, new_buffer
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer, Record
from oris.server.kernel.types import u32
from oris.server.space.algebra import Rotation, Vector
from oris.server.space.solids import Solid

Point: TypeAlias = tuple[float, float]

FLAT_THICKNESS: Final = 0.1  # A 2D shape is this thick, with half of it above the ground.
NO_COLOR: Final = 0.0, 0.0, 0.0, -1.0  # A part with this takes its body's colour.
NO_SHAPE: Final = Shape(())

BOX, SPHERE, CYLINDER, CONE, MESH = range(5)  # These are the kinds of a part's geometry.
_PRIMITIVES: Final[list[tuple[PartKind, int]]] = [  # Each has its name, and its count of sizes.
    ("box", 3),
    ("sphere", 1),
    ("cylinder", 2),
    ("cone", 2),
]
# A `PartRecord` starts with these fields. Python reads them at once, since it may need millions.
_PART_FIELDS: Final = struct.Struct("=14d2I")


class PartSource(Record):
    """A part source is what only Python can describe of a part, such as its faces or its texture.

    The copies that are made as a part is moved or coloured share it.
    """

    outline: List[Point] | None  # A polygon has only this at first.
    mesh: Solid | None  # Its collision mesh, once `is_built`, unless it has no triangles.
    is_built: bool
    is_model: bool
    is_coarse: bool  # It is a level of detail that is not seen from near, so nothing collides.

    _part: Part | None = None

    @property
    def part(self) -> Part:
        if self._part is None:
            assert self.outline is not None
            self._part = _prism(list(self.outline))
        return self._part

    @part.setter
    def part(self, part: Part) -> None:
        self._part, self.is_model = part, part.model is not None
        self.is_coarse = part.distances is not None and part.distances[0] > 0.0


def _prism(outline: list[Point]) -> Part:
    """Returns a polygon as a thin prism, with the top first."""
    count, levels = len(outline), (FLAT_THICKNESS / 2, -FLAT_THICKNESS / 2)
    corners = tuple((x, level, 0.0 - y) for level in levels for x, y in outline)
    top, bottom = tuple(range(count)), tuple(reversed(range(count, 2 * count)))
    sides = [(at, at + count, (at + 1) % count + count, (at + 1) % count) for at in top]
    return Part("mesh", points=corners, faces=(top, bottom, *sides))


class PartRecord(Record):
    """A part record is one piece of a shape. A plain primitive has no source."""

    size: Vector
    position: Vector
    orientation: Rotation
    color: Color
    kind: u32
    source: PartSource | None
    solid: Solid | None  # Its volume, which the first test of a contour makes.

    def copy(self) -> "PartRecord":
        part = new(self, PartRecord)
        part.size, part.position, part.orientation = self.size, self.position, self.orientation
        part.color, part.kind, part.source = self.color, self.kind, self.source
        return part


def part_record_of(world: Record, part: Part) -> PartRecord:
    """Returns the record of a part. It is for Python alone."""
    geometry, record, source = (part.kind, len(part.size)), new(world, PartRecord), 0
    kind = _PRIMITIVES.index(geometry) if geometry in _PRIMITIVES else MESH
    pose = {"position": part.position, "orientation": part.orientation}
    if kind == MESH or part != Part(part.kind, part.size, color=part.color, **pose):  # type: ignore[arg-type]
        made = new(world, PartSource)
        made.part, source = part, made.address
    size = (*part.size, 0.0, 0.0, 0.0)[:3]
    numbers = *size, *part.position, *part.orientation, *(part.color or NO_COLOR)
    _PART_FIELDS.pack_into(world.memory.bytes, record.address, *numbers, kind, source)
    return record


def part_at(world: Record, address: int) -> Part:
    """Returns the part whose record is at an address. It is for Python alone."""
    fields = _PART_FIELDS.unpack_from(world.memory.bytes, address)
    position, orientation, kind, source = fields[3:6], fields[6:10], fields[14], fields[15]
    color = fields[10:14] if fields[13] >= 0.0 else None
    if source:
        part = world.at(PartSource, source).part
        return replace(part, position=position, orientation=orientation, color=color)
    name, sizes = _PRIMITIVES[kind]
    return Part(name, fields[:sizes], (), (), None, position, orientation, color)


class ShapeRecord(Record):
    """A shape record is a body's parts, and its extras: texture, effects, settings and sounds."""

    parts: Buffer[PartRecord]  # Call `unpack` before reading these or their count.
    count: u32
    base: "ShapeRecord | None"  # The record whose view holds the extras, if there are any.
    is_packed: bool  # Its parts are still only in Python's `Shape`.
    is_measured: bool  # Its parts have their solids, and the next two fields are set.
    has_contour: bool
    bounding_radius: float

    _shape: Shape | None = None
    _extras: Shape = NO_SHAPE

    def unpack(self) -> None:
        if self.is_packed:
            self._unpack()

    @host
    def _unpack(self) -> None:
        addresses = [part_record_of(self, part).address for part in self.shape.parts]
        self.parts = new_buffer(self, Buffer[PartRecord], len(addresses))
        self.count, self.is_packed, slots = len(addresses), False, self.parts.raw(len(addresses))
        for index, address in enumerate(addresses):
            slots[index] = address

    def copy(self) -> "ShapeRecord":
        """Returns a record of the same parts, with no extras."""
        record = new(self, ShapeRecord)
        record.parts, record.count, record.is_packed = self.parts, self.count, self.is_packed
        record.is_measured, record.has_contour = self.is_measured, self.has_contour
        record.bounding_radius = self.bounding_radius
        return record

    # The rest is for Python alone.

    @property
    def shape(self) -> Shape:
        """Returns the whole shape. The first call takes time for each part."""
        if self._shape is None:
            parts = [part_at(self, address) for address in self.parts.raw(self.count)]
            self._shape = replace(self.extras, parts=tuple(parts))
        return self._shape

    @property
    def extras(self) -> Shape:
        """Returns the shape without its parts."""
        base = self if self._extras is not NO_SHAPE else self.base
        return NO_SHAPE if base is None else base._extras

    def describe(self, extras: Shape, original: "ShapeRecord | None") -> None:
        """Gives a new copy its extras, and the parts' descriptions if its original has them."""
        self._extras = extras
        if original is not None and original._shape is not None:
            self._shape = replace(extras, parts=original._shape.parts)


def shape_record_of(world: Record, shape: Shape) -> ShapeRecord:
    """Returns the record of a shape. It is for Python alone."""
    record = new(world, ShapeRecord)
    record._shape, record.is_packed = shape, True
    if (extras := replace(shape, parts=())) != NO_SHAPE:
        record.base, record._extras = record, extras
    return record
