"""This module derives shapes from one another, and remembers the latest, so that bodies share them.

A million birds whose constructor draws the same circle then have one shape record between them.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Final

from oris.protocol.picture import Part
from oris.server.kernel.directives import host, inline, noinline
from oris.server.kernel.heap import Heap, new, new_buffer, resized
from oris.server.kernel.intrinsics import bits_of, shift_unsigned
from oris.server.kernel.lists import List
from oris.server.kernel.records import Buffer, Singleton
from oris.server.kernel.types import u32
from oris.server.space.algebra import Vector
from oris.server.space.mesh import CollisionMesh, new_mesh
from oris.server.space.shape_record import PartRecord, PartSource, Point, ShapeRecord
from oris.server.space.solids import Solid

_SLOT_BITS: Final = 8
_KEPT_MESHES: Final = 256
_MULTIPLIER: Final = 0x2545F4914F6CDD1D  # A product with this odd number has well mixed top bits.

_Derivation = tuple[
    ShapeRecord, u32, ShapeRecord
]  # A shape, the part that changed, and the result.


class ShapeCache(Singleton, slot=20):
    """The shape cache has the latest shape and polygon for each hash, and the latest meshes."""

    empty: ShapeRecord
    derivations: Buffer[_Derivation]
    polygons: Buffer[PartSource]

    def __init__(self, heap: Heap, triangles_of: Callable[[Part], Sequence[float]]) -> None:
        super().__init__(heap.memory)
        self._triangles_of = triangles_of
        self._mesh_of = lru_cache(_KEPT_MESHES)(self._new_mesh)
        self.empty = new(heap, ShapeRecord)
        self.derivations = new_buffer(heap, Buffer[_Derivation], 1 << _SLOT_BITS)
        self.polygons = new_buffer(heap, Buffer[PartSource], 1 << _SLOT_BITS)

    @noinline
    def with_part(self, shape: ShapeRecord, index: int, part: PartRecord) -> ShapeRecord:
        """Returns an unpacked shape with one part replaced, or added if the index is its count.

        The part must be new, since it is freed if an equal one is found. It is for compiled code.
        """
        slot = _slot(_hash(part) + shape.address + index)
        before, changed, after = self.derivations[slot]
        if before is shape and changed == index and _are_alike(after.parts[index], part):
            self.singleton(Heap).free(part.address)
            return after
        after = new(self, ShapeRecord)
        after.count, after.base = max(shape.count, index + 1), shape.base
        after.parts = resized(shape.parts, shape.count, after.count)
        after.parts[index] = part
        self.derivations[slot] = shape, index, after
        return after

    def polygon(self, points: Buffer[Point], count: int) -> PartSource:
        """Returns the source of a polygon with these corners."""
        code = 0
        for at in range(count):
            code = _mixed(code, (points[at][0], points[at][1], 0.0))
        source = self.polygons[_slot(code)]
        if not _has_outline(source, points, count):
            source = self.polygons[_slot(code)] = new(self, PartSource)
            outline = source.outline = new(self, List[Point])
            outline.items = resized(points, count, count)
            outline.length = outline.capacity = count
        return source

    def mesh_of(self, source: PartSource) -> Solid | None:
        if not source.is_built:
            self._build(source)
        return source.mesh

    @host
    def _build(self, source: PartSource) -> None:
        part = source.part
        geometry = Part(part.kind, points=part.points, faces=part.faces, model=part.model)
        source.mesh, source.is_built = self._mesh_of(geometry), True

    def _new_mesh(self, geometry: Part) -> CollisionMesh | None:
        coordinates = self._triangles_of(geometry)
        return new_mesh(self, coordinates) if coordinates else None


def _has_outline(source: PartSource, points: Buffer[Point], count: int) -> bool:
    outline = source.outline
    if outline is None or len(outline) != count:
        return False
    difference = 0
    for at in range(count):
        (x, y), (other_x, other_y) = outline[at], points[at]
        difference |= _difference((x, y, 0.0), (other_x, other_y, 0.0))
    return difference == 0


def _slot(code: int) -> int:
    return shift_unsigned(code * _MULTIPLIER, 64 - _SLOT_BITS)


@inline
def _mixed(code: int, numbers: Vector) -> int:
    code += bits_of(numbers[0]) + 3 * bits_of(numbers[1]) + 5 * bits_of(numbers[2])
    return (code ^ shift_unsigned(code, 32)) * _MULTIPLIER


@inline
def _hash(part: PartRecord) -> int:
    source, (red, green, blue, _) = part.source, part.color
    code = _mixed(part.kind + (0 if source is None else source.address), part.size)
    return _mixed(_mixed(code + bits_of(part.orientation[1]), part.position), (red, green, blue))


@inline
def _difference(a: Vector, b: Vector) -> int:
    """Returns 0 only if two vectors have the same bits, since snapshots tell -0.0 from 0.0."""
    x, y = bits_of(a[0]) ^ bits_of(b[0]), bits_of(a[1]) ^ bits_of(b[1])
    return x | y | bits_of(a[2]) ^ bits_of(b[2])


@inline
def _are_alike(a: PartRecord, b: PartRecord) -> bool:
    p, q, c, d = a.orientation, b.orientation, a.color, b.color
    difference = _difference(a.size, b.size) | _difference(a.position, b.position)
    difference |= _difference((p[0], p[1], p[2]), (q[0], q[1], q[2]))
    difference |= _difference((c[0], c[1], c[2]), (d[0], d[1], d[2]))
    difference |= _difference((p[3], c[3], 0.0), (q[3], d[3], 0.0))
    return difference == 0 and a.kind == b.kind and a.source is b.source
