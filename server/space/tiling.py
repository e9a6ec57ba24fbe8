"""This module cuts space into cells for a query's range, and so defines the order of neighbours.

The cells follow from the range and the plane alone. They are a little over twice as wide as the
range or more, so a query meets at most two along each axis. Its results come cell by cell, and
oldest first within a cell, whichever index has found them.
"""

from typing import Final, TypeAlias

from oris.server.kernel.directives import inline
from oris.server.kernel.intrinsics import MAX_INT, bits_of, float_of, floor_in_range
from oris.server.kernel.records import Tagged
from oris.server.kernel.types import u16
from oris.server.space.algebra import Vector
from oris.server.space.plane import Plane

Coordinates: TypeAlias = tuple[int, int, int]  # Those of a cell: along x, along -z, and upwards.

MAX_RANGE: Final = 2.0**52  # This reaches every body from every other.
_MIN_RANGE: Final = 2.0**-11  # With smaller cells, a coordinate could overflow.
_STRETCH: Final = 1.01  # So a range that is a power of two gets the smallest cells that fit it.
_KEY_BITS: Final = 20  # A key has the low bits of each coordinate, so far cells may share one.
_KEY_MASK: Final = (1 << _KEY_BITS) - 1
_MANTISSA_BITS: Final = 52
# For each set of axes, these are the bits of a key that hold their coordinates.
AXIS_BITS: Final = tuple(
    sum(_KEY_MASK << _KEY_BITS * axis for axis in range(3) if axes >> axis & 1) for axes in range(8)
)


@inline
def level_of(range: float) -> int:
    """Returns the biased exponent of the least power of two that is not below a range."""
    bits = bits_of(min(max(range, _MIN_RANGE), MAX_RANGE))
    return bits + (1 << _MANTISSA_BITS) - 1 >> _MANTISSA_BITS


class Tiling(Tagged, tag=12):
    """A tiling is the cells for the ranges of one level. A flat one's cells are columns."""

    plane: Plane
    is_flat: bool
    level: u16
    scale: Vector  # How many cells there are to a metre, in the order of `Coordinates`.
    laps: tuple[int, int]  # How many cells there are round a torus, or else 0.
    last: tuple[int, int]  # No coordinate is higher.
    extent: float  # The width and height of a torus together, or else 0.

    def set_up(self, level: int, is_flat: bool) -> None:
        plane, size = self.plane, 2.0 * _STRETCH * float_of(level << _MANTISSA_BITS)
        self.level, self.is_flat = level, is_flat
        along, across, up = 1.0 / size, 1.0 / size, 0.0 if is_flat else 1.0 / size
        self.laps, self.last, self.extent = (0, 0), (MAX_INT, MAX_INT), 0.0
        if plane.wrap:  # A whole number of cells goes round, and no two of them share a key.
            columns = min(max(int(plane.width / size), 1), _KEY_MASK)
            rows = min(max(int(plane.height / size), 1), _KEY_MASK)
            along = 0.0 if columns == 1 else columns / plane.width
            across = 0.0 if rows == 1 else rows / plane.height
            self.laps, self.last = (columns, rows), (columns - 1, rows - 1)
            self.extent = plane.width + plane.height
        self.scale = along, across, up

    @inline
    def _coordinates(self, point: Vector, offset: float) -> Coordinates:
        along, across, up = self.scale
        x = floor_in_range((point[0] + offset) * along)
        y = floor_in_range((offset - point[2]) * across)
        return x, y, 0 if self.is_flat else floor_in_range((point[1] + offset) * up)

    @inline
    def cell_of(self, point: Vector) -> Coordinates:
        x, y, z = self._coordinates(point, 0.0)
        return min(x, self.last[0]), min(y, self.last[1]), z

    @inline
    def key_of(self, point: Vector) -> int:
        return key_of(self.cell_of(point))

    @inline
    def cells_near(self, centre: Vector, range: float) -> tuple[Coordinates, Coordinates]:
        """Returns the first cell that a query meets, and how many more it meets on each axis.

        That is one at most, unless the centre is so far out that its rounding exceeds the range.
        """
        # The slack covers the rounding of a distance, and the underflow of its square.
        reach = min(range, MAX_RANGE) * (1.0 + 1e-12) + 1e-14 * self.extent + 1e-150
        low, high = self._coordinates(centre, -reach), self._coordinates(centre, reach)
        x, y = low[0] + (self.laps[0] & low[0] >> 63), low[1] + (self.laps[1] & low[1] >> 63)
        return (x, y, low[2]), (high[0] - low[0], high[1] - low[1], high[2] - low[2])

    @inline
    def next_cell(self, cell: Coordinates) -> Coordinates:
        """Returns the cell that is one farther along every axis."""
        x, y, z = cell
        return 0 if x == self.last[0] else x + 1, 0 if y == self.last[1] else y + 1, z + 1

    def rank(self, first: Coordinates, point: Vector) -> int:
        """Returns a number below 8 that orders a point's cell among those that a query meets."""
        x, y, z = self.cell_of(point)
        return (x != first[0]) + 2 * (y != first[1]) + 4 * (z != first[2])


@inline
def key_of(cell: Coordinates) -> int:
    """Returns a cell's key, which is never 0."""
    x, y, z = cell[0] & _KEY_MASK, cell[1] & _KEY_MASK, cell[2] & _KEY_MASK
    return x | y << _KEY_BITS | z << 2 * _KEY_BITS | 1 << 3 * _KEY_BITS


@inline
def flat_cell_of(key: int) -> tuple[int, int]:
    """Returns the low bits of the first two coordinates in a key."""
    return key & _KEY_MASK, key >> _KEY_BITS & _KEY_MASK
